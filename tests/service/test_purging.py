import shutil

import numpy as np

from recsys.profiles import user_key
from recsys_service.service import open_service
from recsys_service.settings import Settings
from tests.support import train, two_tastes, wait_for


def test_the_next_training_takes_an_erased_user_out_of_every_file(tmp_path, connect):
    def holding(*traces):
        files = [file for file in tmp_path.rglob("*") if file.is_file()]
        return {file.suffix for file in files if any(trace in file.read_bytes() for trace in traces)}

    traces = b"space-fan7", np.int64(user_key("space-fan7")).tobytes()
    with open_service(Settings(data_dir=tmp_path, api_key="test-key")) as service:
        api = connect(service)
        api.post("/feedback", two_tastes()[1])
        train(service)
        shutil.copytree(next(tmp_path.glob("snapshots/*")), tmp_path / "snapshots/an-earlier-store")
        api.post("/users/space-fan7/erase")
        assert holding(*traces) == {".aof", ".npy"}
        train(service)
        wait_for(lambda: not list(tmp_path.rglob("temp*")) and len(list(tmp_path.rglob("*.incr.aof"))) == 1, 20)
        assert holding(*traces) == set()
        assert holding(b"space-fan8")
