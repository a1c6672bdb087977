"""Functions of functions. They take and return arrays, or containers of arrays, and nest."""

import functools
import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from ...support.tree import leaves, leaves_like, refill, tree_map
from ..levels import is_live
from ..tensor import Tensor, as_real_array
from .batched import Batch, Batched
from .pullback import Pullback
from .results import wants_tensors

Function = Callable[..., Any]
Argnums = int | Sequence[int]

# Rows of a Jacobian are found together, as many as keep one pass under this many entries.
_ENTRIES_PER_PASS = 1 << 22
_ONE_BY_ONE = 3  # so few rows are quicker without batching


def value_and_grad(f: Function, argnums: Argnums = 0, has_aux: bool = False) -> Function:
    """Make a function that returns f's value and its gradient with respect to `argnums`.

    With `has_aux`, f returns `(value, anything)`, and that pair takes the place of the value.

    >>> tm.value_and_grad(lambda x: x**2)(3.0)
    (array(9.), array(6.))
    """

    @functools.wraps(f, updated=())
    def value_and_gradient(*args: Any, **kwargs: Any) -> tuple[Any, Any]:
        call, found, aux = _differentiate(f, argnums, has_aux, args, kwargs)
        return ((call.value(), aux) if has_aux else call.value()), found

    return value_and_gradient


def grad(f: Function, argnums: Argnums = 0, has_aux: bool = False) -> Function:
    """Make a function that returns the gradient of f with respect to `argnums`.

    With `has_aux`, f returns `(value, anything)`, and the result is `(gradient, anything)`.

    >>> tm.grad(lambda w: np.sum(w**2))(np.array([1.0, 2.0]))
    array([2., 4.])
    >>> tm.grad(lambda x: (x**3, "a remark"), has_aux=True)(2.0)
    (array(12.), 'a remark')
    """

    @functools.wraps(f, updated=())
    def gradient(*args: Any, **kwargs: Any) -> Any:
        _, found, aux = _differentiate(f, argnums, has_aux, args, kwargs)
        return (found, aux) if has_aux else found

    return gradient


def vjp(f: Function, *primals: Any) -> tuple[Any, Function]:
    """f(*primals), and a function from a cotangent v to vᵀJ: a tuple with one entry per primal.

    >>> value, pullback = tm.vjp(lambda x: x * x, np.array([1.0, 2.0]))
    >>> pullback(np.array([1.0, 10.0]))
    (array([ 2., 40.]),)
    """
    call = Pullback(lambda args: f(*args), primals)

    def pullback(cotangent: Any) -> Any:
        return call.gradients(_directions(call.result, cotangent, "the cotangent"))

    return call.value(), pullback


def jvp(f: Function, primals: Any, tangents: Any) -> tuple[Any, Any]:
    """f(*primals) and J·tangents. Both are tuples with one entry per argument of f.

    >>> tm.jvp(lambda x, y: x * y, (2.0, 3.0), (1.0, 0.0))
    (array(6.), array(3.))
    """
    if not isinstance(primals, tuple | list):
        primals, tangents = (primals,), (tangents,)
    call = Pullback(lambda args: f(*args), primals)
    directions = _directions(call.arguments, tangents, "the tangents")
    call.as_tensors |= wants_tensors(directions)
    # The backward pass is linear in its cotangent v, so differentiating vᵀJ by v gives J.
    transposed = Pullback(call.pull, [np.ones(y.shape, y.dtype) for y in call.outputs])
    return call.value(), refill(call.result, map(call.export, transposed.pull(directions)))


def hvp(f: Function, x: Any, v: Any) -> Any:
    """The Hessian of f at x, times v, without forming the Hessian.

    >>> tm.hvp(lambda x: x[0] ** 2 * x[1], np.array([1.0, 2.0]), np.array([1.0, 0.0]))
    array([4., 2.])
    """
    call = Pullback(grad(f), x)
    return call.gradients(_directions(call.result, v, "v"))


def jacobian(f: Function, argnums: Argnums = 0) -> Function:
    """Make a function that returns every derivative of f, in shape (*f's shape, *argument's).

    >>> tm.jacobian(np.cumprod)(np.array([2.0, 3.0]))
    array([[1., 0.],
           [3., 2.]])
    """

    @functools.wraps(f, updated=())
    def all_derivatives(*args: Any, **kwargs: Any) -> Any:
        call = _record(f, argnums, args, kwargs)
        blocks = [_jacobian_of_output(call, k) for k in range(len(call.outputs))]
        return refill(call.result, blocks)

    return all_derivatives


