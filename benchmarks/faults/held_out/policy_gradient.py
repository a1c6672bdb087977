"""A policy network with dropout, trained on the advantages of one episode."""

import numpy as np

KEEP = 0.8


def policy(states, kept, model):
    h = states.dot(model["W1"].T)
    h[h < 0] = 0
    h = h * kept / KEEP
    return 1 / (1 + np.exp(-h.dot(model["W2"]))), h


def loss(states, actions, advantage, kept, model):
    p = policy(states, kept, model)[0]
    return -np.sum(advantage * (actions * np.log(p) + (1 - actions) * np.log(1 - p)))


def backward(states, actions, advantage, kept, model):
    p, eph = policy(states, kept, model)
    dlogit = (p - actions) * advantage
    dW2 = np.dot(eph.T, dlogit).ravel()
    dh = np.outer(dlogit, model["W2"])
    dh = dh * kept / KEEP
    dh = dh * (eph > 0).astype(float)
    return {"model": {"W1": np.dot(dh.T, states), "W2": dW2}}


rng = np.random.default_rng(45)
inputs = {
    "states": rng.normal(size=(7, 4)),
    "actions": np.array([1.0, 0, 0, 1, 1, 0, 1]),
    "advantage": rng.normal(size=7),
    "kept": rng.random((7, 5)) < KEEP,
    "model": {"W1": rng.normal(0, 0.6, (5, 4)), "W2": rng.normal(0, 0.6, 5)},
}

FAULTS = [
    ("dlogit = (p - actions) * advantage", "dlogit = (p - actions)", "missing-factor"),
    ("dlogit = (p - actions) * advantage", "dlogit = (actions - p) * advantage", "sign"),
    ('dh = np.outer(dlogit, model["W2"])', "dh = np.outer(dlogit, dW2)", "wrong-argument"),
    ("dh = dh * kept / KEEP", "dh = dh * kept", "scale"),
    ("dh = dh * (eph > 0).astype(float)", "dh = dh", "missing-factor"),
]
