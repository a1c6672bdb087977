"""Batched attention with a skip connection, written with einsum."""

import numpy as np


def attend(X, Wq, Wk):
    Q, K = X @ Wq, X @ Wk
    weights = np.exp(np.einsum("bid,bjd->bij", Q, K) / np.sqrt(Wq.shape[1]))
    return Q, K, weights / weights.sum(-1, keepdims=True)


def loss(X, T, Wq, Wk):
    return 0.5 * np.sum((X + attend(X, Wq, Wk)[2] @ X - T) ** 2)


def backward(X, T, Wq, Wk):
    Q, K, A = attend(X, Wq, Wk)
    dO = X + A @ X - T
    dA = dO @ X.swapaxes(1, 2)
    dS = A * (dA - (dA * A).sum(axis=-1, keepdims=True))
    dQK = dS / np.sqrt(Wq.shape[1])
    dQ = np.einsum("bij,bjd->bid", dQK, K)
    dK = np.einsum("bij,bid->bjd", dQK, Q)
    dX = dO + A.transpose(0, 2, 1) @ dO + dQ @ Wq.T + dK @ Wk.T
    dWq = np.einsum("bie,bid->ed", X, dQ)
    dWk = (X.swapaxes(1, 2) @ dK).sum(axis=0)
    return {"X": dX, "Wq": dWq, "Wk": dWk}


rng = np.random.default_rng(20)
inputs = {
    "X": rng.normal(0, 0.7, (2, 4, 5)),
    "T": rng.normal(0, 0.7, (2, 4, 5)),
    "Wq": rng.normal(0, 0.7, (5, 3)),
    "Wk": rng.normal(0, 0.7, (5, 3)),
}

FAULTS = [
    ("A * (dA - (dA * A).sum(axis=-1, keepdims=True))", "dA * A * (1 - A)", "unexplained"),
    (".sum(axis=-1, keepdims=True))", ".sum(axis=1, keepdims=True))", "reduction"),
    ("dS / np.sqrt(Wq.shape[1])", "dS", "scale"),
    ('"bij,bid->bjd"', '"bij,bjd->bid"', "transpose"),
    ("dX = dO + A", "dX = A", "missing-path"),
    ("A.transpose(0, 2, 1)", "A", "transpose"),
    ("dQK, K)", "dQK, Q)", "wrong-argument"),
]
