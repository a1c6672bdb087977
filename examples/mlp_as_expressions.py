"""An MLP learns the bundled digits from tensor expressions alone: no modules, no optimizer."""

import numpy as np

import tinygrad_mlp as tm

EPOCHS, BATCH, LR = 20, 32, 0.3

digits = tm.datasets.load("digits")
rng = np.random.default_rng(0)

W1 = tm.Tensor(rng.normal(0, 0.1, (64, 48)), requires_grad=True, name="W1")
b1 = tm.Tensor(np.zeros(48), requires_grad=True, name="b1")
W2 = tm.Tensor(rng.normal(0, 0.1, (48, 10)), requires_grad=True, name="W2")
b2 = tm.Tensor(np.zeros(10), requires_grad=True, name="b2")


def logits(x):
    return tm.relu(x @ W1 + b1) @ W2 + b2


def cross_entropy(x, labels):
    return -tm.log_softmax(logits(x))[np.arange(len(x)), labels].mean()


for epoch in range(1, EPOCHS + 1):
    order = rng.permutation(len(digits.x_train))
    for batch in np.array_split(order, len(order) // BATCH):
        cross_entropy(digits.x_train[batch], digits.y_train[batch]).backward()
        for parameter in (W1, b1, W2, b2):
            parameter.data -= LR * parameter.grad
            parameter.grad = None

    with tm.no_grad():
        loss = cross_entropy(digits.x_train, digits.y_train).item()
        accuracy = np.mean(logits(digits.x_test).data.argmax(axis=1) == digits.y_test)
    print(f"epoch {epoch:2}  training loss {loss:.3f}  test accuracy {accuracy:.1%}")

assert accuracy > 0.9
