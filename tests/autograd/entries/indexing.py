import numpy as np
from hypothesis.extra import numpy as hnp

from tests.autograd.entry import (
    entry,
    fixed,
    shapes,
    with_options,
)
from tinygrad_mlp.autograd.ops import indexing


def _any_index(shape):
    basic = hnp.basic_indices(shape, allow_newaxis=True)
    picks = hnp.integer_array_indices(shape, result_shape=shapes(1))
    return basic | picks | picks.map(lambda index: (..., index[-1])) | hnp.arrays(bool, shape)


def _assigned(x, value, index):
    x = x + 0 * value.sum()
    x[index] = value.sum() * x[index]
    return x


entry("getitem", lambda x, index: x[index], with_options(shapes(1, 1), index=_any_index))
entry("rows", lambda x: sum(row * i for i, row in enumerate(x)) + x.sum(0), fixed([(3, 2)]))
entry("setitem", _assigned, with_options(shapes(1, 1), count=2, index=_any_index))
entry(
    "scatter",
    lambda a, b: indexing.scatter(a, b, np.array([2, 2]), keys=((0,), ("array",)), shape=(3,)),
    fixed([(), (2,)]),
    reference=lambda a, b: np.array([a, 0 * a, b.sum()]),
)
entry(
    "last_writes",
    lambda x: indexing.last_writes(np.argmax(x, 1) * 0, key=("array",), shape=(2,)),
    fixed([(3, 2)]),
    reference=lambda x: np.array([False, False, True]),
    differentiable=False,
)
