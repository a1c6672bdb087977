"""Run one scenario eagerly and compiled. The eager engine gives the expected values."""

import functools
import inspect
import os

import numpy as np
import pytest

import tinygrad_mlp as tm

REFUSALS = (RuntimeError, TypeError, ValueError)

# Numba takes seconds per program, so only chosen tests run on it, most of them on one network.
both_backends = pytest.mark.parametrize("backend", ["numpy", "numba"])


def eager(function):
    return function


def compiler(backend):
    return functools.partial(tm.jit, backend=backend)


def plain(result):
    """A copy of a result, with arrays for tensors and numbers."""
    if isinstance(result, dict):
        return {key: plain(item) for key, item in result.items()}
    if isinstance(result, list | tuple):
        return [plain(item) for item in result]
    if result is None:
        return None
    return np.array(result.numpy() if isinstance(result, tm.Tensor) else result)


def assert_same(found, expected):
    """Equal in structure, shapes, dtypes and NaNs, and in values up to rounding."""
    found, expected = plain(found), plain(expected)
    assert type(found) is type(expected)
    if isinstance(expected, dict):
        assert list(found) == list(expected)
        assert_same(list(found.values()), list(expected.values()))
    elif isinstance(expected, list):
        for pair in zip(found, expected, strict=True):
            assert_same(*pair)
    elif expected is not None:
        tolerance = 1e-4 if expected.dtype == np.float32 else 1e-9
        np.testing.assert_allclose(found, expected, tolerance, tolerance / 100, strict=True)


def equals_eager(scenario, backend="numpy"):
    """`scenario(jit)` yields what a user would look at. Each is copied as it is yielded."""
    expected = [plain(seen) for seen in scenario(eager)]
    assert expected
    assert_same([plain(seen) for seen in scenario(compiler(backend))], expected)


def equals_eager_or_is_refused(scenario):
    """A refusal must name a line of the scenario that is marked `# at fault`."""
    expected = [plain(seen) for seen in scenario(eager)]
    found = []
    try:
        for seen in scenario(compiler("numpy")):
            found.append(plain(seen))
    except REFUSALS as refusal:
        lines, first = inspect.getsourcelines(scenario)
        file = os.path.basename(inspect.getsourcefile(scenario))
        places = [f"{file}:{n}" for n, line in enumerate(lines, first) if "# at fault" in line]
        assert any(place in str(refusal) for place in places), f"{places} not in: {refusal}"
        expected = expected[: len(found)]
    assert_same(found, expected)


def batch(seed=0, size=4, inputs=5, outputs=3, dtype=np.float64):
    rng = np.random.default_rng(seed)
    x, t = rng.normal(size=(size, inputs)), rng.random((size, outputs))
    return x.astype(dtype), t.astype(dtype)


class Trainer:
    """A model, its optimizer and the usual step."""

    def __init__(self, jit, model=None, loss=tm.nn.euclidean_loss, momentum=0.9, decay=0.01):
        if model is None:
            model = tm.nn.MLP([5, 6, 3], "sigmoid", dtype=np.float64, rng=0)
        optimizer = tm.optim.SGD(model.parameters(), 0.1, momentum, decay)

        def step(x, t):
            optimizer.zero_grad()
            value = loss(model(x), t)
            value.backward()
            optimizer.step()
            return value

        self.model, self.optimizer = model, optimizer
        self.eager_step, self.step = step, jit(step)

    def steps(self, count=2, **form):
        """The losses of some steps, and the weights after them."""
        return [self.step(*batch(seed, **form)) for seed in range(count)], self.model.state_dict()

    def gradients(self):
        return [parameter.grad for parameter in self.model.parameters()]
