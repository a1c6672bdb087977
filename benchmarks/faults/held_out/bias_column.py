"""A network whose biases are a column of ones, as ported from a matrix language."""

import numpy as np


def g(z):
    return 1 / (1 + np.exp(-z))


def g_gradient(z):
    return np.multiply(g(z), 1 - g(z))


def with_ones(a):
    return np.hstack([np.ones((len(a), 1)), a])


def loss(X, Y, Theta1, Theta2, lambda_):
    h = g(with_ones(g(with_ones(X) @ Theta1.T)) @ Theta2.T)
    J = np.sum(-Y * np.log(h) - (1 - Y) * np.log(1 - h))
    return (J + lambda_ / 2 * (np.sum(Theta1[:, 1:] ** 2) + np.sum(Theta2[:, 1:] ** 2))) / len(X)


def backward(X, Y, Theta1, Theta2, lambda_):
    m = len(X)
    Delta1, Delta2 = np.zeros(Theta1.shape), np.zeros(Theta2.shape)
    for i in range(m):
        a1 = np.concatenate([[1.0], X[i]])
        z2 = Theta1 @ a1
        a2 = np.concatenate([[1.0], g(z2)])
        d3 = g(Theta2 @ a2) - Y[i]
        d2 = (Theta2.T @ d3)[1:] * g_gradient(z2)
        Delta1 = Delta1 + np.outer(d2, a1)
        Delta2 = Delta2 + np.outer(d3, a2)
    Theta1_grad = Delta1 / m
    Theta2_grad = Delta2 / m
    Theta1_grad[:, 1:] += lambda_ / m * Theta1[:, 1:]
    Theta2_grad[:, 1:] += lambda_ / m * Theta2[:, 1:]
    return {"Theta1": Theta1_grad, "Theta2": Theta2_grad}


rng = np.random.default_rng(0)
inputs = {
    "X": rng.normal(size=(5, 3)),
    "Y": np.eye(2)[[0, 1, 1, 0, 1]],
    "Theta1": rng.normal(size=(4, 4)),
    "Theta2": rng.normal(size=(2, 5)),
    "lambda_": 1.5,
}

FAULTS = [
    (
        "d2 = (Theta2.T @ d3)[1:] * g_gradient(z2)",
        "d2 = (Theta2.T @ d3)[1:] * g_gradient(a2[1:])",
        "wrong-argument",
    ),
    ("d2 = (Theta2.T @ d3)[1:] * g_gradient(z2)", "d2 = (Theta2.T @ d3)[1:]", "missing-factor"),
    ("d2 = (Theta2.T @ d3)[1:] * g_gradient(z2)", "d2 = (Theta2.T @ d3) * g_gradient(z2)", "shape"),
    ("Delta1 = Delta1 + np.outer(d2, a1)", "Delta1 = np.outer(d2, a1)", "missing-path"),
    (
        "Theta1_grad[:, 1:] += lambda_ / m * Theta1[:, 1:]",
        "Theta1_grad[:, 1:] += lambda_ * Theta1[:, 1:]",
        "scale",
    ),
    (
        "Theta2_grad[:, 1:] += lambda_ / m * Theta2[:, 1:]",
        "Theta2_grad[:, 1:] -= lambda_ / m * Theta2[:, 1:]",
        "sign",
    ),
]
