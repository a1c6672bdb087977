"""`Tensor._apply` and `chain_rule`, written out for one or two plain operands.

On small arrays, their loops and calls take longer than the arithmetic. These do the same without
them, and hand every other case to the core.
"""

from collections.abc import Sequence
from weakref import ref

import numpy as np
from numpy import ndarray

from ..backward import Part, chain_rule
from ..graph import Node, clock, pause
from ..primitive import Params, Primitive, Value
from ..tensor import Tensor, as_real_array

_apply, _new, _pause = Tensor._apply, object.__new__, pause.get
_ARRAYS = {ndarray, np.float32, np.float64}


def record(self: Tensor, primitive: Primitive, args: Sequence[Value], params: Params) -> Tensor:
    own, value = self._node, self._value
    if self._level != 1 or type(value) not in _ARRAYS or len(args) > 2:
        return _apply(self, primitive, args, params)
    recording = (applies := _pause()) is None or not applies()
    compute, needs_grad = primitive.quick or primitive.forward, own is not None and own.needs_grad
    parent = None
    if len(args) == 1:
        parents, values = [own], [value]
        value = compute(value, **params) if params else compute(value)
    else:
        is_first = args[0] is self
        other = args[1] if is_first else args[0]
        if (kind := type(other)) is Tensor and type(other._value) in _ARRAYS:
            parent, other = other._node, other._value
            needs_grad = needs_grad or (parent is not None and parent.needs_grad)
        elif kind is ndarray:
            other = as_real_array(other, None, recording)
        elif kind is not float and kind is not int:
            return _apply(self, primitive, args, params)
        if is_first:
            parents, values = [own, parent], [value, other]
        else:
            parents, values = [parent, own], [other, value]
        value = compute(*values, **params) if params else compute(values[0], values[1])

    result = _new(Tensor)
    result._value, result._level = value, 1
    result._node = result._grad = result._notes = None
    if not recording or (own is None and parent is None):
        return result
    result._node = node = _new(Node)
    node.primitive, node.parents, node.operands = primitive, parents, values
    node.params, node.value, node.shape = params, value, value.shape
    node.dtype = dtype = value.dtype
    has_rule = primitive.vjps or primitive.vjp_all
    node.needs_grad = needs_grad if has_rule and dtype.kind == "f" else False
    node.index, node.tensor, node.freed = next(clock), ref(result), False
    return result


def step(node: Node, g: Value) -> list[Part]:
    primitive: Primitive = node.primitive  # type: ignore[assignment]
    rules, operands = primitive.vjps, node.operands
    if node.params or primitive.vjp_all or not len(rules) == len(operands) <= 2:
        return chain_rule(node, g)
    first, rule = node.parents[0], rules[0]
    if len(operands) == 1:
        if first is not None and first.needs_grad and rule:
            return [(0, first, rule(g, node.value, operands[0]))]
        return []
    (a, b), second = operands, node.parents[1]
    parts: list[Part] = []
    if first is not None and first.needs_grad and rule:
        parts.append((0, first, rule(g, node.value, a, b)))
    if second is not None and second.needs_grad and (rule := rules[1]):
        parts.append((1, second, rule(g, node.value, a, b)))
    return parts
