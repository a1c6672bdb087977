"""One entry per operation. test_operations.py derives every generic test from it."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from hypothesis import strategies as st
from hypothesis.extra import numpy as hnp

import tinygrad_mlp as tm
from tinygrad_mlp.autograd.ops import activations, indexing, logic, reductions, targets

REAL, POSITIVE, UNIT = (-2.0, 2.0), (0.3, 2.5), (-0.9, 0.9)


@dataclass(frozen=True)
class Entry:
    name: str
    function: Callable  # called on tensors, and on arrays too if there is no reference
    cases: st.SearchStrategy  # of (the operands' shapes, keyword arguments)
    domain: tuple[float, float] = REAL
    reference: Callable | None = None
    differentiable: bool = True


ENTRIES = []


def entry(*args, **kwargs):
    ENTRIES.append(Entry(*args, **kwargs))


def shapes(min_dims=0, min_side=0):
    return hnp.array_shapes(min_dims=min_dims, max_dims=3, min_side=min_side, max_side=3)


def broadcasting(count):
    drawn = hnp.mutually_broadcastable_shapes(num_shapes=count, max_dims=3, min_side=0, max_side=3)
    return drawn.map(lambda s: (s.input_shapes, {}))


def fixed(*cases):
    """Each case is a list of shapes."""
    return st.sampled_from([(case, {}) for case in cases])


def one_axis(ndim):
    return st.integers(-ndim, ndim - 1)


def some_axes(ndim):
    return st.none() | hnp.valid_tuple_axes(ndim) | (one_axis(ndim) if ndim else st.none())


@st.composite
def with_options(draw, shape=None, count=1, **options):
    """Operands of one shape. An option is a strategy, or a function from the shape to one."""
    shape = draw(shapes() if shape is None else shape)
    kwargs = {k: draw(s(shape) if callable(s) else s) for k, s in options.items()}
    return [shape] * count, kwargs


def along_axes(min_side=0, **options):
    axis = lambda shape: some_axes(len(shape))  # noqa: E731
    return with_options(shapes(min_side=min_side), axis=axis, keepdims=st.booleans(), **options)


def along_axis(min_side=0, count=1, **options):
    axis = lambda shape: one_axis(len(shape))  # noqa: E731
    return with_options(shapes(1, min_side), count, axis=axis, **options)


def elementwise(*functions, **traits):
    for f in functions:
        entry(f.__name__, f, broadcasting(f.nin), **traits)


ONE, TWO = broadcasting(1), broadcasting(2)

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


# Activations
def _softmax(x, axis):
    return np.exp(x) / np.exp(x).sum(axis, keepdims=True)


entry("sigmoid", tm.sigmoid, ONE, reference=lambda u: (1 + np.tanh(u / 2)) / 2)
entry("log_sigmoid", activations.log_sigmoid, ONE, reference=lambda u: -np.logaddexp(0, -u))
entry("relu", tm.relu, ONE, reference=lambda u: u * (u > 0))
entry("leaky_relu", tm.leaky_relu, ONE, reference=lambda u: np.maximum(u, u / 100))
entry("softplus", tm.softplus, ONE, reference=lambda u: np.log(1 + np.exp(u)))
entry("softmax", tm.softmax, along_axis(), reference=_softmax)
entry(
    "log_softmax", tm.log_softmax, along_axis(), reference=lambda x, axis: np.log(_softmax(x, axis))
)
entry("logsumexp", tm.logsumexp, along_axes(1), reference=lambda x, **k: np.log(np.exp(x).sum(**k)))

# Targets
entry("weigh", targets.weigh, TWO, reference=np.multiply)
entry(
    "one_hot",
    lambda x: targets.one_hot(x.argmax(-1), classes=3, dtype=x.dtype),
    fixed([(4, 3)], [(3,)]),
    reference=lambda x: np.eye(3, dtype=x.dtype)[x.argmax(-1)],
    differentiable=False,
)
entry(
    "check_range",
    lambda x: targets.check_range(x, high=3, what="in range"),
    ONE,
    POSITIVE,
    reference=lambda x: np.True_,
    differentiable=False,
)

# Reductions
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

# Products
_MATMUL = hnp.mutually_broadcastable_shapes(
    signature=np.matmul.signature, max_dims=2, min_side=0, max_side=3
)
entry("matmul", np.matmul, _MATMUL.map(lambda s: (s.input_shapes, {})))
entry(
    "@",
    lambda a, b: a @ b,
    fixed([(3, 1), (1, 2)], [(3,), (2, 3, 2)], [(2, 2, 3), (3,)], [(3,), (3,)]),
)
entry("dot", np.dot, fixed([(), (2,)], [(3,), (3,)], [(2, 3), (3,)], [(2, 2, 3), (3, 2)]))

# Shapes
_ORDER = st.sampled_from("CF")
entry(
    "reshape",
    lambda x, order: np.reshape(x, x.shape[::-1], order=order),
    with_options(order=_ORDER),
)
entry("ravel", np.ravel, with_options(order=_ORDER))
entry("flatten", lambda x: x.flatten(), ONE)
entry(
    "transpose",
    np.transpose,
    with_options(axes=lambda s: st.none() | st.permutations(range(len(s)))),
)
entry("T", lambda x: x.T + x.transpose() + x.transpose(2, 1, 0), fixed([(2, 3, 1)]))
entry("swapaxes", lambda x, axis: np.swapaxes(x, axis, 0), along_axis())
entry("expand_dims", np.expand_dims, along_axis())
entry("squeeze", np.squeeze, ONE)
entry("broadcast_to", lambda x: np.broadcast_to(x, (2, 3, 2)), fixed([()], [(3, 1)], [(1, 1, 2)]))
entry("copy", np.copy, ONE)
entry("astype", lambda x: np.astype(np.astype(x, np.longdouble), x.dtype), fixed([(2, 3)]))
entry("sizes", lambda x: x * (np.size(x) + np.ndim(x) + len(np.shape(x))), ONE)
entry("concatenate", lambda *xs, axis: np.concatenate(xs, axis), along_axis(count=3))
entry("concatenate flat", lambda *xs: np.concatenate(xs, axis=None), TWO)
entry("stack", lambda *xs, axis: np.stack(xs, axis), along_axis(count=2))


# Indexing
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
