"""Points where differentiation tools go wrong, with answers worked out on paper."""

from dataclasses import dataclass
from math import e, inf, log, nan

import numpy as np

import tinygrad_mlp as tm

_OURS = ["relu", "sigmoid", "softmax", "logsumexp"]
NAMES = {**vars(np), "norm": np.linalg.norm, **{name: getattr(tm, name) for name in _OURS}}
FLOAT32, FLOAT64 = ("float32",), ("float64",)


@dataclass(frozen=True)
class Case:
    """`gradient` is that of the expression's sum, and `higher` the next such derivatives.

    A NaN in them means that NaN is the honest answer.
    """

    expression: str
    point: object
    gradient: object
    value: object = None
    higher: tuple = ()
    dtypes: tuple = FLOAT32 + FLOAT64
    nan_allowed: bool = False

    @property
    def name(self):
        return f"{self.expression} at {self.point}"

    def function(self, x, names=NAMES):
        return eval(self.expression, {**names, "x": x})

    def total(self, x):
        return self.function(x).sum()

    def at(self, dtype):
        return np.array(self.point, dtype)

    def accepts(self, found, expected):
        found = np.asarray(found)
        if self.nan_allowed and np.isnan(found).all():
            return True
        tolerance = 1e-5 if found.dtype == np.float32 else 1e-12
        return np.allclose(found, expected, rtol=tolerance, atol=tolerance / 1000, equal_nan=True)


KINKS = [
    Case("relu(x)", 0, 0, higher=(0,)),
    Case("abs(x)", 0, 0, higher=(0,)),
    Case("maximum(x, 0)", 0, 0.5),
    Case("maximum(x, x)", 1, 1),
    Case("max(x)", [3, 3, 1], [0.5, 0.5, 0]),
    Case("maximum(x, 0) + log(1 + exp(-abs(x)))", 0, 0.5, log(2)),
    Case("x ** 0.0", 0, 0, 1, higher=(0,)),
    Case("x**1 + x**2", 0, 1, higher=(2, 0)),
    Case("prod(x)", [0, 2, 3], [6, 0, 0], higher=([5, 3, 2], [2, 2, 2])),
    Case("prod(x)", [1e-200, 1e-200, 1e200], [1, 1, 0], dtypes=FLOAT64),
    Case("1e-200 / x", 1e-200, -1e200, dtypes=FLOAT64),
    Case("norm(x) ** 2", [0, 0], [0, 0]),
    Case("norm(x)", [3e20, 4e20], [0.6, 0.8], dtypes=FLOAT32),
    Case("std(x)", [2, 2, 2], 0),
    Case("std(x)", [0.1, 0.1, 0.1], 0),
    Case("logsumexp(x)", [1e8, 1e8], [0.5, 0.5], dtypes=FLOAT32),
    Case("where([True, True], x, 0)", [5], [2]),
]

MORE_KINKS = [
    Case("maximum(0, x)", 0, 0.5),
    Case("minimum(x, 0)", 0, 0.5),
    Case("minimum(x, x)", 1, 1),
    Case("fmax(x, x)", 1, 1),
    Case("clip(x, 0, 1)", [-1, 0, 0.5, 1, 2], [0, 0.5, 1, 0.5, 0]),
    Case("min(x, axis=1)", [[1, 1], [2, 3]], [[0.5, 0.5], [1, 0]]),
    Case("log(exp(-abs(x)) + 1) - minimum(-x, 0)", 0, 0.5),
    Case("x ** arange(3, dtype=x.dtype)", 0, 1, higher=(2, 0)),
    Case("x ** 3", 0, 0, higher=(0, 6, 0)),
    Case("0.0 ** x", 2, 0),
    Case("prod(x)", [0, 0, 3], 0, higher=([3, 3, 0],)),
    Case("prod(x, axis=0)", [[0, 2], [5, 3]], [[5, 3], [0, 2]]),
    Case("prod(x)", [1e-30, 1e-30, 1e30], [1, 1, 0]),
    Case("prod(x)", [1e200, 1e-200, 1e-200], [0, 1, 1], dtypes=FLOAT64),
    Case("cumprod(x)", [2, 0, 3], [1, 8, 0]),
    Case("1e-30 / x", 1e-30, -1e30),
    Case("norm(x)", [0, 0], 0),
    Case("norm(x, axis=1)", [[0, 0], [3, 4]], [[0, 0], [0.6, 0.8]]),
    Case("norm(x)", [3e-30, 4e-30], [0.6, 0.8]),
    Case("norm(x)", [3e200, 4e200], [0.6, 0.8], dtypes=FLOAT64),
    Case("hypot(x[0], x[1])", [0, 0], 0),
    Case("hypot(x[0], x[1])", [3e20, 4e20], [0.6, 0.8]),
    Case("std(x, axis=1)", [[0.7, 0.7], [1, 3]], [[0, 0], [-0.5, 0.5]]),
    Case("std(x, ddof=1)", [0.3] * 7, 0),
    Case("logsumexp(x)", [1e17, 1e17], [0.5, 0.5]),
    Case("logsumexp(x)", [0, -inf], [1, 0]),
    Case("logaddexp(x[0], x[1])", [1e8, 1e8], [0.5, 0.5]),
    Case("linalg.det(x)", [[1, 2], [2, 4]], [[4, -2], [-2, 1]]),
    Case("where([False, False], 0, x)", [5], [2]),
]

