"""Random programs, the numerics cases and optimizer steps, eagerly and compiled."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import tinygrad_mlp as tm
from tests.autograd.numerics_cases import CASES, KINKS, TEXTBOOK, UNSELECTED
from tests.autograd.programs import numbered, programs
from tests.compiler.twins import Trainer, batch, both_backends, equals_eager
from tinygrad_mlp import nn

# NumPy warns of the NaNs and infinities that these tests are about.
pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")

ENDINGS = [
    ("linear", nn.euclidean_loss),
    ("relu", nn.euclidean_loss),
    ("sigmoid", nn.binary_cross_entropy),
    ("linear", nn.cross_entropy),
]
# Its shape depends on the values, which test_pitfalls.py covers.
FIXED_SHAPE = [case for case in CASES if case.expression != "log(x)[x > 0]"]


def check_program(program, backend):
    def total(inputs):
        return sum(np.sum(np.sin(result)) for result in program(*inputs))

    def scenario(jit):
        f = jit(tm.value_and_grad(total))
        yield [f(program.inputs(seed)) for seed in [None, 1, 2]]

    equals_eager(scenario, backend)


@settings(max_examples=max(100, settings.default.max_examples))
@given(programs(value_shaped=False))
def test_random_programs(program):
    check_program(program, "numpy")


@pytest.mark.parametrize("number", range(4))
def test_random_programs_on_numba(number):
    check_program(numbered(number, value_shaped=False), "numba")


def check_case(case, dtype, backend):
    """Traced at a harmless point, so that nothing can be learnt from the example's values."""
    point = case.at(dtype)
    harmless = np.linspace(0.6, 0.9, point.size, dtype=dtype).reshape(point.shape)
    gradient = tm.jit(tm.grad(case.total), backend=backend)
    gradient(harmless)
    found = gradient(point)
    assert found.dtype == dtype
    assert case.accepts(found, case.gradient), found


@pytest.mark.parametrize("case", FIXED_SHAPE, ids=lambda case: case.name)
def test_numerics_cases(case):
    for dtype in case.dtypes:
        check_case(case, dtype, "numpy")


@pytest.mark.parametrize(
    "case", [KINKS[2], KINKS[4], *UNSELECTED[:2], *TEXTBOOK[::2]], ids=lambda case: case.name
)
def test_numerics_cases_on_numba(case):
    check_case(case, case.dtypes[0], "numba")


def check_training(backend, sizes, activation, ending, bias, size, momentum, decay, dtype):
    def scenario(jit):
        output, loss = ending
        model = nn.MLP(sizes, activation, output, bias, dtype=dtype, rng=0)
        trainer = Trainer(jit, model, loss, momentum, decay)
        yield trainer.steps(4, size=size, inputs=sizes[0], outputs=sizes[-1], dtype=dtype)
        yield trainer.gradients()

    equals_eager(scenario, backend)


@given(
    sizes=st.lists(st.integers(1, 7), min_size=2, max_size=4),
    activation=st.sampled_from(["relu", "sigmoid", "tanh", "leaky_relu", "softplus"]),
    ending=st.sampled_from(ENDINGS),
    bias=st.booleans(),
    size=st.integers(1, 5),
    momentum=st.sampled_from([0, 0.9]),
    decay=st.sampled_from([0, 0.01]),
    dtype=st.sampled_from([np.float32, np.float64]),
)
def test_optimizer_steps(**choices):
    check_training("numpy", **choices)


@pytest.mark.parametrize(
    "choices",
    [
        ([9, 17, 3], "relu", ENDINGS[3], True, 1, 0.9, 0.01, np.float32),
        ([9, 5, 5, 2], "tanh", ENDINGS[2], False, 6, 0, 0.01, np.float64),
    ],
)
def test_optimizer_steps_on_numba(choices):
    check_training("numba", *choices)


@both_backends
@pytest.mark.parametrize("size", [1, 50])
@pytest.mark.parametrize("poisoned", ["nothing", "W", "δ"])
def test_a_skipped_zero_input_hides_no_nan(backend, size, poisoned):
    def scenario(jit):
        model = nn.MLP([784, 100, 10], "sigmoid", "sigmoid", bias=False, rng=0)
        trainer = Trainer(jit, model, momentum=0, decay=0)
        x, t = batch(size=size, inputs=784, outputs=10, dtype=np.float32)
        x[x < 1.2] = 0
        x[:, 7] = 0
        yield trainer.step(x, t), trainer.step(x, t)
        if poisoned == "W":
            state = model.state_dict()
            state["layers.0.W"][7, 3] = np.nan  # in a row that only zeros multiply
            model.load_state_dict(state)
        if poisoned == "δ":
            t[0, 0] = np.nan
        for _ in range(2):
            yield trainer.step(x, t), model.state_dict()

    equals_eager(scenario, backend)
