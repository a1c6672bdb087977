import numpy as np
import pytest

from tinygrad_mlp import manual
from tinygrad_mlp.manual import Linear, Network, ThreeLayerNet

W, x = np.ones((3, 3)), np.ones((2, 3))
softmax_loss = manual.SoftmaxCrossEntropyLoss()


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: Linear(W, np.ones((3, 1))), r"b must have shape \(3,\)"),
        (lambda: Linear(W).forward(x.T), "each row must be one sample"),
        (lambda: Linear(W).forward(x[0]), r"x\[None\]"),
        (lambda: Network([]), "at least one"),
        (lambda: Network([W, x]), r"weights\[0\].*weights\[1\]"),
        (lambda: Network([W], [None, None]), "1 weight matrices but 2 biases"),
        (lambda: Network([W], activation="rleu"), "unknown activation 'rleu'"),
        (lambda: Network([W], loss="mse"), "unknown loss 'mse'"),
        (lambda: Network([W], loss="binary-cross-entropy"), "output='sigmoid'"),
        (lambda: Network([W]).backward(x, np.ones(3)), r"target must have shape \(2, 3\)"),
        (lambda: Network.from_state_dict({"layers.1.W": W}), "keys of an nn.MLP"),
        (lambda: manual.BinaryCrossEntropyLoss().forward(x / 2, 5 * x), r"target in \[0, 1\]"),
        (lambda: softmax_loss.forward(x, [0, 3]), "label 3"),
        (lambda: softmax_loss.forward(x, [0, -1]), "label -1"),
        (lambda: softmax_loss.forward(x, [0.5, 1]), "integer labels"),
        (lambda: ThreeLayerNet(x, W), "from_row_weights"),
        (lambda: ThreeLayerNet(W, W).query(x), "samples as columns"),
        (lambda: ThreeLayerNet(W, W).train(W, np.ones(3)), r"t must have shape \(3, 3\)"),
        (lambda: ThreeLayerNet.from_row_weights([W]), "2 weight matrices"),
        (lambda: ThreeLayerNet.from_state_dict({"layers.0.W": W, "layers.0.b": W[0]}), "no biases"),
    ],
)
def test_bad_values_are_refused(call, message):
    with pytest.raises(ValueError, match=message):
        call()


@pytest.mark.parametrize("layer", [Linear(W), manual.Tanh()])
def test_backward_needs_a_forward_pass_of_the_same_shape(layer):
    with pytest.raises(RuntimeError, match="forward before backward"):
        layer.backward(x)
    layer.forward(x)
    with pytest.raises(ValueError, match=r"grad_output must have shape \(2, 3\)"):
        layer.backward(x[:1])


def test_update_needs_gradients():
    with pytest.raises(RuntimeError, match="backward before update"):
        Network([W]).update(0.1)
