"""A character model whose states are kept in dicts by time step."""

import numpy as np


def unroll(chars, hprev, Wxh, Whh, Why, bh):
    xs, hs, ps = {}, {-1: hprev}, {}
    for t, char in enumerate(chars):
        xs[t] = np.eye(Wxh.shape[1])[:, [char]]
        hs[t] = np.tanh(np.dot(Wxh, xs[t]) + np.dot(Whh, hs[t - 1]) + bh)
        scores = np.exp(np.dot(Why, hs[t]))
        ps[t] = scores / np.sum(scores)
    return xs, hs, ps


def loss(chars, targets, hprev, Wxh, Whh, Why, bh):
    _, _, ps = unroll(chars, hprev, Wxh, Whh, Why, bh)
    return sum(-np.log(ps[t][targets[t], 0]) for t in ps)


def backward(chars, targets, hprev, Wxh, Whh, Why, bh):
    xs, hs, ps = unroll(chars, hprev, Wxh, Whh, Why, bh)
    dWxh, dWhh, dWhy = np.zeros_like(Wxh), np.zeros_like(Whh), np.zeros_like(Why)
    dbh, dhnext = np.zeros_like(bh), np.zeros_like(hprev)
    for t in reversed(range(len(chars))):
        dy = np.copy(ps[t])
        dy[targets[t]] -= 1
        dWhy += np.dot(dy, hs[t].T)
        dh = np.dot(Why.T, dy) + dhnext
        dhraw = (1 - hs[t] * hs[t]) * dh
        dbh += dhraw
        dWxh += np.dot(dhraw, xs[t].T)
        dWhh += np.dot(dhraw, hs[t - 1].T)
        dhnext = np.dot(Whh.T, dhraw)
    return {"Wxh": dWxh, "Whh": dWhh, "Why": dWhy, "bh": dbh}


rng = np.random.default_rng(5)
inputs = {
    "chars": [0, 2, 1, 2],
    "targets": [2, 1, 2, 0],
    "hprev": rng.normal(0, 0.7, (4, 1)),
    "Wxh": rng.normal(0, 0.7, (4, 3)),
    "Whh": rng.normal(0, 0.7, (4, 4)),
    "Why": rng.normal(0, 0.7, (3, 4)),
    "bh": rng.normal(0, 0.7, (4, 1)),
}

FAULTS = [
    ("np.dot(Why.T, dy) + dhnext", "np.dot(Why.T, dy)", "missing-path"),
    ("hs[t - 1].T", "hs[t].T", "wrong-argument"),
    ("Whh.T, dhraw", "Whh, dhraw", "transpose"),
    ("dWhy += np.dot", "dWhy = np.dot", "missing-path"),
    ("dbh += dhraw", "dbh += dh", "wrong-argument"),
    ("(1 - hs[t] * hs[t]) * dh", "(1 - hs[t]) * dh", "unexplained"),
]
