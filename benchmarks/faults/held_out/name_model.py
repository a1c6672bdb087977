"""A next-letter model with embeddings, with every step of the softmax spelled out."""

import numpy as np


def loss(Xb, Yb, C, W1, W2):
    counts = np.exp(np.tanh(C[Xb].reshape(len(Xb), -1) @ W1) @ W2)
    return -np.log(counts / counts.sum(1, keepdims=True))[np.arange(len(Xb)), Yb].mean()


def backward(Xb, Yb, C, W1, W2):
    n = len(Xb)
    emb = C[Xb]
    embcat = emb.reshape(n, -1)
    h = np.tanh(embcat @ W1)
    counts = np.exp(h @ W2)
    total = counts.sum(1, keepdims=True)
    probs = counts / total
    dlogprobs = np.zeros_like(probs)
    dlogprobs[np.arange(n), Yb] = -1.0 / n
    dprobs = dlogprobs / probs
    dtotal = (-counts / total**2 * dprobs).sum(1, keepdims=True)
    dcounts = dprobs / total + dtotal
    dlogits = counts * dcounts
    dhpre = (1.0 - h**2) * (dlogits @ W2.T)
    demb = (dhpre @ W1.T).reshape(emb.shape)
    dC = np.zeros_like(C)
    for k, j in np.ndindex(Xb.shape):
        dC[Xb[k, j]] += demb[k, j]
    return {"C": dC, "W1": embcat.T @ dhpre, "W2": h.T @ dlogits}


rng = np.random.default_rng(71)
inputs = {
    "Xb": np.array([[0, 0], [0, 3], [3, 1], [1, 4]]),
    "Yb": np.array([3, 1, 4, 2]),
    "C": rng.normal(size=(5, 3)),
    "W1": rng.normal(0, 0.5, (6, 7)),
    "W2": rng.normal(0, 0.5, (7, 5)),
}

FAULTS = [
    ("dlogprobs[np.arange(n), Yb] = -1.0 / n", "dlogprobs[np.arange(n), Yb] = -1.0", "scale"),
    (
        "dtotal = (-counts / total**2 * dprobs).sum(1, keepdims=True)",
        "dtotal = (counts / total**2 * dprobs).sum(1, keepdims=True)",
        "sign",
    ),
    (
        "dtotal = (-counts / total**2 * dprobs).sum(1, keepdims=True)",
        "dtotal = (-counts / total**2 * dprobs).sum(0, keepdims=True)",
        "reduction",
    ),
    ("dcounts = dprobs / total + dtotal", "dcounts = dprobs / total", "missing-path"),
    ("dlogits = counts * dcounts", "dlogits = probs * dcounts", "wrong-argument"),
    ("dC[Xb[k, j]] += demb[k, j]", "dC[Xb[k, j]] = demb[k, j]", "missing-path"),
]
