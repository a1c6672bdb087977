"""Sums, means and extremes along axes."""

import math
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_tuple

from ..primitive import Primitive, Value
from ..registry import implements, refuse_options
from .shape import Shape, converted

Axes = tuple[int, ...] | None


def as_axes(axis: Any, ndim: int) -> Axes:
    """A tuple of axes counted from the front, or None for all."""
    if type(axis) is int and -ndim <= axis < ndim:
        return (axis % ndim,)
    if axis is None or (ndim == 0 and axis in (0, -1)):
        return None
    return normalize_axis_tuple(axis, ndim)


def count(shape: Shape, axis: Axes) -> int:
    """How many entries are reduced to one."""
    return math.prod(shape if axis is None else [shape[i] for i in axis])


def restore_axes(reduced: Value, axis: Axes, keepdims: bool) -> Value:
    """Put reduced axes back with size one, so that the result broadcasts against its operand."""
    if keepdims or axis is None:
        return reduced
    shape = list(reduced.shape)
    for i in sorted(axis):
        shape.insert(i, 1)
    return reduced.reshape(tuple(shape))


def _spread(x: Value, shape: Shape) -> Value:
    result = np.empty(shape, x.dtype)
    result[...] = x
    return result


# Broadcasting into a new array: for small ones, several times faster than np.broadcast_to.
spread = Primitive("spread", _spread, [lambda g, out, x, shape: g], moves=True)


def _sum(x: Value, axis: Axes, keepdims: Any) -> Value:
    return np.add.reduce(x, axis, keepdims=keepdims)


def _sum_gradient(g: Value, out: Value, x: Value, axis: Axes, keepdims: bool) -> Value:
    return spread(restore_axes(g, axis, keepdims), shape=x.shape)


def _mean_gradient(g: Value, out: Value, x: Value, axis: Axes, keepdims: bool) -> Value:
    return _sum_gradient(g / count(x.shape, axis), out, x, axis, keepdims)


def _extreme_gradient(g: Value, out: Value, x: Value, axis: Axes, keepdims: bool) -> Value:
    """The entries that tie for the extreme share g equally. A NaN is the extreme, as in NumPy."""
    winners = (x == restore_axes(out, axis, keepdims)) | np.isnan(x)
    share = restore_axes(g, axis, keepdims) / winners.sum(axis=axis, keepdims=True).astype(g.dtype)
    return np.where(winners, share, 0)


def reach_reduced(
    mask: Value, out: Value, x: Value, axis: Axes, keepdims: bool, **_: Any
) -> list[Value]:
    """An entry counts if the result that it was reduced into does."""
    return [_sum_gradient(mask, out, x, axis, keepdims)]


sum_ = Primitive("sum", _sum, [_sum_gradient], moves=True)
mean = Primitive("mean", np.mean, [_mean_gradient], moves=True)
max_ = Primitive("max", np.max, [_extreme_gradient], selects=True)
min_ = Primitive("min", np.min, [_extreme_gradient], selects=True)


@implements(np.sum)
def _np_sum(
    a: Value, axis: Any = None, dtype: Any = None, out: None = None, keepdims: bool = False
) -> Value:
    refuse_options("sum", out=out)
    total = sum_(converted(a, dtype), axis=as_axes(axis, a.ndim), keepdims=bool(keepdims))
    return converted(total, dtype)


@implements(np.mean)
def _np_mean(
    a: Value, axis: Any = None, dtype: Any = None, out: None = None, keepdims: bool = False
) -> Value:
    refuse_options("mean", out=out)
    average = mean(converted(a, dtype), axis=as_axes(axis, a.ndim), keepdims=bool(keepdims))
    return converted(average, dtype)


@implements(np.max, np.amax)
def _np_max(a: Value, axis: Any = None, out: None = None, keepdims: bool = False) -> Value:
    refuse_options("max", out=out)
    return max_(a, axis=as_axes(axis, a.ndim), keepdims=bool(keepdims))


@implements(np.min, np.amin)
def _np_min(a: Value, axis: Any = None, out: None = None, keepdims: bool = False) -> Value:
    refuse_options("min", out=out)
    return min_(a, axis=as_axes(axis, a.ndim), keepdims=bool(keepdims))
