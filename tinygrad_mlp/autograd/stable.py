"""Textbook formulas, computed in a form that does not overflow.

`log(sigmoid(u))`, `log(1 - sigmoid(u))`, `log(softmax(u))` and `1 / (1 + exp(-u))` are recognised
as they are written, one operation at a time: a tensor that is part of the way there carries a
Formula. The last operation takes its value from a stable shortcut, through which the gradient
also flows. The operations as written stay in the graph.
"""

from collections.abc import Sequence
from enum import Enum, auto
from typing import Any, NamedTuple

import numpy as np

from .ops import activations, arithmetic, indexing, shape
from .primitive import Primitive, Value

Tensor = Any  # tensor.py imports this module

_REARRANGING = {indexing.getitem, shape.reshape, shape.transpose, shape.copy, shape.astype}
_MAX_STEPS = 16


class Kind(Enum):
    EXP = auto()
    ONE_PLUS_EXP = auto()
    SIGMOID = auto()
    MINUS_SIGMOID = auto()
    SOFTMAX = auto()


class Formula(NamedTuple):
    """Says that a tensor is kind(sign · source), then rearranged by `steps`."""

    kind: Kind
    source: Tensor
    params: dict[str, Any]
    logs: dict[int, Tensor]  # shared, so that a loop over entries takes one logarithm
    sign: int = 1
    steps: tuple[tuple[Primitive, list[Value], dict[str, Any]], ...] = ()

    def rearranged(self, x: Tensor) -> Tensor:
        for primitive, operands, params in self.steps:
            x = primitive(x, *operands, **params)
        return x


_STARTS = {
    arithmetic.exp: Kind.EXP,
    activations.sigmoid: Kind.SIGMOID,
    activations.softmax: Kind.SOFTMAX,
}


def follow(
    primitive: Primitive,
    args: Sequence[Value],
    values: Sequence[Value],
    params: dict[str, Any],
    recording: bool,
) -> tuple[Formula | None, Tensor | None]:
    """The formula that an operation's result is part of, and its shortcut if it completes one."""
    if primitive.starts_formula:
        if values[0].dtype.kind != "f":
            return None, None
        return Formula(_STARTS[primitive], _as_it_is_now(args[0], recording), params, {}), None
    if primitive not in _CONTINUING:
        return None, None

    position = 0 if getattr(args[0], "_formula", None) else 1
    formula = getattr(args[position], "_formula", None)
    if formula is None:
        return None, None
    if not recording and formula.source._node is not None:
        formula = formula._replace(source=formula.source.detach(), logs={})
    kind = formula.kind

    if primitive in _REARRANGING:
        if len(formula.steps) == _MAX_STEPS or params.get("dtype", np.dtype(float)).kind != "f":
            return None, None
        step = (primitive, [_as_it_is_now(arg, recording) for arg in args[1:]], params)
        return formula._replace(steps=(*formula.steps, step)), None
    if primitive is arithmetic.log and kind in (Kind.SIGMOID, Kind.SOFTMAX):
        return None, _logarithm(formula)
    if primitive is arithmetic.log1p and kind is Kind.MINUS_SIGMOID:
        return None, _logarithm(_complement(formula))
    if primitive is arithmetic.negative and kind is Kind.SIGMOID:
        return formula._replace(kind=Kind.MINUS_SIGMOID), None
    if primitive is arithmetic.reciprocal and kind is Kind.ONE_PLUS_EXP:
        return _logistic(formula)
    if len(args) != 2:
        return None, None

    number = _plain_number(args[1 - position], values[position])
    if number is None:
        return None, None
    if (dtype := np.result_type(*values)) != values[position].dtype:
        formula = formula._replace(steps=(*formula.steps, (shape.astype, [], {"dtype": dtype})))
    written = (primitive, kind, number, "first" if position else "second")
    match written:
        case (arithmetic.add, Kind.EXP, 1, _):
            return formula._replace(kind=Kind.ONE_PLUS_EXP), None
        case (arithmetic.add, Kind.MINUS_SIGMOID, 1, _):
            return _complement(formula), None
        case (arithmetic.subtract, Kind.SIGMOID, 1, "first"):
            return _complement(formula), None
        case (arithmetic.divide, Kind.ONE_PLUS_EXP, 1, "first"):
            return _logistic(formula)
        case (arithmetic.power, Kind.ONE_PLUS_EXP, -1, "second"):
            return _logistic(formula)
    return None, None


_CONTINUING = _REARRANGING | {
    arithmetic.add,
    arithmetic.subtract,
    arithmetic.negative,
    arithmetic.divide,
    arithmetic.reciprocal,
    arithmetic.power,
    arithmetic.log,
    arithmetic.log1p,
}


def _as_it_is_now(x: Value, recording: bool) -> Value:
    """A stand-in that a later write to `x` does not reach."""
    return x._wrap(x._value, x._node if recording else None) if hasattr(x, "_wrap") else np.array(x)


def _plain_number(x: Value, other: Value) -> float | None:
    """The number that `x` holds throughout, if it is ±1 and a constant that does not broadcast."""
    if isinstance(x, np.ndarray) and x.size and x.shape in ((), other.shape):
        x = x.flat[0] if x.flat[0] in (1, -1) and (x == x.flat[0]).all() else None
    return float(x) if isinstance(x, int | float | np.number) and x in (1, -1) else None


def _complement(formula: Formula) -> Formula:
    """1 − σ(u) is σ(−u)."""
    return formula._replace(kind=Kind.SIGMOID, sign=-formula.sign)


def _logistic(formula: Formula) -> tuple[Formula, Tensor]:
    """1 / (1 + exp(z)) is σ(−z)."""
    z = formula.rearranged(formula.source)
    return Formula(Kind.SIGMOID, z, {}, {}, sign=-1), activations.sigmoid(-z)


def _logarithm(formula: Formula) -> Tensor:
    u, key = formula.source, formula.sign
    if key not in formula.logs:
        if formula.kind is Kind.SOFTMAX:
            formula.logs[key] = activations.log_softmax(u, **formula.params)
        else:
            formula.logs[key] = activations.log_sigmoid(u if formula.sign > 0 else -u)
    return formula.rearranged(formula.logs[key])
