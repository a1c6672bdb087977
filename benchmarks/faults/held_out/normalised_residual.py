"""A residual block behind root-mean-square normalisation."""

import numpy as np


def rms_forward(x, gain):
    rstd = 1 / np.sqrt((x * x).mean(-1, keepdims=True) + 1e-6)
    return x * rstd * gain, (x * rstd, rstd, gain)


def rms_backward(dy, saved):
    unit, rstd, gain = saved
    dgain = (dy * unit).sum(0)
    dunit = dy * gain
    along = (dunit * unit).mean(-1, keepdims=True)
    dx = rstd * (dunit - unit * along)
    return dx, dgain


def loss(stream, ref, gain, up, down):
    normed = rms_forward(stream, gain)[0]
    return 0.5 * ((stream + np.maximum(normed @ up, 0) ** 2 @ down - ref) ** 2).sum()


def backward(stream, ref, gain, up, down):
    normed, saved = rms_forward(stream, gain)
    rect = np.maximum(normed @ up, 0)
    dout = stream + rect**2 @ down - ref
    dwide = 2 * rect * (dout @ down.T)
    dbranch, dgain = rms_backward(dwide @ up.T, saved)
    dstream = dout + dbranch
    return {"stream": dstream, "gain": dgain, "up": normed.T @ dwide, "down": (rect**2).T @ dout}


rng = np.random.default_rng(82)
shapes = {"stream": (4, 4), "ref": (4, 4), "gain": 4, "up": (4, 6), "down": (6, 4)}
inputs = {name: rng.normal(0, 0.7, shape) for name, shape in shapes.items()}

FAULTS = [
    ("dgain = (dy * unit).sum(0)", "dgain = (dy * unit).sum(1)", "reduction"),
    ("dunit = dy * gain", "dunit = dy", "missing-factor"),
    (
        "along = (dunit * unit).mean(-1, keepdims=True)",
        "along = (dunit * unit).sum(-1, keepdims=True)",
        "reduction",
    ),
    ("dx = rstd * (dunit - unit * along)", "dx = rstd * (dunit + unit * along)", "sign"),
    ("dwide = 2 * rect * (dout @ down.T)", "dwide = rect * (dout @ down.T)", "scale"),
    ("dstream = dout + dbranch", "dstream = dbranch", "missing-path"),
]
