"""Two graph convolutions on a directed graph with a few labelled nodes."""

import numpy as np


def forward(A, X, theta1, theta2):
    H = np.maximum(A @ X @ theta1, 0)
    scores = np.exp(A @ H @ theta2)
    return H, scores / scores.sum(1, keepdims=True)


def loss(A, X, Y, known, theta1, theta2):
    return -np.sum(known * Y * np.log(forward(A, X, theta1, theta2)[1])) / known.sum()


def backward(A, X, Y, known, theta1, theta2):
    H, P = forward(A, X, theta1, theta2)
    G = known * (P - Y)
    G /= known.sum()
    grad2 = (A @ H).T @ G
    back = A.T @ G @ theta2.T
    back[H <= 0] = 0
    grad1 = (A @ X).T @ back
    return {"theta1": grad1, "theta2": grad2}


rng = np.random.default_rng(95)
links = np.eye(6) + (rng.random((6, 6)) < 0.3)
inputs = {
    "A": links / links.sum(1, keepdims=True),
    "X": rng.normal(size=(6, 3)),
    "Y": np.eye(2)[[0, 1, 1, 0, 1, 0]],
    "known": np.array([[1.0], [1], [0], [1], [0], [1]]),
    "theta1": rng.normal(size=(3, 4)),
    "theta2": rng.normal(size=(4, 2)),
}

FAULTS = [
    ("G = known * (P - Y)", "G = (P - Y)", "missing-factor"),
    ("G /= known.sum()", "G /= len(known)", "scale"),
    ("back = A.T @ G @ theta2.T", "back = A @ G @ theta2.T", "transpose"),
    ("back = A.T @ G @ theta2.T", "back = A.T @ G @ theta2", "shape"),
    ("back[H <= 0] = 0", "back[H < 0] = 0", "missing-factor"),
    ("grad1 = (A @ X).T @ back", "grad1 = X.T @ back", "wrong-argument"),
]
