"""A network object whose train method rebinds its weights."""

import numpy as np


class Network:
    def __init__(self, wih, who):
        self.wih, self.who = wih, who
        self.activation = lambda s: 1 / (1 + np.exp(-s))

    def query(self, row):
        self.column = np.reshape(row, (-1, 1))
        self.hidden = self.activation(np.dot(self.wih, self.column))
        return self.activation(np.dot(self.who, self.hidden))

    def train(self, row, targets):
        final = self.query(row)
        output_delta = (final - targets) * final * (1.0 - final)
        self.d_who = np.dot(output_delta, np.transpose(self.hidden))
        hidden_errors = np.dot(self.who.T, output_delta)
        self.who = self.who - 0.5 * self.d_who
        self.d_wih = np.dot(
            hidden_errors * self.hidden * (1.0 - self.hidden),
            np.transpose(self.column),
        )
        self.wih = self.wih - 0.5 * self.d_wih


def loss(row, targets, wih, who):
    return 0.5 * np.sum((Network(wih, who).query(row) - targets) ** 2)


def backward(row, targets, wih, who):
    net = Network(wih, who)
    net.train(row, targets)
    return {"wih": net.d_wih, "who": net.d_who}


rng = np.random.default_rng(19)
inputs = {
    "row": rng.normal(0, 0.7, 4),
    "targets": rng.random((3, 1)),
    "wih": rng.normal(0, 0.7, (5, 4)),
    "who": rng.normal(0, 0.7, (3, 5)),
}

FAULTS = [
    (
        "hidden_errors = np.dot(self.who.T, output_delta)\n"
        "        self.who = self.who - 0.5 * self.d_who",
        "self.who = self.who - 0.5 * self.d_who\n"
        "        hidden_errors = np.dot(self.who.T, output_delta)",
        "stale-weights",
    ),
    ("self.who.T, output_delta", "self.who.T, final - targets", "missing-factor"),
    (" * (1.0 - self.hidden)", "", "missing-factor"),
    ("(1.0 - final)", "(1.0 + final)", "sign"),
    ("np.transpose(self.column)", "self.column", "shape"),
]
