"""Max pooling and average pooling of one feature map, mixed."""

import numpy as np


def pool(a):
    blocks = a.reshape(2, 2, 2, 2)
    return blocks.max(axis=(1, 3)) + blocks.mean(axis=(1, 3))


def loss(X, t, K, V):
    return 0.5 * np.sum((V @ pool(X @ K).ravel() - t) ** 2)


def backward(X, t, K, V):
    a = X @ K
    flat = pool(a).ravel()
    residual = V @ flat - t
    dV = residual[:, None] * flat[None, :]
    dpool = (V.T @ residual).reshape(2, 2)
    da = np.zeros_like(a)
    for r in range(2):
        for c in range(2):
            rows, cols = slice(2 * r, 2 * r + 2), slice(2 * c, 2 * c + 2)
            mask = a[rows, cols] == np.max(a[rows, cols])
            da[rows, cols] += mask * dpool[r, c]
            da[rows, cols] += dpool[r, c] / 4
    dK = X.T @ da
    return {"K": dK, "V": dV}


rng = np.random.default_rng(10)
inputs = {
    "X": rng.normal(0, 0.7, (4, 4)),
    "t": rng.normal(0, 0.7, 3),
    "K": rng.normal(0, 0.7, (4, 4)),
    "V": rng.normal(0, 0.7, (3, 4)),
}

FAULTS = [
    ("mask * dpool[r, c]", "dpool[r, c]", "missing-factor"),
    ("dpool[r, c] / 4", "dpool[r, c] / 2", "scale"),
    ("+= dpool[r, c] / 4", "= dpool[r, c] / 4", "missing-path"),
    ("X.T @ da", "X @ da", "transpose"),
    ("V.T @ residual", "V @ residual", "shape"),
]
