"""A shared trunk with a table of activations, a count head and a distillation head."""

import numpy as np

ACTIVATIONS = {"tanh": np.tanh, "softsign": lambda z: z / (1 + np.abs(z))}
PLAN = ["softsign", "tanh"]
TEMPERATURE = 2.0


def derivative(kind, z):
    if kind == "tanh":
        return 1 / np.cosh(z) ** 2
    return 1 / (1 + np.abs(z)) ** 2


def trunk_pass(x, trunk):
    history = []
    for kind, w in zip(PLAN, trunk, strict=True):
        history.append((kind, w, x, x @ w))
        x = ACTIVATIONS[kind](x @ w)
    return x, history


def soften(logits):
    e = np.exp(logits / TEMPERATURE)
    return e / e.sum(axis=1)[:, None]


def loss(x, counts, teacher, trunk, w_rate, w_class):
    top = trunk_pass(x, trunk)[0]
    poisson = np.sum(np.exp(top @ w_rate) - counts * (top @ w_rate))
    return poisson - np.sum(teacher * np.log(soften(top @ w_class)))


def backward(x, counts, teacher, trunk, w_rate, w_class):
    top, history = trunk_pass(x, trunk)
    e_rate = np.exp(top @ w_rate) - counts
    e_class = (soften(top @ w_class) - teacher) / TEMPERATURE
    flow = e_rate @ w_rate.T + e_class @ w_class.T
    found = []
    while history:
        kind, w, below, z = history.pop()
        flow = flow * derivative(kind, z)
        found.insert(0, below.T @ flow)
        flow = flow @ w.T
    return {"trunk": found, "w_rate": top.T @ e_rate, "w_class": top.T @ e_class}


rng = np.random.default_rng(85)
inputs = {
    "x": rng.normal(size=(6, 2)),
    "counts": rng.poisson(2, (6, 1)),
    "teacher": rng.dirichlet(np.ones(3), 6),
    "trunk": [rng.normal(size=(2, 4)), rng.normal(size=(4, 3))],
    "w_rate": rng.normal(size=(3, 1)),
    "w_class": rng.normal(size=(3, 3)),
}

FAULTS = [
    ("return 1 / (1 + np.abs(z)) ** 2", "return 1 / (1 + z**2) ** 2", "unexplained"),
    (
        "e_class = (soften(top @ w_class) - teacher) / TEMPERATURE",
        "e_class = (soften(top @ w_class) - teacher)",
        "scale",
    ),
    (
        "flow = e_rate @ w_rate.T + e_class @ w_class.T",
        "flow = e_class @ w_class.T",
        "missing-path",
    ),
    (
        "flow = e_rate @ w_rate.T + e_class @ w_class.T",
        "flow = e_rate @ w_rate.T + e_class @ w_class",
        "transpose",
    ),
    ("flow = flow * derivative(kind, z)", "flow = flow", "missing-factor"),
    ("flow = flow * derivative(kind, z)", "flow = flow * derivative(kind, flow)", "wrong-argument"),
]
