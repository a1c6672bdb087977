"""NumPy's calls into a traced value: find our version of the function, or refuse it by name."""

import inspect
import sys
from collections.abc import Sequence
from numbers import Number
from typing import Any

import numpy as np

from ...usercode.accumulators import updates_own_accumulator
from ..feeds import tracer
from ..levels import is_traced
from ..ops.folding import FOLDS
from ..ops.indexing import getitem, scatter, split_index
from ..ops.registry import NUMPY, from_scipy, public_name
from ..ops.shape import as_operand, converted
from ..primitive import Primitive, Traced, Value, dispatch
from ..tensor import Tensor
from .refusals import unsupported

_TO_ARRAY = ("__array__", "__array_interface__")
_KNOWN = {np.ndarray, Tensor}
_METHODS: dict[tuple[Any, str], Any] = {
    (np.add, "reduce"): np.sum,
    (np.multiply, "reduce"): np.prod,
    (np.maximum, "reduce"): np.max,
    (np.minimum, "reduce"): np.min,
    (np.logical_and, "reduce"): np.all,
    (np.logical_or, "reduce"): np.any,
    (np.add, "accumulate"): np.cumsum,
    (np.multiply, "accumulate"): np.cumprod,
}


def call(function: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    implementation = NUMPY.get(function) or from_scipy(function)
    if implementation is None:
        raise unsupported(public_name(function))
    if "out" in kwargs:
        others = {name: value for name, value in kwargs.items() if name != "out"}
        return _store(call(function, args, others), kwargs["out"])
    if type(implementation) is Primitive:  # it has no signature to explain an error by
        return dispatch(implementation, args, kwargs)
    return _called(function, implementation, args, kwargs)


def _called(
    function: Any, implementation: Any, args: tuple[Any, ...], kwargs: dict[str, Any]
) -> Any:
    """`function` is what the user called, or its name."""
    try:
        return implementation(*args, **kwargs)
    except TypeError:
        try:
            inspect.signature(implementation).bind(*args, **kwargs)
        except TypeError as mismatch:
            name = function if isinstance(function, str) else public_name(function)
            raise TypeError(f"{name} with a Tensor: {mismatch}") from None
        raise


def array_ufunc(self: Any, ufunc: np.ufunc, method: str, *inputs: Any, **options: Any) -> Any:
    for x in inputs:
        if type(x) not in _KNOWN and hasattr(x, "__array_ufunc__") and not is_operand(x):
            return NotImplemented
    if method == "__call__" and (not options or (ufunc is np.vecdot and "out" not in options)):
        return call(ufunc, inputs, options)
    if method == "__call__" and list(options) == ["out"] and _only_rebinds(inputs, options):
        return _in_place_of(inputs[0], call(ufunc, inputs, {}))
    name = public_name(ufunc) + (f".{method}" if method != "__call__" else "")
    out, *more_outs = options.pop("out", (None,))
    if (ufunc, method) in _METHODS:
        return call(_METHODS[ufunc, method], inputs, {"axis": 0, "out": out} | options)
    if method in FOLDS and ufunc in NUMPY:
        return _store(_called(name, FOLDS[method], (ufunc, *inputs), options), out)
    if method == "at" and ufunc in (np.add, np.subtract) and is_traced(inputs[0]):
        return _add_at(ufunc, *inputs)
    if method == "outer":
        a, b = inputs
        inputs = (np.reshape(a, np.shape(a) + (1,) * np.ndim(b)), b)
    elif method != "__call__" or more_outs:
        raise unsupported(name)

    dtype, where = options.pop("dtype", None), options.pop("where", True)
    if options or (where is not True and out is None):
        raise unsupported(f"{name} with {'=, '.join(options) or 'no out= beside where'}=")
    if dtype is not None:
        inputs = _cast_for_result(ufunc, inputs, dtype)
    with np.errstate(all=None if where is True else "ignore"):
        result = call(ufunc, inputs, {})
    return _store(result if where is True else np.where(where, result, out), out)


def _cast_for_result(ufunc: np.ufunc, inputs: tuple[Any, ...], dtype: Any) -> tuple[Any, ...]:
    """`dtype=` names the result. NumPy says which operands that takes, or refuses."""
    operands = [x if type(x) in (int, float) else as_operand(x) for x in inputs]
    given = [getattr(x, "dtype", type(x)) for x in operands] + [None] * ufunc.nout
    signature: Any = (None,) * ufunc.nin + (np.dtype(dtype),) * ufunc.nout
    taken = ufunc.resolve_dtypes(tuple(given), signature=signature)
    pairs = zip(operands, taken, strict=False)
    return tuple(x if type(x) in (int, float) else converted(x, kind) for x, kind in pairs)


def is_operand(x: Any) -> bool:
    """Whether NumPy might make numbers of it. Any other object gets its own turn at a call."""
    if getattr(x, "__array_ufunc__", True) is None or isinstance(x, str):
        return False
    return isinstance(x, Traced | Number | Sequence) or any(hasattr(x, way) for way in _TO_ARRAY)


def array_function(self: Any, function: Any, types: Any, args: Any, kwargs: Any) -> Any:
    for kind in types:
        if not issubclass(kind, Traced) and not hasattr(kind, "__array__"):
            return NotImplemented
    return call(function, args, kwargs)


def _store(result: Value, out: Value) -> Value:
    if out is None:
        return result
    if not is_traced(out):
        if not isinstance(result, Tensor) and (compiler := tracer.get()):
            compiler.refuse_write_to_array()
        raise TypeError(
            "a Tensor cannot be written into an array, by `+=` or out=: its other names and views "
            "would not get the gradient. Write `a = a + t` for `a += t`, make the buffer with "
            "np.zeros_like(t, shape=...), or leave the graph with t.numpy(). `a += t` works only "
            "where a function's source shows that it made `a` and has not passed it on."
        )
    out[...] = _in_place_of(out, result)
    return out


def _in_place_of(target: Value, result: Value) -> Value:
    if np.broadcast_shapes(result.shape, target.shape) != target.shape:
        raise ValueError(f"a result of shape {result.shape} does not fit into {target.shape}")
    if not np.can_cast(result.dtype, target.dtype, "same_kind"):
        raise TypeError(f"a result of {result.dtype} does not fit into an array of {target.dtype}")
    return result.astype(target.dtype, copy=False)


def _add_at(ufunc: np.ufunc, target: Value, index: Any, values: Value) -> None:
    key, arrays = split_index(index)
    values = np.broadcast_to(values, getitem(target, *arrays, key=key).shape)
    target[...] = ufunc(target, scatter(values, *arrays, keys=(key,), shape=target.shape))


def _only_rebinds(inputs: tuple[Any, ...], options: dict[str, Any]) -> bool:
    """Whether this is `a += t` on an array that nothing but the name `a` can see."""
    is_in_place = type(inputs[0]) is np.ndarray and options["out"][0] is inputs[0]
    return is_in_place and updates_own_accumulator(sys._getframe(2))  # who called array_ufunc
