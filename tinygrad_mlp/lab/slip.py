"""The three-layer study's first slip, kept wrong on purpose for the demo to find."""

from typing import Any

import numpy as np

from tinygrad_mlp import check


def sigmoid(u: Any) -> Any:
    return 1 / (1 + np.exp(-u))


class SlippedNet:
    """Sigmoid units, no biases, and one sample as a column."""

    def __init__(self, n_in: int, hidden: int, n_out: int, lr: float) -> None:
        rng = np.random.default_rng(0)
        self.W1 = rng.normal(0, hidden**-0.5, (hidden, n_in))
        self.W2 = rng.normal(0, n_out**-0.5, (n_out, hidden))
        self.lr = lr

    def train(self, x: np.ndarray, t: np.ndarray) -> None:
        h = sigmoid(self.W1 @ x)
        y = sigmoid(self.W2 @ h)
        output_error = t - y
        hidden_error = self.W2.T @ output_error
        self.W2 += self.lr * (output_error * y * (1 - y)) @ h.T
        self.W1 += self.lr * (hidden_error * h * (1 - h)) @ x.T


def loss(x: Any, t: Any, W1: Any, W2: Any) -> Any:
    return 0.5 * np.sum((t - sigmoid(W2 @ sigmoid(W1 @ x))) ** 2)


def find_the_slip(x: np.ndarray, t: np.ndarray) -> check.Report:
    """Check one step of training on one sample, given as two vectors."""
    net = SlippedNet(len(x), 16, len(t), lr=0.2)
    inputs = {"x": x[:, None], "t": t[:, None], "W1": net.W1, "W2": net.W2}
    return check.check_update(loss, net.train, inputs, net.lr)
