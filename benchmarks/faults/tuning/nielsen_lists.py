"""Lists of weights and biases, walked backwards with negative indices."""

import numpy as np


def sigmoid(z):
    return 1.0 / (1.0 + np.exp(-z))


def sigmoid_prime(z):
    return sigmoid(z) * (1 - sigmoid(z))


def loss(x, y, weights, biases):
    for b, w in zip(biases, weights, strict=True):
        x = sigmoid(np.dot(w, x) + b)
    return 0.5 * np.linalg.norm(x - y) ** 2


def backward(x, y, weights, biases):
    nabla_b = [np.zeros(b.shape) for b in biases]
    nabla_w = [np.zeros(w.shape) for w in weights]
    activations, zs = [x], []
    for b, w in zip(biases, weights, strict=True):
        zs.append(np.dot(w, activations[-1]) + b)
        activations.append(sigmoid(zs[-1]))
    delta = (activations[-1] - y) * sigmoid_prime(zs[-1])
    nabla_b[-1] = delta
    nabla_w[-1] = np.dot(delta, activations[-2].transpose())
    for k in range(2, len(weights) + 1):
        sp = sigmoid_prime(zs[-k])
        delta = np.dot(weights[-k + 1].transpose(), delta) * sp
        nabla_b[-k] = delta
        nabla_w[-k] = np.dot(delta, activations[-k - 1].transpose())
    return {"weights": nabla_w, "biases": nabla_b}


rng = np.random.default_rng(0)
inputs = {
    "x": rng.normal(0, 0.7, (4, 1)),
    "y": rng.normal(0, 0.7, (4, 1)),
    "weights": [rng.normal(0, 0.7, shape) for shape in [(4, 4), (4, 4), (4, 4)]],
    "biases": [rng.normal(0, 0.7, shape) for shape in [(4, 1), (4, 1), (4, 1)]],
}

FAULTS = [
    ("(activations[-1] - y) * sigmoid_prime(zs[-1])", "activations[-1] - y", "missing-factor"),
    ("sigmoid_prime(zs[-k])", "sigmoid_prime(activations[-k])", "wrong-argument"),
    ("weights[-k + 1].transpose()", "weights[-k + 1]", "transpose"),
    ("activations[-k - 1]", "activations[-k]", "wrong-argument"),
    ("activations[-1] - y", "y - activations[-1]", "sign"),
    ("weights[-k + 1]", "weights[-k]", "wrong-argument"),
]
