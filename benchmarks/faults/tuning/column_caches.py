"""Examples as columns, with a parameter dict and a cache."""

import numpy as np


def forward_propagation(X, parameters):
    Z1 = np.dot(parameters["W1"], X) + parameters["b1"]
    A1 = np.tanh(Z1)
    Z2 = np.dot(parameters["W2"], A1) + parameters["b2"]
    A2 = 1 / (1 + np.exp(-Z2))
    return A2, {"Z1": Z1, "A1": A1, "Z2": Z2, "A2": A2}


def loss(X, Y, W1, b1, W2, b2):
    A2, _ = forward_propagation(X, {"W1": W1, "b1": b1, "W2": W2, "b2": b2})
    logprobs = np.multiply(np.log(A2), Y) + np.multiply(np.log(1 - A2), 1 - Y)
    return -np.sum(logprobs) / Y.shape[1]


def backward(X, Y, W1, b1, W2, b2):
    parameters = {"W1": W1, "b1": b1, "W2": W2, "b2": b2}
    _, cache = forward_propagation(X, parameters)
    m = X.shape[1]
    dZ2 = cache["A2"] - Y
    dW2 = (1 / m) * np.dot(dZ2, cache["A1"].T)
    db2 = (1 / m) * np.sum(dZ2, axis=1, keepdims=True)
    dZ1 = np.dot(parameters["W2"].T, dZ2) * (1 - np.power(cache["A1"], 2))
    dW1 = (1 / m) * np.dot(dZ1, X.T)
    db1 = (1 / m) * np.sum(dZ1, axis=1, keepdims=True)
    return {"W1": dW1, "b1": db1, "W2": dW2, "b2": db2}


rng = np.random.default_rng(1)
inputs = {
    "X": rng.normal(0, 0.7, (3, 6)),
    "Y": rng.integers(0, 2, (1, 6)),
    "W1": rng.normal(0, 0.7, (4, 3)),
    "b1": rng.normal(0, 0.7, (4, 1)),
    "W2": rng.normal(0, 0.7, (1, 4)),
    "b2": rng.normal(0, 0.7, (1, 1)),
}

FAULTS = [
    ("(1 / m) * np.dot(dZ1, X.T)", "np.dot(dZ1, X.T)", "scale"),
    ('np.power(cache["A1"], 2)', 'np.power(cache["Z1"], 2)', "wrong-argument"),
    ("np.sum(dZ1, axis=1, keepdims=True)", "np.sum(dZ1, axis=0, keepdims=True)", "shape"),
    ("np.sum(dZ2, axis=1, keepdims=True)", "np.mean(dZ2, axis=1, keepdims=True)", "reduction"),
    ("m = X.shape[1]", "m = X.shape[0]", "scale"),
    ('cache["A2"] - Y', 'cache["Z2"] - Y', "wrong-argument"),
]
