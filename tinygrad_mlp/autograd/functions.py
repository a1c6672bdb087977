"""The activations as users call them. Arrays are accepted, and the result is a Tensor."""

from typing import Any

import numpy as np

from .ops import activations, arithmetic
from .ops.reductions import as_axes
from .primitive import Primitive, Value
from .tensor import Tensor, as_tensor


def sigmoid(u: Value) -> Tensor:
    """1 / (1 + e^−u)."""
    return activations.sigmoid(_floats(u))


def relu(u: Value) -> Tensor:
    """max(u, 0). Its slope at 0 is 0."""
    return activations.relu(_floats(u))


def leaky_relu(u: Value, negative_slope: float = 0.01) -> Tensor:
    """u where u > 0, else negative_slope · u."""
    return activations.leaky_relu(_floats(u), slope=float(negative_slope))


def softplus(u: Value) -> Tensor:
    """ln(1 + e^u)."""
    return activations.softplus(_floats(u))


def tanh(u: Value) -> Tensor:
    return activations.tanh(_floats(u))


def exp(x: Value) -> Tensor:
    return arithmetic.exp(as_tensor(x))


def log(x: Value) -> Tensor:
    return arithmetic.log(as_tensor(x))


def softmax(x: Value, axis: Any = -1) -> Tensor:
    """e^x, scaled to sum to 1 along `axis`."""
    return _along(activations.softmax, x, axis)


def log_softmax(x: Value, axis: Any = -1) -> Tensor:
    """ln softmax(x)."""
    return _along(activations.log_softmax, x, axis)


def logsumexp(x: Value, axis: Any = None, keepdims: bool = False) -> Tensor:
    """ln Σ e^x along `axis`, or over all entries."""
    return _along(activations.logsumexp, x, axis, keepdims=bool(keepdims))


def _along(primitive: Primitive, x: Value, axis: Any, **params: Any) -> Tensor:
    x = _floats(x)
    return primitive(x, axis=as_axes(axis, x.ndim), **params)


def _floats(x: Value) -> Tensor:
    x = as_tensor(x)
    return x if x._value.dtype.kind == "f" else x.astype(np.float64)
