"""Operations that return their value and a function for the way back."""

import numpy as np


def linear(x, w):
    def pull(g):
        return g @ w, g.T @ x

    return x @ w.T, pull


def swish(x):
    s = 1 / (1 + np.exp(-x))

    def pull(g):
        slope = s + x * s * (1 - s)
        return g * slope

    return x * s, pull


def huber(guess, y):
    gap = guess - y
    value = np.where(np.abs(gap) < 1, 0.5 * gap**2, np.abs(gap) - 0.5).mean()
    slope_at_gap = np.clip(gap, -1, 1) / gap.size
    return value, slope_at_gap


def loss(x, y, inner, outer):
    return huber(linear(swish(linear(x, inner)[0])[0], outer)[0], y)[0]


def backward(x, y, inner, outer):
    a, pull_inner = linear(x, inner)
    b, pull_swish = swish(a)
    c, pull_outer = linear(b, outer)
    gb, g_outer = pull_outer(huber(c, y)[1])
    gx, g_inner = pull_inner(pull_swish(gb))
    return {"x": gx, "inner": g_inner, "outer": g_outer}


rng = np.random.default_rng(7)
shapes = {"x": (5, 3), "y": (5, 3), "inner": (3, 3), "outer": (3, 3)}
inputs = {name: rng.normal(size=shape) for name, shape in shapes.items()}

FAULTS = [
    ("return g @ w, g.T @ x", "return g @ w.T, g.T @ x", "transpose"),
    ("return g @ w, g.T @ x", "return g @ w, x.T @ g", "transpose"),
    ("slope = s + x * s * (1 - s)", "slope = x * s * (1 - s)", "missing-path"),
    ("return g * slope", "return g", "missing-factor"),
    (
        "slope_at_gap = np.clip(gap, -1, 1) / gap.size",
        "slope_at_gap = np.sign(gap) / gap.size",
        "unexplained",
    ),
    (
        "slope_at_gap = np.clip(gap, -1, 1) / gap.size",
        "slope_at_gap = np.clip(gap, -1, 1)",
        "scale",
    ),
]
