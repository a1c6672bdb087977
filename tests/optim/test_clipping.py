import numpy as np
import pytest

import tinygrad_mlp as tm
from tinygrad_mlp import optim


def parameters(scale=1):
    a, b, unused = (tm.Tensor(x, True, dtype=np.float32) for x in ([0, 0], 0, 0))
    (scale * (3 * a[0] - 4 * b)).backward()
    return a, b, unused


@pytest.mark.parametrize(("scale", "kept"), [(0.1, 0.1), (1, 0.2), (1e30, 0.2)])
def test_the_joint_norm_is_clipped(scale, kept):
    a, b, unused = parameters(scale)
    assert optim.clip_grad_norm_(iter([a, b, a, unused]), 1) == pytest.approx(5 * scale)
    np.testing.assert_allclose([*a.grad, b.grad], [3 * kept, 0, -4 * kept], rtol=1e-6)
    assert a.grad.dtype == b.grad.dtype == np.float32
    assert unused.grad is None


def test_each_value_is_clipped():
    a, b, _ = parameters()
    optim.clip_grad_value_([a, b], 3.5)
    assert [*a.grad, b.grad] == [3, 0, -3.5]


@pytest.mark.parametrize("clip", [optim.clip_grad_norm_, optim.clip_grad_value_])
def test_refusals(clip):
    with pytest.raises(ValueError, match="at least 0"):
        clip(parameters(), -1)
    with pytest.raises(TypeError, match="holds tensors"):
        clip([np.ones(2)], 1)
