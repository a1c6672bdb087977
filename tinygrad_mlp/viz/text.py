"""Names, numbers and operations as short plain text, for any format to escape."""

import re
import unicodedata
from collections.abc import Sequence
from typing import Any

import numpy as np

from ..autograd.graph import Node
from ..autograd.ops.indexing import ARRAY
from ..autograd.primitive import Value

MAX_NAME, MAX_SETTING = 40, 60
MAX_ROWS, MAX_COLUMNS = 4, 6

_INFIX = {
    "add": "+",
    "subtract": "−",
    "multiply": "×",
    "weigh": "×",
    "divide": "/",
    "power": "**",
    "matmul": "@",
    "equal": "==",
    "not_equal": "!=",
    "less": "<",
    "less_equal": "≤",
    "greater": ">",
    "greater_equal": "≥",
    "bitwise_and": "&",
    "bitwise_or": "|",
    "bitwise_xor": "^",
}
_PREFIX = {"negative": "−", "positive": "+", "invert": "~"}
COMMUTATIVE = {"add", "multiply", "weigh", "equal", "not_equal", "maximum", "minimum"}


def shorten(text: str, limit: int) -> str:
    return text if len(text) <= limit else f"{text[: limit - 9]}…{text[-8:]}"


def readable(text: str, limit: int = MAX_NAME) -> str:
    """One short line, with characters that cannot be seen spelled as Python spells them."""
    return "".join(
        char if char.isprintable() or unicodedata.category(char) == "Zs" else ascii(char)[1:-1]
        for char in shorten(text, limit)
    )


def stem(name: str) -> str:
    """A name without its number: h for h12, and W for W[3]."""
    return re.sub(r"_?\[?\d+\]?", "", name)


def number(value: Any, digits: int = 3) -> str:
    if isinstance(value, float | np.floating):
        return format(value + 0.0, f".{digits}g").replace("-", "−")  # adding 0 turns -0 into 0
    return str(value).replace("-", "−")


def entries(value: Value) -> list[list[str]] | None:
    """The rows of a value that is small enough to be read in a box, or else None."""
    if not isinstance(value, np.ndarray | np.generic) or value.ndim > 2 or not value.size:
        return None
    rows = np.atleast_2d(value)
    if rows.shape[0] > MAX_ROWS or rows.shape[1] > MAX_COLUMNS:
        return None
    digits = 4 if rows.size == 1 else 3
    return [[number(entry, digits) for entry in row] for row in rows]


def norm(array: np.ndarray) -> float:
    """The Euclidean norm, with no overflow in the squares."""
    peak = float(np.abs(array).max(initial=0))
    if not 0 < peak < np.inf:
        return peak
    return peak * float(np.linalg.norm(np.divide(array, peak, dtype=np.float64)))


def formula(node: Node, operands: Sequence[str]) -> str:
    """The node's operation, applied to the given spellings of its operands."""
    assert node.primitive is not None
    name = node.primitive.name
    if name in _INFIX and len(operands) == 2:
        left, right = operands
        if name == "power" and left.startswith("−"):
            left = f"({left})"
        return f"{left} {_INFIX[name]} {right}"
    if name in _PREFIX and len(operands) == 1:
        return f"{_PREFIX[name]} {operands[0]}"
    if name == "getitem" and "key" in node.params:
        return f"{operands[0]}[{_index(node.params['key'], operands[1:])}]"
    if name == "setitem" and "key" in node.params:
        return f"{operands[0]} with [{_index(node.params['key'], operands[2:])}] = {operands[1]}"
    if len(operands) > 5:
        operands = [*operands[:2], "…", operands[-1]]
    settings = [
        _setting(key, value)
        for key, value in node.params.items()
        if not _is_default(node, key, value)
    ]
    return f"{readable(name)}({', '.join([*operands, *settings])})"


def _setting(key: str, value: Any) -> str:
    if key == "axis" and isinstance(value, tuple) and len(value) == 1:
        value = value[0]
    return readable(f"{key}={value}", MAX_SETTING)


def _is_default(node: Node, key: str, value: Any) -> bool:
    if key == "axis" and isinstance(value, tuple):
        return len(value) == len(node.operands[0].shape) and not node.shape
    return value is None or (key == "keepdims" and not value)


def _index(key: Sequence[Any], arrays: Sequence[str]) -> str:
    remaining = iter(arrays)
    parts = []
    for part in key:
        if isinstance(part, slice):
            bounds = [part.start, part.stop] + [part.step] * (part.step is not None)
            parts.append(":".join("" if bound is None else str(bound) for bound in bounds))
        elif part == ARRAY:
            parts.append(next(remaining))
        else:
            parts.append("..." if part is Ellipsis else str(part))
    return ", ".join(parts) or "()"