UNSELECTED = [
    Case("where(x > 0, sqrt(x), 0)", [-1, 0, 4], [0, 0, 0.25], higher=([0, 0, -1 / 32],)),
    Case("where(x < 0, exp(x), x)", 1000, 1, higher=(0,)),
    Case("log(x)[1]", [0, 2], [0, 0.5], higher=([0, -0.25], [0, 0.25])),
    Case("sqrt(maximum(x, 0))", -1, 0, higher=(0,)),
    Case("logsumexp(x, axis=1)[0]", [[0, 0], [-inf, -inf]], [[0.5, 0.5], [0, 0]]),
    Case("sqrt(x) ** 2", 0, 1, nan_allowed=True),
]

_ROWS, _SECOND_ROW = [[0, -1], [2, 4]], [[0, 0], [0.5, 0.25]]
MORE_UNSELECTED = [
    Case("where(x <= 0, 0, sqrt(x))", [-1, 0, 4], [0, 0, 0.25]),
    Case("where(x > 0, x * log(x), 0)", [0, 1], [0, 1], higher=([0, 1],)),
    Case("where(x != 0, 1 / x, 0)", [0, 2], [0, -0.25], higher=([0, 0.25],)),
    Case("where(x > 0, where(x < 2, log(x), 0), 0)", [0, 1, 3], [0, 1, 0]),
    Case("where(x > 0, log(x), 0) + where(x < 0, log(-x), 0)", [-2, 0, 2], [-0.5, 0, 0.5]),
    Case("sqrt(where(x > 0, x, 0))", [-1, 4], [0, 0.25]),
    Case("log(x)[x > 0]", [0, 2], [0, 0.5]),
    Case("log(x)[[1, 1]]", [0, 2], [0, 1]),
    Case("take(log(x), [1])", [0, 2], [0, 0.5]),
    Case("max(log(x))", [0, 2], [0, 0.5], higher=([0, -0.25],)),
    Case("min(1 / x)", [0, 2], [0, -0.25]),
    Case("maximum(log(x), 0)", [0, 2], [0, 0.5]),
    Case("minimum(1, 1 / x)", [0, 2], [0, -0.25]),
    Case("relu(log(x))", [0, 2], [0, 0.5]),
    Case("sqrt(relu(x))", [-1, 4], [0, 0.25], higher=([0, -1 / 32],)),
    Case("clip(log(x), -5, 5)", [0, 2], [0, 0.5], higher=([0, -0.25],)),
    Case("sqrt(clip(x, 0, 9))", [-1, 4, 10], [0, 0.25, 0]),
    Case("sqrt(maximum(x, 0).sum())", [-1, -2], 0),
    Case("sqrt(maximum(x, 0).reshape(2, 1).T)", [-1, 4], [0, 0.25]),
    Case("log(x).T[:, 1]", _ROWS, _SECOND_ROW),
    Case("log(x).reshape(-1)[2:]", _ROWS, _SECOND_ROW),
    Case("log(x).sum(axis=1)[1]", _ROWS, _SECOND_ROW),
    Case("2 * log(x).mean(axis=1)[1]", _ROWS, _SECOND_ROW),
    Case("log(prod(x, axis=1))[1]", _ROWS, _SECOND_ROW),
    Case("prod(sqrt(x), axis=1)[1]", [[0, -1], [1, 4]], [[0, 0], [1, 0.25]]),
    Case("var(sqrt(x), axis=1)[1]", [[0, -1], [1, 4]], [[0, 0], [-0.25, 0.125]]),
    Case("std(sqrt(x), axis=1)[1]", [[0, -1], [1, 4]], [[0, 0], [-0.25, 0.125]]),
    Case("norm(sqrt(x), axis=1)[1]", [[0, -1], [1, 3]], [[0, 0], [0.25, 0.25]]),
    Case("softmax(x)[0, 0]", [[0, 0], [-inf, -inf]], [[0.25, -0.25], [0, 0]]),
    Case("cumsum(log(x))[0]", [2, 0], [0.5, 0]),
    Case("cumprod(log(x))[0]", [2, 0], [0.5, 0]),
    Case("diff(log(x))[0]", [1, 2, 0], [-1, 0.5, 0]),
    Case("sort(log(x))[-1]", [2, 0], [0.5, 0]),
    Case("concatenate([log(x), x])[1:]", [0, 2], [1, 1.5]),
    Case("stack([log(x), x])[1]", [0, 2], [1, 1]),
    Case("tile(log(x), 2)[1::2]", [0, 2], [0, 1]),
    Case("repeat(log(x), [0, 2])", [0, 2], [0, 1]),
    Case("roll(log(x), 1)[0]", [0, 2], [0, 0.5]),
    Case("pad(log(x), 1)[2:]", [0, 2], [0, 0.5]),
    Case("trace(log(x))", [[1, 0], [0, 2]], [[1, 0], [0, 0.5]]),
    Case("triu(log(x))", [[1, 1], [0, 2]], [[1, 1], [0, 0.5]]),
    Case("nan_to_num(sqrt(x))", [-1, 4], [0, 0.25]),
    # Zeros that no selection made, and a selected entry with no finite slope.
    Case("0 * sqrt(x)", 0, nan),
    Case("sqrt(x * x)[0]", [0, 0], [nan, 0]),
    Case("where(x >= 0, sqrt(x), 0)", [-1, 0], [0, inf]),
]

