"""A tiny network differentiated one number at a time."""

import numpy as np


def loss(x, y, w, u):
    total = 0.0
    for k in range(2):
        total = total + (np.dot(u[k], np.tanh(w @ x)) - y[k]) ** 2
    return total / 2


def backward(x, y, w, u):
    net = w @ x
    act = np.tanh(net)
    miss = u @ act - y
    dw, du = np.zeros((3, 3)), np.zeros((2, 3))
    for j in range(3):
        blame = 0.0
        for k in range(2):
            du[k][j] = miss[k] * act[j]
            blame += miss[k] * u[k][j]
        local = blame * (1 - act[j] ** 2)
        for i in range(3):
            dw[j][i] = local * x[i]
    return {"w": dw, "u": du}


rng = np.random.default_rng(21)
inputs = {
    "x": rng.normal(0, 0.7, 3),
    "y": rng.normal(0, 0.7, 2),
    "w": rng.normal(0, 0.7, (3, 3)),
    "u": rng.normal(0, 0.7, (2, 3)),
}

FAULTS = [
    ("blame += miss", "blame = miss", "missing-path"),
    ("miss[k] * act[j]", "miss[k] * net[j]", "wrong-argument"),
    ("blame * (1 - act[j] ** 2)", "blame", "missing-factor"),
    ("local * x[i]", "local * x[j]", "wrong-argument"),
    ("(1 - act[j] ** 2)", "(1 - act[j]) ** 2", "unexplained"),
    ("u[k][j]\n", "u[j][k]\n", "shape"),
]
