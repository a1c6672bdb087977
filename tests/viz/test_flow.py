import numpy as np
import pytest

import tinygrad_mlp as tm
from tinygrad_mlp import nn

X = np.random.default_rng(0).normal(size=(40, 3))


@pytest.mark.parametrize("style", ["mlp", "sequential", "named"])
def test_matches_the_delta_rule(style):
    mlp = nn.MLP([3, 4, 2], "sigmoid", init_std=3, dtype=float, rng=0)
    first, last = mlp.layers
    if style == "named":
        u = (X @ first.W).named("u")
        out = ((1 / (1 + np.exp(-u))).named("y") @ last.W).named("out")
    else:
        out = (mlp if style == "mlp" else nn.Sequential(first, nn.Sigmoid(), last))(X)
    flow = tm.GradientFlow()
    flow.record((out**2).sum() / 2)

    y = 1 / (1 + np.exp(-X @ first.W.numpy()))
    delta = y @ last.W.numpy()
    [hidden], [output] = flow.layers.values()
    assert output.delta == pytest.approx(np.linalg.norm(delta))
    assert hidden.delta == pytest.approx(np.linalg.norm(delta @ last.W.numpy().T * y * (1 - y)))
    assert 0 < hidden.stuck == np.mean(y * (1 - y) < 0.01)
    assert first.W.grad is None


def test_dead_units_and_the_plot(tmp_path):
    b = tm.Tensor([0.0, 0.0, -100.0], requires_grad=True)
    loss = np.maximum((X + b).named(r"$\x$"), 0).sum()
    flow = tm.GradientFlow()
    flow.record(loss)
    assert flow.layers[r"$\x$"][0].stuck == pytest.approx(1 / 3)
    flow.save(tmp_path / "flow.png")
    assert (tmp_path / "flow.png").read_bytes().startswith(b"\x89PNG")
    loss.backward()
    with pytest.raises(RuntimeError, match="before"):
        flow.record(loss)
