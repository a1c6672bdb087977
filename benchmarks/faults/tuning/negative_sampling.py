"""Word vectors trained with negative sampling."""

import numpy as np


def expit(s):
    return 1 / (1 + np.exp(-s))


def loss(centre, context, noise, vec_in, vec_out):
    v = vec_in[centre]
    return -np.log(expit(vec_out[context] @ v)) - np.sum(np.log(expit(-vec_out[noise] @ v)))


def backward(centre, context, noise, vec_in, vec_out):
    v = vec_in[centre]
    grad_in, grad_out = np.zeros_like(vec_in), np.zeros_like(vec_out)
    pull = expit(vec_out[context] @ v) - 1
    push = expit(vec_out[noise] @ v)
    grad_in[centre] = pull * vec_out[context] + push @ vec_out[noise]
    grad_out[context] += pull * v
    np.add.at(grad_out, noise, np.outer(push, v))
    return {"vec_in": grad_in, "vec_out": grad_out}


rng = np.random.default_rng(59)
inputs = {
    "centre": 2,
    "context": 4,
    "noise": np.array([0, 5, 0, 1]),
    "vec_in": rng.normal(size=(6, 3)),
    "vec_out": rng.normal(size=(6, 3)),
}

FAULTS = [
    ("pull = expit(vec_out[context] @ v) - 1", "pull = 1 - expit(vec_out[context] @ v)", "sign"),
    ("push = expit(vec_out[noise] @ v)", "push = expit(-vec_out[noise] @ v)", "sign"),
    (
        "grad_in[centre] = pull * vec_out[context] + push @ vec_out[noise]",
        "grad_in[centre] = pull * vec_out[context]",
        "missing-path",
    ),
    (
        "grad_in[centre] = pull * vec_out[context] + push @ vec_out[noise]",
        "grad_in[centre] = pull * vec_in[context] + push @ vec_out[noise]",
        "wrong-argument",
    ),
    (
        "np.add.at(grad_out, noise, np.outer(push, v))",
        "grad_out[noise] += np.outer(push, v)",
        "missing-path",
    ),
]
