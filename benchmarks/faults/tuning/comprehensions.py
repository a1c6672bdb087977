"""Per-example gradients gathered with comprehensions."""

import numpy as np


def loss(xs, ys, W, v, decay):
    errors = [v @ np.tanh(W @ x) - y for x, y in zip(xs, ys, strict=True)]
    return sum(e**2 for e in errors) / len(errors) + decay * np.sum(np.abs(v))


def backward(xs, ys, W, v, decay):
    n = len(xs)
    hs = [np.tanh(W @ x) for x in xs]
    es = [2 * (v @ hs[k] - ys[k]) for k in range(n)]
    deltas = [es[k] * v * (1 - hs[k] ** 2) for k in range(n)]
    dW = np.mean([np.outer(deltas[k], xs[k]) for k in range(n)], axis=0)
    dv = sum(es[k] * hs[k] for k in range(n)) / n + decay * np.sign(v)
    return {"W": dW, "v": dv}


rng = np.random.default_rng(13)
inputs = {
    "xs": rng.normal(0, 0.7, (5, 3)),
    "ys": rng.normal(0, 0.7, 5),
    "W": rng.normal(0, 0.7, (3, 3)),
    "v": rng.normal(0, 0.7, 3),
    "decay": 0.1,
}

FAULTS = [
    ("2 * (v @ hs[k] - ys[k])", "v @ hs[k] - ys[k]", "scale"),
    (" * (1 - hs[k] ** 2)", "", "missing-factor"),
    ("np.outer(deltas[k], xs[k])", "np.outer(xs[k], deltas[k])", "transpose"),
    ("np.mean(", "np.sum(", "reduction"),
    (" + decay * np.sign(v)", "", "missing-path"),
    ("es[k] * hs[k]", "es[k] * xs[k]", "wrong-argument"),
]
