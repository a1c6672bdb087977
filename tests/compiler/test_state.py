"""What changes between calls, and what the user still holds from earlier ones."""

import numpy as np
import pytest

import tinygrad_mlp as tm
from tests.compiler.twins import (
    Trainer,
    assert_same,
    batch,
    both_backends,
    compiler,
    eager,
    equals_eager,
)
from tinygrad_mlp import nn


def changed_learning_rate(jit):
    trainer = Trainer(jit)
    for lr in [0.1, 0.5, 0, 0.01]:
        trainer.optimizer.lr = lr
        yield trainer.steps()


def reloaded_parameters(jit):
    trainer = Trainer(jit)
    first = trainer.model.state_dict()
    yield trainer.steps()
    trainer.model.load_state_dict(first)
    yield trainer.steps(), first
    trainer.model.layers[0].W.data -= 0.5
    yield trainer.steps()


def gradients_after_a_step(jit):
    trainer = Trainer(jit)
    for seed in range(3):
        x, t = batch(seed)
        trainer.step(x, t)
        x[:] = 0  # the user refills the batch before looking
        yield trainer.gradients()


def kept_results_and_gradients(jit):
    trainer = Trainer(jit)
    yield [(trainer.step(*batch(seed)), trainer.gradients()) for seed in range(4)]


def kept_views_of_the_weights(jit):
    trainer = Trainer(jit)
    W = trainer.model.layers[0].W
    for look in [W.numpy, lambda: W.data[1:], W.detach, lambda: W.numpy().T]:
        trainer.steps()
        held = look()
        trainer.steps()
        yield held, W


def a_graph_recorded_before_later_steps(jit):
    trainer = Trainer(jit)
    trainer.steps()
    x = tm.Tensor(batch()[0], requires_grad=True)
    old = trainer.model(x).sum()
    trainer.steps()
    old.backward()
    yield old, x.grad


def eager_steps_in_between(jit):
    trainer = Trainer(jit)
    for seed in range(3):
        yield trainer.steps()
        yield trainer.eager_step(*batch(seed)), trainer.gradients()


def arguments_of_any_layout_stay_unchanged(jit):
    trainer = Trainer(jit)
    x, t = batch()
    for given in [x, np.asfortranarray(x), x[::-1], np.broadcast_to(x[0], x.shape)]:
        yield trainer.step(given, t), trainer.model.state_dict(), x, t


def dropout_and_modes(jit):
    first, last = nn.Linear(5, 6, dtype=float, rng=0), nn.Linear(6, 3, dtype=float, rng=1)
    trainer = Trainer(jit, nn.Sequential(first, nn.Tanh(), nn.Dropout(0.4, rng=2), last))
    for mode in [True, False, True]:
        trainer.model.train(mode)
        yield trainer.steps(3)


def short_last_batch(jit):
    trainer = Trainer(jit)
    for size in [4, 1, 4, 3]:
        yield trainer.steps(size=size)


def changed_momentum_and_decay(jit):
    trainer = Trainer(jit, momentum=0, decay=0)
    for momentum, decay in [(0, 0), (0.9, 0), (0.5, 0.1), (0, 0.2)]:
        trainer.optimizer.momentum, trainer.optimizer.weight_decay = momentum, decay
        yield trainer.steps()


def frozen_parameter(jit):
    trainer = Trainer(jit)
    for learns in [True, False, True]:
        trainer.model.layers[0].W.requires_grad = learns
        yield trainer.steps()


def no_zero_grad(jit):
    trainer = Trainer(eager)

    @jit
    def step(x, t):
        nn.euclidean_loss(trainer.model(x), t).backward()
        trainer.optimizer.step()

    for seed in range(6):
        yield step(*batch(seed)), trainer.gradients(), trainer.model.state_dict()
        if seed == 3:
            trainer.optimizer.zero_grad()


def optimizer_outside_the_step(jit):
    trainer = Trainer(eager)
    backward = jit(lambda x, t: nn.euclidean_loss(trainer.model(x), t).backward())
    for seed in range(3):
        trainer.optimizer.zero_grad()
        backward(*batch(seed))
        backward(*batch(seed + 10))
        trainer.optimizer.step()
        yield trainer.model.state_dict()


def update_written_by_hand(jit):
    W = tm.Tensor(np.ones((5, 3)), requires_grad=True)

    @jit
    def step(x, t, lr):
        W.grad = None
        nn.euclidean_loss(x @ W, t).backward()
        W.data -= lr * W.grad

    for seed in range(3):
        step(*batch(seed), 0.1 / (1 + seed))
        yield W


ON_BOTH = [
    changed_learning_rate,
    reloaded_parameters,
    gradients_after_a_step,
    kept_results_and_gradients,
    kept_views_of_the_weights,
    a_graph_recorded_before_later_steps,
    eager_steps_in_between,
    arguments_of_any_layout_stay_unchanged,
    dropout_and_modes,
]
ON_NUMPY = [
    short_last_batch,
    changed_momentum_and_decay,
    frozen_parameter,
    no_zero_grad,
    optimizer_outside_the_step,
    update_written_by_hand,
]


@pytest.mark.parametrize(
    ("scenario", "backend"),
    [(s, "numpy") for s in ON_BOTH + ON_NUMPY] + [(s, "numba") for s in ON_BOTH],
)
def test_equals_eager(scenario, backend):
    equals_eager(scenario, backend)


@both_backends
@pytest.mark.parametrize("bad", [3, -1])
def test_bad_labels_leave_the_weights_and_the_momentum_untouched(backend, bad):
    def scenario(jit):
        trainer = Trainer(jit, loss=nn.cross_entropy)
        x, labels = batch()[0], np.array([0, 1, 2, 1])
        for _ in range(2):
            yield trainer.step(x, labels)
            before = trainer.model.state_dict()
            with pytest.raises((ValueError, IndexError), match="label"):
                trainer.step(x, np.array([0, 1, bad, 1]))
            np.testing.assert_equal(trainer.model.state_dict(), before)
        yield trainer.step(x, labels), trainer.model.state_dict()

    equals_eager(scenario, backend)


@both_backends
@pytest.mark.parametrize("dropout", [False, True])
def test_a_loop_equals_repeated_calls(backend, dropout):
    def model():
        layers = nn.Linear(5, 3, dtype=float, rng=0), nn.Dropout(rng=1)
        return nn.Sequential(*layers) if dropout else None

    looped, called = Trainer(compiler(backend), model()), Trainer(eager, model())
    xs, ts = map(np.stack, zip(*map(batch, range(7)), strict=True))
    for count, lr in [(7, 0.1), (1, 0.3), (4, 0.05)]:
        looped.optimizer.lr = called.optimizer.lr = lr
        losses = [called.step(x, t).item() for x, t in zip(xs[:count], ts[:count], strict=True)]
        assert_same(looped.step.loop(xs[:count], ts[:count]), np.array(losses))
        assert_same(looped.model.state_dict(), called.model.state_dict())
        assert_same(looped.gradients(), called.gradients())


def test_a_loop_over_stacks_of_unequal_length_is_refused_before_any_step():
    trainer = Trainer(compiler("numpy"))
    before = trainer.model.state_dict()
    with pytest.raises(ValueError):
        trainer.step.loop(np.ones((3, 4, 5)), np.ones((2, 4, 3)))
    np.testing.assert_equal(trainer.model.state_dict(), before)
