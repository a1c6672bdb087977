"""Why does a deep sigmoid network learn slowly: saturation, or small weights and σ′ ≤ ¼?

Usage: python gradient_flow.py [DATA], where DATA is "digits" (the default), "mnist" or a folder.
"""

import itertools
import sys

import numpy as np
from matplotlib.figure import Figure

import tinygrad_mlp as tm

STEPS, BATCH = 1200, 100  # two epochs of MNIST
RUNS = {  # the hidden activation, the output's, and the weights' initial standard deviation
    "ReLU": ("relu", "relu", 0.01),
    "sigmoid": ("sigmoid", "linear", 0.01),
    "sigmoid, hidden weights 20 times larger": ("sigmoid", "linear", [0.2, 0.2, 0.01]),
}


def train(data, activation, output, init_std):
    """Train with the settings of the `layered-deep` presets. Return the flow and test accuracy."""
    rng = np.random.default_rng(0)
    x, t = data.x_train - 128 / 255, np.eye(10, dtype=np.float32)[data.y_train]
    model = tm.nn.MLP([x.shape[1], 512, 128, 10], activation, output, init_std=init_std, rng=rng)
    optimizer = tm.optim.SGD(model.parameters(), 0.01, 0.9, 0.0005)
    flow = tm.GradientFlow()
    epochs = (rng.permutation(len(x)) for _ in itertools.count())
    rows = itertools.chain.from_iterable(epochs)
    for step in range(STEPS):
        batch = list(itertools.islice(rows, BATCH))
        optimizer.zero_grad()
        loss = tm.nn.euclidean_loss(model(x[batch]), t[batch])
        if step % 10 == 0:
            flow.record(loss, step)
        loss.backward()
        optimizer.step()
    with tm.no_grad():
        predicted = model(data.x_test - 128 / 255).numpy().argmax(axis=1)
    return flow, np.mean(predicted == data.y_test)


def report(flow):
    """From one layer to the one before, ‖δ‖ is multiplied by a factor from W and one from σ′."""
    for (name, readings), (_, above) in itertools.pairwise(flow.layers.items()):
        kept = np.array([r.delta / a.delta for r, a in zip(readings, above, strict=True)])
        slope = np.array([r.slope for r in readings])
        print(
            f"  {name}: keeps {np.median(kept):.3f} of the next layer's δ; "
            f"weights {np.median(kept / slope):.2f}, slope {np.median(slope):.3f}; "
            f"at most {max(r.stuck for r in readings):.1%} saturated or dead"
        )


data = tm.datasets.load(sys.argv[1] if len(sys.argv) > 1 else "digits")
figure = Figure(figsize=(10, 8), layout="constrained")
for panel, (title, settings) in zip(figure.subfigures(len(RUNS)), RUNS.items(), strict=True):
    flow, accuracy = train(data, *settings)
    heading = f"{title}: {accuracy:.1%} test accuracy after {STEPS} steps"
    print(heading)
    report(flow)
    flow.plot(heading, panel)
for axes in figure.axes[2::2]:
    axes.sharey(figure.axes[0])
figure.axes[0].autoscale()
figure.savefig("gradient-flow.png", dpi=100)
print("Wrote gradient-flow.png")
