"""The three networks that the benchmarks train, and their batches."""

from dataclasses import dataclass

import numpy as np

import tinygrad_mlp as tm


@dataclass(frozen=True)
class Network:
    name: str
    hidden: int
    activation: str
    bias: bool
    batch: int
    steps: int  # per timed round
    lr: float
    momentum: float = 0.0
    weight_decay: float = 0.0

    def model(self) -> tm.nn.MLP:
        sizes, sigma = [784, self.hidden, 10], self.activation
        return tm.nn.MLP(sizes, sigma, sigma, self.bias, init_std=0.01, rng=0)

    def optimizer(self, model: tm.nn.MLP) -> tm.optim.SGD:
        return tm.optim.SGD(model.parameters(), self.lr, self.momentum, self.weight_decay)

    def batches(self, data: tm.datasets.Dataset) -> tuple[np.ndarray, np.ndarray]:
        """Inputs and one-hot targets, with one batch per entry of the first axis."""
        count = self.steps * self.batch
        xs, ts = data.x_train[:count], np.eye(10, dtype=np.float32)[data.y_train[:count]]
        return xs.reshape(self.steps, self.batch, -1), ts.reshape(self.steps, self.batch, -1)


NETWORKS = [
    Network("784-100-10, batch 1", 100, "sigmoid", False, 1, 1000, 0.2),
    Network("784-100-10, batch 50", 100, "sigmoid", False, 50, 200, 0.2),
    Network("784-512-10, batch 100, momentum", 512, "relu", True, 100, 40, 0.01, 0.9, 0.0005),
]
