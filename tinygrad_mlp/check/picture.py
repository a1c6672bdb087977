"""The true graph of a checked loss, marked where the hand-written backward pass leaves it."""

from pathlib import PurePath
from typing import TYPE_CHECKING

import numpy as np

from ..autograd.backward import propagate, with_bypassed
from ..autograd.graph import Node
from ..viz import Drawing, text
from ..viz.compose import compose
from ..viz.diagram import Box, Note
from .trace import Trace

if TYPE_CHECKING:
    from .report import Report

WRONG, RIGHT = Note("wrong gradient", "alarm"), Note("right gradient")
AGREES = Note("your δ agrees, up to a factor")
NOT_FOUND = Note("δ not found in your code", "alarm")
DEPARTS = "agreement ends here"
_MAX_LINE = 90


def picture_of(report: "Report") -> Drawing:
    trace = _trace_of(report)
    root, order = trace.nodes[-1], trace.nodes[::-1]
    inputs = dict(zip(trace.arrays, trace.call.inputs, strict=True))
    for name, node in inputs.items():
        node.name = name
    with np.errstate(all="ignore"):
        grads = dict(with_bypassed(order, dict(propagate(order, {root: np.ones(root.shape)}))))
    grads |= {node: trace.gradients[name] for name, node in inputs.items()}
    diagram = compose(root, grads=grads, inputs=set(inputs.values()))

    notes = _notes(report, trace, inputs)
    doubted = {node for node, note in notes.items() if note.tone == "alarm"}
    for box in diagram.boxes:
        box.notes += _worst(box, notes)
    for arrow in diagram.arrows:
        if any(node.parents[i] in doubted and node not in doubted for node, i in arrow.uses):
            arrow.note = DEPARTS
    diagram.caption += [text.readable(line, _MAX_LINE) for line in _caption(report)]
    return Drawing(diagram, root)


def _trace_of(report: "Report") -> Trace:
    truth = report._truth
    if truth is None:
        raise RuntimeError(
            "this report has no graph to draw: the check ended before it had true gradients, or "
            "the report is a copy. Print the report to see why, and draw the original."
        )
    if truth.trace is None:
        reason = f" ({truth.untraced})" if truth.untraced else ""
        raise RuntimeError(
            f"there is no graph to draw, as the loss was not traced{reason}. "
            "Write it with NumPy functions that take a tm.Tensor."
        )
    if not truth.trace.nodes:
        raise RuntimeError("there is no graph to draw: the loss does not depend on its inputs")
    return truth.trace


def _notes(report: "Report", trace: Trace, inputs: dict[str, Node]) -> dict[Node, Note]:
    notes = {inputs[name]: WRONG for name in report.wrong if name in inputs}
    for row in report.gradients:
        if row.name in inputs and row.status == "right":
            notes[inputs[row.name]] = RIGHT
    agreeing = report._diagnosis.agreeing if report._diagnosis else frozenset()
    # A δ that is right vouches for those it was computed from, held in a variable or not.
    for node in trace.nodes[:-1]:
        if node in agreeing:
            notes.setdefault(node, AGREES)
    vouched = {node for node, note in notes.items() if note.tone != "alarm"}
    for node in trace.nodes[:-1]:
        if node in vouched or not vouched.isdisjoint(node.parents):
            vouched.add(node)
        elif any(parent in notes for parent in node.parents):
            notes[node] = NOT_FOUND
    return notes


def _worst(box: Box, notes: dict[Node, Note]) -> list[Note]:
    found = {notes.get(node) for node in box.nodes}
    return [note for note in (WRONG, NOT_FOUND, RIGHT, AGREES) if note in found][:1]


def _caption(report: "Report") -> list[str]:
    lines = [f"{report.verdict.upper()}. The values, gradients and rules shown are the true ones."]
    if report.wrong:
        lines.append(f"Wrong: {', '.join(report.wrong)}")
    if report.line is not None:
        statement = (report._diagnosis and report._diagnosis.statement) or ""
        lines.append(f"{PurePath(report.file or '').name}:{report.line}   {_one_line(statement)}")
    if report.fix:
        lines.append(f"With this line the check passes:   {_one_line(report.fix)}")
    return lines


def _one_line(code: str) -> str:
    return " ".join(code.split())
