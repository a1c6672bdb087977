"""One gradient variable, changed in place, with inverted dropout."""

import numpy as np


def loss(X, Y, keep, A, B, p):
    z = X @ A
    h = np.where(z > 0, z, 0.2 * z) * keep / p
    s = h @ B
    return np.mean(np.log(np.sum(np.exp(s), axis=1)) - np.sum(s * Y, axis=1))


def backward(X, Y, keep, A, B, p):
    z = X @ A
    h = np.where(z > 0, z, 0.2 * z) * keep / p
    g = np.exp(h @ B)
    g /= g.sum(axis=1, keepdims=True)
    g -= Y
    g /= X.shape[0]
    dB = h.T @ g
    g = g @ B.T
    g *= keep / p
    g[z < 0] *= 0.2
    dA = X.T @ g
    return {"A": dA, "B": dB}


rng = np.random.default_rng(12)
inputs = {
    "X": rng.normal(0, 0.7, (6, 4)),
    "Y": np.eye(3)[[0, 1, 2, 2, 1, 0]],
    "keep": rng.random((6, 5)) < 0.8,
    "A": rng.normal(0, 0.7, (4, 5)),
    "B": rng.normal(0, 0.7, (5, 3)),
    "p": 0.8,
}

FAULTS = [
    ("g -= Y", "g += Y", "sign"),
    ("g /= X.shape[0]", "g /= X.shape[1]", "scale"),
    ("g *= keep / p", "g *= keep", "scale"),
    ("g *= keep / p", "g *= 1 / p", "missing-factor"),
    ("g[z < 0]", "g[g < 0]", "wrong-argument"),
    ("dB = h.T", "dB = z.T", "wrong-argument"),
]
