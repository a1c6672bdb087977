"""Property tests for hand-written backward passes: Hypothesis strategies and one assertion."""

import itertools
import math
import random
import tempfile
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any

import numpy as np
from hypothesis import Phase, Verbosity, configuration, find, settings
from hypothesis import strategies as st
from hypothesis.errors import Flaky, NoSuchExample, Unsatisfiable

from . import nn
from .check import check_backward

__all__ = [
    "NetworkCase",
    "arrays",
    "assert_backward_matches",
    "labels",
    "networks",
    "shapes",
    "size",
]

Sizes = dict[str, int]
Shape = str | tuple[int, ...]

SIZE_RANGE = (1, 5)
ACTIVATIONS = ("linear", "relu", "sigmoid", "tanh")
LOSSES = ("euclidean", "binary-cross-entropy", "cross-entropy")

# Hypothesis cannot hold many more choices, so a larger array comes from one drawn seed.
_MOST_DRAWN_ENTRIES = 64
# Hundredths from -1 to 1, roundest first: a failure shrinks to numbers that one can check by hand.
_STEPS = sorted(range(-100, 101), key=lambda i: (-math.gcd(i, 100), i <= 0, -i))
_EXAMPLES_PER_SHAPE = 6

# Set while `assert_backward_matches` draws, because it chooses the sizes itself.
_size_of: ContextVar[Callable[[str], int] | None] = ContextVar("size_of", default=None)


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
    share = (draw(_filled(spec, _STEPS)) + 100) / 200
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


def assert_backward_matches(
    loss: Callable[..., Any],
    backward: Callable[..., Any],
    shapes: Mapping[str, Any],
    *,
    constants: Mapping[str, Any] | None = None,
    sizes: Mapping[str, tuple[int, int]] | None = None,
    max_examples: int = 50,
    seed: int = 0,
) -> None:
    """Run `check_backward` on many inputs, and raise AssertionError with the smallest that fails.

    `shapes` gives each input a shape such as "n d", a strategy, or a list of these. `constants`
    are passed as they are. `sizes` gives a letter its least and greatest size. `max_examples`
    inputs of random sizes are tried, and then the sizes at which faults tend to hide.
    """
    __tracebackhide__ = True
    constants = constants or {}
    if both := sorted(set(shapes) & set(constants)):
        raise ValueError(f"{', '.join(both)} cannot be in both shapes and constants")
    if not shapes or max_examples < 1:
        raise ValueError("shapes needs at least one input, and max_examples is at least 1")
    for letter, pair in (sizes or {}).items():
        if np.shape(pair) != (2,) or not 1 <= pair[0] <= pair[1]:
            raise ValueError(f"sizes[{letter!r}] is (least, greatest), from 1 up, not {pair!r}")
    search = _Search(
        lambda inputs: check_backward(loss, backward, {**inputs, **constants}),
        {name: _strategy(name, spec) for name, spec in shapes.items()},
        dict(sizes or {}),
        seed,
    )
    with _scratch_storage():
        if search.fails({}, max_examples) or any(map(search.fails, search.corners())):
            search.shrink()
            raise AssertionError(search.describe("fail", "The smallest failing input"))
    if unused := sorted(set(search.ranges) - set(search.letters)):
        raise ValueError(f"sizes names {', '.join(unused)}, which no shape uses")
    if not search.latest:
        raise AssertionError("Nothing was checked: the strategies rejected every input.")
    if "pass" not in search.latest:
        heading = "Nothing was checked: every example was inconclusive. The last input"
        raise AssertionError(search.describe("inconclusive", heading))


def _strategy(name: str, spec: Any) -> st.SearchStrategy[Any]:
    if isinstance(spec, st.SearchStrategy):
        return spec
    if isinstance(spec, str) or (isinstance(spec, tuple) and all(type(n) is int for n in spec)):
        return arrays(spec)
    if isinstance(spec, list):
        return st.tuples(*(_strategy(name, entry) for entry in spec)).map(list)
    raise TypeError(
        f"shapes[{name!r}] takes a shape such as 'n d', a strategy or a list of these, "
        f"not {spec!r}. A fixed value goes in constants="
    )


