"""The ways to take a training step. All start from the weights of one `nn.MLP`."""

import math
from collections.abc import Callable, Sequence
from itertools import pairwise
from typing import Protocol

import numpy as np

from tinygrad_mlp import Tensor, jit, manual, nn, no_grad, optim
from tinygrad_mlp.lab.settings import Settings

MAX_WEIGHTS = 100_000_000

# A compiled loop takes this much at a time: little enough to keep memory small and Ctrl-C prompt.
STACK_SAMPLES = 4_000
STACK_SAMPLES_TIMES_WEIGHTS = 1_000_000_000
# A run that NumPy finishes this soon is not worth the wait for Numba.
SHORT_RUN_SECONDS = 5

LOSS_FUNCTIONS: dict[str, Callable[..., Tensor]] = {
    "euclidean": nn.euclidean_loss,
    "binary-cross-entropy": nn.binary_cross_entropy,
    "cross-entropy": nn.cross_entropy,
}


def build_model(settings: Settings, inputs: int, classes: int, rng: np.random.Generator) -> nn.MLP:
    sizes = [inputs, *settings.hidden, classes]
    weights = sum(n_in * n_out for n_in, n_out in pairwise(sizes))
    if weights > MAX_WEIGHTS:
        raise ValueError(
            f"this network has {weights:,} weights and the limit is {MAX_WEIGHTS:,}: "
            "choose narrower hidden layers"
        )
    return nn.MLP(
        sizes,
        settings.activation,
        settings.output,
        settings.bias,
        init_std=_initial_stds(settings.init_std, sizes),
        dtype=np.dtype(settings.dtype),
        rng=rng,
    )


def _initial_stds(rule: float | str, sizes: list[int]) -> float | list[float] | None:
    if rule == "auto":
        return None
    if rule == "fan-out":
        return [n_out**-0.5 for n_out in sizes[1:]]
    return float(rule)


class Backend(Protocol):
    batches_at_a_time: int

    def learn(self, xs: np.ndarray, ts: np.ndarray) -> list[float]:
        """Take a step on each batch of a stack, and return the losses before the updates."""

    def score(self, x: np.ndarray, t: np.ndarray) -> tuple[float, np.ndarray]:
        """The loss and the outputs for one batch, without learning."""

    def state_dict(self) -> dict[str, np.ndarray]:
        """The current weights, named as `nn.MLP` names them."""


class AutogradBackend:
    """The network as a tensor expression, differentiated by the engine."""

    batches_at_a_time = 1

    def __init__(self, model: nn.MLP, settings: Settings) -> None:
        self.model = model
        self.loss = LOSS_FUNCTIONS[settings.loss]
        self.optimizer = optim.SGD(
            model.parameters(), settings.lr, settings.momentum, settings.weight_decay
        )

    def step(self, x: np.ndarray, t: np.ndarray) -> Tensor:
        self.optimizer.zero_grad()
        loss = self.loss(self.model(x), t)
        loss.backward()
        self.optimizer.step()
        return loss

    def learn(self, xs: np.ndarray, ts: np.ndarray) -> list[float]:
        return [float(self.step(xs[i], ts[i]).item()) for i in range(len(xs))]

    def score(self, x: np.ndarray, t: np.ndarray) -> tuple[float, np.ndarray]:
        with no_grad():
            y = self.model(x)
            return float(self.loss(y, t).item()), y.data

    def state_dict(self) -> dict[str, np.ndarray]:
        return self.model.state_dict()


class JitBackend(AutogradBackend):
    """The engine's step, compiled, and run on many batches per call."""

    def __init__(self, model: nn.MLP, settings: Settings, samples: int) -> None:
        super().__init__(model, settings)
        weights = sum(parameter.size for parameter in model.parameters())
        size = min(settings.batch_size or samples, samples)
        stack = min(STACK_SAMPLES, STACK_SAMPLES_TIMES_WEIGHTS // weights)
        self.batches_at_a_time = max(1, stack // size)
        steps = settings.epochs * math.ceil(samples / size)
        self.is_short = steps * _numpy_seconds_per_step(weights, size) < SHORT_RUN_SECONDS
        self.compiled = jit(self.step, backend="numpy") if self.is_short else jit(self.step)

    def learn(self, xs: np.ndarray, ts: np.ndarray) -> list[float]:
        if len(xs) == 1:
            return [float(self.compiled(xs[0], ts[0]).item())]
        return self.compiled.loop(xs, ts).tolist()


def _numpy_seconds_per_step(weights: int, batch_size: int) -> float:
    """Calls, update and products. A rule, not a timing, so that a run repeats bit for bit."""
    return 20e-6 + 0.2e-9 * weights + 0.06e-9 * weights * batch_size


class ManualBackend:
    """The same network under the hand-derived δ rules. The engine takes no part in a step."""

    batches_at_a_time = 1

    def __init__(self, model: nn.MLP, settings: Settings) -> None:
        self.settings = settings
        self.network = manual.Network.from_state_dict(
            model.state_dict(), settings.activation, settings.output, settings.loss
        )

    def learn(self, xs: np.ndarray, ts: np.ndarray) -> list[float]:
        update = self.settings.lr, self.settings.momentum, self.settings.weight_decay
        return [self.network.train(xs[i], ts[i], *update) for i in range(len(xs))]

    def score(self, x: np.ndarray, t: np.ndarray) -> tuple[float, np.ndarray]:
        y = self.network.forward(x)
        last = self.network.activations[-1]
        # From u as well as y: a saturated sigmoid's y alone would give an infinite cross-entropy.
        loss, _ = self.network.loss.loss_and_delta(last, last.u, y, t)
        return loss, y

    def state_dict(self) -> dict[str, np.ndarray]:
        return name_parameters(self.network.weights, self.network.biases)


def name_parameters(
    weights: Sequence[np.ndarray | None], biases: Sequence[np.ndarray | None]
) -> dict[str, np.ndarray]:
    """Copies of per-layer arrays, under the names that `nn.MLP` gives its parameters."""
    return {
        f"layers.{k}.{letter}": array.copy()
        for k, (W, b) in enumerate(zip(weights, biases, strict=True))
        for letter, array in [("W", W), ("b", b)]
        if array is not None
    }


def build_backend(model: nn.MLP, settings: Settings, samples: int) -> Backend:
    if settings.backend == "jit":
        return JitBackend(model, settings, samples)
    if settings.backend == "manual":
        return ManualBackend(model, settings)
    return AutogradBackend(model, settings)
