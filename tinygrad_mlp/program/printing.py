"""Operations as the NumPy that a person would write."""

import ast
import keyword
import re
import unicodedata
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from ..autograd.ops.indexing import ARRAY
from .program import Op, Operand, Var

OPERATORS = {
    "add": "+",
    "subtract": "-",
    "multiply": "*",
    "divide": "/",
    "matmul": "@",
    "remainder": "%",
    "less": "<",
    "less_equal": "<=",
    "greater": ">",
    "greater_equal": ">=",
    "equal": "==",
    "not_equal": "!=",
    "bitwise_and": "&",
    "bitwise_or": "|",
}
_RESERVED = {"np", "inputs", "backward", "slice", "int", "float", "len", "range", "max", "min"}
_LONGEST_NAME = 40


class Identifiers:
    """Gives each variable a name of its own that is safe in code, whatever the user called it."""

    def __init__(self, reserved: set[str] = _RESERVED) -> None:
        self._names: dict[object, str] = {}
        self._taken = dict.fromkeys(reserved | _RESERVED, 1)

    def __call__(self, thing: object, wish: str | None = None) -> str:
        if thing not in self._names:
            wish = unicodedata.normalize("NFKC", wish or getattr(thing, "name", None) or "")
            letters = "".join(c if f"_{c}".isidentifier() else "_" for c in wish[:_LONGEST_NAME])
            stem = re.sub("_+", "_", letters).strip("_")
            if not stem.isidentifier() or keyword.iskeyword(stem):
                stem = f"v_{stem}" if stem else "v"
            name = stem
            while name in self._taken or name == "v":
                self._taken[stem] = self._taken.get(stem, 0) + 1
                name = f"{stem}{'_' * (stem != 'v')}{self._taken[stem]}"
            self._taken[name] = 1
            self._names[thing] = name
        return self._names[thing]


def literal(x: Any) -> str:
    """Source text for a number, an array or a parameter."""
    if isinstance(x, np.ndarray):
        shaped = f".reshape({x.shape})" * (x.size == 0)
        dtype = f", {literal(x.dtype)}" * (x.dtype != np.float64)
        return f"np.array({literal(x.tolist())}{dtype}){shaped}"
    if isinstance(x, np.generic):
        return f"{literal(x.dtype)}({literal(x.item())})"
    if isinstance(x, np.dtype):
        return f"np.{x.type.__name__}"
    if isinstance(x, float):
        return (
            repr(x) if np.isfinite(x) else repr(x).replace("inf", "np.inf").replace("nan", "np.nan")
        )
    if isinstance(x, list):
        return f"[{', '.join(map(literal, x))}]"
    if isinstance(x, tuple):
        return f"({', '.join(map(literal, x))}{',' * (len(x) == 1)})"
    if x is None or x is Ellipsis or isinstance(x, int | str | slice):
        return repr(x)
    raise ValueError(f"a {type(x).__name__} cannot be written as NumPy source")


def index_text(key: tuple[Any, ...], arrays: Iterator[str]) -> str:
    def part(item: Any) -> str:
        if isinstance(item, slice):
            start, stop, step = (
                "" if n is None else str(n) for n in (item.start, item.stop, item.step)
            )
            return f"{start}:{stop}{step and ':'}{step}"
        return next(arrays) if item == ARRAY else "..." if item is Ellipsis else repr(item)

    return ", ".join(map(part, key)) or "()"


def expression(op: Op, text: Callable[[Operand], str], function: Callable[[Op], str]) -> str:
    """The operation's value. `function` names its forward function, where one must be called."""
    name, params = "" if op.primitive.custom else op.primitive.name, op.params
    args = [f"({text(x)})" for x in op.args]
    typed = any(isinstance(x, Var) and not x.weak for x in op.args)
    if name in OPERATORS and (typed or op.out.weak):
        return f" {OPERATORS[name]} ".join(args)
    x = args[0]
    if getattr(op.args[0], "weak", False) and not op.out.weak:
        x = f"np.asarray{x}"  # a Python number has none of an array's methods
    match name:
        case "negative":
            return f"-{x}"
        case "power" if isinstance(op.args[0], Var) and not op.args[0].weak:
            return f"{x} ** {args[1]}"
        case "getitem":
            return f"{x}[{index_text(params['key'], iter(args[1:]))}]"
        case "transpose" if params["axes"] == tuple(range(len(op.out.shape)))[::-1]:
            return f"{x}.T"
        case "transpose" | "reshape" | "astype":
            return f"{x}.{name}({literal(*params.values())})"
        case "spread":
            return f"np.full({op.out.shape}, {x})"
        case "exp":
            return f"np.exp({x})"
        case "relu":
            return f"np.maximum({x}, 0)"
        case "concatenate" | "stack":
            return f"np.{name}([{', '.join(args)}], axis={params['axis']})"
        case "sum" | "mean" | "max" | "min" | "any":
            axis = params["axis"]
            axis = axis[0] if isinstance(axis, tuple) and len(axis) == 1 else axis
            options = [f"axis={axis}"] * (axis is not None) + ["keepdims=True"] * params["keepdims"]
            return f"{x}.{name}({', '.join(options)})"
    options = [f"{key}={literal(value)}" for key, value in params.items()]
    return f"{numpy_name(op.primitive.forward) or function(op)}({', '.join(args + options)})"


def numpy_name(function: Any) -> str | None:
    name = getattr(function, "__name__", "")
    for prefix, module in (("np", np), ("np.linalg", np.linalg)):
        if getattr(module, name, None) is function:
            return f"{prefix}.{name}"
    return None


def tidy(code: str) -> str:
    """Without needless parentheses."""
    return ast.unparse(ast.parse(code))
