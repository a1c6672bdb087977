"""Elementwise choices between operands."""

import numpy as np

from ..primitive import Primitive, Value
from ..registry import implements, ufunc

where = Primitive(
    "where",
    np.where,
    [
        None,
        lambda g, out, condition, a, b: np.where(condition, g, 0),
        lambda g, out, condition, a, b: np.where(condition, 0, g),
    ],
    elementwise=True,
    selects=True,
    moves=True,
)


@implements(np.where)
def _where(condition: Value, *choices: Value) -> Value:
    if not choices:
        return np.nonzero(condition)
    if len(choices) != 2:
        raise ValueError("np.where takes a condition and either both choices or neither")
    return where(condition, *choices)


def _share(g: Value, loses: Value, ties: Value) -> Value:
    """All of g for the winner, and half for each side of a tie. A NaN never loses."""
    return np.where(loses, 0, np.where(ties, 0.5 * g, g))


maximum = ufunc(
    np.maximum,
    lambda g, out, a, b: _share(g, a < b, a == b),
    lambda g, out, a, b: _share(g, b < a, a == b),
    selects=True,
)
minimum = ufunc(
    np.minimum,
    lambda g, out, a, b: _share(g, a > b, a == b),
    lambda g, out, a, b: _share(g, b > a, a == b),
    selects=True,
)
