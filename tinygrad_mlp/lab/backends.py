"""The ways to take a training step. All start from the weights of one `nn.MLP`."""

from collections.abc import Callable, Sequence
from itertools import pairwise
from typing import Protocol

import numpy as np

from tinygrad_mlp import Tensor, manual, nn, no_grad, optim
from tinygrad_mlp.lab.settings import Settings

MAX_WEIGHTS = 100_000_000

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
    def step(self, x: np.ndarray, t: np.ndarray) -> float:
        """Learn from one batch, and return its loss before the update."""

    def score(self, x: np.ndarray, t: np.ndarray) -> tuple[float, np.ndarray]:
        """The loss and the outputs for one batch, without learning."""

    def state_dict(self) -> dict[str, np.ndarray]:
        """The current weights, named as `nn.MLP` names them."""


class AutogradBackend:
    """The network as a tensor expression, differentiated by the engine."""

    def __init__(self, model: nn.MLP, settings: Settings) -> None:
        self.model = model
        self.loss = LOSS_FUNCTIONS[settings.loss]
        self.optimizer = optim.SGD(
            model.parameters(), settings.lr, settings.momentum, settings.weight_decay
        )

    def step(self, x: np.ndarray, t: np.ndarray) -> float:
        self.optimizer.zero_grad()
        loss = self.loss(self.model(x), t)
        loss.backward()
        self.optimizer.step()
        return float(loss.item())

    def score(self, x: np.ndarray, t: np.ndarray) -> tuple[float, np.ndarray]:
        with no_grad():
            y = self.model(x)
            return float(self.loss(y, t).item()), y.data

    def state_dict(self) -> dict[str, np.ndarray]:
        return self.model.state_dict()


class ManualBackend:
    """The same network under the hand-derived δ rules. The engine takes no part in a step."""

    def __init__(self, model: nn.MLP, settings: Settings) -> None:
        self.settings = settings
        self.network = manual.Network.from_state_dict(
            model.state_dict(), settings.activation, settings.output, settings.loss
        )

    def step(self, x: np.ndarray, t: np.ndarray) -> float:
        settings = self.settings
        return self.network.train(x, t, settings.lr, settings.momentum, settings.weight_decay)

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


BACKEND_TYPES: dict[str, Callable[[nn.MLP, Settings], Backend]] = {
    "autograd": AutogradBackend,
    "manual": ManualBackend,
}
