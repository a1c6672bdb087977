"""A network object that learns while it propagates the error."""

import numpy as np


class Network:
    def __init__(self, w_in, w_out):
        self.w_in = w_in.copy()
        self.w_out = w_out.copy()
        self.rate = 0.3

    def predict(self, features):
        self.hidden = np.tanh(features @ self.w_in)
        return self.hidden @ self.w_out

    def learn(self, features, prices):
        error = (self.predict(features) - prices) / len(prices)
        step_out = self.hidden.T @ error
        blame = error @ self.w_out.T
        self.w_out -= self.rate * step_out
        blame *= 1 - self.hidden**2
        step_in = features.T @ blame
        self.w_in -= self.rate * step_in
        return {"w_in": step_in, "w_out": step_out}


def loss(features, prices, w_in, w_out):
    return np.sum((Network(w_in, w_out).predict(features) - prices) ** 2) / (2 * len(prices))


def backward(features, prices, w_in, w_out):
    return Network(w_in, w_out).learn(features, prices)


rng = np.random.default_rng(72)
inputs = {
    "features": rng.normal(size=(8, 3)),
    "prices": rng.normal(size=(8, 1)),
    "w_in": rng.normal(size=(3, 5)),
    "w_out": rng.normal(size=(5, 1)),
}

FAULTS = [
    (
        "error = (self.predict(features) - prices) / len(prices)",
        "error = (self.predict(features) - prices)",
        "scale",
    ),
    (
        "blame = error @ self.w_out.T\n        self.w_out -= self.rate * step_out",
        "self.w_out -= self.rate * step_out\n        blame = error @ self.w_out.T",
        "stale-weights",
    ),
    ("blame *= 1 - self.hidden**2", "blame *= 1 - self.hidden", "unexplained"),
    ("blame *= 1 - self.hidden**2", "blame *= self.hidden**2 - 1", "sign"),
    ("step_in = features.T @ blame", "step_in = features.T @ self.hidden", "wrong-argument"),
]
