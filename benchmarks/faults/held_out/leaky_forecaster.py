"""A batched recurrent forecaster whose state decays, with a while loop over time."""

import numpy as np

ALPHA = 0.3


def simulate(series, w_x, w_rec):
    S = np.zeros((len(series) + 1, series.shape[1], len(w_rec)))
    fresh = np.zeros_like(S)
    for k in range(1, len(S)):
        fresh[k] = np.tanh(series[k - 1] @ w_x + S[k - 1] @ w_rec)
        S[k] = (1 - ALPHA) * S[k - 1] + ALPHA * fresh[k]
    return S, fresh


def loss(series, future, w_x, w_rec):
    return np.sum((simulate(series, w_x, w_rec)[0][-1] - future) ** 2)


def backward(series, future, w_x, w_rec):
    S, fresh = simulate(series, w_x, w_rec)
    grad_state = 2.0 * (S[-1] - future)
    wx_terms, rec_grad = [], 0
    k = len(series)
    while k > 0:
        grad_net = ALPHA * grad_state * (1 - fresh[k] ** 2)
        wx_terms.append(series[k - 1].T @ grad_net)
        rec_grad = rec_grad + S[k - 1].T @ grad_net
        grad_state = (1 - ALPHA) * grad_state + grad_net @ w_rec.T
        k -= 1
    wx_grad = np.sum(wx_terms, axis=0)
    return {"w_x": wx_grad, "w_rec": rec_grad}


rng = np.random.default_rng(50)
shapes = {"series": (5, 4, 2), "future": (4, 3), "w_x": (2, 3), "w_rec": (3, 3)}
inputs = {name: rng.normal(0, 0.8, shape) for name, shape in shapes.items()}

FAULTS = [
    (
        "grad_net = ALPHA * grad_state * (1 - fresh[k] ** 2)",
        "grad_net = grad_state * (1 - fresh[k] ** 2)",
        "scale",
    ),
    (
        "grad_net = ALPHA * grad_state * (1 - fresh[k] ** 2)",
        "grad_net = ALPHA * grad_state * (1 - S[k] ** 2)",
        "wrong-argument",
    ),
    (
        "rec_grad = rec_grad + S[k - 1].T @ grad_net",
        "rec_grad = rec_grad + S[k].T @ grad_net",
        "wrong-argument",
    ),
    (
        "grad_state = (1 - ALPHA) * grad_state + grad_net @ w_rec.T",
        "grad_state = grad_net @ w_rec.T",
        "missing-path",
    ),
    (
        "grad_state = (1 - ALPHA) * grad_state + grad_net @ w_rec.T",
        "grad_state = (1 - ALPHA) * grad_state + grad_net @ w_rec",
        "transpose",
    ),
    ("wx_grad = np.sum(wx_terms, axis=0)", "wx_grad = np.mean(wx_terms, axis=0)", "reduction"),
]
