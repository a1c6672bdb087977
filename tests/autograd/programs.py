"""Random programs in plain NumPy. NumPy alone decides which statements are valid."""

import functools
import math
import random
import re
import warnings
from dataclasses import dataclass

import numpy as np
from hypothesis import strategies as st

from tests.autograd.statements import FAMILIES, WRITES

MAX_SIZE, MAX_AXES, MAX_MAGNITUDE, MAX_STATEMENTS = 100, 4, 100, 12
ATTEMPTS = 30
_WRITE = re.compile(r" (\*\*|[-+*/])?= ")
_REFUSALS = (ValueError, TypeError, IndexError, AttributeError, ZeroDivisionError, Warning)


@dataclass(frozen=True, repr=False)
class Program:
    """Takes arrays or tensors of `shapes`, leaves them unchanged, and returns a tuple."""

    source: str
    shapes: tuple
    templates: tuple
    seed: int

    @functools.cached_property
    def function(self):
        namespace = {"np": np}
        exec(compile(self.source, "<random program>", "exec"), namespace)
        return namespace["program"]

    def __call__(self, *inputs):
        return self.function(*inputs)

    def inputs(self, seed=None):
        """The inputs that the program was built on or, for a seed, fresh ones of their shapes."""
        return _inputs(self.shapes, self.seed if seed is None else (self.seed, 1, seed))

    def __repr__(self):
        return f"# shapes {self.shapes}, seed {self.seed}\n{self.source}"


def programs(value_shaped=True, writes=True, max_statements=MAX_STATEMENTS):
    """A Hypothesis strategy. A failing program shrinks by losing statements."""
    seeds = st.integers(0, 2**32 - 1)
    steps = st.lists(seeds, min_size=1, max_size=max_statements, unique=True)
    return st.builds(build, seeds, steps, st.just(value_shaped), st.just(writes))


def numbered(number, **options):
    """One program of an endless, repeatable series."""
    return build(number, range(3 + number % (MAX_STATEMENTS - 2)), **options)


def build(seed, steps, value_shaped=True, writes=True):
    """A program with a statement for each seed in `steps`."""
    families = [
        [template for template in family if writes or not _WRITE.search(template)]
        for name, family in FAMILIES.items()
        if (value_shaped or name != "value-shaped") and (writes or family is not WRITES)
    ]
    # Large families come up more often, and writes most, since they interact with all others.
    weights = [8 if family == WRITES else math.sqrt(len(family)) for family in families]
    draft = _Draft(seed)
    for step in steps:
        rng = random.Random(f"{seed} {step}")
        for attempt in range(ATTEMPTS):
            if attempt % 6 == 0:
                template = rng.choice(rng.choices(families, weights)[0])
            if draft.try_statement(template, rng):
                break
    return draft.finish()


def _inputs(shapes, seed):
    rng = np.random.default_rng(seed)
    return [rng.normal(size=shape) for shape in shapes]


def _input_shapes(rng):
    """Shapes that broadcast together. A few are empty or 0-d."""
    sizes = rng.choices([0, 1, 2, 3, 4], [1, 8, 30, 40, 10], k=rng.choice([1, 2, 2, 2, 3]))
    shapes = [tuple(sizes)]
    for _ in range(rng.randrange(3)):
        kept = sizes[rng.randint(0, len(sizes)) :]
        shapes.append(tuple(1 if rng.random() < 0.2 else n for n in kept))
    return tuple(shapes)


class _Draft:
    """The statements so far, and the values that NumPy gives them."""

    def __init__(self, seed):
        self.seed, self.shapes = seed, _input_shapes(random.Random(seed))
        self.arguments = [f"x{i}" for i in range(len(self.shapes))]
        self.lines, self.templates = [], []
        self._replay()

    def _replay(self):
        self.values = dict(zip(self.arguments, _inputs(self.shapes, self.seed), strict=True))
        for x in self.values.values():
            x.flags.writeable = False  # so NumPy refuses a write to an input, even through a view
        exec("\n".join(self.lines), {"np": np}, self.values)

    def try_statement(self, template, rng):
        is_write = bool(_WRITE.search(template))
        fields = _Fields(self.values, rng)
        target = fields["a"] if is_write else f"v{len(self.lines)}"
        line = template.format_map(fields)
        line = line if is_write else f"{target} = {line}"
        values = dict(self.values)
        try:
            with warnings.catch_warnings(action="error"):
                exec(line, {"np": np}, values)
        except _REFUSALS:
            return False
        if not _is_modest(values[target]):
            if is_write:
                self._replay()
            return False
        self.values = values
        self.lines.append(line)
        self.templates.append(template)
        return True

    def finish(self):
        """Return what nothing else has used or, since a write may reach any of them, all."""
        text = "\n".join(self.lines)
        results = [name for name in self.values if name not in self.arguments]
        if not any(_WRITE.search(template) for template in self.templates):
            results = [name for name in results if len(re.findall(rf"\b{name}\b", text)) == 1]
        body = [*self.lines, f"return ({', '.join(results or self.arguments)},)"]
        source = "\n    ".join([f"def program({', '.join(self.arguments)}):", *body]) + "\n"
        return Program(source, self.shapes, tuple(self.templates), self.seed)


