"""A first network, computed one neuron and one weight at a time."""

import numpy as np


def transfer(total):
    return 1.0 / (1.0 + np.exp(-total))


def loss(row, expected, w_hidden, w_output):
    return 0.5 * np.sum((expected - transfer(w_output @ transfer(w_hidden @ row))) ** 2)


def backward(row, expected, w_hidden, w_output):
    hidden = transfer(w_hidden @ row)
    output = transfer(w_output @ hidden)
    change_output, change_hidden = np.zeros(w_output.shape), np.zeros(w_hidden.shape)
    deltas = []
    for k in range(len(output)):
        deltas.append(-(expected[k] - output[k]) * output[k] * (1 - output[k]))
        for j in range(len(hidden)):
            change_output[k, j] = deltas[k] * hidden[j]
    for j in range(len(hidden)):
        error = 0.0
        for k in range(len(output)):
            error += w_output[k, j] * deltas[k]
        responsibility = error * hidden[j] * (1 - hidden[j])
        for i in range(len(row)):
            change_hidden[j, i] = responsibility * row[i]
    return {"w_hidden": change_hidden, "w_output": change_output}


rng = np.random.default_rng(21)
inputs = {
    "row": rng.normal(size=2),
    "expected": np.array([0.0, 1.0, 0.0]),
    "w_hidden": rng.normal(size=(3, 2)),
    "w_output": rng.normal(size=(3, 3)),
}

FAULTS = [
    (
        "deltas.append(-(expected[k] - output[k]) * output[k] * (1 - output[k]))",
        "deltas.append((expected[k] - output[k]) * output[k] * (1 - output[k]))",
        "sign",
    ),
    (
        "change_output[k, j] = deltas[k] * hidden[j]",
        "change_output[k, j] = deltas[k] * hidden[k]",
        "wrong-argument",
    ),
    ("error += w_output[k, j] * deltas[k]", "error = w_output[k, j] * deltas[k]", "missing-path"),
    ("error += w_output[k, j] * deltas[k]", "error += w_output[j, k] * deltas[k]", "transpose"),
    (
        "responsibility = error * hidden[j] * (1 - hidden[j])",
        "responsibility = error",
        "missing-factor",
    ),
]
