"""A deep ELU classifier with its parameters in one dictionary."""

import numpy as np

DEPTH = 3


def forward(X, params):
    memory = {"A0": X}
    for n in range(1, DEPTH + 1):
        Z = memory[f"A{n - 1}"] @ params[f"W{n}"] + params[f"b{n}"]
        memory[f"Z{n}"] = Z
        memory[f"A{n}"] = np.where(Z > 0, Z, np.exp(Z) - 1)
    return np.exp(Z) / np.exp(Z).sum(axis=1, keepdims=True), memory


def elu_backward(dA, Z):
    return dA * np.where(Z > 0, 1.0, np.exp(Z))


def loss(X, onehot, params):
    return -np.sum(onehot * np.log(forward(X, params)[0])) / len(X)


def backward(X, onehot, params):
    probs, memory = forward(X, params)
    grads = {}
    dZ = (probs - onehot) / X.shape[0]
    for n in range(DEPTH, 0, -1):
        grads[f"W{n}"] = memory[f"A{n - 1}"].T @ dZ
        grads[f"b{n}"] = np.sum(dZ, axis=0)
        if n > 1:
            dA_prev = dZ @ params[f"W{n}"].T
            dZ = elu_backward(dA_prev, memory[f"Z{n - 1}"])
    return {"params": grads}


rng = np.random.default_rng(0)
shapes = {"W1": (4, 5), "b1": 5, "W2": (5, 4), "b2": 4, "W3": (4, 3), "b3": 3}
inputs = {
    "X": rng.normal(size=(6, 4)),
    "onehot": np.eye(3)[[0, 2, 1, 1, 0, 2]],
    "params": {name: rng.normal(0, 0.6, shape) for name, shape in shapes.items()},
}

FAULTS = [
    (
        "return dA * np.where(Z > 0, 1.0, np.exp(Z))",
        "return dA * np.where(Z > 0, 1.0, np.exp(Z) - 1)",
        "unexplained",
    ),
    ("dZ = (probs - onehot) / X.shape[0]", "dZ = (probs - onehot) / X.shape[1]", "scale"),
    ('grads[f"b{n}"] = np.sum(dZ, axis=0)', 'grads[f"b{n}"] = np.mean(dZ, axis=0)', "reduction"),
    (
        'dZ = elu_backward(dA_prev, memory[f"Z{n - 1}"])',
        'dZ = elu_backward(dA_prev, memory[f"A{n - 1}"])',
        "wrong-argument",
    ),
    ('dZ = elu_backward(dA_prev, memory[f"Z{n - 1}"])', "dZ = dA_prev", "missing-factor"),
]
