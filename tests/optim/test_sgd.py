import numpy as np
import pytest

import tinygrad_mlp as tm
from tinygrad_mlp.optim import SGD


def test_two_worked_steps_with_a_parameter_listed_twice():
    w, unused = tm.Tensor([2.0], True, dtype=np.float32), tm.Tensor(1.0, True)
    optimizer = SGD([w, w, unused], lr=np.float64(0.5), momentum=0.5, weight_decay=0.25)
    for lr, expected in ((0.5, 1.25), (1.0, 1.25 - (0.75 + 1 + 0.3125))):
        optimizer.lr = lr
        optimizer.zero_grad()
        w.sum().backward()
        optimizer.step()
        assert (w.item(), w.grad, w.dtype) == (expected, 1, np.float32)
    assert unused.item() == 1


def test_a_step_leaves_earlier_graphs_and_views_alone():
    w = tm.Tensor([3.0], requires_grad=True)
    earlier, values = w * w, w.numpy()
    w.grad = np.ones(1)
    SGD([w], lr=1).step()
    w.grad = None
    earlier.backward()
    assert (w.item(), w.grad, values) == (2, 6, 3)


def test_a_large_parameter_is_updated_in_place_only_when_nobody_can_see_it():
    rng = np.random.default_rng(0)
    start, g = rng.normal(size=(2, 301, 301))
    w = tm.Tensor(start, requires_grad=True)
    optimizer, w.grad = SGD([w], lr=0.5, momentum=0.5), g
    optimizer.step()
    row = w.numpy()[0]
    optimizer.step()
    np.testing.assert_allclose(row, (start - 0.5 * g)[0])
    np.testing.assert_allclose(w.numpy(), start - 1.25 * g)


def test_refusals():
    w = tm.Tensor([1.0], requires_grad=True)
    for params in ([], [w * 2], [w.detach()], w, [np.ones(1)]):
        with pytest.raises((ValueError, TypeError)):
            SGD(params, lr=0.1)
    for lr in (-1, np.nan):
        with pytest.raises(ValueError, match="lr"):
            SGD([w], lr=lr)
