"""A stack of square tanh layers, each updated on the way down."""

import numpy as np


def activations(sample, layers):
    values = [sample]
    for matrix in layers:
        values.append(np.tanh(matrix @ values[-1]))
    return values


def loss(sample, label, layers):
    return np.sum((activations(sample, layers)[-1] - label) ** 2)


def backward(sample, label, layers):
    layers = [matrix.copy() for matrix in layers]
    values = activations(sample, layers)
    slopes = [None] * len(layers)
    signal = 2 * (values[-1] - label)
    for i in range(len(layers) - 1, -1, -1):
        local = signal * (1 - values[i + 1] ** 2)
        slopes[i] = np.outer(local, values[i])
        signal = layers[i].T @ local
        layers[i] -= 0.1 * slopes[i]
    return {"layers": slopes}


rng = np.random.default_rng(29)
inputs = {
    "sample": rng.normal(size=4),
    "label": rng.uniform(-1, 1, 4),
    "layers": [rng.normal(0, 0.6, (4, 4)) for _ in range(3)],
}

FAULTS = [
    ("signal = 2 * (values[-1] - label)", "signal = (values[-1] - label)", "scale"),
    (
        "local = signal * (1 - values[i + 1] ** 2)",
        "local = signal * (1 - values[i] ** 2)",
        "wrong-argument",
    ),
    (
        "slopes[i] = np.outer(local, values[i])",
        "slopes[i] = np.outer(values[i], local)",
        "transpose",
    ),
    ("signal = layers[i].T @ local", "signal = layers[i] @ local", "transpose"),
    (
        "signal = layers[i].T @ local\n        layers[i] -= 0.1 * slopes[i]",
        "layers[i] -= 0.1 * slopes[i]\n        signal = layers[i].T @ local",
        "stale-weights",
    ),
]
