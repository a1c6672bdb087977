"""Whether anybody but its tensor can see an array. This may pick a faster path, never an answer."""

from sys import getrefcount
from types import SimpleNamespace
from typing import Any

import numpy as np

from ..tensor import Tensor


def _references(tensor: Any) -> tuple[int, int]:
    value = tensor._value
    return getrefcount(value), 0 if value.base is None else getrefcount(value.base)


# An array of its own, or the only view of its memory, as an aligned array is.
_UNSHARED = {
    _references(SimpleNamespace(_value=np.empty(2))),
    _references(SimpleNamespace(_value=np.empty(2)[1:])),
}


def is_unshared(tensor: Tensor) -> bool:
    """Whether no graph, view or user can see the tensor's array, so that it may be reused."""
    return _references(tensor) in _UNSHARED and tensor._value.flags.writeable


def array_for_update(tensor: Tensor) -> np.ndarray:
    """Where to write the tensor's next values: its own array if unshared, or else a new one."""
    if _references(tensor) not in _UNSHARED or not tensor._value.flags.writeable:
        return np.empty_like(tensor._value)
    if tensor._notes is not None:
        tensor._notes.seen_by = tensor._notes.formula = None
    return tensor._value
