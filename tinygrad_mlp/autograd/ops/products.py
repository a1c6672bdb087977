"""Products of vectors, matrices and tensors. Most are a matmul between reshapes."""

import math
import string
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy import ndarray
from numpy.lib.array_utils import normalize_axis_index, normalize_axis_tuple

from ..primitive import Primitive, Value
from ..tensor import Tensor
from . import batching
from .registry import implements, refuse_options
from .shape import Shape, as_operand, scalar_if_0d

_MAX_NOTED = 4096  # bytes of a plain operand


def noted(result: Value, operands: Sequence[Value], labels: Sequence[str], output: str) -> Value:
    """Tell the result's node which sum over indices it is, since its reshapes no longer show."""
    if isinstance(result, Tensor) and result._node is not None and result._node.needs_grad:
        result._node.notes.contraction = tuple(labels), output, [*map(_remembered, operands)]
    return result


def _remembered(x: Value) -> Any:
    """A tensor's node, a small array, or else the shape and the dtype."""
    if isinstance(x, Tensor):
        return x._node or (x.shape, x.dtype)
    return x.copy() if type(x) is ndarray and x.nbytes <= _MAX_NOTED else (x.shape, x.dtype)


def _matmul(a: Value, b: Value) -> Value:
    # np.matmul is slow for outer products, as in the weight gradient of one sample.
    if type(a) is ndarray is type(b) and a.shape[-1:] == (1,) == b.shape[-2:-1] and a.ndim > 1:
        return a.dot(b) if a.ndim == 2 == b.ndim else a * b
    return np.matmul(a, b)


def _swapped(x: Value) -> Value:
    return x.T if x.ndim == 2 else x.swapaxes(-1, -2)


def _left_gradient(g: Value, out: Value, a: Value, b: Value) -> Value:
    if b.ndim == 1:
        return g * b if a.ndim == 1 else matmul(g[..., None], b[None, :])
    if a.ndim == 1:
        return matmul(b, g) if b.ndim == 2 else matmul(b, g[..., None])[..., 0]
    return g @ b.T if g.ndim == 2 == b.ndim else matmul(g, _swapped(b))


def _right_gradient(g: Value, out: Value, a: Value, b: Value) -> Value:
    if a.ndim == 2 == b.ndim:
        return matmul(a.T, g)
    if a.ndim == 1:
        return g * a if b.ndim == 1 else matmul(a[:, None], g[..., None, :])
    if b.ndim == 1:
        return matmul(a.T, g) if a.ndim == 2 else matmul(_swapped(a), g[..., None])[..., 0]
    if b.ndim == 2 and a.ndim > 2:  # one product over the whole batch, not one per entry
        rows = math.prod(a.shape[:-1])
        a, g = a.reshape(rows, a.shape[-1]), g.reshape(rows, g.shape[-1])
    return matmul(_swapped(a), g)


def _product_shape(a: Shape, b: Shape) -> Shape:
    columns = b[-1:] if len(b) > 1 else ()
    return (*np.broadcast_shapes(a[:-2], b[:-2]), *a[-2:-1], *columns)


matmul = Primitive(
    "matmul",
    _matmul,
    [_left_gradient, _right_gradient],
    operator="@",
    shape_rule=_product_shape,
    nan_free=True,
    batch=batching.of_matmul,
)
implements(np.matmul, np.linalg.matmul)(matmul)


@implements(np.dot)
def _dot(a: Value, b: Value, out: None = None) -> Value:
    refuse_options("dot", out=out)
    if np.ndim(a) == 0 or np.ndim(b) == 0:
        return np.multiply(a, b)
    if np.ndim(b) <= 2:
        return matmul(a, b)
    return np.tensordot(a, b, axes=(-1, -2))


@implements(np.tensordot, np.linalg.tensordot)
def _tensordot(a: Value, b: Value, axes: Any = 2) -> Value:
    a, b = as_operand(a), as_operand(b)
    pair: Any = axes if np.iterable(axes) else (range(-axes, 0), range(axes))
    summed_a, summed_b = pair
    summed_a = normalize_axis_tuple(summed_a, a.ndim)
    summed_b = normalize_axis_tuple(summed_b, b.ndim)
    sizes = [a.shape[i] for i in summed_a]
    if sizes != [b.shape[i] for i in summed_b]:
        raise ValueError(
            f"axes {summed_a} of shape {a.shape} and axes {summed_b} of shape {b.shape} "
            "are summed together, so their sizes must agree"
        )
    kept_a = [i for i in range(a.ndim) if i not in summed_a]
    kept_b = [i for i in range(b.ndim) if i not in summed_b]
    rows, columns = [a.shape[i] for i in kept_a], [b.shape[i] for i in kept_b]
    left = a.transpose([*kept_a, *summed_a]).reshape(math.prod(rows), math.prod(sizes))
    right = b.transpose([*summed_b, *kept_b]).reshape(math.prod(sizes), math.prod(columns))
    result = matmul(left, right).reshape(rows + columns)
    letters = string.ascii_lowercase[8:]
    if a.ndim + b.ndim > len(letters):
        return result
    of_a, of_b = letters[: a.ndim], list(letters[a.ndim :][: b.ndim])
    for i, j in zip(summed_a, summed_b, strict=True):
        of_b[j] = of_a[i]
    output = [of_a[i] for i in kept_a] + [of_b[j] for j in kept_b]
    return noted(result, (a, b), (of_a, "".join(of_b)), "".join(output))


