"""One recorded call of a function, which can be differentiated any number of times."""

import functools
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np

from ...support.tree import leaves, refill, tree_map
from ..access import alias, node_of
from ..backward import Part, Step, propagate
from ..feeds import tracer
from ..graph import Node
from ..levels import example_of, is_live, open_level, tensor_level, untracked
from ..ops.indexing import setitem
from ..ops.shape import copy
from ..policies.buffers import ClearingInPlace
from ..policies.masks import Masks, any_nan, primitives_in, selects_entries
from ..policies.notes import altered, current_site, fixed_site
from ..policies.pausing import recording
from ..policies.stable import stable_order, stable_rule
from ..primitive import Traced, Value
from ..tensor import Tensor, as_real_array, as_tensor, wrap
from .lengths import with_curvature
from .results import handed_out, wants_tensors

# Shows a node to the chain rule with other values or rules than it has.
Lens = Callable[[Node], Node]


class Pullback:
    """Calls `function(arguments)` on tensors, and maps gradients of its result back to them.

    Each call marks its arguments with nodes of its own and differentiates only with respect to
    those, so nested calls cannot confuse their variables and no `.grad` is touched.
    """

    def __init__(self, function: Callable[[Any], Any], arguments: Any) -> None:
        given = leaves(arguments)
        self.as_tensors = wants_tensors(given)
        self.level = max([open_level.get() or 1, *map(tensor_level, given)])
        token = open_level.set(self.level)
        try:
            with recording():
                variables = tree_map(self._variable, arguments)
                self.inputs: list[Node] = [x._node for x in leaves(variables)]
                self.arguments = refill(variables, self.inputs)  # the function may change its own
                self.result = tree_map(self._output, function(variables))
        finally:
            open_level.reset(token)
        self.outputs: list[Tensor] = leaves(self.result)

        # Nothing older than the arguments can depend on them.
        self._since = self.inputs[0].index if self.inputs else 0
        order = self._order_from(self.outputs)
        wanted = self._wanted = set(self.inputs)
        for node in reversed(order):
            if not wanted.isdisjoint(node.parents):
                wanted.add(node)
        self.order = [node for node in order if node in wanted]
        self._borders = {
            node
            for node in self.order
            for parent in node.parents
            if parent and parent.needs_grad and parent not in wanted
        }
        # Then the backward pass is recorded too, for the sake of a later one.
        reaches_out = self._borders or not wanted.issuperset(map(node_of, self.outputs))
        self.is_inner = bool(reaches_out) and self._reaches_outside(self.outputs, order)
        if self.is_inner:
            self._refuse_bypassed_arguments(order)

    def _refuse_bypassed_arguments(self, order: list[Node]) -> None:
        """A parameter that is passed in, but only ever read from its model, would get zeros."""
        used = set(self.inputs).intersection(order)
        unused = {_source_of(x) for x in self.inputs if x not in used}
        for node in order if unused else ():
            for leaf in unused.intersection(node.parents):
                if leaf and leaf.primitive is None and leaf.needs_grad and node not in used:
                    raise RuntimeError(
                        "the function ignores an argument, and reads the same parameter from "
                        "elsewhere, so the gradient would be zero. Compute with the argument, as "
                        "tm.functional_call(model, state, x) does, or use backward()."
                    )

    def _variable(self, x: Any) -> Tensor:
        """A new intermediate with the value of `x`. The function may write to it."""
        if not isinstance(x, Tensor):
            value = as_real_array(x)
            x = value if isinstance(example_of(x), np.ndarray) else value[()]
        return alias(self._at_level(x if x.dtype.kind == "f" else x.astype(np.float64)), True)

    def _at_level(self, x: Value) -> Tensor:
        if isinstance(x, Tensor) and x._level >= self.level:
            return x._snapshot()
        return wrap(x._snapshot() if isinstance(x, Traced) else x, None, self.level)

    def _output(self, y: Any) -> Tensor:
        y = self._at_level(as_tensor(y))
        if y._level > self.level:
            raise RuntimeError(
                "the function's result comes from a vmap that this derivative was not taken "
                "inside of, in this thread. Pass the mapped value as an argument."
            )
        return y

    def _order_from(self, outputs: Sequence[Tensor]) -> list[Node]:
        since, nodes = self._since, map(node_of, outputs)
        return stable_order([x for x in nodes if x and x.needs_grad and x.index >= since], since)

    def _reaches_outside(self, outputs: Sequence[Tensor], order: list[Node]) -> bool:
        """Whether the outputs depend on a parameter, or on the variable of an outer derivative."""
        met = [y._node for y in outputs] + [parent for node in order for parent in node.parents]
        return any(
            node.needs_grad and not node.freed
            for node in met
            if node and (node.index < self._since or node.primitive is None)
        )

    def value(self) -> Any:
        return tree_map(lambda y: self.export(self._outside(y)), self.result)

    def by_product(self, x: Any) -> Any:
        """Hand out something else that the function computed. It has its own reasons to be live."""
        if not isinstance(x, Tensor):
            return x
        if x._level == self.level and not self._reaches_outside([x], self._order_from([x])):
            x = x._value
        return self.export(x)

    def export(self, x: Value) -> Value:
        return handed_out(x, self.as_tensors)

    def gradients(self, cotangents: Sequence[Value]) -> Any:
        """The gradients of the arguments, in their containers, for one cotangent per output."""
        as_tensors = self.as_tensors or wants_tensors(cotangents)
        return refill(self.arguments, [handed_out(g, as_tensors) for g in self.pull(cotangents)])

    def pull(
        self, cotangents: Sequence[Value], *, zeros_select: bool = False, lens: Lens | None = None
    ) -> list[Value]:
        """One gradient per input. With `zeros_select`, a zero cotangent leaves its entry out."""
        seeds: dict[Node, Value] = {}
        for y, g in zip(self.outputs, cotangents, strict=True):
            if g is not None and y._node in self._wanted:
                g = g if is_live(g) else untracked(g)
                seeds[y._node] = seeds[y._node] + g if y._node in seeds else g
        counts = seeds if zeros_select else dict.fromkeys(seeds)
        with np.errstate(all="ignore"):
            if any(map(is_live, [*seeds.values(), *map(self._outside, self.outputs)])):
                return self._recorded_pass(seeds, Masks(counts))  # a NaN may appear one order later
            if tracer.get() is None:  # else it may appear in a later step
                used = primitives_in(self.order)
                rule = ClearingInPlace(stable_rule) if setitem in used else stable_rule
                grads = self._pass(seeds, self._within(rule, lens))
                if not ((zeros_select or selects_entries(used)) and any_nan(grads)):
                    return grads
            return self._pass(seeds, self._within(Masks(counts), lens))

    def _pass(self, seeds: dict[Node, Value], step: Step) -> list[Value]:
        found = dict.fromkeys(self.inputs)
        token = fixed_site.set(fixed_site.get() or current_site())
        try:
            for node, g in propagate(
                self.order, seeds, lambda n, g: () if n in found else step(n, g)
            ):
                if node in found:
                    found[node] = g
        finally:
            fixed_site.reset(token)
        return [np.zeros(x.shape, x.dtype) if g is None else g for x, g in found.items()]

    def _within(self, rule: Step, lens: Lens | None) -> Step:
        """The step that passes nothing to a node which does not depend on the arguments."""

        def step(node: Node, g: Value) -> Iterable[Part]:
            seen = lens(node) if lens else node
            if node in self._borders:
                seen = altered(
                    seen, parents=[p if p in self._wanted else None for p in node.parents]
                )
            return rule(seen, g)

        return step if lens or self._borders else rule

    def _recorded_pass(self, seeds: dict[Node, Value], masks: Masks) -> list[Value]:
        """A pass that can be differentiated in turn, at this level or below it."""
        is_curved = any(is_live(self._outside(y)) for y in self.outputs)
        lengths = [
            n for n in self.order[::-1] if is_curved and n.primitive and n.primitive.half_square
        ]
        stays = self.is_inner or any(isinstance(g, Tensor) for g in seeds.values())
        lift = functools.partial(_lifted, level=self.level, on_graph=self.is_inner or bool(lengths))
        step = self._within(masks, lift if stays or lengths else None)
        grads = self._pass(seeds, with_curvature(step, lengths, lift) if lengths else step)
        return grads if stays else [self._outside(g) for g in grads]

    def _outside(self, x: Value) -> Value:
        """The value as the caller sees it: off this call's graph, unless that joins another."""
        is_own = isinstance(x, Tensor) and x._level == self.level
        return x._value if is_own and not self.is_inner else x


def _lifted(node: Node, level: int, on_graph: bool) -> Node:
    """The node with tensors for values, so that its rules record what they do."""
    operands = [
        x if type(x) in (int, float) else wrap(x, parent if on_graph else None, level)
        for x, parent in zip(node.operands, node.parents, strict=True)
    ]
    return altered(
        node, operands=operands, value=wrap(node.value, node if on_graph else None, level)
    )


def _source_of(variable: Node) -> Node | None:
    """What was passed as the argument, by the outermost of nested derivatives."""
    node: Node | None = variable
    while node is not None and node.primitive is copy:
        node = node.parents[0]
    return node
