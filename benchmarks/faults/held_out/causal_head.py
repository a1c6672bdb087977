"""One causal attention head, written as a class."""

import numpy as np


class Head:
    def __call__(self, q, k, v):
        self.q, self.k, self.v = q, k, v
        self.scale = q.shape[-1] ** -0.5
        raw = np.exp(q @ k.T * self.scale) * np.tri(len(q))
        self.att = raw / raw.sum(-1, keepdims=True)
        return self.att @ v

    def back(self, gout):
        gv = self.att.T @ gout
        gatt = gout @ self.v.T
        inner = (gatt * self.att).sum(axis=1, keepdims=True)
        glogits = self.att * (gatt - inner)
        gq = glogits @ self.k * self.scale
        gk = glogits.T @ self.q * self.scale
        return gq, gk, gv


def loss(tokens, wanted, wq, wk, wv):
    return np.mean((Head()(tokens @ wq, tokens @ wk, tokens @ wv) - wanted) ** 2)


def backward(tokens, wanted, wq, wk, wv):
    head = Head()
    mixed = head(tokens @ wq, tokens @ wk, tokens @ wv)
    gq, gk, gv = head.back(2 * (mixed - wanted) / mixed.size)
    return {"wq": tokens.T @ gq, "wk": tokens.T @ gk, "wv": tokens.T @ gv}


rng = np.random.default_rng(63)
shapes = {"tokens": (5, 4), "wanted": (5, 2), "wq": (4, 3), "wk": (4, 3), "wv": (4, 2)}
inputs = {name: rng.normal(0, 0.8, shape) for name, shape in shapes.items()}

FAULTS = [
    ("gv = self.att.T @ gout", "gv = self.att @ gout", "transpose"),
    (
        "inner = (gatt * self.att).sum(axis=1, keepdims=True)",
        "inner = (gatt * self.att).sum(axis=0, keepdims=True)",
        "reduction",
    ),
    ("glogits = self.att * (gatt - inner)", "glogits = self.att * gatt", "missing-path"),
    ("gq = glogits @ self.k * self.scale", "gq = glogits @ self.k", "scale"),
    ("gq = glogits @ self.k * self.scale", "gq = glogits @ self.q * self.scale", "wrong-argument"),
    ("gk = glogits.T @ self.q * self.scale", "gk = glogits @ self.q * self.scale", "transpose"),
]
