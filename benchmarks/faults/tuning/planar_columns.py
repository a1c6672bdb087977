"""A course exercise with one example per column and a cache dictionary."""

import numpy as np


def forward_propagation(X, W1, b1, W2, b2):
    Z1 = np.dot(W1, X) + b1
    A1 = np.tanh(Z1)
    A2 = 1 / (1 + np.exp(-(np.dot(W2, A1) + b2)))
    return {"Z1": Z1, "A1": A1, "A2": A2}


def loss(X, Y, W1, b1, W2, b2):
    A2 = forward_propagation(X, W1, b1, W2, b2)["A2"]
    return -np.sum(Y * np.log(A2) + (1 - Y) * np.log(1 - A2)) / X.shape[1]


def backward(X, Y, W1, b1, W2, b2):
    cache = forward_propagation(X, W1, b1, W2, b2)
    m = X.shape[1]
    dZ2 = cache["A2"] - Y
    dW2 = (1 / m) * np.dot(dZ2, cache["A1"].T)
    db2 = (1 / m) * np.sum(dZ2, axis=1, keepdims=True)
    dZ1 = np.dot(W2.T, dZ2) * (1 - np.power(cache["A1"], 2))
    dW1 = (1 / m) * np.dot(dZ1, X.T)
    db1 = (1 / m) * np.sum(dZ1, axis=1, keepdims=True)
    return {"W1": dW1, "b1": db1, "W2": dW2, "b2": db2}


rng = np.random.default_rng(47)
inputs = {
    "X": rng.normal(size=(2, 7)),
    "Y": np.array([[1.0, 0, 0, 1, 1, 0, 1]]),
    "W1": rng.normal(size=(4, 2)),
    "b1": rng.normal(size=(4, 1)),
    "W2": rng.normal(size=(1, 4)),
    "b2": rng.normal(size=(1, 1)),
}

FAULTS = [
    (
        'dW2 = (1 / m) * np.dot(dZ2, cache["A1"].T)',
        'dW2 = (1 / m) * np.dot(dZ2, cache["Z1"].T)',
        "wrong-argument",
    ),
    (
        "db2 = (1 / m) * np.sum(dZ2, axis=1, keepdims=True)",
        "db2 = np.sum(dZ2, axis=1, keepdims=True)",
        "scale",
    ),
    (
        'dZ1 = np.dot(W2.T, dZ2) * (1 - np.power(cache["A1"], 2))',
        'dZ1 = np.dot(W2.T, dZ2) * (1 - np.power(cache["Z1"], 2))',
        "wrong-argument",
    ),
    (
        'dZ1 = np.dot(W2.T, dZ2) * (1 - np.power(cache["A1"], 2))',
        'dZ1 = np.dot(W2.T, dZ2) * (1 + np.power(cache["A1"], 2))',
        "sign",
    ),
    (
        "db1 = (1 / m) * np.sum(dZ1, axis=1, keepdims=True)",
        "db1 = (1 / m) * np.sum(dZ1, axis=0, keepdims=True)",
        "shape",
    ),
    (
        "db1 = (1 / m) * np.sum(dZ1, axis=1, keepdims=True)",
        "db1 = (1 / m) * np.mean(dZ1, axis=1, keepdims=True)",
        "reduction",
    ),
]
