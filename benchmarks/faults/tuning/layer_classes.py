"""Layer objects that remember their inputs."""

import numpy as np


class Dense:
    def __init__(self, weights, bias):
        self.weights, self.bias = weights, bias

    def forward(self, x):
        self.input = x
        return x @ self.weights + self.bias

    def backward(self, grad):
        self.grad_weights = self.input.T @ grad
        self.grad_bias = grad.sum(axis=0)
        return grad @ self.weights.T


class Tanh:
    def forward(self, x):
        self.input = x
        self.output = np.tanh(x)
        return self.output

    def backward(self, grad):
        return grad * (1 - self.output**2)


def run(layers, x):
    for layer in layers:
        x = layer.forward(x)
    return x


def loss(X, Y, W1, b1, W2, b2):
    return np.mean((run([Dense(W1, b1), Tanh(), Dense(W2, b2)], X) - Y) ** 2)


def backward(X, Y, W1, b1, W2, b2):
    first, last = Dense(W1, b1), Dense(W2, b2)
    layers = [first, Tanh(), last]
    grad = 2 * (run(layers, X) - Y) / Y.size
    for layer in reversed(layers):
        grad = layer.backward(grad)
    return {
        "W1": first.grad_weights,
        "b1": first.grad_bias,
        "W2": last.grad_weights,
        "b2": last.grad_bias,
    }


rng = np.random.default_rng(3)
inputs = {
    "X": rng.normal(0, 0.7, (5, 3)),
    "Y": rng.normal(0, 0.7, (5, 3)),
    "W1": rng.normal(0, 0.7, (3, 3)),
    "b1": rng.normal(0, 0.7, 3),
    "W2": rng.normal(0, 0.7, (3, 3)),
    "b2": rng.normal(0, 0.7, 3),
}

FAULTS = [
    ("self.output**2", "self.input**2", "wrong-argument"),
    ("grad * (1 - self.output**2)", "grad", "missing-factor"),
    ("grad @ self.weights.T", "grad @ self.weights", "transpose"),
    ("self.input.T @ grad", "grad.T @ self.input", "transpose"),
    ("grad.sum(axis=0)", "grad.mean(axis=0)", "reduction"),
    ("/ Y.size", "/ len(Y)", "scale"),
]
