"""Hypothesis strategies for sizes, arrays, labels and whole networks."""

import itertools
import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass

import numpy as np
from hypothesis import strategies as st

from .. import nn

Shape = str | tuple[int, ...]

SIZE_RANGE = (1, 5)
ACTIVATIONS = ("linear", "relu", "sigmoid", "tanh")
LOSSES = ("euclidean", "binary-cross-entropy", "cross-entropy")

# Hypothesis cannot hold many more choices, so a larger array comes from one drawn seed.
_MOST_DRAWN_ENTRIES = 64
# Hundredths from -1 to 1, roundest first: a failure shrinks to numbers that one can check by hand.
_STEPS = sorted(range(-100, 101), key=lambda i: (-math.gcd(i, 100), i <= 0, -i))
_GENERIC_STEPS = [i for i in _STEPS if i % 25]

# Set while `assert_backward_matches` draws, because it chooses the sizes itself.
_size_of: ContextVar[Callable[[str], int] | None] = ContextVar("size_of", default=None)
_generic: ContextVar[np.random.Generator | None] = ContextVar("generic", default=None)


@contextmanager
def steered(size_of: Callable[[str], int], generic: np.random.Generator | None) -> Iterator[None]:
    """Draw with these sizes and, given a generator, with its values and none that are round."""
    size_token, generic_token = _size_of.set(size_of), _generic.set(generic)
    try:
        yield
    finally:
        _size_of.reset(size_token)
        _generic.reset(generic_token)


@st.composite
def size(draw: st.DrawFn, letter: str) -> int:
    """The size that a letter stands for. It is the same everywhere in one example."""
    if letter.isdecimal():
        return int(letter)
    if not letter.isidentifier():
        raise ValueError(f"a shape is names and numbers between spaces, as 'n 3', not {letter!r}")
    if size_of := _size_of.get():
        return size_of(letter)
    return draw(st.shared(st.integers(*SIZE_RANGE), key=(__name__, letter)))


def shapes(spec: Shape) -> st.SearchStrategy[tuple[int, ...]]:
    """Shapes that fit "n d 3". The empty string is a single number."""
    letters = spec.split() if isinstance(spec, str) else map(str, spec)
    return st.tuples(*map(size, letters))


@st.composite
def arrays(draw: st.DrawFn, spec: Shape, low: float = -2, high: float = 2) -> np.ndarray:
    """float64 arrays, with entries on 201 even steps from `low` to `high`."""
    if not -math.inf < low <= high < math.inf:
        raise ValueError(f"low and high are finite, with low <= high, not {low} and {high}")
    steps = _GENERIC_STEPS if _generic.get() else _STEPS
    share = (draw(_filled(spec, steps)) + 100) / 200
    return np.asarray(np.clip(low + share * (high - low), low, high))


@st.composite
def labels(draw: st.DrawFn, spec: Shape, classes: str | int, one_hot: bool = False) -> np.ndarray:
    """Integers below `classes`, repeats included. `one_hot` adds a last axis of 0.0 and 1.0."""
    count = draw(size(str(classes)))
    if count < 1:
        raise ValueError("labels need at least one class")
    chosen = draw(_filled(spec, range(count)))
    return np.equal.outer(chosen, np.arange(count)).astype(float) if one_hot else chosen


@st.composite
def _filled(draw: st.DrawFn, spec: Shape, choices: Sequence[int]) -> np.ndarray:
    shape = draw(shapes(spec))
    if rng := _generic.get():
        return rng.choice(choices, shape)
    count = math.prod(shape)
    if count > _MOST_DRAWN_ENTRIES:
        return np.random.default_rng(draw(st.integers(0, 2**16))).choice(choices, shape)
    entry = st.sampled_from(choices)
    return np.array([draw(entry) for _ in range(count)], dtype=int).reshape(shape)


@dataclass
class NetworkCase:
    """An MLP and one batch, with a row per sample. `biases` holds None where there is none."""

    x: np.ndarray
    t: np.ndarray
    weights: list[np.ndarray]
    biases: list[np.ndarray | None]
    activation: str
    output: str
    loss: str

    def model(self) -> nn.MLP:
        """A float64 `nn.MLP` with copies of these weights."""
        widths = [self.x.shape[1], *(W.shape[1] for W in self.weights)]
        bias = self.biases[0] is not None
        model = nn.MLP(widths, self.activation, self.output, bias, dtype=np.float64, rng=0)
        pairs = zip(self.weights, self.biases, strict=True)
        values = [value for pair in pairs for value in pair if value is not None]
        model.load_state_dict(dict(zip(model.state_dict(), values, strict=True)))
        return model


@st.composite
def networks(
    draw: st.DrawFn,
    *,
    min_depth: int = 1,
    max_depth: int = 4,
    max_width: int = 5,
    max_batch: int = 5,
    activations: Sequence[str] = ACTIVATIONS,
    losses: Sequence[str] = LOSSES,
    bias: bool | None = None,
) -> NetworkCase:
    """Whole networks, with targets that suit the loss. Depth counts the weight matrices."""
    loss = draw(st.sampled_from(losses))
    if loss not in LOSSES:
        raise ValueError(f"unknown loss {loss!r}; choose from {', '.join(LOSSES)}")
    activation = draw(st.sampled_from(activations))
    output = "sigmoid" if loss == "binary-cross-entropy" else draw(st.sampled_from(activations))
    has_bias = draw(st.booleans()) if bias is None else bias
    depth = draw(st.integers(min_depth, max_depth))
    widths = [draw(st.integers(1, max_width)) for _ in range(depth + 1)]
    if loss == "cross-entropy":
        widths[-1] = max(widths[-1], 2)  # a softmax of one class is constant
    batch = draw(st.integers(1, max_batch))
    targets = arrays((batch, widths[-1]), low=-2 if loss == "euclidean" else 0, high=1)
    if loss == "cross-entropy":
        targets = labels((batch,), widths[-1]) | targets
    return NetworkCase(
        x=draw(arrays((batch, widths[0]))),
        t=draw(targets),
        weights=[draw(arrays(shape, -1, 1)) for shape in itertools.pairwise(widths)],
        biases=[draw(arrays((n,), -1, 1)) if has_bias else None for n in widths[1:]],
        activation=activation,
        output=output,
        loss=loss,
    )
