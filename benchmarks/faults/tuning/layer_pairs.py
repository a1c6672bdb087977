"""A forward and a backward function for each layer, joined by caches."""

import numpy as np


def affine_forward(x, w, b):
    return x.reshape(x.shape[0], -1).dot(w) + b, (x, w)


def affine_backward(dout, cache):
    x, w = cache
    dx = dout.dot(w.T).reshape(x.shape)
    dw = x.reshape(x.shape[0], -1).T.dot(dout)
    db = np.sum(dout, axis=0)
    return dx, dw, db


def relu_forward(x):
    return np.maximum(0, x), x


def relu_backward(dout, cache):
    dx = dout * (cache > 0)
    return dx


def loss(X, y, W1, b1, W2, b2, reg):
    hidden, _ = relu_forward(affine_forward(X, W1, b1)[0])
    scores, _ = affine_forward(hidden, W2, b2)
    data = np.log(np.exp(scores).sum(axis=1)) - scores[np.arange(len(y)), y]
    return data.mean() + 0.5 * reg * (np.sum(W1**2) + np.sum(W2**2))


def backward(X, y, W1, b1, W2, b2, reg):
    N = X.shape[0]
    a, fc1_cache = affine_forward(X, W1, b1)
    hidden, relu_cache = relu_forward(a)
    scores, fc2_cache = affine_forward(hidden, W2, b2)
    dscores = np.exp(scores) / np.exp(scores).sum(axis=1, keepdims=True)
    dscores[range(N), y] -= 1
    dscores /= N
    grads = {}
    dhidden, dW2, grads["b2"] = affine_backward(dscores, fc2_cache)
    da = relu_backward(dhidden, relu_cache)
    grads["X"], dW1, grads["b1"] = affine_backward(da, fc1_cache)
    grads["W1"] = dW1 + reg * W1
    grads["W2"] = dW2 + reg * W2
    return grads


rng = np.random.default_rng(2)
inputs = {
    "X": rng.normal(0, 0.7, (5, 2, 2)),
    "y": np.array([0, 2, 1, 1, 0]),
    "W1": rng.normal(0, 0.7, (4, 6)),
    "b1": rng.normal(0, 0.7, 6),
    "W2": rng.normal(0, 0.7, (6, 3)),
    "b2": rng.normal(0, 0.7, 3),
    "reg": 0.1,
}

FAULTS = [
    ("dout * (cache > 0)", "dout * (dout > 0)", "wrong-argument"),
    ("np.sum(dout, axis=0)", "dout[0]", "reduction"),
    ("dW1 + reg * W1", "dW1", "missing-path"),
    ("dW2 + reg * W2", "dW2 + 2 * reg * W2", "scale"),
    ("dscores[range(N), y] -= 1", "dscores[range(N), y] += 1", "sign"),
    ("dout.dot(w.T).reshape(x.shape)", "dout.dot(w.T)", "shape"),
]
