import numpy as np
import pytest

import tinygrad_mlp as tm
from tinygrad_mlp.autograd.graph import ancestors
from tinygrad_mlp.viz.naming import Names


def names_in(loss):
    """The names of all nodes, and those of all plain arrays, oldest first."""
    names, nodes = Names(loss._node), ancestors([loss._node])
    arrays = [
        names.of_operand(node, i)
        for node in nodes
        for i, operand in enumerate(node.operands)
        if node.parents[i] is None and hasattr(operand, "shape")
    ]
    return [names.of(node) for node in nodes], arrays


def test_variables_name_nodes_and_plain_arrays():
    inputs, wanted = np.ones((1, 3)), np.ones((1, 2))
    weights = tm.Tensor(np.ones((3, 2)), requires_grad=True)
    hidden = tm.sigmoid(inputs @ weights)
    loss = ((hidden - wanted) ** 2).sum()
    assert names_in(loss) == (["weights", "u", "hidden", "v1", "v2", "L"], ["inputs", "wanted"])
    names = Names(loss._node)
    assert names.is_given(hidden._node)
    assert not names.is_given(hidden._node.parents[0])


def test_arguments_of_a_model_and_a_loss_keep_their_names():
    images, wanted = np.ones((4, 3)), np.ones((4, 2))
    model = tm.nn.MLP([3, 2])
    assert names_in(tm.nn.euclidean_loss(model(images), wanted))[1] == ["images", "wanted"]


@pytest.mark.parametrize("size", [2, 100])
def test_one_array_has_one_name_and_two_arrays_have_two(size):
    t = np.arange(size)
    w = tm.Tensor(np.ones(size), requires_grad=True)
    h = (w - t) * t
    for x in np.eye(2, size):
        h = h * x
    loss = h.sum()
    loss.backward()
    assert names_in(loss)[1] == ["t", "t", "x1", "x2"]


def test_names_are_distinct_and_the_users_own_come_first():
    h = tm.Tensor(1.0, requires_grad=True, name="h2")
    for _ in range(3000):
        h = np.sin(h)
        h = h * 2
    found, _ = names_in(h)
    assert found[0] == "h2"
    assert len(set(found)) == 6001
