"""The process that runs one file of `check`, and leaves its result in a folder."""

import importlib.util
import os
import select
import signal
import sys
import textwrap
import threading
import traceback
import types
from pathlib import Path
from typing import NoReturn

from tinygrad_mlp.check import check_backward
from tinygrad_mlp.check.inputs import describe
from tinygrad_mlp.cli.check_result import Result

FINAL, VERDICT_ONLY = "final.json", "verdict-only.json"
MOST_GIGABYTES = 2

_NAMES = ("loss", "backward", "inputs")
_LONGEST_REASON = 1000
_GUARD = '`if __name__ == "__main__":`'


class Unusable(ValueError):
    """The file is not one that can be checked. The message is the whole reason."""


def main(path: str, scratch: str) -> NoReturn:
    source, folder = Path(path).absolute(), Path(scratch).absolute()
    pipe = os.dup(0)
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    threading.Thread(target=_watch, args=(pipe, path, folder), daemon=True).start()
    try:
        result = _check(path, source, folder)
    except BaseException as error:
        result = _stopped(_reason(error, source), path, folder)
    _finish(result, folder)


def _stopped(reason: str, path: str, folder: Path) -> Result:
    if (folder / VERDICT_ONLY).exists():
        remark = f"The search for the wrong line stopped. {reason}"
        return Result.load(folder / VERDICT_ONLY).remarking(remark)
    return Result.error(path, reason)


def _finish(result: Result, folder: Path) -> NoReturn:
    result.save(folder / FINAL)
    os._exit(0)  # without waiting for the file's threads and exit handlers


def _watch(pipe: int, path: str, folder: Path) -> None:
    """End this process if it fills the memory, or if the command dies and so closes the pipe."""
    if sys.platform == "win32":
        return
    import resource

    unit = 1 if sys.platform == "darwin" else 1024
    while not select.select([pipe], [], [], 0.1)[0]:
        if resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit > MOST_GIGABYTES * 1e9:
            reason = (
                f"The file used over {MOST_GIGABYTES:g} GB of memory. "
                "Look for an endless loop, or use smaller inputs."
            )
            _finish(_stopped(reason, path, folder), folder)
    os.killpg(os.getpid(), signal.SIGKILL)


def _check(path: str, source: Path, folder: Path) -> Result:
    defined = vars(_run_as_module(source))
    if missing := [name for name in _NAMES if name not in defined]:
        raise Unusable(
            f"The file does not define {', '.join(missing)}. It needs two functions, loss and "
            f"backward, and a dict of their arguments, inputs, all outside {_GUARD}."
        )
    loss, backward, inputs = (defined[name] for name in _NAMES)
    for name in ("loss", "backward"):
        if not callable(defined[name]):
            raise Unusable(
                f"{name} must be a function, but is of type {type(defined[name]).__name__}. "
                f"Does a later `{name} = ...` replace it?"
            )
    report = check_backward(loss, backward, inputs, diagnose=False)
    if report.verdict == "fail":
        # The verdict stands even if the search for the line runs out of time.
        Result.of(report, path, str(source)).save(folder / VERDICT_ONLY)
        diagnosed = check_backward(loss, backward, inputs)
        report = diagnosed if diagnosed.verdict == "fail" else report
    return Result.of(report, path, str(source))


def _run_as_module(source: Path) -> types.ModuleType:
    code = compile(_read(source), source, "exec", dont_inherit=True)
    importlib.import_module("numpy.random")  # before a neighbour called random.py can get in
    os.chdir(source.parent)
    sys.path.insert(0, str(source.parent))
    sys.argv = [str(source)]
    is_free = source.stem.isidentifier() and source.stem not in sys.modules
    module = types.ModuleType(source.stem if is_free else "checked_file")
    module.__file__ = str(source)
    sys.modules[module.__name__] = module
    exec(code, vars(module))
    return module


def _read(source: Path) -> str:
    if source.is_dir():
        raise Unusable("This is a folder. Name the files in it, as in FOLDER/*.py.")
    if source.suffix == ".ipynb":
        raise Unusable("This is a notebook. Export it as a .py file, or call check_backward in it.")
    try:
        return importlib.util.decode_source(source.read_bytes())
    except OSError as error:
        raise Unusable(f"The file cannot be read: {error.strerror}.") from None
    except (SyntaxError, UnicodeError) as error:
        raise Unusable(f"Python cannot decode the file ({error}). Save it as UTF-8.") from None


def _reason(error: BaseException, source: Path) -> str:
    if isinstance(error, Unusable):
        return str(error)
    where = _where(error, source)
    if isinstance(error, SystemExit):
        what = f"The file called sys.exit({error.code!r}){where}. Put that under {_GUARD}."
    elif isinstance(error, EOFError) and "reading a line" in str(error):
        what = f"The file waits for input(){where}. Put that under {_GUARD}."
    elif isinstance(error, SyntaxError) and error.filename and error.lineno:
        what = f"{type(error).__name__}{_place(error.filename, error.lineno)}: {error.msg}"
    else:
        what = describe(error).removesuffix(": ")
        what = f"Stopped{where} by {what}" if where else what
    return textwrap.shorten(what, _LONGEST_REASON)


def _where(error: BaseException | None, source: Path) -> str:
    """The last line that ran in the file or in a neighbour of it."""
    while error:
        for frame in reversed(traceback.extract_tb(error.__traceback__)):
            if Path(frame.filename).parent == source.parent:
                return _place(frame.filename, frame.lineno)
        error = error.__cause__
    return ""


def _place(file: str, line: int | None) -> str:
    return f" at line {line} of {Path(file).name}"
