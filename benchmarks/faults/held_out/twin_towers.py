"""A contrastive loss on two inputs that share an encoder."""

import numpy as np

MARGIN = 2.0


def loss(left, right, same, proj, shift):
    apart = np.tanh(left @ proj + shift) - np.tanh(right @ proj + shift)
    dist = np.sqrt(np.sum(apart**2, axis=1))
    return np.mean(same * dist**2 + (1 - same) * np.maximum(MARGIN - dist, 0) ** 2)


def backward(left, right, same, proj, shift):
    u, v = np.tanh(left @ proj + shift), np.tanh(right @ proj + shift)
    dist = np.sqrt(np.sum((u - v) ** 2, axis=1))
    slack = np.maximum(MARGIN - dist, 0)
    d_dist = 2 * (same * dist - (1 - same) * slack) / len(same)
    d_apart = (d_dist / dist)[:, np.newaxis] * (u - v)
    d_left = d_apart * (1 - u * u)
    d_right = -d_apart * (1 - v * v)
    d_proj = left.T @ d_left + right.T @ d_right
    d_shift = (d_left + d_right).sum(axis=0)
    return {"proj": d_proj, "shift": d_shift}


rng = np.random.default_rng(57)
inputs = {
    "left": rng.normal(size=(6, 4)),
    "right": rng.normal(size=(6, 4)),
    "same": np.array([1.0, 0, 0, 1, 0, 1]),
    "proj": rng.normal(0, 0.5, (4, 3)),
    "shift": rng.normal(size=3),
}

FAULTS = [
    (
        "d_dist = 2 * (same * dist - (1 - same) * slack) / len(same)",
        "d_dist = 2 * (same * dist + (1 - same) * slack) / len(same)",
        "sign",
    ),
    (
        "d_dist = 2 * (same * dist - (1 - same) * slack) / len(same)",
        "d_dist = 2 * (same * dist - slack) / len(same)",
        "missing-factor",
    ),
    ("d_right = -d_apart * (1 - v * v)", "d_right = d_apart * (1 - v * v)", "sign"),
    ("d_right = -d_apart * (1 - v * v)", "d_right = -d_apart * (1 - u * u)", "wrong-argument"),
    ("d_proj = left.T @ d_left + right.T @ d_right", "d_proj = left.T @ d_left", "missing-path"),
    ("d_shift = (d_left + d_right).sum(axis=0)", "d_shift = (d_left + d_right)", "shape"),
]
