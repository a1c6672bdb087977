"""Draw a two-layer network, with its values and gradients, as graph.png in the current folder."""

import tinygrad_mlp as tm

x = tm.Tensor([[0.5, -1.0]], name="x")
t = tm.Tensor([[1.0]], name="t")
W1 = tm.Tensor([[0.4, -0.6], [-0.3, 0.5]], requires_grad=True, name="W1")
b1 = tm.Tensor([0.1, 0.2], requires_grad=True, name="b1")
W2 = tm.Tensor([[0.5], [-0.8]], requires_grad=True, name="W2")

u = (x @ W1 + b1).named("u")
h = tm.relu(u).named("h")
y = tm.sigmoid(h @ W2).named("y")
loss = ((y - t) ** 2).sum().named("loss")
loss.backward()

# Without rules=False, each arrow carries its backward rule and the picture runs down the page.
print("Wrote", tm.draw(loss, rules=False).save("graph.png"))
