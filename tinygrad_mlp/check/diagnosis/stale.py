"""The test for stale weights: hold an update back, and see whether that mends the gradients."""

import ast
from collections.abc import Iterator
from typing import Any

import numpy as np

from .code import symbol_of
from .scene import Edit, Scene, is_array, same
from .source import HOOKS
from .vocabulary import Vocabulary

# The update waits for the end of its own function, or of one of those that called it.
_LEVELS = 4


def early_updates(scene: Scene, vocabulary: Vocabulary) -> Iterator[Edit]:
    statement, target = scene.site.statement, scene.site.target
    weight = _updated_weight(scene)
    if weight is None or target is None or getattr(statement, "value", None) is not scene.root:
        return
    readers = [
        node.lineno
        for node in vocabulary.written
        if node.lineno > (statement.end_lineno or 0)
        and isinstance(getattr(node, "ctx", None), ast.Load)
        and scene.file.of(node) == weight
    ]
    place = f"below line {readers[0]}" if readers else "after the error has passed back through it"
    sentence = (
        f"Stale weights: {weight} is updated before the error is propagated through it. "
        f"Move this update {place}."
    )
    update = f"{symbol_of(statement.op)}=" if isinstance(statement, ast.AugAssign) else "="
    if isinstance(target, ast.Subscript):
        key = ast.unparse(target.slice).strip("()" if isinstance(target.slice, ast.Tuple) else "")
        place, held = "owner[key]", f"{scene.code(target.value)}, {HOOKS}.key[{key}]"
    elif isinstance(target, ast.Attribute):
        place, held = f"owner.{target.attr}", f"{scene.code(target.value)}, None"
    else:
        place, held = "owner", f"{scene.code(target)}, None"
    for levels in range(_LEVELS):
        action = f"{place} {update} value"
        text = f"{HOOKS}.later({levels}, {action!r}, {held}, {scene.code(scene.root)})"
        change = (*scene.file.span(statement), text)
        yield Edit(scene, (change,), "stale-weights", 0.5 + 0.01 * levels, sentence, is_fix=False)


def _updated_weight(scene: Scene) -> str | None:
    """The text of the input that the statement changes by a step."""
    node: Any = scene.site.target
    steps = isinstance(getattr(scene.site.statement, "op", None), ast.Add | ast.Sub) or (
        node is not None and scene.file.of(node).partition("[")[0] in scene.file.of(scene.root)
    )
    while steps and node is not None:
        value = scene.first_value(node)
        inputs = [true.array for true in scene.true.all if true.node is None]
        if is_array(value) and any(same(np.ravel(value), x.ravel()) for x in inputs):
            return scene.file.of(node)
        node = node.value if isinstance(node, ast.Subscript) else None
    return None