@implements(np.inner)
def _inner(a: Value, b: Value, /) -> Value:
    if np.ndim(a) == 0 or np.ndim(b) == 0:
        return np.multiply(as_operand(a), as_operand(b))
    return scalar_if_0d(_tensordot(a, b, (-1, -1)))


@implements(np.vdot)
def _vdot(a: Value, b: Value, /) -> Value:
    return matmul(as_operand(a).reshape(-1), as_operand(b).reshape(-1))


@implements(np.outer)
def _outer(a: Value, b: Value, out: None = None) -> Value:
    refuse_options("outer", out=out)
    return as_operand(a).reshape(-1, 1) * as_operand(b).reshape(1, -1)


def _axis_last(x: Value, axis: int) -> Value:
    x = as_operand(x)
    axis = normalize_axis_index(axis, x.ndim)
    if axis == x.ndim - 1:
        return x
    return x.transpose([*range(axis), *range(axis + 1, x.ndim), axis])


@implements(np.vecdot, np.linalg.vecdot)
def _vecdot(x1: Value, x2: Value, /, *, axis: int = -1) -> Value:
    return matmul(_axis_last(x1, axis)[..., None, :], _axis_last(x2, axis)[..., None])[..., 0, 0]


def _matrices(x: Value) -> Value:
    if np.ndim(x) < 2:
        raise ValueError(f"a matrix has at least two axes, but this has shape {np.shape(x)}")
    return x


def _matvec(x1: Value, x2: Value, /) -> Value:
    return matmul(_matrices(x1), _axis_last(x2, -1)[..., None])[..., 0]


def _vecmat(x1: Value, x2: Value, /) -> Value:
    return matmul(_axis_last(x1, -1)[..., None, :], _matrices(x2))[..., 0, :]


if hasattr(np, "matvec"):  # from NumPy 2.2
    implements(np.matvec)(_matvec)
    implements(np.vecmat)(_vecmat)


@implements(np.kron)
def _kron(a: Value, b: Value) -> Value:
    a, b = as_operand(a), as_operand(b)
    ndim = max(a.ndim, b.ndim)
    blocks, within = ((1,) * (ndim - x.ndim) + x.shape for x in (a, b))
    a = a.reshape([size for n in blocks for size in (n, 1)])
    b = b.reshape([size for n in within for size in (1, n)])
    return (a * b).reshape([m * n for m, n in zip(blocks, within, strict=True)])


@implements(np.cross)
def _cross(
    a: Value, b: Value, axisa: int = -1, axisb: int = -1, axisc: int = -1, axis: int | None = None
) -> Value:
    if axis is not None:
        axisa = axisb = axisc = axis
    a, b = _axis_last(a, axisa), _axis_last(b, axisb)
    if a.shape[-1] != 3 or b.shape[-1] != 3:
        raise ValueError(
            f"np.cross of a Tensor takes vectors of 3 entries, not {a.shape[-1]} and "
            f"{b.shape[-1]}. In the plane, write a[..., 0] * b[..., 1] - a[..., 1] * b[..., 0]."
        )
    pairs = ((1, 2), (2, 0), (0, 1))
    return np.stack([a[..., i] * b[..., j] - a[..., j] * b[..., i] for i, j in pairs], axisc)


def _convolve_gradient(g: Value, x: Value, other: Value, mode: str) -> Value:
    was_shortened = mode == "valid" and x.size > other.size
    return convolve(g, other[::-1], mode="full" if was_shortened else "valid")


convolve = Primitive(
    "convolve",
    np.convolve,
    [
        lambda g, out, a, v, mode: _convolve_gradient(g, a, v, mode),
        lambda g, out, a, v, mode: _convolve_gradient(g, v, a, mode),
    ],
)


def _signal(x: Value) -> Value:
    x = as_operand(x)
    return x if x.ndim else x.reshape(1)


@implements(np.convolve)
def _convolve(a: Value, v: Value, mode: str = "full") -> Value:
    a, v = _signal(a), _signal(v)
    if mode in ("full", "valid"):
        return convolve(a, v, mode=mode)
    if mode != "same":
        raise ValueError(f"mode is 'full', 'same' or 'valid', not {mode!r}")
    start = (min(a.size, v.size) - 1) // 2
    return convolve(a, v, mode="full")[start : start + max(a.size, v.size)]


@implements(np.correlate)
def _correlate(a: Value, v: Value, mode: str = "valid") -> Value:
    a, v = _signal(a), _signal(v)
    if a.size < v.size:  # NumPy swaps them, which moves the centre of 'same'
        return _convolve(v, a[::-1], mode)[::-1]
    return _convolve(a, v[::-1], mode)
