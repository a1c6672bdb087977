"""Draw a recurrent network of 50 steps, folded into one, as rnn.png in the current folder."""

import numpy as np

import tinygrad_mlp as tm

rng = np.random.default_rng(0)
xs = tm.Tensor(rng.normal(size=(50, 4, 8)), name="xs")
t = tm.Tensor(rng.normal(size=(4, 16)), name="t")
U = tm.Tensor(rng.normal(0, 0.3, (8, 16)), requires_grad=True, name="U")
W = tm.Tensor(rng.normal(0, 0.25, (16, 16)), requires_grad=True, name="W")

h = tm.Tensor(np.zeros((4, 16)), name="h0")
for step in range(50):
    h = tm.tanh(xs[step] @ U + h @ W)
loss = ((h - t) ** 2).sum()
loss.backward()

print("Wrote", tm.draw(loss).save("rnn.png"))
