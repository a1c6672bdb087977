"""One sigmoid layer: the engine's gradient beside the δ rule, and a picture of the graph."""

import numpy as np

import tinygrad_mlp as tm

x = np.array([[0.2, 0.7, 0.1]])
t = np.array([[1.0, 0.0]])
W = tm.Tensor(np.full((3, 2), 0.1), requires_grad=True, name="W")

u = (x @ W).named("u")
y = tm.sigmoid(u).named("y")
loss = (0.5 * ((y - t) ** 2).sum()).named("loss")
loss.backward()

delta = (y.data - t) * y.data * (1 - y.data)
np.testing.assert_allclose(u.grad, delta, rtol=1e-12)
np.testing.assert_allclose(W.grad, x.T @ delta, rtol=1e-12)

print(f"loss: {loss.item():.4f}")
print("δ from the engine:", u.grad)
print("δ by hand:        ", delta)
print("∂L/∂W = xᵀ δ:", W.grad, sep="\n")

tm.draw(loss).save("first_gradient.svg")
print("The graph is in first_gradient.svg")
