"""A highway layer with a log-cosh loss, in long derivative names."""

import numpy as np


def parts(x, W_h, W_t, b_t):
    H = np.tanh(W_h @ x)
    T = 1 / (1 + np.exp(-(W_t @ x + b_t[:, None])))
    return H, T, T * H + (1 - T) * x


def loss(x, target, W_h, W_t, b_t):
    return np.log(np.cosh(parts(x, W_h, W_t, b_t)[2] - target)).sum()


def backward(x, target, W_h, W_t, b_t):
    H, T, y = parts(x, W_h, W_t, b_t)
    dL_dy = np.tanh(y - target)
    dL_dH = dL_dy * T
    dL_dT = dL_dy * (H - x)
    dH_dzh = 1 - np.square(H)
    dT_dzt = T * (1 - T)
    dL_dzh = dL_dH * dH_dzh
    dL_dzt = dL_dT * dT_dzt
    dL_dWh = dL_dzh @ x.T
    dL_dbt = dL_dzt.sum(axis=1)
    dL_dx = dL_dy * (1 - T) + W_h.T @ dL_dzh + W_t.T @ dL_dzt
    return {"x": dL_dx, "W_h": dL_dWh, "W_t": dL_dzt @ x.T, "b_t": dL_dbt}


rng = np.random.default_rng(4)
shapes = {"x": (3, 5), "target": (3, 5), "W_h": (3, 3), "W_t": (3, 3), "b_t": 3}
inputs = {name: rng.normal(size=shape) for name, shape in shapes.items()}

FAULTS = [
    ("dL_dy = np.tanh(y - target)", "dL_dy = np.tanh(target - y)", "sign"),
    ("dL_dH = dL_dy * T", "dL_dH = dL_dy * H", "wrong-argument"),
    ("dL_dT = dL_dy * (H - x)", "dL_dT = dL_dy * H", "missing-path"),
    ("dL_dzt = dL_dT * dT_dzt", "dL_dzt = dL_dT", "missing-factor"),
    ("dL_dWh = dL_dzh @ x.T", "dL_dWh = x @ dL_dzh.T", "transpose"),
    ("dL_dbt = dL_dzt.sum(axis=1)", "dL_dbt = dL_dzt[:, 0]", "reduction"),
]
