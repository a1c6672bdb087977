"""Replace the arrows that make a large graph slow to lay out, and hard to follow."""

from collections import Counter
from dataclasses import replace

from .diagram import Arrow, Box, Diagram, Role

# Up to this many arrows, each is drawn in full.
SMALL = 150
# Graphviz pays for every row that an arrow crosses: a weight used at each step is quadratic.
MAX_ROWS_CROSSED, MAX_USES = 6, 8


def untangled(diagram: Diagram) -> Diagram:
    """Start long arrows, and those from a much-used box, at a small tag that names their source."""
    if len(diagram.arrows) <= SMALL:
        return diagram
    height = dict.fromkeys((box.id for box in diagram.boxes), 0)
    for arrow in reversed(diagram.arrows):
        height[arrow.tail] = max(height[arrow.tail], height[arrow.head] + 1)
    uses = Counter(arrow.tail for arrow in diagram.arrows)

    boxes = {box.id: box for box in diagram.boxes}
    names = Counter(box.name for box in diagram.boxes)
    tags: list[Box] = []
    arrows = []
    attached, tagged = set(), set()
    for arrow in diagram.arrows:
        rows = height[arrow.tail] - height[arrow.head]
        if rows == 1 and arrow.tail not in attached:
            attached.add(arrow.tail)
        elif rows > MAX_ROWS_CROSSED or uses[arrow.tail] > MAX_USES:
            source = boxes[arrow.tail]
            if source.id not in tagged and (source.name is None or names[source.name] > 1):
                unique = f"{source.name or ''} [{source.id}]".lstrip()
                source = boxes[source.id] = replace(source, name=unique)
            tagged.add(source.id)
            tags.append(Box(f"r{len(tags)}", Role.REFERENCE, source.shape, source.name))
            arrow = Arrow(tags[-1].id, arrow.head, arrow.label)
        arrows.append(arrow)
    return Diagram([*tags, *boxes.values()], arrows)
