"""Numbers small enough to work out on paper."""

import math

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from tinygrad_mlp import manual


def test_one_relu_step_in_both_styles():
    # u₁ = (3, −1), y₁ = (3, 0), u₂ = 6, δ₂ = 5, δ₁ = (10, 0)
    W1, W2 = np.array([[1.0, 1.0], [1.0, -1.0]]), np.array([[2.0], [7.0]])
    rows = manual.Network([W1, W2])
    columns = manual.ThreeLayerNet.from_row_weights([W1, W2], 0.1, "relu", "linear")
    assert rows.train([[1, 2]], [[1]], lr=0.1) == columns.train([1, 2], [1]) == 12.5
    for weights in rows.weights, [W.T for W in columns.weights]:
        assert_allclose(weights[0], [[0, 1], [-1, -1]])
        assert_allclose(weights[1], [[0.5], [7]])
    assert_array_equal(W2, [[2], [7]])


def test_momentum_and_decay_act_on_weights_and_biases():
    # W: v = 1 + 0.1 × 2 = 1.2, W = 1.4; v = 0.6 + 1 + 0.14 = 1.74, W = 0.53
    # b: v = 1 + 0.1 × 4 = 1.4, b = 3.3; v = 0.7 + 1 + 0.33 = 2.03, b = 2.285
    layer = manual.Linear([[2]], [4])
    for _ in range(2):
        layer.forward([[1]])
        layer.backward([[1]])
        layer.update(lr=0.5, momentum=0.5, weight_decay=0.1)
    assert_allclose([layer.W[0, 0], layer.b[0]], [0.53, 2.285])


def test_relu_passes_nothing_at_its_kink():
    relu = manual.ReLU()
    relu.forward([-1, 0, 1])
    assert_array_equal(relu.backward([5, 5, 5]), [0, 0, 5])


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize(("u", "t", "loss", "delta"), [(40, 0, 40, 1), (-1000, 1, 1000, -1)])
def test_saturated_binary_cross_entropy(dtype, u, t, loss, delta):
    weights = [np.ones((1, 1), dtype)] * 2
    setting = {"activation": "linear", "output": "sigmoid", "loss": "binary-cross-entropy"}
    for net in manual.Network(weights, **setting), manual.ThreeLayerNet(*weights, **setting):
        assert net.backward([[u]], [[t]]) == pytest.approx(loss)
        assert_array_equal(net.deltas[-1], [[delta]])


def test_a_certain_and_right_prediction_costs_nothing():
    loss = manual.BinaryCrossEntropyLoss()
    assert loss.forward([[0, 1]], [[0, 1]]) == 0
    assert_array_equal(loss.backward([[0, 1]], [[0, 1]]), [[1, -1]])


@pytest.mark.parametrize("target", [[0], [[1, 0, 0]]])
def test_cross_entropy_of_huge_and_masked_logits(target):
    loss, logits = manual.SoftmaxCrossEntropyLoss(), [[1e4, 1e4, -np.inf]]
    assert loss.forward(logits, target) == pytest.approx(math.log(2))
    assert_allclose(loss.backward(logits, target), [[-0.5, 0.5, 0]])


@pytest.mark.parametrize(("x", "labels"), [([1], 2), ([[1, 1, 1]], [2, 2, 2])])
def test_three_layer_net_takes_labels(x, labels):
    net = manual.ThreeLayerNet([[1]], np.zeros((3, 1)), output="linear", loss="cross-entropy")
    assert net.backward(x, labels) == pytest.approx(math.log(3))
    assert_allclose(net.deltas[1].sum(axis=1), [1 / 3, 1 / 3, -2 / 3])


def test_a_state_dict_is_read_in_layer_order():
    state = {f"layers.{k}.W": [[k]] for k in reversed(range(12))} | {"layers.10.b": [5]}
    net = manual.Network.from_state_dict(state)
    assert [W.item() for W in net.weights] == list(range(12))
    assert_array_equal(net.forward([[1]]), [[55]])


def test_three_layer_net_transposes_a_state_dict():
    state = {"layers.0.W": [[1, 2], [3, 4]], "layers.1.W": [[5], [6]]}
    net = manual.ThreeLayerNet.from_state_dict(state, activation="linear", output="linear")
    assert_array_equal(net.query([1, 0]), [17])
