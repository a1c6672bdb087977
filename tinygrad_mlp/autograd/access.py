"""What the other packages may ask of a tensor. They do not touch its private slots."""

import weakref
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from operator import attrgetter
from typing import Any

import numpy as np

from .graph import Node
from .levels import example_of as example_of
from .levels import is_live as is_live
from .ops.shape import copy
from .policies.notes import annotated, notes_of
from .policies.ownership import array_for_update as array_for_update
from .policies.ownership import is_unshared as is_unshared
from .policies.views import assign as assign
from .primitive import Value
from .tensor import Tensor, wrap

value_of: Callable[[Tensor], Value] = attrgetter("_value")
node_of: Callable[[Tensor], Node | None] = attrgetter("_node")
# `.grad` without working it out: it may be a function that gives the gradient.
pending_grad: Callable[[Tensor], Any] = attrgetter("_grad")


def labelled(tensor: Tensor, name: str) -> Tensor:
    """Give a result an automatic name, which keeps nothing alive."""
    if tensor._node is not None and tensor._node.notes.name is None:
        tensor._node.notes.name = name
    return tensor


def is_parameter(tensor: Tensor) -> bool:
    """Whether it is a leaf that requires a gradient, or did before it was frozen."""
    return tensor._node is not None and tensor._node.notes.parameter


def is_frozen(tensor: Tensor) -> bool:
    """Whatever its `.grad` still holds is then left over from before."""
    return (node := tensor._node) is not None and not node.needs_grad and node.notes.parameter


def is_state(tensor: Tensor) -> bool:
    """Whether it is a leaf or stands in for one, as opposed to a result."""
    return tensor._node is None or tensor._node.primitive is None or tensor._node.notes.stands_in


def is_view(tensor: Tensor) -> bool:
    return tensor._notes is not None and tensor._notes.view_of is not None


def alias(tensor: Tensor, needs_grad: bool) -> Tensor:
    """Like `tensor.copy()`, with a node of its own, but sharing the values."""
    value, parent = tensor._value, tensor._node
    node = annotated(Node(copy, [parent], [value], {"order": "K"}, value, needs_grad))
    result = wrap(value, node, tensor._level)
    node.tensor = weakref.ref(result)
    return result


def stand_in(given: Tensor, leaf: Tensor) -> Tensor:
    """An alias of `given` that passes for `leaf`, and passes its gradient on to `given`."""
    result = alias(given, True) if given.requires_grad else wrap(given._value, None, given._level)
    notes = (result._node or result._become_leaf(False)).notes
    notes.name, notes.parameter, notes.stands_in = leaf.name, is_parameter(leaf), True
    return result


@contextmanager
def replaced(pairs: Iterable[tuple[Tensor, Tensor]]) -> Iterator[None]:
    """Inside the block, the first tensor of each pair is the second. Then all is as before."""
    swaps = [(tensor, _contents(tensor), _contents(other)) for tensor, other in pairs]
    try:
        for tensor, _, new in swaps:
            _fill(tensor, new)
        yield
    finally:
        for tensor, old, _ in swaps:
            _fill(tensor, old)


def become(tensor: Tensor, other: Tensor) -> None:
    """Make one tensor the other for good, with no regard for its graph or its views."""
    _fill(tensor, _contents(other))


_contents = attrgetter("_value", "_node", "_level", "_grad", "_notes")


def _fill(tensor: Tensor, contents: tuple[Any, ...]) -> None:
    tensor._value, tensor._node, tensor._level, tensor._grad, tensor._notes = contents
    if tensor._notes is not None:
        tensor._notes.seen_by = None


def move(tensor: Tensor, array: np.ndarray) -> None:
    """Keep the same values in another array."""
    array[...] = tensor._value
    tensor._value = array


def changed_since_seen(tensors: Iterable[Tensor], viewer: object) -> bool:
    """Whether any has changed since `viewer` last asked, other than by the viewer's own writes."""
    changed = False
    for tensor in tensors:
        if tensor._notes is None or tensor._notes.seen_by is not viewer:
            changed, notes_of(tensor).seen_by = True, viewer
    return changed


def refresh_views(tensors: Iterable[Tensor]) -> None:
    """Bring up to date what was derived from arrays that have been written to in place."""
    for tensor in tensors:
        if (notes := tensor._notes) and (notes.views or notes.outdated or notes.formula):
            assign(tensor, tensor._value)


def clear_grads(tensors: Iterable[Tensor]) -> None:
    for tensor in tensors:
        tensor._grad = None


def set_grads(pairs: Iterable[tuple[Tensor, Any]]) -> None:
    """Each gradient is an array, None, or a function that gives it when it is first read."""
    for tensor, grad in pairs:
        tensor._grad = grad
