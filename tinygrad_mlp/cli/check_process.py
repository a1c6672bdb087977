"""Check one file in a process of its own, under a time limit."""

import contextlib
import os
import signal
import subprocess
import sys
import tempfile
from pathlib import Path

from tinygrad_mlp.cli.check_result import Result
from tinygrad_mlp.cli.check_worker import FINAL, VERDICT_ONLY

# The worker must find this package even where it is not installed.
_START = (
    "import sys; sys.path.append(sys.argv[1]); "
    "from tinygrad_mlp.cli.check_worker import main; main(*sys.argv[2:])"
)
_PACKAGE_HOME = Path(__file__).parents[2]
# No __pycache__, no plot window to wait for, and no print that the locale cannot encode.
_ENVIRONMENT = {"PYTHONDONTWRITEBYTECODE": "1", "MPLBACKEND": "Agg", "PYTHONIOENCODING": "utf-8"}


def check_in_process(path: str, timeout: float) -> Result:
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
        status = _run_worker(path, scratch, timeout)
        final, verdict_only = Path(scratch, FINAL), Path(scratch, VERDICT_ONLY)
        if final.exists():
            return Result.load(final)
        if verdict_only.exists():
            remark = f"The search for the wrong line {_ending(status, timeout)}"
            return Result.load(verdict_only).remarking(remark)
    return Result.error(path, f"The file {_ending(status, timeout)}")


def _run_worker(path: str, scratch: str, timeout: float) -> int | None:
    """The worker's exit status, or None if its time ran out."""
    with subprocess.Popen(
        [sys.executable, "-P", "-c", _START, _PACKAGE_HOME, path, scratch],
        stdin=subprocess.PIPE,  # never written to: its end tells the worker that we are gone
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        env=os.environ | _ENVIRONMENT,
        start_new_session=True,
    ) as worker:
        try:
            return worker.wait(timeout)
        except subprocess.TimeoutExpired:
            return None
        finally:
            _kill_with_children(worker.pid)


def _kill_with_children(pid: int) -> None:
    if sys.platform == "win32":
        subprocess.run(["taskkill", "/F", "/T", "/PID", str(pid)], capture_output=True)
    else:
        with contextlib.suppress(ProcessLookupError, PermissionError):  # all gone already
            os.killpg(pid, signal.SIGKILL)


def _ending(status: int | None, timeout: float) -> str:
    if status is None:
        return (
            f"did not finish within the time limit of {timeout:g} s. Look for an endless loop, "
            'put training under `if __name__ == "__main__":`, or raise --timeout.'
        )
    if status < 0:
        return f"crashed Python with signal {-status} ({signal.strsignal(-status)})."
    return f"ended its process with exit status {status} before the check was done."
