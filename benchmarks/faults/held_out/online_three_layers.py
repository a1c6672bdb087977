"""Three layers trained on one pattern, with each update beside its delta."""

import numpy as np

ETA = 0.5


def logistic(net):
    return 1 / (1 + np.exp(-net))


def loss(pattern, teach, U, V, W):
    return 0.5 * np.sum((teach - logistic(logistic(logistic(pattern @ U) @ V) @ W)) ** 2)


def backward(pattern, teach, U, V, W):
    V, W = np.array(V), np.array(W)
    first = logistic(pattern @ U)
    second = logistic(first @ V)
    answer = logistic(second @ W)
    delta_o = (answer - teach) * answer * (1 - answer)
    dE_dW = second[:, None] * delta_o
    delta_2 = W.dot(delta_o) * second * (1 - second)
    W = W - ETA * dE_dW
    dE_dV = first[:, None] * delta_2
    delta_1 = V.dot(delta_2) * first * (1 - first)
    V -= ETA * dE_dV
    return {"U": pattern[:, None] * delta_1, "V": dE_dV, "W": dE_dW}


rng = np.random.default_rng(87)
inputs = {
    "pattern": rng.normal(size=3),
    "teach": np.array([0.9, 0.1]),
    "U": rng.normal(size=(3, 4)),
    "V": rng.normal(size=(4, 4)),
    "W": rng.normal(size=(4, 2)),
}

FAULTS = [
    (
        "delta_o = (answer - teach) * answer * (1 - answer)",
        "delta_o = (answer - teach) * answer * (1 - teach)",
        "wrong-argument",
    ),
    (
        "delta_2 = W.dot(delta_o) * second * (1 - second)\n    W = W - ETA * dE_dW",
        "W = W - ETA * dE_dW\n    delta_2 = W.dot(delta_o) * second * (1 - second)",
        "stale-weights",
    ),
    ("dE_dV = first[:, None] * delta_2", "dE_dV = second[:, None] * delta_2", "wrong-argument"),
    (
        "delta_1 = V.dot(delta_2) * first * (1 - first)",
        "delta_1 = delta_2.dot(V) * first * (1 - first)",
        "transpose",
    ),
    (
        "delta_1 = V.dot(delta_2) * first * (1 - first)\n    V -= ETA * dE_dV",
        "V -= ETA * dE_dV\n    delta_1 = V.dot(delta_2) * first * (1 - first)",
        "stale-weights",
    ),
]
