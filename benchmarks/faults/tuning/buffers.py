"""Preallocated buffers filled through `out=` and slices."""

import numpy as np


def loss(X, T, W1, b1, W2):
    return 0.5 * np.sum(((1 / (1 + np.exp(-X @ W1 - b1))) @ W2 - T) ** 2) / len(X)


def backward(X, T, W1, b1, W2):
    gW1, gb1, gW2 = np.empty_like(W1), np.empty_like(b1), np.empty_like(W2)
    net = X @ W1 + b1
    hidden = 1 / (1 + np.exp(-net))
    err, delta = np.empty_like(T), np.empty_like(hidden)
    np.subtract(hidden @ W2, T, out=err)
    err[:] = err / len(X)
    np.dot(hidden.T, err, out=gW2)
    np.matmul(err, W2.T, out=delta)
    np.multiply(delta, hidden * (1 - hidden), out=delta)
    gW1[...] = X.T @ delta
    np.sum(delta, axis=0, out=gb1)
    return {"W1": gW1, "b1": gb1, "W2": gW2}


rng = np.random.default_rng(11)
inputs = {
    "X": rng.normal(0, 0.7, (4, 3)),
    "T": rng.normal(0, 0.7, (4, 4)),
    "W1": rng.normal(0, 0.7, (3, 4)),
    "b1": rng.normal(0, 0.7, 4),
    "W2": rng.normal(0, 0.7, (4, 4)),
}

FAULTS = [
    ("hidden @ W2, T, out", "T, hidden @ W2, out", "sign"),
    ("np.dot(hidden.T,", "np.dot(net.T,", "wrong-argument"),
    ("err, W2.T,", "err, W2,", "transpose"),
    ("delta, axis=0", "delta, axis=1", "reduction"),
    ("hidden * (1 - hidden)", "net * (1 - net)", "wrong-argument"),
    ("err / len(X)", "err / T.size", "scale"),
]
