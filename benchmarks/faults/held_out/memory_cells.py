"""A long short-term memory with a loss on its last state."""

import numpy as np


def sigm(v):
    return 1 / (1 + np.exp(-v))


def run(seq, Wf, Wi, Wo, Wg):
    h, c, tape = np.zeros(len(Wf)), np.zeros(len(Wf)), []
    for x in seq:
        joined = np.concatenate([h, x])
        f, i, o = sigm(Wf @ joined), sigm(Wi @ joined), sigm(Wo @ joined)
        g = np.tanh(Wg @ joined)
        c_old, c = c, f * c + i * g
        h = o * np.tanh(c)
        tape.append((joined, f, i, o, g, c_old, c))
    return h, tape


def loss(seq, aim, Wf, Wi, Wo, Wg):
    return 0.5 * np.sum((run(seq, Wf, Wi, Wo, Wg)[0] - aim) ** 2)


def backward(seq, aim, Wf, Wi, Wo, Wg):
    h, tape = run(seq, Wf, Wi, Wo, Wg)
    grads = {name: np.zeros_like(Wf) for name in ["Wf", "Wi", "Wo", "Wg"]}
    dh, dc = h - aim, np.zeros_like(h)
    for joined, f, i, o, g, c_old, c in tape[::-1]:
        do = dh * np.tanh(c) * o * (1 - o)
        dc = dc + dh * o * (1 - np.tanh(c) ** 2)
        df = dc * c_old * f * (1 - f)
        di = dc * g * i * (1 - i)
        dg = dc * i * (1 - g**2)
        for name, d in [("Wf", df), ("Wi", di), ("Wo", do), ("Wg", dg)]:
            grads[name] += np.outer(d, joined)
        djoined = Wf.T @ df + Wi.T @ di + Wo.T @ do + Wg.T @ dg
        dh = djoined[: len(h)]
        dc = f * dc
    return grads


rng = np.random.default_rng(30)
inputs = {"seq": rng.normal(size=(3, 2)), "aim": rng.normal(size=3)}
inputs |= {name: rng.normal(0, 0.7, (3, 5)) for name in ["Wf", "Wi", "Wo", "Wg"]}

FAULTS = [
    ("do = dh * np.tanh(c) * o * (1 - o)", "do = dh * np.tanh(c)", "missing-factor"),
    (
        "dc = dc + dh * o * (1 - np.tanh(c) ** 2)",
        "dc = dh * o * (1 - np.tanh(c) ** 2)",
        "missing-path",
    ),
    ("df = dc * c_old * f * (1 - f)", "df = dc * c * f * (1 - f)", "wrong-argument"),
    ("dg = dc * i * (1 - g**2)", "dg = dc * i * g * (1 - g)", "unexplained"),
    (
        "djoined = Wf.T @ df + Wi.T @ di + Wo.T @ do + Wg.T @ dg",
        "djoined = Wf.T @ df + Wi.T @ di + Wg.T @ dg",
        "missing-path",
    ),
    ("dc = f * dc", "dc = dc", "missing-factor"),
]
