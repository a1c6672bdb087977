import numpy as np
import pytest
from numpy.testing import assert_array_equal

import tinygrad_mlp as tm


def test_arrays_in_and_arrays_out():
    x = np.float32([1, 2])
    value, gradient = tm.value_and_grad(lambda x, scale: (x**2).sum() * scale)(x, scale=3)
    assert value == 15
    assert_array_equal(gradient, np.float32([6, 12]), strict=True)


def test_containers_and_argnums():
    def f(params, x, unused):
        return params["w"][0] * params["w"][1] * x

    params, x, unused = tm.grad(f, argnums=(0, 1, 2))({"w": [2, 3]}, 5, np.ones(2))
    assert (params, x) == ({"w": [15, 10]}, 6)
    assert_array_equal(unused, [0, 0])


def test_nested_calls_keep_their_variables_apart():
    assert tm.grad(lambda x: x * tm.grad(lambda y: x + y)(1.0))(1.0) == 1
    assert tm.grad(lambda x: tm.grad(lambda y: x * y * y)(x))(3.0) == 12


def test_no_grad_attribute_is_touched_and_no_grad_does_not_hinder():
    w = tm.Tensor(3.0, requires_grad=True)
    with tm.no_grad():
        assert tm.grad(lambda x: w * x)(2.0) == 3
    assert w.grad is None


def test_a_tensor_argument_keeps_the_gradient_on_the_graph():
    w = tm.Tensor(3.0, requires_grad=True)
    (tm.grad(lambda x: w * x * x)(tm.Tensor(2.0)) ** 2).backward()
    assert w.grad == 96


def test_refusals():
    with pytest.raises(ValueError, match=r"shape \(2,\)"):
        tm.grad(lambda x: x)(np.ones(2))
    with pytest.raises(TypeError, match="argnums"):
        tm.grad(lambda x: x, argnums=1)(1.0)
    with pytest.raises(ValueError, match="NoneType"):
        tm.grad(lambda x: None)(1.0)