TEXTBOOK = [
    Case("-log(1 - sigmoid(x))", 40, 1, 40, higher=(0,)),
    Case("-log(sigmoid(x))", -800, -1, 800, higher=(0,)),
    Case("log(softmax(x))[0]", [0, 1000], [1, -1], -1000, higher=(0,)),
    Case("1 / (1 + exp(-x))", -800, 0, 0, higher=(0,)),
]

_LOGITS, _PUSH = [[0, 1000], [1000, 0]], [[1, -1], [-1, 1]]
MORE_TEXTBOOK = [
    Case("-log(1 - sigmoid(x))", 0, 0.5, log(2), higher=(0.25, 0, -0.125)),
    Case("log(sigmoid(x))", 1, 1 / (1 + e), -log(1 + 1 / e), higher=(-e / (1 + e) ** 2,)),
    Case("-log(1 - sigmoid(x))", [-800, 800], [0, 1], [0, 800]),
    Case("-log(-sigmoid(x) + 1)", 800, 1, 800),
    Case("-log1p(-sigmoid(x))", 800, 1, 800),
    Case("-log(1.0 - sigmoid(2 * x))", 400, 2, 800),
    Case("-log(1 - sigmoid(x)[1])", [0, 800], [0, 1], 800),
    Case("-log(sigmoid(x).reshape(2, 1).T)", [-800, 800], [-1, 0], [[800, 0]]),
    Case("-log(sigmoid(x).flatten())", [[-800, 800]], [[-1, 0]], [800, 0]),
    Case("-log(squeeze(sigmoid(x)))", [[-800, 800]], [[-1, 0]], [800, 0]),
    Case("1 / (exp(-x) + 1)", [-800, 0, 800], [0, 0.25, 0], [0, 0.5, 1], higher=(0,)),
    Case("1.0 / (1.0 + exp(x))", 800, 0, 0),
    Case("(1 + exp(-x)) ** -1", -800, 0, 0),
    Case("reciprocal(1 + exp(-x))", -800, 0, 0),
    Case("-log(1 / (1 + exp(-x)))", -800, -1, 800, higher=(0,)),
    Case("-log(1 - 1 / (exp(-x) + 1))", [40, 800], 1, [40, 800], higher=(0,)),
    Case("-(0 * log(y := sigmoid(x)) + 1 * log(1 - y))", [-800, 800], [0, 1], [0, 800]),
    Case("-(log(1 - (y := 1 / (1 + exp(-x)))) + log(y)) / 2", [-800, 800], [-0.5, 0.5], 400),
    Case("log(softmax(x)[0])", [0, 1000], [1, -1], -1000, higher=(0,)),
    Case("log(softmax(x)[arange(2), [0, 1]])", _LOGITS, _PUSH, -1000),
    Case("log(softmax(x)[0][0])", _LOGITS, [[1, -1], [0, 0]], -1000),
    Case("log(softmax(x, axis=0).T[0, 0])", _LOGITS, [[1, 0], [-1, 0]], -1000),
    Case("log(take_along_axis(softmax(x), array([[0], [1]]), 1))", _LOGITS, _PUSH, -1000),
    Case("log(diagonal(softmax(x)))", _LOGITS, _PUSH, -1000),
    Case("log(broadcast_to(sigmoid(x), 2))", -800, 2, -800),
    Case("log(take(softmax(x), [0]))", [0, 1000], [1, -1], -1000),
    Case("eye(2, dtype=x.dtype) * log(softmax(x))", _LOGITS, _PUSH, [[-1000, 0], [0, -1000]]),
    Case("log(softmax(x))[0]", [0, 0, -inf], [0.5, -0.5, 0], -log(2)),
]

# The rows that the docs compare with other tools, and all rows.
HEADLINE = {
    "Kinks and edges": KINKS,
    "Entries that were not selected": UNSELECTED,
    "Textbook formulas": TEXTBOOK,
}
CASES = KINKS + MORE_KINKS + UNSELECTED + MORE_UNSELECTED + TEXTBOOK + MORE_TEXTBOOK
