"""A leaky ReLU regressor that writes into preallocated buffers."""

import numpy as np

LEAK = 0.05


def loss(batch, truth, w1, c1, w2):
    pre = batch @ w1 + c1
    return np.square(np.maximum(pre, LEAK * pre) @ w2 - truth).sum() / len(batch)


def backward(batch, truth, w1, c1, w2):
    gw1, gc1, gw2 = np.empty_like(w1), np.empty_like(c1), np.empty_like(w2)
    pre = batch @ w1 + c1
    act = np.maximum(pre, LEAK * pre)
    err = act @ w2
    err -= truth
    err *= 2.0 / len(batch)
    np.matmul(act.T, err, out=gw2)
    work = np.empty_like(act)
    np.matmul(err, w2.T, out=work)
    work[pre < 0] *= LEAK
    np.matmul(batch.T, work, out=gw1)
    np.sum(work, axis=0, out=gc1)
    return {"w1": gw1, "c1": gc1, "w2": gw2}


rng = np.random.default_rng(37)
shapes = {"batch": (7, 3), "truth": (7, 2), "w1": (3, 5), "c1": 5, "w2": (5, 2)}
inputs = {name: rng.normal(size=shape) for name, shape in shapes.items()}

FAULTS = [
    ("err -= truth", "err += truth", "sign"),
    ("err *= 2.0 / len(batch)", "err *= 1.0 / len(batch)", "scale"),
    ("np.matmul(act.T, err, out=gw2)", "np.matmul(pre.T, err, out=gw2)", "wrong-argument"),
    ("work[pre < 0] *= LEAK", "work[pre < 0] *= 0.01", "scale"),
    ("np.sum(work, axis=0, out=gc1)", "np.mean(work, axis=0, out=gc1)", "reduction"),
]
