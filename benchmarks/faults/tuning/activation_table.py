"""Activations and their derivatives as lambdas, looked up by name."""

import numpy as np

FUNCTIONS = {
    "softplus": lambda z: np.log1p(np.exp(z)),
    "tanh": lambda z: np.tanh(z),
    "square": lambda z: z**2,
}
SLOPES = {}
SLOPES["softplus"] = lambda z: 1 / (1 + np.exp(-z))
SLOPES["tanh"] = lambda z: 1 - np.tanh(z) ** 2
SLOPES["square"] = lambda z: 2 * z
KINDS = ["softplus", "tanh", "square"]


def loss(X, T, Ws):
    for kind, W in zip(KINDS, Ws, strict=True):
        X = FUNCTIONS[kind](X @ W)
    return np.sum((X - T) ** 2) / 2


def backward(X, T, Ws):
    outs, nets = [X], []
    for kind, W in zip(KINDS, Ws, strict=True):
        nets.append(outs[-1] @ W)
        outs.append(FUNCTIONS[kind](nets[-1]))
    error = outs[-1] - T
    grads = []
    for i in (2, 1, 0):
        delta = error * SLOPES[KINDS[i]](nets[i])
        grads.insert(0, outs[i].T @ delta)
        error = delta @ Ws[i].T
    return {"Ws": grads}


rng = np.random.default_rng(4)
inputs = {
    "X": rng.normal(0, 0.7, (5, 3)),
    "T": rng.normal(0, 0.7, (5, 2)),
    "Ws": [rng.normal(0, 0.7, shape) for shape in [(3, 4), (4, 6), (6, 2)]],
}

FAULTS = [
    ("lambda z: 2 * z", "lambda z: z", "scale"),
    ("1 - np.tanh(z) ** 2", "1 + np.tanh(z) ** 2", "sign"),
    ("(nets[i])", "(outs[i + 1])", "wrong-argument"),
    ("error * SLOPES[KINDS[i]](nets[i])", "error", "missing-factor"),
    ("delta @ Ws[i].T", "error @ Ws[i].T", "wrong-argument"),
    ("delta @ Ws[i].T", "delta @ Ws[i]", "shape"),
]
