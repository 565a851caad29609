"""An OpenMP runtime for LightGBM, whose Linux wheels expect one from the system."""

import ctypes
import sys
import tempfile
from importlib.metadata import files

from recsys.errors import Misconfigured

RUNTIME = "libgomp.so.1"


def provide_openmp() -> None:
    """Call this before importing LightGBM. Where the system has no runtime, scikit-learn's serves in this process."""
    if sys.platform != "linux":
        return
    try:
        ctypes.CDLL(RUNTIME)
    except OSError:
        _load_bundled_runtime()


def _load_bundled_runtime() -> None:
    advice = f"{RUNTIME} is missing: install it (on Debian and Ubuntu, the package libgomp1)"
    bundled = next((file for file in files("scikit-learn") or () if file.name.startswith("libgomp")), None)
    if bundled is None:
        raise Misconfigured(advice)
    # The loader knows a library by the name inside it, which the wheel's build made unique. A copy gets the usual one.
    own_name = bundled.name.encode() + b"\0"
    library = bundled.read_binary().replace(own_name, RUNTIME.encode().ljust(len(own_name), b"\0"))
    try:
        with tempfile.NamedTemporaryFile(prefix="recsys-openmp-") as copy:
            copy.write(library)
            copy.flush()
            ctypes.CDLL(copy.name)
    except OSError as error:
        raise Misconfigured(f"{advice}; scikit-learn's copy could not be loaded: {error}") from error
