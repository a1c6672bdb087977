"""Edits that put another formula in place of a wrong one. Such a fault has no named cause."""

import ast
import itertools
from collections.abc import Iterator
from typing import Any

import numpy as np

from .code import COMPARE, PRODUCT, Code, operator_of
from .scene import Edit, Scene, called, is_array, is_scalar
from .slips import product_operands, reassigned
from .vocabulary import Vocabulary


def formulas(scene: Scene, vocabulary: Vocabulary) -> Iterator[Edit]:
    def edit(node: ast.AST, code: Code, cost: float, **traits: Any) -> Edit:
        sentence = f"Wrong formula: {scene.code(node)} should be {code}."
        return scene.edit(node, code, "unexplained", cost, sentence, **traits)

    for node in scene.nodes:
        if isinstance(node, ast.Compare) and len(node.ops) == 1:
            left, right = scene.code(node.left), scene.code(node.comparators[0])
            for symbol, other in itertools.product((">", "<=", "<", ">=", "=="), (right, "0")):
                yield edit(
                    node, Code(f"{left} {symbol} {other}", COMPARE), 1.3 + 0.1 * (other == "0")
                )
        if scene.indexes(node):
            continue
        if isinstance(node, ast.BinOp):
            left, right = scene.code(node.left), scene.code(node.right)
            yield from (edit(node, side, 1.7) for side in (left, right))
            for symbol in "*/@" if operator_of(node) in ("*", "/", "@") else "*":
                yield edit(node, left.join(symbol, right), 1.6)
            if operator_of(node) == "**" and isinstance(inner := node.left, ast.BinOp):
                moved = scene.code(inner.right).join("**", right)
                yield edit(node, scene.code(inner.left).join(operator_of(inner) or "-", moved), 1.6)
            if operator_of(node) == "**":
                for exponent in ("2", "3", "0.5", "-0.5", "-1.5", "1.5", "-1", "-2"):
                    yield edit(node, left.join("**", Code(exponent)), 1.6)
        if isinstance(node, ast.Call) and len(node.args) == 1:
            for function in [
                *vocabulary.functions,
                *([f"{vocabulary.np}.sign"] * bool(vocabulary.np)),
            ]:
                yield edit(node, Code(f"{function}({scene.code(node.args[0])})"), 1.6)
        if isinstance(node, ast.Call) and called(node) == "where" and len(node.args) == 3:
            condition, a, b = map(scene.code, node.args)
            yield edit(node, Code(f"{ast.unparse(node.func)}({condition}, {b}, {a})"), 1.6)
        if (pair := product_operands(node, scene)) is not None:
            yield edit(node, scene.code(pair[0]).join("*", scene.code(pair[1])), 1.8)
        if is_array(scene.value(node)) or isinstance(scene.value(node), float):
            code = scene.code(node)
            yield edit(node, code.join("**", Code("2")), 1.8)
            yield edit(node, code.suffixed(".copy()"), 1.8)
            yield edit(node, Code("1").join("-", code), 1.9)
            for function in ("sqrt", "sign") if vocabulary.np else ():
                yield edit(node, Code(f"{vocabulary.np}.{function}({code})"), 1.8)
    for old, new in (("+=", "="), ("+=", "*="), ("*=", "+=")):
        yield from reassigned(scene, old, new, "unexplained", 1.6, "Wrong formula")
    statement = scene.site.statement
    if isinstance(statement, ast.AugAssign) and scene.site.role == "value":
        scaling = is_scalar(scene.value(scene.root)) and isinstance(
            statement.op, ast.Mult | ast.Div
        )
        change, sentence = (*scene.file.span(statement), "pass"), "This statement must go."
        yield Edit(scene, (change,), "scale" if scaling else "unexplained", 1.45, sentence)


def derivatives(scene: Scene, vocabulary: Vocabulary) -> Iterator[Edit]:
    """Replace a whole derivative or subexpression."""
    names = dict.fromkeys(scene.code(n) for n in scene.arrays if isinstance(n, ast.Name))
    for (g, y), axis in itertools.product(itertools.permutations(names, 2), (-1, 0)):
        code = Code(f"{y} * ({g} - ({g} * {y}).sum(axis={axis}, keepdims=True))", PRODUCT)
        sentence = f"Wrong formula: a softmax couples its outputs, so its rule is {code}."
        yield scene.edit(scene.root, code, "unexplained", 2.0, sentence, speculative=True)
    for node in scene.arrays:
        kept: list[Code | None] = [None]
        if operator_of(node) == "*" and operator_of(scene.parent(node)) != "*":
            kept += [scene.code(factor) for factor in _factors_of(node)]
        for rest in filter(None, kept):
            sentence = f"Wrong formula: {scene.code(node)} should be just {rest}."
            yield scene.edit(node, rest, "unexplained", 2.0, sentence)
        if isinstance(node, ast.Name | ast.Attribute) and operator_of(scene.parent(node)) != "*":
            continue
        for word, other in itertools.product(vocabulary.factors, kept):
            if word.cost > 0.9 or np.shape(word.value) != np.shape(scene.value(node)):
                continue
            code = other.join("*", word.code) if other else word.code
            if code.text.startswith(f"{scene.code(node)} * "):
                continue  # that only adds a factor
            sentence = f"Wrong formula: {scene.code(node)} should be {code}."
            cost = 2.45 + word.cost
            yield scene.edit(node, code, "unexplained", cost, sentence, speculative=True)


def _factors_of(node: ast.expr) -> list[ast.expr]:
    """The factors of a product, and the products among them."""
    if not (isinstance(node, ast.BinOp) and operator_of(node) == "*"):
        return []
    return [node.left, node.right, *_factors_of(node.left), *_factors_of(node.right)]
