"""One step of a gated recurrent unit, on a batch."""

import numpy as np


def gate(a):
    return 1 / (1 + np.exp(-a))


def step(x, h, Wz, Wr, Wc, Uz, Ur, Uc):
    z = gate(x @ Wz + h @ Uz)
    r = gate(x @ Wr + h @ Ur)
    c = np.tanh(x @ Wc + (r * h) @ Uc)
    return z, r, c, (1 - z) * h + z * c


def loss(x, h, y, Wz, Wr, Wc, Uz, Ur, Uc):
    return 0.5 * np.sum((step(x, h, Wz, Wr, Wc, Uz, Ur, Uc)[3] - y) ** 2)


def backward(x, h, y, Wz, Wr, Wc, Uz, Ur, Uc):
    z, r, c, new = step(x, h, Wz, Wr, Wc, Uz, Ur, Uc)
    dnew = new - y
    dc = dnew * z * (1 - c**2)
    dz = dnew * (c - h) * z * (1 - z)
    drh = dc @ Uc.T
    dr = drh * h * r * (1 - r)
    dUc = (r * h).T @ dc
    dh = dnew * (1 - z) + drh * r + dz @ Uz.T + dr @ Ur.T
    return {
        "h": dh,
        "Wz": x.T @ dz,
        "Wr": x.T @ dr,
        "Wc": x.T @ dc,
        "Uz": h.T @ dz,
        "Ur": h.T @ dr,
        "Uc": dUc,
    }


rng = np.random.default_rng(58)
inputs = {name: rng.normal(size=(5, n)) for name, n in [("x", 2), ("h", 3), ("y", 3)]}
inputs |= {name: rng.normal(size=(2, 3)) for name in ["Wz", "Wr", "Wc"]}
inputs |= {name: rng.normal(size=(3, 3)) for name in ["Uz", "Ur", "Uc"]}

FAULTS = [
    ("dc = dnew * z * (1 - c**2)", "dc = dnew * (1 - c**2)", "missing-factor"),
    ("dz = dnew * (c - h) * z * (1 - z)", "dz = dnew * (h - c) * z * (1 - z)", "sign"),
    ("drh = dc @ Uc.T", "drh = dc @ Uc", "transpose"),
    ("dr = drh * h * r * (1 - r)", "dr = drh * h * r * (1 - z)", "wrong-argument"),
    ("dUc = (r * h).T @ dc", "dUc = h.T @ dc", "missing-factor"),
    (
        "dh = dnew * (1 - z) + drh * r + dz @ Uz.T + dr @ Ur.T",
        "dh = dnew * (1 - z) + dz @ Uz.T + dr @ Ur.T",
        "missing-path",
    ),
]
