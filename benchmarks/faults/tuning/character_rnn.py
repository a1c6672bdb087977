"""A character-level recurrent network with states kept in dictionaries."""

import numpy as np


def unroll(chars, U, W, V, bh):
    xs, hs, ps = {}, {-1: np.zeros_like(bh)}, {}
    for t, char in enumerate(chars):
        xs[t] = np.eye(U.shape[1])[:, [char]]
        hs[t] = np.tanh(U @ xs[t] + W @ hs[t - 1] + bh)
        scores = np.exp(V @ hs[t])
        ps[t] = scores / np.sum(scores)
    return xs, hs, ps


def loss(chars, following, U, W, V, bh):
    ps = unroll(chars, U, W, V, bh)[2]
    return sum(-np.log(ps[t][following[t], 0]) for t in ps)


def backward(chars, following, U, W, V, bh):
    xs, hs, ps = unroll(chars, U, W, V, bh)
    dU, dW, dV, dbh = (np.zeros_like(p) for p in (U, W, V, bh))
    carry = np.zeros_like(bh)
    for t in reversed(range(len(chars))):
        dy = np.copy(ps[t])
        dy[following[t]] -= 1
        dV += np.dot(dy, hs[t].T)
        dh = np.dot(V.T, dy) + carry
        draw = (1 - hs[t] * hs[t]) * dh
        dbh += draw
        dU += np.dot(draw, xs[t].T)
        dW += np.dot(draw, hs[t - 1].T)
        carry = np.dot(W.T, draw)
    return {"U": dU, "W": dW, "V": dV, "bh": dbh}


rng = np.random.default_rng(12)
inputs = {
    "chars": np.array([0, 1, 2, 2]),
    "following": np.array([1, 2, 2, 3]),
    "U": rng.normal(0, 0.5, (5, 4)),
    "W": rng.normal(0, 0.5, (5, 5)),
    "V": rng.normal(0, 0.5, (4, 5)),
    "bh": rng.normal(0, 0.5, (5, 1)),
}

FAULTS = [
    ("dy[following[t]] -= 1", "dy[following[t]] += 1", "sign"),
    ("dh = np.dot(V.T, dy) + carry", "dh = np.dot(V.T, dy)", "missing-path"),
    ("dbh += draw", "dbh += dh", "wrong-argument"),
    ("dU += np.dot(draw, xs[t].T)", "dU = np.dot(draw, xs[t].T)", "missing-path"),
    ("dW += np.dot(draw, hs[t - 1].T)", "dW += np.dot(draw, hs[t].T)", "wrong-argument"),
    ("carry = np.dot(W.T, draw)", "carry = np.dot(W, draw)", "transpose"),
]
