"""A sparse autoencoder whose decoder is the encoder's transpose."""

import numpy as np


def encode(data, W, b):
    return 1 / (1 + np.exp(-(data @ W + b)))


def loss(data, W, b, c, rho):
    code = encode(data, W, b)
    usage = code.mean(axis=0)
    sparsity = -np.sum(rho * np.log(usage) + (1 - rho) * np.log(1 - usage))
    return 0.5 * np.sum((code @ W.T + c - data) ** 2) + sparsity


def backward(data, W, b, c, rho):
    code = encode(data, W, b)
    usage = code.mean(axis=0)
    d_recon = code @ W.T + c - data
    d_usage = -rho / usage + (1 - rho) / (1 - usage)
    d_code = d_recon @ W + d_usage / len(data)
    d_pre = d_code * code * (1 - code)
    grad_W = data.T @ d_pre + d_recon.T @ code
    return {"W": grad_W, "b": d_pre.sum(0), "c": d_recon.sum(0)}


rng = np.random.default_rng(14)
inputs = {
    "data": rng.normal(0, 0.7, (6, 5)),
    "W": rng.normal(0, 0.7, (5, 3)),
    "b": rng.normal(0, 0.7, 3),
    "c": rng.normal(0, 0.7, 5),
    "rho": 0.2,
}

FAULTS = [
    (" + d_recon.T @ code", "", "missing-path"),
    ("-rho / usage", "rho / usage", "sign"),
    ("d_usage / len(data)", "d_usage", "scale"),
    ("d_pre.sum(0)", "d_code.sum(0)", "wrong-argument"),
    ("d_recon.sum(0)", "d_recon.mean(0)", "reduction"),
    ("d_recon.T @ code", "code.T @ d_recon", "shape"),
]
