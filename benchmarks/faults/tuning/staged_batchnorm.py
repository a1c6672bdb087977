"""Batch norm, differentiated one small step at a time."""

import numpy as np


def loss(x, target, gamma, beta):
    centred = x - np.mean(x, axis=0)
    out = gamma * centred / np.sqrt(np.mean(centred**2, axis=0) + 1e-5) + beta
    return 0.5 * np.sum((out - target) ** 2)


def backward(x, target, gamma, beta):
    N, D = x.shape
    xmu = x - 1.0 / N * np.sum(x, axis=0)
    var = 1.0 / N * np.sum(xmu**2, axis=0)
    sqrtvar = np.sqrt(var + 1e-5)
    ivar = 1.0 / sqrtvar
    xhat = xmu * ivar
    dout = gamma * xhat + beta - target
    dbeta = np.sum(dout, axis=0)
    dgamma = np.sum(dout * xhat, axis=0)
    dxhat = dout * gamma
    divar = np.sum(dxhat * xmu, axis=0)
    dxmu1 = dxhat * ivar
    dsqrtvar = -1.0 / sqrtvar**2 * divar
    dvar = 0.5 / sqrtvar * dsqrtvar
    dsq = np.ones((N, D)) / N * dvar
    dxmu2 = 2 * xmu * dsq
    dx1 = dxmu1 + dxmu2
    dmu = -np.sum(dx1, axis=0)
    dx = dx1 + dmu / N
    return {"x": dx, "gamma": dgamma, "beta": dbeta}


rng = np.random.default_rng(8)
inputs = {
    "x": rng.normal(0, 0.7, (6, 4)),
    "target": rng.normal(0, 0.7, (6, 4)),
    "gamma": rng.normal(0, 0.7, 4),
    "beta": rng.normal(0, 0.7, 4),
}

FAULTS = [
    ("-1.0 / sqrtvar**2", "1.0 / sqrtvar**2", "sign"),
    ("2 * xmu * dsq", "xmu * dsq", "scale"),
    ("dx1 + dmu / N", "dx1", "missing-path"),
    ("dout * xhat", "dout * x", "wrong-argument"),
    ("dout * gamma", "dout", "missing-factor"),
    ("np.sum(dxhat * xmu, axis=0)", "np.mean(dxhat * xmu, axis=0)", "reduction"),
]
