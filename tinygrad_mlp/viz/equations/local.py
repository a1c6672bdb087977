"""The equation of one node and the rule along one edge, as they were written: for drawings."""

from ...autograd.graph import Node
from ...autograd.primitive import Value
from ..naming import Names
from .notation import Text
from .printing import Printer
from .terms import number, symbol
from .tracing import Pullback, Symbolic, applied, operand


class LocalRules:
    """Nothing is worked out until it is asked for."""

    def __init__(self, root: Node, names: Names) -> None:
        self._names = names
        self._print = Printer(Text(), names.of(root))
        self._latest: tuple[Node, Pullback] | None = None

    def forward_equation(self, node: Node) -> str:
        """Such as "y = σ(u)". For a leaf, its name."""
        name = self._print(symbol(self._names.of(node), node.shape))
        if node.primitive is None:
            return name
        term = applied(node.primitive, self._operands(node), node.params, node.shape, node.dtype)
        return f"{name} = {self._print(term)}"

    def rule(self, node: Node, i: int) -> str:
        """What `node` passes back to operand i, such as "δ_y ⊙ y ⊙ (1 − y)"."""
        parent = node.parents[i]
        if node.primitive is None or not node.needs_grad or not (parent and parent.needs_grad):
            return "0"
        if self._latest is None or self._latest[0] is not node:  # a stack has thousands of edges
            g, out = (
                Symbolic(symbol(self._names.of(node), node.shape, role), node.dtype)
                for role in ("delta", "value")
            )
            self._latest = node, Pullback(node.primitive, g, out, self._operands(node), node.params)
        return self._print(self._latest[1].to(i) or number(0))

    def _operands(self, node: Node) -> list[Value]:
        return [
            value
            if type(value) in (int, float)
            else operand(symbol(self._names.of_operand(node, i), value.shape), value)
            for i, value in enumerate(node.operands)
        ]


def local_rules(root: Node, names: Names) -> LocalRules:
    return LocalRules(root, names)
