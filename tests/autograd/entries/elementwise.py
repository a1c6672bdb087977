import numpy as np

from tests.autograd.entry import (
    ONE,
    POSITIVE,
    TWO,
    along_axes,
    along_axis,
    broadcasting,
    elementwise,
    entry,
)
from tinygrad_mlp.autograd.ops import logic

# Arithmetic
elementwise(np.add, np.subtract, np.multiply, np.negative, np.positive, np.absolute, np.square)
elementwise(np.exp, np.tanh, np.maximum, np.minimum)
elementwise(np.divide, np.power, np.sqrt, np.reciprocal, np.log, np.log1p, domain=POSITIVE)
entry("operators", lambda a, b: (-a + 1) * (2 - b) / (+b + 3) - abs(a) * 2 + 1 / (3 + a), TWO)
entry("integer powers", lambda x: x**0 + x**1 + x**2 + x**3 + 2**x, ONE)
entry("real powers", lambda x: x**0.5 + x**-1.5, ONE, POSITIVE)
entry("where", lambda c, a, b: np.where(c > 0, a, b * c), broadcasting(3))

# Steps
elementwise(np.equal, np.not_equal, np.less, np.less_equal, differentiable=False)
elementwise(np.greater, np.greater_equal, np.sign, differentiable=False)
elementwise(np.isnan, np.isinf, np.isfinite, np.logical_not, differentiable=False)
elementwise(np.logical_and, np.logical_or, np.logical_xor, differentiable=False)
entry("bits", lambda a, b: ((a > 0) & (b <= 0)) | (~(a < b) ^ (a >= 1)), TWO, differentiable=False)
for _f in (np.argmax, np.argmin):
    entry(_f.__name__, _f, along_axis(min_side=1), differentiable=False)
for _f in (np.any, np.all):
    entry(_f.__name__, lambda x, f=_f, **k: f(x > 0, **k), along_axes(), differentiable=False)
entry("stop_gradient", logic.stop_gradient, ONE, reference=np.copy, differentiable=False)