def _is_modest(x):
    small = x.size <= MAX_SIZE and x.ndim <= MAX_AXES
    return small and x.dtype == np.float64 and bool(np.all(np.abs(x) < MAX_MAGNITUDE))


def _broadcasts(left, right):
    return all(m == n or 1 in (m, n) for m, n in zip(left[::-1], right[::-1], strict=False))


class _Fields(dict):
    """Fills the fields of one template. A field that stands twice gets the same text."""

    def __init__(self, variables, rng):
        self.variables, self.rng = variables, rng
        names = list(variables)
        # Late and large variables are preferred, so that programs grow deep and stay arrays.
        weights = [(i + 1) * (1 + 2 * (variables[n].size > 1)) for i, n in enumerate(names)]
        self["a"] = rng.choices(names, weights)[0]
        self.shape = variables[self["a"]].shape
        self.ndim = len(self.shape)

    def __missing__(self, field):
        self[field] = str(getattr(self, field)())
        return self[field]

    def _variable(self, fits):
        return self.rng.choice([name for name, x in self.variables.items() if fits(x.shape)])

    def _constant(self, shape):
        entries = [self.number() for _ in range(math.prod(shape))]
        return f"np.reshape({entries}, {shape})"

    def b(self):
        chance = self.rng.random()
        if chance < 0.2:
            return self.number() if chance < 0.1 else self._constant(self.shape[-1:])
        return self._variable(lambda shape: _broadcasts(shape, self.shape))

    c = b

    def same(self):
        return self._variable(lambda shape: shape == self.shape)

    def other(self):
        return self._variable(lambda shape: True)

    def right(self):
        return self._constant((*self.shape[-1:], 2))

    def invertible(self):
        """Positive definite in its lower triangle and as a whole, but not symmetric."""
        n = self.shape[-2] if self.ndim > 1 else 1
        product = f"{self['a']} @ np.swapaxes({self['same']}, -1, -2)"
        return f"np.sin({product}) + {n + 1} * np.eye({n})"

    def number(self):
        return round(self.rng.uniform(-2, 2), 4)

    def count(self):
        return self.rng.choice([0, 1, 1, 2, 2, 3])

    def shortest(self):
        return min(self.shape, default=0)

    def offset(self):
        return self.rng.randint(-2, 2)

    def flag(self):
        return self.rng.random() < 0.5

    def order(self):
        return self.rng.choice(["1", "2", "3", "np.inf", "-np.inf"])

    def pad_mode(self):
        return repr(self.rng.choice(["constant", "edge", "reflect", "symmetric", "wrap"]))

    def axis(self):
        return self.rng.randrange(-self.ndim, self.ndim) if self.ndim else 0

    second_axis = axis

    def axis_or_none(self):
        return None if self.rng.random() < 0.2 else self.axis()

    def axes(self):
        if self.rng.random() < 0.7:
            return self.axis_or_none()
        return self.permutation()[: self.rng.randint(0, self.ndim)]

    def permutation(self):
        order = self.rng.sample(range(self.ndim), self.ndim)
        return tuple(i - self.ndim * self.flag() for i in order)

    def new_shape(self):
        sizes = self.rng.sample(self.shape, self.ndim)
        return (*sizes[: self.rng.randint(0, self.ndim)], -1)

    def _part(self, n):
        slices = [":", "1:", ":-1", "::2", "::-1", "None, :"]
        return self.rng.choice(slices + [str(self.rng.randrange(-n, n))] * 3 if n else slices)

    def basic(self):
        kept = self.rng.randint(1, max(self.ndim, 1))
        if self.flag():
            return ", ".join(["...", *map(self._part, self.shape[-kept:])])
        return ", ".join(map(self._part, self.shape[:kept])) or "()"

    def fancy(self):
        """Lists of positions, which may repeat, among slices."""
        lists = [str([self.rng.randrange(-n, n) for _ in range(3 * bool(n))]) for n in self.shape]
        parts = [self._part(n) for n in self.shape]
        for i in self.rng.sample(range(self.ndim), min(self.ndim, self.rng.randint(1, 2))):
            parts[i] = lists[i]
        return ", ".join(parts) or "..."
