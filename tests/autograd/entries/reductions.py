import numpy as np

from tests.autograd.entry import (
    ONE,
    along_axes,
    entry,
)
from tinygrad_mlp.autograd.ops import reductions

entry("sum", np.sum, along_axes())
for _f in (np.mean, np.max, np.min, np.amax, np.amin):
    entry(_f.__name__, _f, along_axes(min_side=1))
entry("methods", lambda x, **k: x.sum(**k) * x.mean(**k) + x.max(**k) - x.min(**k), along_axes(1))
entry(
    "spread",
    lambda x: reductions.spread(x, shape=(2, *x.shape)),
    ONE,
    reference=lambda x: np.stack([x, x]),
)
