"""What a transform returns: a tensor if a gradient may still flow through it, else an array."""

from collections.abc import Iterable
from typing import Any

from ..graph import is_recording
from ..levels import is_live, untracked
from ..primitive import Value
from ..tensor import Tensor, as_real_array, level_above, wrap


def wants_tensors(given: Iterable[Any]) -> bool:
    """Whoever passes a tensor in gets tensors back."""
    for x in given:
        if isinstance(x, Tensor):
            return is_recording()
    return False


def handed_out(x: Value, as_tensor: bool) -> Value:
    """The value as the caller's own, so that a write to it reaches nothing else."""
    if not is_live(x):
        x = as_real_array(untracked(x))
        if not as_tensor and level_above(x) == 1:
            return x
    return x.copy() if isinstance(x, Tensor) else wrap(x, None, level_above(x))
