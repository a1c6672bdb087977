import pytest

import tinygrad_mlp as tm
from tinygrad_mlp import optim


def sgd():
    return optim.SGD([tm.Tensor(0.0, requires_grad=True)], lr=1)


@pytest.mark.parametrize(
    ("kind", "arguments", "rates"),
    [
        (optim.StepLR, (2, 0.5), [1, 1, 0.5, 0.5, 0.25]),
        (optim.CosineAnnealingLR, (3, 0.2), [1, 0.8, 0.4, 0.2]),
        (optim.OneCycleLR, (25, 5, 0.6), [1, 13, 25, 12.50005, 1e-4, 1e-4]),
        (optim.OneCycleLR, (25, 2, 0.5), [25, 1e-4]),
        (optim.OneCycleLR, (25, 3, 1), [1, 13, 25, 25]),
    ],
)
def test_worked_rates_also_after_a_restore(kind, arguments, rates):
    schedule = kind(sgd(), *arguments)
    for rate in rates:
        assert schedule.optimizer.lr == pytest.approx(rate, rel=1e-9)
        schedule.step()
        state, schedule = schedule.state_dict(), kind(sgd(), *arguments)
        schedule.load_state_dict(state)


def test_refusals():
    with pytest.raises(ValueError, match="step_size"):
        optim.StepLR(sgd(), 0)
    with pytest.raises(ValueError, match="pct_start"):
        optim.OneCycleLR(sgd(), 1, 10, pct_start=30)
    with pytest.raises(TypeError, match="takes an optimizer"):
        optim.CosineAnnealingLR(0.1, 10)
