"""Lists of weights and biases, walked from the end with negative indices."""

import numpy as np


def squash(z):
    return 1.0 / (1.0 + np.exp(-z))


def squash_prime(z):
    return squash(z) * (1 - squash(z))


def loss(x, y, weights, biases):
    for w, b in zip(weights, biases, strict=True):
        x = squash(np.dot(w, x) + b)
    return 0.5 * np.sum((x - y) ** 2)


def backward(x, y, weights, biases):
    outs, zs = [x], []
    for w, b in zip(weights, biases, strict=True):
        zs.append(np.dot(w, outs[-1]) + b)
        outs.append(squash(zs[-1]))
    nabla_w = [np.zeros(w.shape) for w in weights]
    nabla_b = [np.zeros(b.shape) for b in biases]
    delta = (outs[-1] - y) * squash_prime(zs[-1])
    nabla_b[-1] = delta
    nabla_w[-1] = np.dot(delta, outs[-2].transpose())
    for k in range(2, len(weights) + 1):
        slope = squash_prime(zs[-k])
        delta = np.dot(weights[-k + 1].transpose(), delta) * slope
        nabla_b[-k] = delta
        nabla_w[-k] = np.dot(delta, outs[-k - 1].transpose())
    return {"weights": nabla_w, "biases": nabla_b}


rng = np.random.default_rng(32)
inputs = {
    "x": rng.normal(size=(3, 1)),
    "y": np.array([[0.0], [1.0]]),
    "weights": [rng.normal(size=s) for s in [(4, 3), (4, 4), (2, 4)]],
    "biases": [rng.normal(size=(n, 1)) for n in [4, 4, 2]],
}

FAULTS = [
    ("return squash(z) * (1 - squash(z))", "return squash(z) * squash(1 - z)", "unexplained"),
    (
        "delta = (outs[-1] - y) * squash_prime(zs[-1])",
        "delta = (outs[-1] - y) * squash_prime(outs[-1])",
        "wrong-argument",
    ),
    (
        "nabla_w[-1] = np.dot(delta, outs[-2].transpose())",
        "nabla_w[-1] = np.dot(delta, outs[-3].transpose())",
        "wrong-argument",
    ),
    (
        "delta = np.dot(weights[-k + 1].transpose(), delta) * slope",
        "delta = np.dot(weights[-k + 1].transpose(), delta)",
        "missing-factor",
    ),
    ("nabla_b[-k] = delta", "nabla_b[-k] = slope", "wrong-argument"),
]
