from collections import deque
from types import SimpleNamespace

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from tinygrad_mlp import manual, nn


def test_parameters_are_found_once_in_any_container():
    class Model(nn.Module):
        def __init__(self):
            self.blocks = [{"a": nn.Linear(1, 1, bias=False)}, (nn.Linear(1, 1),)]
            self.shared, self.itself = self.blocks[0]["a"], self
            self.cached = self.shared(np.ones((1, 1)))

    names = [name for name, _ in Model().named_parameters()]
    assert names == ["blocks.0.a.W", "blocks.1.0.W", "blocks.1.0.b"]


def test_an_mlp_computes_what_the_hand_written_network_does():
    model, x = nn.MLP([3, 4, 2], "tanh", "sigmoid", rng=0), np.float32([[1, 2, 3]])
    by_hand = manual.Network.from_state_dict(model.state_dict(), "tanh", "sigmoid")
    assert_allclose(model(x).numpy(), by_hand.forward(x), 1e-6, strict=True)
    layers = nn.Sequential(model.layers[0], nn.Tanh(), model.layers[1], nn.Sigmoid())
    assert_array_equal(layers(x).numpy(), model(x).numpy())


def test_initial_weights():
    layer = nn.Linear(300, 200, init_std=0.01, rng=1)
    assert layer.W.numpy().std() == pytest.approx(0.01, rel=0.02)
    assert not layer.b.numpy().any()
    assert_array_equal(layer.W.data, nn.Linear(300, 200, init_std=0.01, rng=1).W.data)


def test_a_state_is_a_copy_and_loads_whole_or_not_at_all():
    source, model = nn.MLP([2, 3, 1], rng=0), nn.MLP([2, 3, 1], rng=1)
    before, state = model.state_dict(), source.state_dict()
    with pytest.raises(ValueError, match=r"layers\.1\.b has shape"):
        model.load_state_dict(state | {"layers.1.b": np.zeros(5)})
    with pytest.raises(ValueError, match="unknown"):
        model.load_state_dict(state | {"extra": 1})
    np.testing.assert_equal(model.state_dict(), before)
    model.load_state_dict(state)
    state["layers.0.W"][:] = 0
    np.testing.assert_equal(model.state_dict(), source.state_dict())


@pytest.mark.parametrize(
    "build",
    [
        lambda: nn.MLP([3]),
        lambda: nn.MLP([3, 0]),
        lambda: nn.MLP([3, 2], "swish"),
        lambda: nn.Sequential([nn.ReLU()]),
        lambda: nn.Sequential(nn.ReLU),
    ],
)
def test_a_model_that_makes_no_sense_is_refused(build):
    with pytest.raises((ValueError, TypeError)):
        build()


def test_parameters_are_found_in_less_usual_holders():
    class Model(nn.Module):
        __slots__ = ("slotted",)

        def __init__(self):
            layers = [nn.Linear(1, 1, bias=False) for _ in range(4)]
            self.queue, self.space = deque(layers[:1]), SimpleNamespace(a=layers[1])
            self.grid, self.slotted = np.array(layers[2:3]), layers[3]

    assert list(Model().state_dict()) == ["queue.0.W", "space.a.W", "grid.0.W", "slotted.W"]


def test_two_parameters_of_one_name_are_refused():
    model = nn.Module()
    model.layers = {1: nn.Linear(1, 1), "1": nn.Linear(1, 1)}
    with pytest.raises(ValueError, match=r"layers\.1\.W"):
        model.parameters()


def test_a_slice_of_a_sequential_can_be_called():
    model = nn.Sequential(nn.ReLU(), nn.Sigmoid())
    assert_array_equal(model[:1](np.array([-1.0, 2.0])).numpy(), [0, 2])


def test_layers_in_a_set_are_refused_rather_than_missed():
    model = nn.Module()
    model.layers = {nn.Linear(1, 1)}
    with pytest.raises(TypeError, match="list"):
        model.parameters()
