"""A small RNN learns to recall its first input. Its gradient is backpropagation through time."""

import numpy as np

import tinygrad_mlp as tm

rng = np.random.default_rng(0)
inputs = rng.choice([-1.0, 1.0], size=(5, 64, 1))  # time, batch, feature
target = inputs[0]
weights = [rng.normal(0, 0.3, shape) for shape in [(1, 12), (12, 12), (12, 1)]]


def states(U, W):
    h = [np.zeros((64, 12))]
    for x in inputs:
        h.append(np.tanh(x @ U + h[-1] @ W))
    return h


def loss(weights):
    U, W, V = weights
    return np.mean((states(U, W)[-1] @ V - target) ** 2)


U, W, V = weights
h = states(U, W)
dh, dW = 2 * (h[-1] @ V - target) @ V.T / target.size, np.zeros_like(W)
for t in range(len(inputs), 0, -1):
    delta = dh * (1 - h[t] ** 2)
    dW += h[t - 1].T @ delta
    dh = delta @ W.T
np.testing.assert_allclose(tm.grad(loss)(weights)[1], dW, atol=1e-12)

print(f"loss before: {loss(weights):.4f}")
for _ in range(300):
    weights = [w - 0.05 * g for w, g in zip(weights, tm.grad(loss)(weights), strict=True)]
print(f"loss after:  {loss(weights):.4f}")
assert loss(weights) < 0.02
