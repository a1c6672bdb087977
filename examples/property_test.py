"""Test a hand-written backward pass on many shapes and values, then one with a classic slip."""

import numpy as np

import tinygrad_mlp as tm

# Columns are samples. Equal letters are equal sizes.
SHAPES = {"x": "d n", "t": "k n", "W1": "h d", "W2": "k h"}


def sigmoid(u):
    return 1 / (1 + np.exp(-u))


def loss(x, t, W1, W2):
    y = sigmoid(W2 @ sigmoid(W1 @ x))
    return 0.5 * np.sum((y - t) ** 2)


def backward(x, t, W1, W2):
    h = sigmoid(W1 @ x)
    y = sigmoid(W2 @ h)
    delta2 = (y - t) * y * (1 - y)
    delta1 = (W2.T @ delta2) * h * (1 - h)
    return {"W1": delta1 @ x.T, "W2": delta2 @ h.T}


def backward_with_slip(x, t, W1, W2):
    h = sigmoid(W1 @ x)
    y = sigmoid(W2 @ h)
    delta2 = (y - t) * y * (1 - y)
    delta1 = (W2.T @ (y - t)) * h * (1 - h)  # skips y (1 − y), and the network still learns
    return {"W1": delta1 @ x.T, "W2": delta2 @ h.T}


tm.testing.assert_backward_matches(loss, backward, SHAPES)
print("The δ rules pass. With the slip:\n")

try:
    tm.testing.assert_backward_matches(loss, backward_with_slip, SHAPES)
except AssertionError as failure:
    print(failure)
else:
    raise SystemExit("The slip was not found")
