"""A radial basis network that learns its centres and widths."""

import numpy as np


def loss(points, heights, centres, widths, coef):
    sq = ((points[:, None] - centres[None]) ** 2).sum(axis=2)
    return 0.5 * np.mean((np.exp(-sq / (2 * widths**2)) @ coef - heights) ** 2)


def backward(points, heights, centres, widths, coef):
    offset = points[:, None] - centres[None]
    sq = (offset**2).sum(axis=2)
    phi = np.exp(-sq / (2 * widths**2))
    resid = (phi @ coef - heights) / len(points)
    grad_coef = phi.T @ resid
    grad_exponent = np.outer(resid, coef) * phi
    grad_widths = (grad_exponent * sq).sum(axis=0) / widths**3
    grad_sq = -grad_exponent / (2 * widths**2)
    grad_centres = -2 * (grad_sq[:, :, None] * offset).sum(axis=0)
    return {"centres": grad_centres, "widths": grad_widths, "coef": grad_coef}


rng = np.random.default_rng(82)
inputs = {
    "points": rng.normal(size=(8, 2)),
    "heights": rng.normal(size=8),
    "centres": rng.normal(size=(3, 2)),
    "widths": rng.uniform(0.6, 1.6, 3),
    "coef": rng.normal(size=3),
}

FAULTS = [
    ("grad_coef = phi.T @ resid", "grad_coef = sq.T @ resid", "wrong-argument"),
    (
        "grad_exponent = np.outer(resid, coef) * phi",
        "grad_exponent = np.outer(resid, coef)",
        "missing-factor",
    ),
    (
        "grad_widths = (grad_exponent * sq).sum(axis=0) / widths**3",
        "grad_widths = (grad_exponent * sq).mean(axis=0) / widths**3",
        "reduction",
    ),
    ("grad_sq = -grad_exponent / (2 * widths**2)", "grad_sq = -grad_exponent / widths**2", "scale"),
    (
        "grad_centres = -2 * (grad_sq[:, :, None] * offset).sum(axis=0)",
        "grad_centres = 2 * (grad_sq[:, :, None] * offset).sum(axis=0)",
        "sign",
    ),
]