def hessian(f: Function, argnums: Argnums = 0) -> Function:
    """Make a function that returns every second derivative of f.

    >>> tm.hessian(lambda x: x[0] ** 2 * x[1])(np.array([1.0, 2.0]))
    array([[4., 2.],
           [2., 0.]])
    """
    return jacobian(jacobian(f, argnums), argnums)


def _differentiate(
    f: Function, argnums: Argnums, has_aux: bool, args: Sequence[Any], kwargs: dict[str, Any]
) -> tuple[Pullback, Any, Any]:
    """The call of a function that returns one number, its gradient, and what else it returned."""
    aux = None

    def without_aux(*args: Any, **kwargs: Any) -> Any:
        nonlocal aux
        result = f(*args, **kwargs)
        if not isinstance(result, tuple | list) or len(result) != 2:
            raise TypeError(
                "with has_aux=True the function returns a pair (value, anything), but this one "
                f"returned a {type(result).__name__}"
            )
        y, aux = result
        return y

    call = _record(without_aux if has_aux else f, argnums, args, kwargs)
    y = call.result
    if not isinstance(y, Tensor) or y.size != 1:
        found = f"shape {y.shape}" if isinstance(y, Tensor) else type(y).__name__
        raise ValueError(
            f"a gradient needs a function that returns one number, but this one returned "
            f"{found}. Reduce it, as with .sum(), or use tm.jacobian, or has_aux=True."
        )
    aux = tree_map(call.by_product, aux)
    return call, call.gradients([np.array(1, y.dtype, ndmin=y.ndim)]), aux


def _jacobian_of_output(call: Pullback, k: int) -> Any:
    y = call.outputs[k]
    entries = sum(math.prod(node.shape) for node in call.order) + y.size
    count = max(1, _ENTRIES_PER_PASS // max(1, entries)) if y.size > _ONE_BY_ONE else 1
    chunks = [_rows(call, k, range(y.size)[i : i + count]) for i in range(0, y.size, count)]
    blocks = []
    for i, x in enumerate(call.inputs):
        parts = [chunk[i] for chunk in chunks] or [np.zeros(0, x.dtype)]
        block = np.concatenate(parts) if len(parts) > 1 else parts[0]
        blocks.append(call.export(block.reshape(y.shape + x.shape)))
    return refill(call.arguments, blocks)


def _rows(call: Pullback, k: int, rows: range) -> list[Any]:
    """For each input, the gradients of these entries of output k, from one backward pass."""
    y = call.outputs[k]
    picks = np.eye(len(rows), y.size, rows.start, y.dtype).reshape(len(rows), *y.shape)
    cotangents: list[Any] = [None] * len(call.outputs)
    if len(rows) == 1:
        cotangents[k] = picks[0]
        return [g.reshape(1, *g.shape) for g in call.pull(cotangents, zeros_select=True)]
    with Batch(len(rows)) as batch:
        cotangents[k] = Batched(picks, batch)
        return [batch.stacked(g) for g in call.pull(cotangents, zeros_select=True)]


def _directions(model: Any, given: Any, what: str) -> list[Any]:
    """The leaves of `given`, each with the shape and dtype of its counterpart in `model`."""
    directions = []
    for x, u in zip(leaves(model), leaves_like(model, given, what), strict=True):
        u = u if isinstance(u, Tensor) else as_real_array(u)
        if u.shape != x.shape:
            raise ValueError(f"{what} must have shape {x.shape}, not {u.shape}")
        directions.append(u.astype(x.dtype, copy=False))
    return directions


def _record(f: Function, argnums: Argnums, args: Sequence[Any], kwargs: dict[str, Any]) -> Pullback:
    several = type(argnums) is not int and isinstance(argnums, Sequence)
    positions: Any = argnums if several else [argnums]
    for i in positions:
        if not -len(args) <= i < len(args):
            raise TypeError(f"argnums={argnums}, but {len(args)} arguments were given by position")
    if several and len({i % len(args) for i in positions}) < len(positions):
        raise ValueError(f"argnums={argnums} names an argument twice")

    def of_chosen(chosen: Any) -> Any:
        replaced = list(args)
        for i, argument in zip(positions, chosen if several else [chosen], strict=True):
            replaced[i] = argument
        return f(*replaced, **kwargs)

    call = Pullback(of_chosen, tuple(args[i] for i in positions) if several else args[positions[0]])
    call.as_tensors |= wants_tensors(filter(is_live, (*args, *kwargs.values())))
    return call
