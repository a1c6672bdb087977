"""Matrix factorisation of ratings, of which only some are observed."""

import numpy as np


def loss(R, seen, P, Q, user_bias, lam):
    fit = np.sum(seen * (R - P @ Q.T - user_bias[:, None]) ** 2)
    return fit + lam / 2 * (np.sum(P**2) + np.sum(Q**2))


def backward(R, seen, P, Q, user_bias, lam):
    residual = R - P @ Q.T - user_bias[:, None]
    E = seen * residual
    dP = -2 * E @ Q + lam * P
    dQ = -2 * E.T @ P + lam * Q
    dbias = -2 * E.sum(axis=1)
    return {"P": dP, "Q": dQ, "user_bias": dbias}


rng = np.random.default_rng(18)
inputs = {
    "R": rng.integers(1, 6, (5, 5)).astype(float),
    "seen": rng.random((5, 5)) < 0.6,
    "P": rng.normal(size=(5, 2)),
    "Q": rng.normal(size=(5, 2)),
    "user_bias": rng.normal(size=5),
    "lam": 0.2,
}

FAULTS = [
    ("E = seen * residual", "E = residual", "missing-factor"),
    ("dP = -2 * E @ Q + lam * P", "dP = -2 * E @ Q + 2 * lam * P", "scale"),
    ("dP = -2 * E @ Q + lam * P", "dP = -2 * E @ Q - lam * P", "sign"),
    ("dQ = -2 * E.T @ P + lam * Q", "dQ = -2 * E @ P + lam * Q", "transpose"),
    ("dQ = -2 * E.T @ P + lam * Q", "dQ = -2 * E.T @ P + lam * P", "wrong-argument"),
    ("dbias = -2 * E.sum(axis=1)", "dbias = -2 * E.sum(axis=0)", "reduction"),
]
