"""A bag of context words with negative sampling; words repeat."""

import numpy as np


def sigma(s):
    return 1 / (1 + np.exp(-s))


def loss(context, word, negatives, V, U):
    v = V[context].mean(axis=0)
    return -np.log(sigma(U[word] @ v)) - np.sum(np.log(sigma(-U[negatives] @ v)))


def backward(context, word, negatives, V, U):
    v = V[context].mean(axis=0)
    gradV, gradU = np.zeros_like(V), np.zeros_like(U)
    positive = sigma(U[word] @ v) - 1
    gradU[word] += positive * v
    grad_v = positive * U[word]
    for k in negatives:
        negative = 1 - sigma(-U[k] @ v)
        gradU[k] += negative * v
        grad_v += negative * U[k]
    np.add.at(gradV, context, grad_v / len(context))
    return {"V": gradV, "U": gradU}


rng = np.random.default_rng(16)
inputs = {
    "context": np.array([1, 3, 1]),
    "word": 2,
    "negatives": np.array([0, 4, 4, 5]),
    "V": rng.normal(0, 0.7, (6, 3)),
    "U": rng.normal(0, 0.7, (6, 3)),
}

FAULTS = [
    ("gradU[k] +=", "gradU[k] =", "missing-path"),
    (
        "np.add.at(gradV, context, grad_v / len(context))",
        "gradV[context] += grad_v / len(context)",
        "missing-path",
    ),
    ("grad_v / len(context)", "grad_v", "scale"),
    ("negative * U[k]", "negative * V[k]", "wrong-argument"),
    ("grad_v += negative", "grad_v -= negative", "sign"),
    ("sigma(U[word] @ v) - 1", "1 - sigma(U[word] @ v)", "sign"),
]
