"""Both styles against central differences of a loss that is written out here."""

import itertools

import numpy as np
import pytest
from numpy.testing import assert_allclose

from tests.autograd.differences import central_differences
from tinygrad_mlp import manual

SIGMA = {
    "relu": lambda u: np.where(u > 0, u, 0),
    "sigmoid": lambda u: (1 + np.tanh(u / 2)) / 2,
    "tanh": np.tanh,
    "linear": lambda u: u,
}
SUMMED_LOSS = {
    "euclidean": lambda y, t: ((y - t) ** 2).sum() / 2,
    "binary-cross-entropy": lambda y, t: -(t * np.log(y) + (1 - t) * np.log(1 - y)).sum(),
    "cross-entropy": lambda y, t: -(t * (y - np.log(np.exp(y).sum(1, keepdims=True)))).sum(),
}
SETTINGS = [
    {"activation": activation, "output": output, "loss": loss}
    for activation, output, loss in itertools.product(SIGMA, SIGMA, SUMMED_LOSS)
    if loss != "binary-cross-entropy" or output == "sigmoid"
]
every_setting = pytest.mark.parametrize("setting", SETTINGS, ids=lambda s: "-".join(s.values()))


class Problem:
    """Random weights and data. A zero "nudge" is added to each u, so its gradient is δ."""

    def __init__(self, sizes, samples, setting, bias):
        rng = np.random.default_rng(0)
        self.setting = setting
        self.weights = [rng.normal(0, 0.7, shape) for shape in itertools.pairwise(sizes)]
        self.biases = [bias * rng.normal(size=size) for size in sizes[1:]]
        self.nudges = [np.zeros((samples, size)) for size in sizes[1:]]
        self.x = rng.normal(size=(samples, sizes[0]))
        self.t = rng.uniform(size=(samples, sizes[-1]))

    def output(self):
        y = self.x
        for W, b, nudge in zip(self.weights, self.biases, self.nudges, strict=True):
            y = SIGMA[self.setting["output" if W is self.weights[-1] else "activation"]](
                y @ W + b + nudge
            )
        return y

    def loss(self):
        return SUMMED_LOSS[self.setting["loss"]](self.output(), self.t) / len(self.x)

    def assert_gradients(self, gradients, arrays):
        for gradient, array in zip(gradients, arrays, strict=True):
            assert_allclose(gradient, central_differences(self.loss, array), atol=1e-7, strict=True)


@every_setting
@pytest.mark.parametrize("sizes", [(3, 2), (3, 4, 4, 2)])
def test_network(setting, sizes):
    problem = Problem(sizes, 5, setting, bias=True)
    net = manual.Network(problem.weights, problem.biases, **setting)
    assert net.backward(problem.x, problem.t) == pytest.approx(problem.loss(), rel=1e-10)
    assert_allclose(net.output, problem.output(), atol=1e-12)
    problem.assert_gradients(net.grad_weights, problem.weights)
    problem.assert_gradients(net.grad_biases, problem.biases)
    problem.assert_gradients(net.deltas, problem.nudges)


@every_setting
@pytest.mark.parametrize("samples", [1, 3])
def test_three_layer_net(setting, samples):
    # Wide enough that no sample has all hidden ReLUs off, which would put u₂ on the kink.
    problem = Problem((4, 12, 3), samples, setting, bias=False)
    net = manual.ThreeLayerNet.from_row_weights(problem.weights, **setting)
    x, t = problem.x.T.squeeze(), problem.t.T.squeeze()
    assert net.backward(x, t) == pytest.approx(problem.loss(), rel=1e-10)
    assert_allclose(net.query(x), problem.output().T.squeeze(), atol=1e-12, strict=True)
    problem.assert_gradients([gradient.T for gradient in net.grad_weights], problem.weights)
    problem.assert_gradients([delta.T for delta in net.deltas], problem.nudges)


@pytest.mark.parametrize(
    "loss", [manual.EuclideanLoss, manual.BinaryCrossEntropyLoss, manual.SoftmaxCrossEntropyLoss]
)
def test_layers_chained_by_hand_reach_the_input(loss):
    rng = np.random.default_rng(1)
    x, t = rng.normal(size=(2, 3)), rng.uniform(size=(2, 4))
    linear, sigmoid = manual.Linear(rng.normal(size=(3, 4)), rng.normal(size=4)), manual.Sigmoid()
    y = sigmoid.forward(linear.forward(x))
    gradient = linear.backward(sigmoid.backward(loss().backward(y, t)))
    expected = central_differences(lambda: loss().forward(sigmoid.forward(linear.forward(x)), t), x)
    assert_allclose(gradient, expected, atol=1e-7)


@every_setting
def test_float32_weights_keep_everything_float32(setting):
    problem = Problem((4, 6, 3), 2, setting, bias=True)
    weights = [W.astype(np.float32) for W in problem.weights]
    rows = manual.Network(weights, problem.biases, **setting)
    rows.train(problem.x, problem.t, np.float64(0.1), 0.9, 0.01)
    columns = manual.ThreeLayerNet.from_row_weights(weights, **setting)
    columns.train(problem.x.T, problem.t.T)
    arrays = [rows.output, *rows.biases, *rows.grad_biases]
    for net in rows, columns:
        arrays += net.weights + net.deltas + net.grad_weights
    assert {array.dtype for array in arrays} == {np.dtype(np.float32)}
