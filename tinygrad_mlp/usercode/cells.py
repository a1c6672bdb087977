"""Code that a live IPython session runs, traced back to its cell and its line there.

IPython compiles a cell under the name of a temporary file, and what `%time` runs under a name that
has no source at all. It also counts lines from below a cell's magics and leading blank lines.
"""

import __future__

import ast
import functools
import io
import linecache
import os
import re
import sys
import warnings
from collections.abc import Iterator
from types import CodeType
from typing import Any

_CELL = re.compile(r"(?:^<|\.ipynb, )cell (\d+)(?:, part \d+)?>?$", re.I)
_TIMED = ("<timed exec>", "<timed eval>")
_MAGIC_CALLS = ("get_ipython().run_cell_magic", "get_ipython().run_line_magic")
_sources: dict[str, Any] = {}  # the entries that were made for linecache


def live_shell() -> Any:
    """IPython's shell, or None outside it."""
    return getattr(sys.modules.get("IPython"), "get_ipython", lambda: None)()


def in_cell(code: CodeType) -> CodeType:
    """The code with a file name such as `<cell 3>`, and that cell's line numbers.

    `linecache` has the source under that name. Code from anywhere else comes back as it is.
    """
    name, shell = code.co_filename, live_shell()
    if shell and (name in _TIMED or shell.compile.format_code_name(name)):
        code = _in_cell(code, name, shell, shell.execution_count)
        if entry := _sources.get(code.co_filename):  # linecache may have been cleared
            linecache.cache.setdefault(code.co_filename, entry)
    return code


def located(code: CodeType, line: int | None = None) -> tuple[str, int]:
    """The file or cell, and the line there, for a line of the code or else its first."""
    moved = in_cell(code)
    below_first = line - code.co_firstlineno if line else 0
    return moved.co_filename, moved.co_firstlineno + below_first


def cell_of(file: str) -> int | None:
    """The number in the name of a live cell, or of one that was read from a notebook."""
    match = _CELL.search(file)
    return int(match[1]) if match else None


def place(file: str, line: int | None, short: bool = False) -> str:
    """As in "cell 3, line 2" or "/home/net.py:2". If `short`, without the folder."""
    if cell := cell_of(file):
        return f"cell {cell}, line {line}"
    return f"{os.path.basename(file) if short else file}:{line}"


def line_in(file: str, line: int | None, name_file: bool = False) -> str:
    """For a sentence: "line 2 of cell 3", else "line 2" or "line 2 of net.py"."""
    if cell := cell_of(file):
        return f"line {line} of cell {cell}"
    return f"line {line}" + f" of {os.path.basename(file)}" * name_file


@functools.lru_cache(maxsize=1024)
def _in_cell(code: CodeType, name: str, shell: Any, latest: int) -> CodeType:
    """`latest` is for the cache, since a cell that is run again gets a new number."""
    history = shell.history_manager.input_hist_raw if shell.history_manager else []
    if name in _TIMED:
        numbers, text = range(len(history) - 1, 0, -1), None
    else:
        label = int(shell.compile.format_code_name(name)[1].strip("In[]"))
        # What `%%capture` runs may be labelled as the next cell.
        numbers, text = range(label, label - 2, -1), "".join(linecache.getlines(name))
    for number in (n for n in numbers if 0 < n < len(history)):
        for index, (above, python, is_timed) in enumerate(_parts(history[number], shell), 1):
            if (text is None and code in _timed_codes(python)) if is_timed else python == text:
                part = f", part {index}" * (index > 1)
                return _moved(code, f"<cell {number}{part}>", above, python)
    return code


def _moved(code: CodeType, name: str, above: int, python: str) -> CodeType:
    lines = list(io.StringIO("\n" * above + python))
    entry = len(python), None, lines, name
    if _sources.get(name) != entry:  # else keep any edited text that a check has put there
        linecache.cache[name] = _sources[name] = entry
    return code.replace(co_filename=name, co_firstlineno=code.co_firstlineno + above)


@functools.lru_cache(maxsize=1024)
def _parts(
    text: str, shell: Any, above: int = 0, is_timed: bool = False
) -> list[tuple[int, str, bool]]:
    """The Python of a cell and of what its magics run, each with the number of lines above it."""
    above += text[: len(text) - len(text.lstrip())].count("\n")
    try:
        with warnings.catch_warnings(action="ignore"):
            python = shell.input_transformer_manager.transform_cell(text)
            tree = ast.parse(python)
    except (SyntaxError, ValueError):
        return []
    parts = [] if text.lstrip().startswith("%%") else [(above, python, is_timed)]
    for call in ast.walk(tree):
        if isinstance(call, ast.Call) and ast.unparse(call.func) in _MAGIC_CALLS:
            given = [getattr(x, "value", None) for x in call.args]
            for below, inner in _run_by(given):
                parts += _parts(inner, shell, above + call.lineno - 1 + below, given[0] == "time")
    return parts


def _run_by(arguments: list[Any]) -> Iterator[tuple[int, str]]:
    """What a magic may run, and how many lines below the magic that starts."""
    from IPython.utils.process import arg_split

    match arguments:
        case ["time" | "capture", _, str(body)]:
            yield 1, body
        case ["time", str(line)]:
            yield 0, line
            # Newer releases split the line to find their options, and join the rest again.
            words = [x for x in arg_split(line, strict=False) if x != "--no-raise-error"]
            yield 0, " ".join(words)


@functools.lru_cache(maxsize=256)
def _timed_codes(python: str) -> list[CodeType]:
    """All that `%time` may compile. It evaluates a last expression apart from the rest."""
    with warnings.catch_warnings(action="ignore"):
        body = ast.parse(python).body
        trees: list[tuple[Any, str]] = [(ast.Module(body, []), "exec")]
        if body and isinstance(body[-1], ast.Expr):
            trees = [(ast.Module(body[:-1], []), "exec"), (ast.Expression(body[-1].value), "eval")]
        try:
            codes = [
                compile(tree, _TIMED[0], mode, flags, dont_inherit=True)
                for tree, mode in trees
                for flags in (0, __future__.annotations.compiler_flag)
            ]
        except SyntaxError:
            return []
    for code in codes:  # the list grows by the functions inside
        codes += [x for x in code.co_consts if isinstance(x, CodeType)]
    return codes
