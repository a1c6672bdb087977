"""Batch normalisation, differentiated one node at a time."""

import numpy as np

EPS = 1e-5


def loss(x, gamma, beta, goal):
    centred = x - x.mean(axis=0)
    out = gamma * centred / np.sqrt(np.mean(centred**2, axis=0) + EPS) + beta
    return 0.5 * np.sum((out - goal) ** 2)


def backward(x, gamma, beta, goal):
    N = x.shape[0]
    xmu = x - x.mean(axis=0)
    var = np.mean(xmu**2, axis=0)
    sd = np.sqrt(var + EPS)
    xhat = xmu / sd
    dout = gamma * xhat + beta - goal
    dgamma = np.sum(dout * xhat, axis=0)
    dxhat = dout * gamma
    dsd = -np.sum(dxhat * xmu, axis=0) / sd**2
    dvar = 0.5 * dsd / sd
    dxmu = dxhat / sd + 2 * xmu * dvar / N
    dmu = -np.sum(dxmu, axis=0)
    dx = dxmu + dmu / N
    return {"x": dx, "gamma": dgamma, "beta": dout.sum(axis=0)}


rng = np.random.default_rng(36)
inputs = {
    "x": rng.normal(1, 2, (6, 3)),
    "gamma": rng.normal(size=3),
    "beta": rng.normal(size=3),
    "goal": rng.normal(size=(6, 3)),
}

FAULTS = [
    ("dgamma = np.sum(dout * xhat, axis=0)", "dgamma = np.sum(dout * x, axis=0)", "wrong-argument"),
    ("dxhat = dout * gamma", "dxhat = dout", "missing-factor"),
    (
        "dsd = -np.sum(dxhat * xmu, axis=0) / sd**2",
        "dsd = np.sum(dxhat * xmu, axis=0) / sd**2",
        "sign",
    ),
    ("dvar = 0.5 * dsd / sd", "dvar = dsd / sd", "scale"),
    ("dmu = -np.sum(dxmu, axis=0)", "dmu = -np.mean(dxmu, axis=0)", "reduction"),
    ("dx = dxmu + dmu / N", "dx = dxmu", "missing-path"),
]
