"""A variational autoencoder with fixed noise."""

import numpy as np


def loss(x, noise, W_mu, W_var, W_dec):
    mu, logvar = x @ W_mu, x @ W_var
    z = mu + np.exp(0.5 * logvar) * noise
    kl = -0.5 * np.sum(1 + logvar - mu**2 - np.exp(logvar))
    return np.sum((z @ W_dec - x) ** 2) + kl


def backward(x, noise, W_mu, W_var, W_dec):
    mu, logvar = x @ W_mu, x @ W_var
    std = np.exp(0.5 * logvar)
    z = mu + std * noise
    g_out = 2 * (z @ W_dec - x)
    g_dec = z.T @ g_out
    g_z = g_out @ W_dec.T
    g_mu = g_z + mu
    g_logvar = 0.5 * g_z * noise * std
    g_logvar += 0.5 * (np.exp(logvar) - 1)
    return {"W_mu": x.T @ g_mu, "W_var": x.T @ g_logvar, "W_dec": g_dec}


rng = np.random.default_rng(15)
inputs = {
    "x": rng.normal(0, 0.7, (5, 4)),
    "noise": rng.normal(0, 0.7, (5, 2)),
    "W_mu": rng.normal(0, 0.7, (4, 2)),
    "W_var": rng.normal(0, 0.7, (4, 2)),
    "W_dec": rng.normal(0, 0.7, (2, 4)),
}

FAULTS = [
    ("g_z + mu", "g_z", "missing-path"),
    ("0.5 * g_z * noise", "g_z * noise", "scale"),
    ("g_z * noise * std", "g_z * std", "missing-factor"),
    ("(np.exp(logvar) - 1)", "(1 - np.exp(logvar))", "sign"),
    ("z.T @ g_out", "mu.T @ g_out", "wrong-argument"),
]
