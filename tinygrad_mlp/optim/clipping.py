"""Gradient clipping. Call it between `backward()` and the optimizer's `step()`."""

from collections.abc import Iterable

import numpy as np

from ..autograd.access import is_frozen
from ..autograd.primitive import Value
from ..autograd.tensor import Tensor, as_real_array


def clip_grad_norm_(params: Tensor | Iterable[Tensor], max_norm: float) -> Value:
    """Scale all gradients alike, so that their joint Euclidean norm is at most `max_norm`.

    Returns the norm before clipping.
    """
    max_norm = _limit("max_norm", max_norm)
    gradients = _gradients(params)
    # The squares of an exploding float32 gradient would overflow.
    squares = [np.square(g.astype(np.float64)).sum() for _, g in gradients]
    norm = np.sqrt(sum(squares))
    scale = np.minimum(max_norm / (norm + 1e-6), 1.0)
    for p, g in gradients:
        p.grad = as_real_array(g * scale.astype(p.dtype), copy=False)
    return norm


def clip_grad_value_(params: Tensor | Iterable[Tensor], clip_value: float) -> None:
    """Bring every entry of every gradient into [−clip_value, clip_value]."""
    limit = _limit("clip_value", clip_value)
    for p, g in _gradients(params):
        p.grad = as_real_array(np.minimum(np.maximum(g, -limit), limit), copy=False)


def _limit(name: str, limit: float) -> float:
    if not limit >= 0:
        raise ValueError(f"{name} is a number of at least 0, not {limit}")
    return float(limit)


def _gradients(params: Tensor | Iterable[Tensor]) -> list[tuple[Tensor, Value]]:
    """Each parameter that has a gradient and is not frozen, once, with that gradient."""
    listed = [params] if isinstance(params, Tensor) or not isinstance(params, Iterable) else params
    unique = {id(p): p for p in listed}.values()
    for p in unique:
        if not isinstance(p, Tensor):
            raise TypeError(f"params holds tensors, as model.parameters() does, not {type(p)}")
    moving = [p for p in unique if not is_frozen(p) and p.grad is not None]
    return [(p, as_real_array(p.grad, copy=False)) for p in moving]
