"""What a drawing shows: the graph's nodes as boxes and arrows, in no particular format."""

from collections import Counter
from dataclasses import dataclass, field
from enum import Enum

import numpy as np

from ..autograd.graph import Node, ancestors
from ..autograd.primitive import Value
from . import text


class Role(Enum):
    PARAMETER = "parameter"  # a leaf that requires a gradient
    INPUT = "input"  # any other leaf, or a constant array
    OPERATION = "operation"
    RESULT = "result"  # the tensor that was drawn, usually the loss
    REFERENCE = "reference"  # stands for a box that is far away


@dataclass
class Box:
    id: str
    role: Role
    shape: tuple[int, ...]
    name: str | None = None
    formula: str | None = None
    value: list[list[str]] | None = None
    grad: list[list[str]] | None = None
    grad_norm: str | None = None

    @property
    def title(self) -> str:
        written = " = ".join(part for part in (self.name, self.formula) if part)
        return written or ("parameter" if self.role is Role.PARAMETER else "constant")


@dataclass
class Arrow:
    tail: str
    head: str
    label: str | None = None


@dataclass
class Diagram:
    """Every box comes after those that point at it, so the result is the last."""

    boxes: list[Box] = field(default_factory=list)
    arrows: list[Arrow] = field(default_factory=list)
    in_pieces: bool = False
    shown_by: dict[Node, str] = field(default_factory=dict)

    def heights(self) -> dict[str, int]:
        """For each box, the number of arrows on its longest path to the result."""
        height = dict.fromkeys((box.id for box in self.boxes), 0)
        for arrow in reversed(self.arrows):
            height[arrow.tail] = max(height[arrow.tail], height[arrow.head] + 1)
        return height


def diagram_of(root: Node) -> Diagram:
    """The expression that made `root`, as it was written."""
    nodes = ancestors([root])
    # A leaf may have been updated since. Its consumers know what the forward pass saw.
    seen = {
        parent: operand
        for node in nodes
        for parent, operand in zip(node.parents, node.operands, strict=True)
    }
    diagram = Diagram()
    boxes: dict[Node, Box] = {}
    for node in nodes:
        value = seen[node] if node in seen else node.known_value()
        box = boxes[node] = _box(f"n{len(boxes)}", node, value)
        if node.primitive is not None:
            box.role = Role.RESULT if node is root else Role.OPERATION
            box.formula = text.formula(node, _connect(diagram, node, boxes))
        diagram.boxes.append(box)
        diagram.shown_by[node] = box.id
    return diagram


def constant_box(id: str, value: Value) -> Box:
    return Box(id, Role.INPUT, value.shape, value=text.entries(value))


def _box(id: str, node: Node, value: Value) -> Box:
    box = Box(id, Role.PARAMETER if node.needs_grad else Role.INPUT, node.shape)
    box.name = text.readable(node.name) if node.name and node.name.strip(" ") else None
    box.value = text.entries(value)
    if node.truncated:
        box.formula = "(earlier steps not kept)"
    grad = node.known_grad()
    box.grad = text.entries(grad)
    if box.grad is None:
        norm = text.norm(grad) if isinstance(grad, np.ndarray) else node.grad_norm
        box.grad_norm = None if norm is None else text.number(norm)
    return box


def _connect(diagram: Diagram, node: Node, boxes: dict[Node, Box]) -> list[str]:
    """Add the arrows into a node, and return how its formula spells each operand."""
    assert node.primitive is not None
    head = boxes[node].id
    sources: dict[int, Box] = {}
    spellings: dict[int, str] = {}
    for i, (parent, operand) in enumerate(zip(node.parents, node.operands, strict=True)):
        if parent is not None:
            sources[i] = boxes[parent]
        elif getattr(operand, "shape", ()) == ():
            scalar = operand[()] if isinstance(operand, np.ndarray) else operand
            spellings[i] = text.number(scalar, digits=6)
        else:
            sources[i] = constant_box(f"{head}_{i}", operand)
            diagram.boxes.append(sources[i])

    # An operand goes by its name, or else by a dot, or by a number if dots could be confused.
    distinct = {box.id: box for box in sources.values()}
    names = Counter(box.name for box in distinct.values())
    named = {id: box.name for id, box in distinct.items() if box.name and names[box.name] == 1}
    ordered = node.primitive.name not in text.COMMUTATIVE
    numbered = len(sources) > 5 or (ordered and len(distinct) - len(named) > 1)
    for i, box in sources.items():
        label = f"#{i + 1}" if numbered and (box.id not in named or len(sources) > 5) else None
        spellings[i] = named.get(box.id) or label or "·"
        diagram.arrows.append(Arrow(box.id, head, label))
    return [spellings[i] for i in range(len(node.operands))]
