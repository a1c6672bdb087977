"""Write a diagram in Graphviz's DOT language."""

import html

import graphviz

from .diagram import Box, Diagram, Role

# Blue and orange stay apart in every kind of colour blindness, and the outlines differ too.
_STYLES = {
    Role.PARAMETER: {"style": "filled,bold", "fillcolor": "#CFE6F7", "color": "#0072B2"},
    Role.INPUT: {"shape": "note", "style": "filled", "fillcolor": "#EEEEEE"},
    Role.OPERATION: {},
    Role.RESULT: {"peripheries": "2", "fillcolor": "#FFE2A8", "color": "#B87800"},
    Role.REFERENCE: {"style": "dashed,rounded", "height": "0.25"},
}
_FONT = "Helvetica,Arial,sans-serif"
_GREY, _GRADIENT = "#555555", "#A63F00"

# This many steps fit across a page. A longer expression runs down it.
_STEPS_ACROSS = 8


def to_dot(diagram: Diagram) -> str:
    graph = graphviz.Digraph("tensors")
    graph.attr(ranksep="0.28", nodesep="0.3", pad="0.15")
    if diagram.in_pieces:
        graph.attr(pack="24", packmode="array_it", splines="line")
    elif max(diagram.heights().values()) <= _STEPS_ACROSS:
        graph.attr(rankdir="LR", ranksep="0.2")
    graph.attr("node", shape="box", style="filled,rounded", fillcolor="white", color=_GREY)
    graph.attr("node", fontname=_FONT, fontsize="12", margin="0.06,0.04", height="0.3")
    graph.attr("edge", fontname=_FONT, fontsize="11", color=_GREY, arrowsize="0.7")
    label = _plain_label if diagram.in_pieces else _label
    for box in diagram.boxes:
        graph.node(box.id, label(box), id=box.id, **_STYLES[box.role], **{"class": box.role.value})
    for arrow in diagram.arrows:
        graph.edge(arrow.tail, arrow.head, arrow.label and f" {arrow.label}")
    return graph.source


def _escape(text: str) -> str:
    # Graphviz expands \N and its like even in HTML labels, and trips over a lone bracket.
    return html.escape(text).replace("\\", "\\\\").replace("]", "&#93;")


def _plain_label(box: Box) -> str:
    """The same facts as lines of text, which Graphviz sets much faster than tables."""
    lines = [f"{box.title}  {box.shape}" if box.shape else box.title]
    for caption, entries in (("value", box.value), ("grad", box.grad)):
        if entries:
            lines.append(f"{caption} " + ";  ".join(" ".join(row) for row in entries))
    if box.grad_norm is not None:
        lines.append(f"‖grad‖ {box.grad_norm}")
    return graphviz.nohtml("\\n".join(_escape(line) for line in lines))


def _label(box: Box) -> str:
    title = _escape(box.title)
    heading = _cell(f"<B>{title}</B>" if box.name else title, size=14)
    if box.shape:
        heading += _cell(f" {box.shape}", _GREY, size=11)
    parts = [_table([heading])]
    numbers = _rows("value", box.value, "black") + _rows("grad", box.grad, _GRADIENT)
    if box.grad_norm is not None:
        parts += [_table(numbers)] * bool(numbers)
        numbers = _rows("‖grad‖", [[box.grad_norm]], _GRADIENT)
    parts += [_table(numbers)] * bool(numbers)
    return f"<{_table([f'<TD>{part}</TD>' for part in parts])}>"


def _rows(caption: str, entries: list[list[str]] | None, colour: str) -> list[str]:
    return [
        (_cell(caption, colour, size=10, align="LEFT") if i == 0 else "<TD></TD>")
        + "".join(_cell(f"  {entry}", colour, align="RIGHT") for entry in row)
        for i, row in enumerate(entries or [])
    ]


def _cell(markup: str, colour: str = "black", size: int = 12, align: str = "CENTER") -> str:
    return f'<TD ALIGN="{align}"><FONT COLOR="{colour}" POINT-SIZE="{size}">{markup}</FONT></TD>'


def _table(rows: list[str]) -> str:
    body = "".join(f"<TR>{row}</TR>" for row in rows)
    return f'<TABLE BORDER="0" CELLSPACING="0" CELLPADDING="1">{body}</TABLE>'
