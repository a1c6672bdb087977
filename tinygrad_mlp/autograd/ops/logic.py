"""Comparisons and other steps. They have no gradient, but are recorded so that a replay works."""

from typing import Any

import numpy as np

from ..primitive import Primitive, Value
from ..registry import implements, refuse_options, ufunc

equal = ufunc(np.equal)
not_equal = ufunc(np.not_equal)
less = ufunc(np.less)
less_equal = ufunc(np.less_equal)
greater = ufunc(np.greater)
greater_equal = ufunc(np.greater_equal)
bitwise_and = ufunc(np.bitwise_and)
bitwise_or = ufunc(np.bitwise_or)
bitwise_xor = ufunc(np.bitwise_xor)
invert = ufunc(np.invert)

for _step in (
    np.logical_and,
    np.logical_or,
    np.logical_xor,
    np.logical_not,
    np.isnan,
    np.isinf,
    np.isfinite,
    np.sign,
):
    ufunc(_step)


def _constant_along_axis(function: Any) -> Primitive:
    primitive = Primitive(function.__name__, function)

    @implements(function)
    def call(a: Value, axis: Any = None, out: None = None, keepdims: bool = False) -> Value:
        refuse_options(function.__name__, out=out)
        return primitive(a, axis=axis, keepdims=keepdims)

    return primitive


argmax = _constant_along_axis(np.argmax)
argmin = _constant_along_axis(np.argmin)
any_ = _constant_along_axis(np.any)
all_ = _constant_along_axis(np.all)

# The same value, through which no gradient flows.
stop_gradient = Primitive("stop_gradient", np.copy, elementwise=True)
