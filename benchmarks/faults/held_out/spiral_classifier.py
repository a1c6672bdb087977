"""A two-layer ReLU classifier with weight decay, as in lecture notes."""

import numpy as np


def loss(X, y, W, b, W2, b2, reg):
    exp_scores = np.exp(np.dot(np.maximum(0, np.dot(X, W) + b), W2) + b2)
    probs = exp_scores / np.sum(exp_scores, axis=1, keepdims=True)
    data_loss = np.mean(-np.log(probs[range(len(y)), y]))
    return data_loss + 0.5 * reg * (np.sum(W * W) + np.sum(W2 * W2))


def backward(X, y, W, b, W2, b2, reg):
    num_examples = X.shape[0]
    hidden_layer = np.maximum(0, np.dot(X, W) + b)
    exp_scores = np.exp(np.dot(hidden_layer, W2) + b2)
    dscores = exp_scores / np.sum(exp_scores, axis=1, keepdims=True)
    dscores[range(num_examples), y] -= 1
    dscores /= num_examples
    dW2 = np.dot(hidden_layer.T, dscores) + reg * W2
    db2 = np.sum(dscores, axis=0, keepdims=True)
    dhidden = np.dot(dscores, W2.T)
    dhidden = np.where(hidden_layer > 0, dhidden, 0)
    dW = np.dot(X.T, dhidden)
    dW += reg * W
    return {"W": dW, "b": np.sum(dhidden, axis=0, keepdims=True), "W2": dW2, "b2": db2}


rng = np.random.default_rng(61)
shapes = {"X": (9, 2), "W": (2, 6), "b": (1, 6), "W2": (6, 3), "b2": (1, 3)}
inputs = {name: rng.normal(size=shape) for name, shape in shapes.items()}
inputs |= {"y": np.arange(9) % 3, "reg": 0.1}

FAULTS = [
    ("dscores[range(num_examples), y] -= 1", "dscores[range(num_examples), y] += 1", "sign"),
    ("dscores /= num_examples", "dscores /= X.size", "scale"),
    (
        "dW2 = np.dot(hidden_layer.T, dscores) + reg * W2",
        "dW2 = np.dot(hidden_layer.T, dscores)",
        "missing-path",
    ),
    (
        "db2 = np.sum(dscores, axis=0, keepdims=True)",
        "db2 = np.mean(dscores, axis=0, keepdims=True)",
        "reduction",
    ),
    (
        "dhidden = np.where(hidden_layer > 0, dhidden, 0)",
        "dhidden = np.where(dhidden > 0, dhidden, 0)",
        "wrong-argument",
    ),
    ("dW += reg * W", "dW += 0.5 * reg * W", "scale"),
]
