"""Matrix products."""

import numpy as np

from ..primitive import Primitive, Value
from ..registry import implements, refuse_options


def _matmul(a: Value, b: Value) -> Value:
    # For an outer product, as in the weight gradient of one sample, np.dot is much faster.
    if getattr(a, "shape", ())[1:] == (1,) and np.shape(b)[:-1] == (1,):
        return np.dot(a, b)
    return np.matmul(a, b)


def _swapped(x: Value) -> Value:
    return x.T if x.ndim == 2 else x.swapaxes(-1, -2)


def _left_gradient(g: Value, out: Value, a: Value, b: Value) -> Value:
    if b.ndim == 1:
        return g * b if a.ndim == 1 else matmul(g[..., None], b[None, :])
    if a.ndim == 1:
        return matmul(b, g) if b.ndim == 2 else matmul(b, g[..., None])[..., 0]
    return matmul(g, _swapped(b))


def _right_gradient(g: Value, out: Value, a: Value, b: Value) -> Value:
    if a.ndim == 1:
        return g * a if b.ndim == 1 else matmul(a[:, None], g[..., None, :])
    if b.ndim == 1:
        return matmul(a.T, g) if a.ndim == 2 else matmul(_swapped(a), g[..., None])[..., 0]
    if b.ndim == 2 and a.ndim > 2:  # one product over the whole batch, not one per entry
        rows = int(np.prod(a.shape[:-1]))
        a, g = a.reshape(rows, a.shape[-1]), g.reshape(rows, g.shape[-1])
    return matmul(_swapped(a), g)


matmul = Primitive("matmul", _matmul, [_left_gradient, _right_gradient])
implements(np.matmul)(matmul)


@implements(np.dot)
def _dot(a: Value, b: Value, out: None = None) -> Value:
    refuse_options("dot", out=out)
    if np.ndim(a) == 0 or np.ndim(b) == 0:
        return np.multiply(a, b)
    if np.ndim(b) <= 2:
        return matmul(a, b)
    return np.tensordot(a, b, axes=(-1, -2))
