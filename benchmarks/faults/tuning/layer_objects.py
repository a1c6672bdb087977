"""Layer objects chained in a list."""

import numpy as np


class Dense:
    def __init__(self, weight, bias):
        self.weight, self.bias = weight, bias

    def forward(self, x):
        self.x = x
        return x @ self.weight + self.bias

    def backward(self, grad):
        self.grad_weight = self.x.T @ grad
        self.grad_bias = grad.sum(axis=0)
        return grad @ self.weight.T


class Softplus:
    def forward(self, x):
        self.before = x
        self.after = np.log1p(np.exp(x))
        return self.after

    def backward(self, grad):
        return grad / (1 + np.exp(-self.before))


def run(x, w1, b1, w2, b2):
    net = [Dense(w1, b1), Softplus(), Dense(w2, b2)]
    for layer in net:
        x = layer.forward(x)
    return net, x


def loss(x, target, w1, b1, w2, b2):
    return np.mean((run(x, w1, b1, w2, b2)[1] - target) ** 2)


def backward(x, target, w1, b1, w2, b2):
    net, prediction = run(x, w1, b1, w2, b2)
    upstream = 2 * (prediction - target) / target.size
    for layer in reversed(net):
        upstream = layer.backward(upstream)
    first, _, last = net
    return {
        "w1": first.grad_weight,
        "b1": first.grad_bias,
        "w2": last.grad_weight,
        "b2": last.grad_bias,
    }


rng = np.random.default_rng(24)
shapes = {"x": (6, 3), "target": (6, 2), "w1": (3, 5), "b1": 5, "w2": (5, 2), "b2": 2}
inputs = {name: rng.normal(size=shape) for name, shape in shapes.items()}

FAULTS = [
    (
        "self.grad_weight = self.x.T @ grad",
        "self.grad_weight = self.x.T @ grad / len(grad)",
        "scale",
    ),
    ("self.grad_bias = grad.sum(axis=0)", "self.grad_bias = grad[0]", "reduction"),
    ("return grad @ self.weight.T", "return grad @ self.grad_weight.T", "wrong-argument"),
    (
        "return grad / (1 + np.exp(-self.before))",
        "return grad / (1 + np.exp(-self.after))",
        "wrong-argument",
    ),
    ("return grad / (1 + np.exp(-self.before))", "return grad / (1 + np.exp(self.before))", "sign"),
    (
        "upstream = 2 * (prediction - target) / target.size",
        "upstream = 2 * (prediction - target) / len(target)",
        "scale",
    ),
]
