"""Matrix factorisation of observed ratings, with a descent step."""

import numpy as np


def loss(R, seen, P, Q, user_bias, lam):
    E = seen * (R - P @ Q.T - user_bias[:, None])
    return np.sum(E**2) + lam * (np.sum(P**2) + np.sum(Q**2))


def backward(R, seen, P, Q, user_bias, lam):
    P, Q = P.copy(), Q.copy()
    E = R - P @ Q.T - user_bias[:, None]
    G = -2 * E * seen
    dP = G @ Q + 2 * lam * P
    dQ = G.T @ P + 2 * lam * Q
    P -= 0.05 * dP
    Q -= 0.05 * dQ
    d_bias = G.sum(axis=1)
    return {"P": dP, "Q": dQ, "user_bias": d_bias}


rng = np.random.default_rng(17)
inputs = {
    "R": rng.normal(0, 0.7, (5, 5)),
    "seen": rng.random((5, 5)) < 0.6,
    "P": rng.normal(0, 0.7, (5, 2)),
    "Q": rng.normal(0, 0.7, (5, 2)),
    "user_bias": rng.normal(0, 0.7, 5),
    "lam": 0.1,
}

FAULTS = [
    ("-2 * E * seen", "-2 * E", "missing-factor"),
    ("-2 * E", "2 * E", "sign"),
    ("G.T @ P", "G @ P", "transpose"),
    ("G.sum(axis=1)", "G.sum(axis=0)", "reduction"),
    ("2 * lam * P", "lam * P", "scale"),
    (
        "dQ = G.T @ P + 2 * lam * Q\n    P -= 0.05 * dP",
        "P -= 0.05 * dP\n    dQ = G.T @ P + 2 * lam * Q",
        "stale-weights",
    ),
]
