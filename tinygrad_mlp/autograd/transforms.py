"""Functions of functions. They take and return arrays, or containers of arrays, and nest."""

import functools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from .pullback import Pullback
from .tensor import Tensor

Function = Callable[..., Any]
Argnums = int | Sequence[int]


def value_and_grad(f: Function, argnums: Argnums = 0) -> Function:
    """Make a function that returns f's value and its gradient with respect to `argnums`."""

    @functools.wraps(f, updated=())
    def value_and_gradient(*args: Any, **kwargs: Any) -> tuple[Any, Any]:
        call = _record(f, argnums, args, kwargs)
        y = call.result
        if not isinstance(y, Tensor) or y.size != 1:
            found = f"shape {y.shape}" if isinstance(y, Tensor) else type(y).__name__
            raise ValueError(
                f"a gradient needs a function that returns one number, but this one returned "
                f"{found}. Reduce it, as with .sum(), or use tm.jacobian."
            )
        return call.value(), call.gradients([np.ones(y.shape, y.dtype)])

    return value_and_gradient


def grad(f: Function, argnums: Argnums = 0) -> Function:
    """Make a function that returns the gradient of f with respect to `argnums`."""
    both = value_and_grad(f, argnums)

    @functools.wraps(f, updated=())
    def gradient(*args: Any, **kwargs: Any) -> Any:
        return both(*args, **kwargs)[1]

    return gradient


def _record(f: Function, argnums: Argnums, args: Sequence[Any], kwargs: dict[str, Any]) -> Pullback:
    several = isinstance(argnums, Sequence)
    positions = list(argnums) if isinstance(argnums, Sequence) else [argnums]
    if not all(-len(args) <= i < len(args) for i in positions):
        raise TypeError(f"argnums={argnums}, but {len(args)} arguments were given by position")
    if len({i % len(args) for i in positions}) < len(positions):
        raise ValueError(f"argnums={argnums} names an argument twice")

    def of_chosen(chosen: Any) -> Any:
        replaced = list(args)
        for i, argument in zip(positions, chosen if several else [chosen], strict=True):
            replaced[i] = argument
        return f(*replaced, **kwargs)

    chosen = tuple(args[i] for i in positions)
    call = Pullback(of_chosen, chosen if several else chosen[0])
    if any(isinstance(x, Tensor) and x._is_live() for x in (*args, *kwargs.values())):
        call.traced = True
    return call