class _Search:
    """Looks for a failing input. Keeps the latest sizes, inputs and report of each verdict."""

    def __init__(
        self,
        check: Callable[[dict[str, Any]], Any],
        strategies: dict[str, st.SearchStrategy[Any]],
        ranges: dict[str, tuple[int, int]],
        seed: int,
    ) -> None:
        self.check, self.strategies, self.ranges, self.seed = check, strategies, ranges, seed
        self.letters: dict[str, tuple[int, int]] = {}
        self.latest: dict[str, tuple[Sizes, dict[str, Any], Any]] = {}

    def fails(self, fixed: Sizes, count: int = _EXAMPLES_PER_SHAPE, shrink: bool = False) -> bool:
        """Try `count` inputs, drawing the sizes that are not fixed."""
        options = settings(
            max_examples=count,
            phases=[Phase.generate, Phase.shrink] if shrink else [Phase.generate],
            database=None,
            deadline=None,
            verbosity=Verbosity.quiet,
        )
        before = self.latest.get("fail")
        examples = st.composite(lambda draw: self._draw(draw, fixed))()
        # A failure that does not repeat is a failure all the same, and is in `latest`.
        with suppress(NoSuchExample, Unsatisfiable, Flaky):
            find(examples, self._is_wrong, settings=options, random=random.Random(self.seed))
        return self.latest.get("fail") is not before

    def _draw(self, draw: st.DrawFn, fixed: Sizes) -> tuple[Sizes, dict[str, Any]]:
        chosen: Sizes = {}

        def size_of(letter: str) -> int:
            if letter not in chosen:
                bounds = self.letters.setdefault(letter, self.ranges.get(letter, SIZE_RANGE))
                chosen[letter] = fixed.get(letter) or draw(st.integers(*bounds))
            return chosen[letter]

        token = _size_of.set(size_of)
        try:
            return chosen, {name: draw(each) for name, each in self.strategies.items()}
        finally:
            _size_of.reset(token)

    def _is_wrong(self, example: tuple[Sizes, dict[str, Any]]) -> bool:
        chosen, inputs = example
        try:
            report = self.check(inputs)
        except Exception as error:
            error.add_note(_listing("The input that raised this", chosen, inputs))
            raise
        self.latest[report.verdict] = (chosen, inputs, report)
        return report.verdict == "fail"

    def corners(self) -> Iterator[Sizes]:
        """All sizes equal, rising and falling, and then each in turn at its least."""
        letters = dict(self.letters)
        rising = {letter: 2 + i % 4 for i, letter in enumerate(letters)}
        falling = dict(zip(letters, reversed(rising.values()), strict=True))
        plans = [dict.fromkeys(letters, 3), rising, falling]
        for plan in plans + [{**rising, letter: 1} for letter in letters]:
            yield {name: min(max(plan[name], low), high) for name, (low, high) in letters.items()}

    def shrink(self) -> None:
        """Lower the sizes for as long as some input fails, then let Hypothesis round the values."""
        while any(map(self.fails, self._smaller(self.latest["fail"][0]))):
            pass
        self.fails(self.latest["fail"][0], count=100, shrink=True)

    def _smaller(self, chosen: Sizes) -> Iterator[Sizes]:
        # Letters also move together, for the faults that need two sizes to be equal.
        groups = [tuple(chosen), *itertools.combinations(chosen, 1)]
        for group in filter(None, [*groups, *itertools.combinations(chosen, 2)]):
            least = max(self.letters[letter][0] for letter in group)
            for n in range(least, max(chosen[letter] for letter in group)):
                yield chosen | {letter: min(n, chosen[letter]) for letter in group}

    def describe(self, verdict: str, heading: str) -> str:
        chosen, inputs, report = self.latest[verdict]
        return f"{_listing(heading, chosen, inputs)}\n\n{report}"


def _listing(heading: str, chosen: Sizes, inputs: dict[str, Any]) -> str:
    where = ", ".join(f"{letter}={n}" for letter, n in chosen.items())
    lines = [f"{heading} ({where}):" if where else f"{heading}:"]
    for name, value in inputs.items():
        lines.append(f"  {name} = " + repr(value).replace("\n", "\n" + " " * (len(name) + 5)))
    return "\n".join(lines)


@contextmanager
def _scratch_storage() -> Iterator[None]:
    """Even with no database, Hypothesis writes caches into the current folder."""
    home: Any = configuration.storage_directory(intent_to_write=False)  # a Path in older versions
    with tempfile.TemporaryDirectory() as scratch:
        configuration.set_hypothesis_home_dir(scratch)
        try:
            yield
        finally:
            configuration.set_hypothesis_home_dir(getattr(home, "path", home))
