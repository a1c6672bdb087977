"""One GRU step, with statements that span lines."""

import numpy as np


def cell(x, h, Wz, Uz, Wr, Ur, Wn, Un):
    z = 1 / (1 + np.exp(-(Wz @ x + Uz @ h)))
    r = 1 / (1 + np.exp(-(Wr @ x + Ur @ h)))
    n = np.tanh(Wn @ x + Un @ (r * h))
    return z, r, n, (1 - z) * n + z * h


def loss(x, h, t, Wz, Uz, Wr, Ur, Wn, Un):
    return np.sum((cell(x, h, Wz, Uz, Wr, Ur, Wn, Un)[3] - t) ** 2)


def backward(x, h, t, Wz, Uz, Wr, Ur, Wn, Un):
    z, r, n, new_h = cell(x, h, Wz, Uz, Wr, Ur, Wn, Un)
    d_new = 2 * (new_h - t)
    d_n = d_new * (1 - z) * (1 - n * n)
    d_z = d_new * (h - n) * z * (1 - z)
    d_gated = Un.T @ d_n
    d_r = d_gated * h * r * (1 - r)
    d_h = (
        d_new * z  # carried over
        + d_gated * r  # through the candidate
        + Uz.T @ d_z
        + Ur.T @ d_r
    )
    return {
        "h": d_h,
        "Wz": np.outer(d_z, x),
        "Wr": np.outer(d_r, x),
        "Ur": np.outer(d_r, h),
        "Un": np.outer(d_n, r * h),
    }


rng = np.random.default_rng(7)
inputs = {
    "x": rng.normal(0, 0.7, 3),
    "h": rng.normal(0, 0.7, 4),
    "t": rng.normal(0, 0.7, 4),
    "Wz": rng.normal(0, 0.7, (4, 3)),
    "Uz": rng.normal(0, 0.7, (4, 4)),
    "Wr": rng.normal(0, 0.7, (4, 3)),
    "Ur": rng.normal(0, 0.7, (4, 4)),
    "Wn": rng.normal(0, 0.7, (4, 3)),
    "Un": rng.normal(0, 0.7, (4, 4)),
}

FAULTS = [
    ("(h - n)", "(n - h)", "sign"),
    ("+ Ur.T @ d_r", "", "missing-path"),
    ("Uz.T @ d_z", "Uz @ d_z", "transpose"),
    ("np.outer(d_n, r * h)", "np.outer(d_n, h)", "missing-factor"),
    ("np.outer(d_r, h)", "np.outer(h, d_r)", "transpose"),
    ("d_gated * r  #", "d_gated  #", "missing-factor"),
]
