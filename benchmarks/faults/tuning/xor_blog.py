"""A blog's XOR network, whose sigmoid derivative takes the activation."""

import numpy as np


def nonlin(x, deriv=False):
    if deriv:
        return x * (1 - x)
    return 1 / (1 + np.exp(-x))


def loss(X, y, syn0, syn1):
    l2 = nonlin(np.dot(nonlin(np.dot(X, syn0)), syn1))
    return 0.5 * np.sum((y - l2) ** 2)


def backward(X, y, syn0, syn1):
    l1 = nonlin(np.dot(X, syn0))
    l2 = nonlin(np.dot(l1, syn1))
    l2_error = l2 - y
    l2_delta = l2_error * nonlin(l2, deriv=True)
    l1_error = l2_delta.dot(syn1.T)
    l1_delta = l1_error * nonlin(l1, deriv=True)
    return {"syn0": X.T.dot(l1_delta), "syn1": l1.T.dot(l2_delta)}


rng = np.random.default_rng(84)
inputs = {
    "X": np.array([[0.0, 0, 1], [0, 1, 1], [1, 0, 1], [1, 1, 1]]),
    "y": np.array([[0.0], [1], [1], [0]]),
    "syn0": rng.uniform(-1, 1, (3, 5)),
    "syn1": rng.uniform(-1, 1, (5, 1)),
}

FAULTS = [
    ("return x * (1 - x)", "return 1 - x**2", "unexplained"),
    ("l2_error = l2 - y", "l2_error = y - l2", "sign"),
    ("l2_delta = l2_error * nonlin(l2, deriv=True)", "l2_delta = l2_error", "missing-factor"),
    ("l1_error = l2_delta.dot(syn1.T)", "l1_error = l2_error.dot(syn1.T)", "wrong-argument"),
    ("l1_delta = l1_error * nonlin(l1, deriv=True)", "l1_delta = l1_error", "missing-factor"),
]
