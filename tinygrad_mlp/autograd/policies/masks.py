"""Which entries count, so that one that was not selected adds exactly zero.

The chain rule alone gives 0 × inf = NaN for `where(x > 0, sqrt(x), 0)` at 0. Beside each gradient
this carries a mask of the entries that reach the result, and clears all others. A zero of any
other origin is left alone: there, NaN is the honest answer.
"""

import math
from collections.abc import Iterable, Mapping, Sequence

import numpy as np

from ..backward import Deferred, Part, sum_to
from ..graph import Node
from ..levels import innermost
from ..ops.selection import cleared
from ..ops.shape import astype
from ..primitive import Primitive, Value
from .stable import stable_rule


class Masks:
    """A step for one backward pass. None stands for a mask in which every entry counts."""

    def __init__(self, seeds: Mapping[Node, Value]) -> None:
        # Kept as floats, above zero where an entry counts, so that the rules can move them.
        self._counts = {node.index: count for node, count in seeds.items()}

    def __call__(self, node: Node, g: Value) -> list[Part]:
        primitive, parts = node.primitive, stable_rule(node, g)
        assert primitive is not None
        count = self._counts.pop(node.index)
        count = count.total() if isinstance(count, Deferred) else count
        count = None if type(count) is np.ndarray and count.all() else count
        if node.notes.bypass is not None or (count is None and not primitive.selects):
            for _, parent, _ in parts:
                self._add(parent, count)
            return parts

        mask = (np.ones(node.shape, np.float32) if count is None else count) != 0
        reached = _reached(node, mask, [i for i, _, _ in parts if i is not None])
        for (_, parent, _), counted in zip(parts, reached, strict=True):
            self._add(parent, counted)
        if primitive.moves:
            return parts
        return [
            (i, parent, part if counted is None else cleared(counted, part, 0))
            for (i, parent, part), counted in zip(parts, reached, strict=True)
        ]

    def _add(self, node: Node, count: Value) -> None:
        earlier = self._counts.get(node.index, False)
        if count is None or earlier is None:
            self._counts[node.index] = None
            return
        if not isinstance(count, Deferred):
            count = sum_to(_as_count(count), node.shape)
        self._counts[node.index] = count if earlier is False else earlier + count


def _reached(node: Node, mask: Value, positions: list[int]) -> Sequence[Value]:
    """Given the entries of the result that count, those of the operands at these positions."""
    primitive, args, params = node.primitive, (node.value, *node.operands), node.params
    assert primitive is not None
    if primitive.reach:
        every = primitive.reach(mask, *args, **params)
    elif not (primitive.moves or primitive.selects):
        return [mask if primitive.elementwise else None] * len(positions)
    elif primitive.vjp_all:
        every = primitive.vjp_all(_as_count(mask), *args, **params)
    else:
        rules = [primitive.vjps[i] for i in positions]
        return [rule(_as_count(mask), *args, **params) for rule in rules if rule]
    return [every[i] for i in positions]


def _as_count(mask: Value) -> Value:
    return astype(mask, dtype=np.dtype(np.float32))


def primitives_in(order: list[Node]) -> set[Primitive | None]:
    return {node.primitive for node in order}


def selects_entries(primitives: set[Primitive | None]) -> bool:
    return True in [p.selects for p in primitives if p]  # a generator would cost a call per item


def any_nan(gradients: Iterable[Value]) -> bool:
    """Masks only ever turn a NaN into a number, so a pass without one needs no masks."""
    return any(math.isnan(np.vdot(g, g)) for g in map(innermost, gradients))
