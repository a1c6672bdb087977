"""An LSTM with its four gates in one matrix."""

import numpy as np


def sigmoid(x):
    return 1 / (1 + np.exp(-x))


def forward(xs, h, c, Wx, Wh):
    steps = []
    for x in xs:
        ai, af, ao, ag = np.split(x @ Wx + h @ Wh, 4, axis=1)
        i, f, o, g = sigmoid(ai), sigmoid(af), sigmoid(ao), np.tanh(ag)
        next_c = f * c + i * g
        steps.append((x, h, c, i, f, o, g, next_c))
        h, c = o * np.tanh(next_c), next_c
    return h, steps


def loss(xs, target, h0, c0, Wx, Wh):
    return 0.5 * np.sum((forward(xs, h0, c0, Wx, Wh)[0] - target) ** 2)


def backward(xs, target, h0, c0, Wx, Wh):
    h, steps = forward(xs, h0, c0, Wx, Wh)
    dh, dc = h - target, np.zeros_like(c0)
    dWx, dWh = np.zeros_like(Wx), np.zeros_like(Wh)
    for x, prev_h, prev_c, i, f, o, g, next_c in steps[::-1]:
        dc = dc + dh * o * (1 - np.tanh(next_c) ** 2)
        dai = dc * g * i * (1 - i)
        daf = dc * prev_c * f * (1 - f)
        dao = dh * np.tanh(next_c) * o * (1 - o)
        dag = dc * i * (1 - g**2)
        da = np.hstack((dai, daf, dao, dag))
        dWx += x.T @ da
        dWh += prev_h.T @ da
        dh = da @ Wh.T
        dc = dc * f
    return {"h0": dh, "c0": dc, "Wx": dWx, "Wh": dWh}


rng = np.random.default_rng(6)
inputs = {
    "xs": rng.normal(0, 0.7, (3, 2, 4)),
    "target": rng.normal(0, 0.7, (2, 3)),
    "h0": rng.normal(0, 0.7, (2, 3)),
    "c0": rng.normal(0, 0.7, (2, 3)),
    "Wx": rng.normal(0, 0.7, (4, 12)),
    "Wh": rng.normal(0, 0.7, (3, 12)),
}

FAULTS = [
    ("dc = dc + dh * o", "dc = dh * o", "missing-path"),
    ("dc * prev_c * f", "dc * next_c * f", "wrong-argument"),
    ("dc = dc * f", "dc = dc.copy()", "missing-factor"),
    ("dc * i * (1 - g**2)", "dc * i * g * (1 - g)", "unexplained"),
    ("dc * g * i * (1 - i)", "dc * i * (1 - i)", "missing-factor"),
    ("dWh += prev_h", "dWh = prev_h", "missing-path"),
]
