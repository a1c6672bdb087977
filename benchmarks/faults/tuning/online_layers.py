"""Online learning that updates each layer on the way back."""

import numpy as np


def loss(x, t, layers, rate):
    for w in layers:
        x = np.tanh(x @ w)
    return 0.5 * np.sum((t - x) ** 2)


def backward(x, t, layers, rate):
    layers = [w.copy() for w in layers]
    signals = [x]
    for w in layers:
        signals.append(np.tanh(signals[-1] @ w))
    grads = [None] * len(layers)
    error = signals[-1] - t
    for n in range(len(layers) - 1, -1, -1):
        delta = error * (1.0 - signals[n + 1] ** 2)
        grads[n] = np.outer(signals[n], delta)
        error = layers[n] @ delta
        layers[n] -= rate * grads[n]
    return {"layers": grads}


rng = np.random.default_rng(18)
inputs = {
    "x": rng.normal(0, 0.7, 4),
    "t": rng.normal(0, 0.7, 4),
    "layers": [rng.normal(0, 0.7, shape) for shape in [(4, 4), (4, 4), (4, 4)]],
    "rate": 0.3,
}

FAULTS = [
    (
        "error = layers[n] @ delta\n        layers[n] -= rate * grads[n]",
        "layers[n] -= rate * grads[n]\n        error = layers[n] @ delta",
        "stale-weights",
    ),
    ("signals[n + 1] ** 2", "signals[n] ** 2", "wrong-argument"),
    ("layers[n] @ delta", "delta @ layers[n]", "transpose"),
    ("signals[-1] - t", "t - signals[-1]", "sign"),
    ("(1.0 - signals[n + 1] ** 2)", "signals[n + 1] * (1.0 - signals[n + 1])", "unexplained"),
]
