"""Dense layers that take their own descent step during backward."""

import numpy as np


class FullyConnected:
    def __init__(self, weights, bias):
        self.weights = weights.copy()
        self.bias = bias.copy()

    def forward(self, incoming):
        self.input = incoming
        self.output = np.tanh(np.dot(self.weights, incoming) + self.bias)
        return self.output

    def backward(self, output_gradient, lr):
        local = np.multiply(output_gradient, 1 - self.output**2)
        self.db = local.sum(axis=1, keepdims=True)
        self.dw = np.dot(local, self.input.T)
        dx = np.dot(self.weights.T, local)
        self.weights -= lr * self.dw
        self.bias -= lr * self.db
        return dx


def predict(x, matrices, offsets):
    network = [FullyConnected(*pair) for pair in zip(matrices, offsets, strict=True)]
    for layer in network:
        x = layer.forward(x)
    return network, x


def loss(x, y_true, matrices, offsets):
    return np.mean(np.power(y_true - predict(x, matrices, offsets)[1], 2))


def backward(x, y_true, matrices, offsets):
    network, y_pred = predict(x, matrices, offsets)
    grad = 2 * (y_pred - y_true) / np.size(y_true)
    for layer in network[::-1]:
        grad = layer.backward(grad, 0.2)
    return {"matrices": [layer.dw for layer in network], "offsets": [layer.db for layer in network]}


rng = np.random.default_rng(95)
inputs = {
    "x": rng.normal(size=(3, 5)),
    "y_true": rng.uniform(-1, 1, (2, 5)),
    "matrices": [rng.normal(0, 0.6, s) for s in [(4, 3), (2, 4)]],
    "offsets": [rng.normal(0, 0.6, (n, 1)) for n in [4, 2]],
}

FAULTS = [
    (
        "local = np.multiply(output_gradient, 1 - self.output**2)",
        "local = np.multiply(output_gradient, 1 - self.output)",
        "unexplained",
    ),
    (
        "local = np.multiply(output_gradient, 1 - self.output**2)",
        "local = np.multiply(output_gradient, 1 - np.tanh(self.output)**2)",
        "wrong-argument",
    ),
    ("self.db = local.sum(axis=1, keepdims=True)", "self.db = local[:, :1]", "reduction"),
    (
        "self.dw = np.dot(local, self.input.T)",
        "self.dw = np.dot(output_gradient, self.input.T)",
        "wrong-argument",
    ),
    ("dx = np.dot(self.weights.T, local)", "dx = np.dot(self.weights, local)", "shape"),
    (
        "dx = np.dot(self.weights.T, local)\n        self.weights -= lr * self.dw",
        "self.weights -= lr * self.dw\n        dx = np.dot(self.weights.T, local)",
        "stale-weights",
    ),
]
