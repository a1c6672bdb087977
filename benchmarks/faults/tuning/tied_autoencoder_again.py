"""An autoencoder with tied weights and an L1 penalty on the code."""

import numpy as np


def loss(data, W, b_enc, b_dec, sparsity):
    code = np.tanh(data @ W + b_enc)
    return np.sum((code @ W.T + b_dec - data) ** 2) + sparsity * np.sum(np.abs(code))


def backward(data, W, b_enc, b_dec, sparsity):
    code = np.tanh(data @ W + b_enc)
    recon = code @ W.T + b_dec
    g_recon = 2 * (recon - data)
    g_code = g_recon @ W + sparsity * np.sign(code)
    g_pre = g_code * (1 - code**2)
    g_W = data.T @ g_pre + g_recon.T @ code
    return {"W": g_W, "b_enc": g_pre.sum(0), "b_dec": g_recon.sum(0)}


rng = np.random.default_rng(45)
inputs = {
    "data": rng.normal(size=(6, 5)),
    "W": rng.normal(0, 0.5, (5, 3)),
    "b_enc": rng.normal(size=3),
    "b_dec": rng.normal(size=5),
    "sparsity": 0.3,
}

FAULTS = [
    ("g_recon = 2 * (recon - data)", "g_recon = (recon - data)", "scale"),
    ("g_code = g_recon @ W + sparsity * np.sign(code)", "g_code = g_recon @ W", "missing-path"),
    (
        "g_code = g_recon @ W + sparsity * np.sign(code)",
        "g_code = g_recon @ W + sparsity * np.abs(code)",
        "unexplained",
    ),
    ("g_W = data.T @ g_pre + g_recon.T @ code", "g_W = data.T @ g_pre", "missing-path"),
    (
        "g_W = data.T @ g_pre + g_recon.T @ code",
        "g_W = recon.T @ g_pre + g_recon.T @ code",
        "wrong-argument",
    ),
    (
        'return {"W": g_W, "b_enc": g_pre.sum(0), "b_dec": g_recon.sum(0)}',
        'return {"W": g_W, "b_enc": g_pre.sum(0), "b_dec": g_recon.mean(0)}',
        "reduction",
    ),
]
