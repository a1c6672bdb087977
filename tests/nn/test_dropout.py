import numpy as np
import pytest
from numpy.testing import assert_array_equal

from tinygrad_mlp import Tensor, nn


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_it_drops_its_share_keeps_the_mean_and_masks_the_gradient_alike(dtype):
    x = Tensor(np.ones((200, 100), dtype), requires_grad=True)
    y = nn.Dropout(0.2, rng=0)(x)
    y.sum().backward()
    assert y.dtype == dtype
    assert set(y.numpy().ravel()) == {0, 1.25}
    assert y.numpy().mean() == pytest.approx(1, abs=0.02)
    assert_array_equal(x.grad, y.numpy())


def test_the_seed_decides_the_masks_and_each_call_draws_anew():
    first, second, x = nn.Dropout(rng=1), nn.Dropout(rng=1), np.ones(100)
    mask = first(x).tolist()
    assert mask == second(x).tolist() != first(x).tolist()


@pytest.mark.parametrize(("p", "expected"), [(0, 3), (1, 0)])
def test_the_ends_of_the_range(p, expected):
    assert nn.Dropout(p)([3, 3]).tolist() == [expected] * 2
    assert nn.Dropout(p)(3.0).item() == expected


@pytest.mark.parametrize("p", [-0.1, 50, np.nan, "0.5", None])
def test_other_shares_are_refused(p):
    with pytest.raises(ValueError, match="from 0 to 1"):
        nn.Dropout(p)


def test_modes_reach_every_module_inside_and_no_other():
    inner, x = nn.Dropout(1), np.ones(3)
    model = nn.Sequential(nn.Sequential(inner), np.abs)
    assert model.eval() is model
    assert model(x).tolist() == [1, 1, 1]
    assert nn.Dropout().training
    assert model.train() is model
    assert model(x).tolist() == [0, 0, 0]
    with pytest.raises(TypeError, match="True or False"):
        model.train(x)
