"""A linear variational autoencoder with fixed noise."""

import numpy as np


def loss(x, eps, W_mu, W_lv, W_dec):
    mu, logvar = x @ W_mu, x @ W_lv
    z = mu + np.exp(0.5 * logvar) * eps
    kl = -0.5 * np.sum(1 + logvar - mu**2 - np.exp(logvar))
    return 0.5 * np.sum((z @ W_dec - x) ** 2) + kl


def backward(x, eps, W_mu, W_lv, W_dec):
    mu, logvar = x @ W_mu, x @ W_lv
    sigma = np.exp(0.5 * logvar)
    z = mu + sigma * eps
    x_bar = z @ W_dec - x
    dec_bar = z.T @ x_bar
    z_bar = x_bar @ W_dec.T
    mu_bar = z_bar + mu
    logvar_bar = 0.5 * z_bar * eps * sigma
    logvar_bar += 0.5 * (np.exp(logvar) - 1)
    return {"W_mu": x.T @ mu_bar, "W_lv": x.T @ logvar_bar, "W_dec": dec_bar}


rng = np.random.default_rng(69)
shapes = {"x": (5, 4), "eps": (5, 2), "W_mu": (4, 2), "W_lv": (4, 2), "W_dec": (2, 4)}
inputs = {name: rng.normal(0, 0.7, shape) for name, shape in shapes.items()}

FAULTS = [
    ("dec_bar = z.T @ x_bar", "dec_bar = mu.T @ x_bar", "wrong-argument"),
    ("mu_bar = z_bar + mu", "mu_bar = z_bar", "missing-path"),
    ("logvar_bar = 0.5 * z_bar * eps * sigma", "logvar_bar = z_bar * eps * sigma", "scale"),
    (
        "logvar_bar = 0.5 * z_bar * eps * sigma",
        "logvar_bar = 0.5 * z_bar * sigma",
        "missing-factor",
    ),
    (
        "logvar_bar += 0.5 * (np.exp(logvar) - 1)",
        "logvar_bar -= 0.5 * (np.exp(logvar) - 1)",
        "sign",
    ),
]
