"""Runs the manual's examples: the `sh` blocks of a page in one bash, and then its `python` blocks."""

import contextlib
import io
import os
import re
import subprocess
from pathlib import Path

import click

from recsys_cli.main import main
from tests.support import invoke

_BLOCK = re.compile(r"(<!-- not run: .* -->\n)?```(sh|python)\n((?s:.*?))```")

# A process for each command would take minutes, so bash hands the commands to the test's own process.
_COMMANDS = r"""
set -euo pipefail
recsys() {
    printf '%s\0' "$@" >.arguments
    env -0 >.environment
    echo >&"$ASKING"
    read -r status
    cat .output
    return "$status"
}
uv() { [[ $1 == run ]] && "${@:2}"; }
"""


def blocks(page, language):
    return [code for mark, own, code in _BLOCK.findall(page.read_text()) if own == language and not mark]


def run_shell(script):
    """In the current folder. Gives the output."""
    ours, theirs = os.pipe()
    env = os.environ | {"ASKING": str(theirs), "no_proxy": "*"}
    with Path(".printed").open("w") as printed, os.fdopen(ours) as asking:
        options = {"stdin": subprocess.PIPE, "stdout": printed, "pass_fds": [theirs], "bufsize": 0}
        with subprocess.Popen(["bash", "-c", _COMMANDS + script], env=env, **options) as shell:
            os.close(theirs)
            for _ in asking:
                shell.stdin.write(b"%d\n" % _run_command())
    output = Path(".printed").read_text()
    assert shell.returncode == 0, output
    return output


def run_python(code):
    """Gives the output, and the names that the code has set."""
    with contextlib.redirect_stdout(io.StringIO()) as printed:
        exec(code, names := {})
    return printed.getvalue(), names


def _run_command():
    arguments, variables = (Path(name).read_text().split("\0")[:-1] for name in (".arguments", ".environment"))
    if arguments[0] == "serve":  # the API is up already
        main.get_command(click.Context(main), "serve").make_context("serve", arguments[1:])
        Path(".output").write_text("")
        return 0
    result = invoke(arguments, dict(pair.split("=", 1) for pair in variables), typed="a password\n")
    Path(".output").write_text(result.output if result.exit_code else result.stdout)
    return result.exit_code
