"""Normalization, Adam, schedules and clipping: compiled as they are eager."""

import numpy as np
import pytest

import tinygrad_mlp as tm
from tests.compiler.twins import compiler, eager, equals_eager
from tinygrad_mlp import nn, optim

SCHEDULES = {
    "step": lambda optimizer: optim.StepLR(optimizer, 2, 0.5),
    "cosine": lambda optimizer: optim.CosineAnnealingLR(optimizer, 9, 1e-4),
    "cycle": lambda optimizer: optim.OneCycleLR(optimizer, 0.05, 80),
}


class Run:
    def __init__(self, jit, norm="batch", kind=optim.AdamW, schedule="cycle", dtype=np.float64):
        # Before BatchNorm, a bias has only rounding for a gradient, which Adam would magnify.
        self.rng = np.random.default_rng(0)
        self.model = model = nn.MLP(
            [5, 6, 3], "tanh", bias=False, norm=norm, dropout=0.2, dtype=dtype, rng=self.rng
        )
        self.optimizer = optimizer = kind(model.parameters(), 0.01, weight_decay=0.1)
        self.schedule = scheduler = SCHEDULES[schedule](optimizer)

        def step(x, labels):
            optimizer.zero_grad()
            loss = nn.cross_entropy(model(x), labels, label_smoothing=0.1)
            loss.backward()
            norm = optim.clip_grad_norm_(model.parameters(), 0.8)
            optim.clip_grad_value_(model.parameters(), 0.2)
            optimizer.step()
            scheduler.step()
            return loss, norm

        self.step, self.dtype = jit(step), dtype
        self.parts = model, optimizer, scheduler

    def train(self, steps, looped=False):
        rng = np.random.default_rng(steps)
        xs, labels = rng.normal(size=(steps, 8, 5)), rng.integers(3, size=(steps, 8))
        xs = xs.astype(self.dtype)
        if looped and hasattr(self.step, "loop"):
            return self.step.loop(xs, labels)
        losses, norms = zip(*map(self.step, xs, labels), strict=True)
        return np.array([loss.numpy() for loss in losses]), np.array(norms)

    def state(self):
        return [part.state_dict() for part in self.parts]


def training(**settings):
    def scenario(jit):
        run = Run(jit, **settings)
        yield run.train(3), run.state(), [p.grad for p in run.model.parameters()]
        run.schedule.step()
        yield run.train(70, looped=True), run.state()

    return scenario


@pytest.mark.parametrize(
    ("norm", "kind", "schedule"),
    [("batch", optim.AdamW, "cycle"), ("layer", optim.Adam, "cosine"), (None, optim.SGD, "step")],
)
def test_training_equals_eager(norm, kind, schedule):
    equals_eager(training(norm=norm, kind=kind, schedule=schedule))


def test_float32_training_on_numba_equals_eager():
    def scenario(jit):
        run = Run(jit, dtype=np.float32)
        yield run.train(2)[0], run.train(5, looped=True)[0], run.state()

    equals_eager(scenario, "numba")


def test_a_compiled_prediction_follows_the_running_statistics():
    def scenario(jit):
        run = Run(jit)
        predict = jit(lambda x: run.model(x))
        for steps in (2, 3):
            run.model.train()
            run.train(steps)
            run.model.eval()
            yield predict(np.ones((1, 5)))

    equals_eager(scenario)


@pytest.mark.parametrize("jit", [eager, compiler("numpy")], ids=["eager", "compiled"])
@pytest.mark.parametrize("kind", [optim.AdamW, optim.SGD])
def test_a_restored_run_goes_on_bit_for_bit(jit, kind):
    first, second = Run(jit, kind=kind, dtype=np.float32), Run(jit, kind=kind, dtype=np.float32)
    first.train(5)
    second.train(2)
    for part, state in zip(second.parts, first.state(), strict=True):
        part.load_state_dict(state)
    second.rng.bit_generator.state = first.rng.bit_generator.state
    first.train(4)
    second.train(4)
    np.testing.assert_equal(second.state(), first.state())
    assert first.optimizer.state_dict()["steps"] == 9


def test_a_compiled_batch_of_one_is_refused():
    layer = nn.BatchNorm(3)
    with pytest.raises(ValueError, match="at least 2 samples"):
        tm.jit(lambda x: layer(x), backend="numpy")(np.ones((1, 3)))
