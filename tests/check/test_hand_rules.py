import copy
import functools

import numpy as np
import pytest

import tinygrad_mlp as tm
from tests.check.hand_rules import CASES

check = functools.partial(tm.check_backward, diagnose=False)
every_case = pytest.mark.parametrize("case", CASES, ids=lambda case: case.name)


def assert_judged(report, case):
    assert report.verdict == ("fail" if case.wrong else "pass"), report
    assert sorted(report.wrong) == sorted(case.wrong), report


def in_float32(inputs):
    return {
        name: x.astype(np.float32) if np.asarray(x).dtype.kind == "f" and np.ndim(x) else x
        for name, x in inputs.items()
    }


@every_case
def test_verdict_and_names(case):
    before = copy.deepcopy(case.inputs)
    assert_judged(check(case.loss, case.backward, case.inputs), case)
    np.testing.assert_equal(case.inputs, before)


@every_case
def test_with_a_loss_that_cannot_be_traced(case):
    report = check(lambda **kw: np.sum(case.loss(**kw)).item(), case.backward, case.inputs)
    assert_judged(report, case)
    assert "central differences" in report.explanation


@every_case
def test_with_a_backward_that_computes_in_float32(case):
    def backward(**inputs):
        gradients = case.backward(**in_float32(inputs))
        return {name: g.astype(np.float64) for name, g in gradients.items()}

    assert_judged(check(case.loss, backward, case.inputs), case)


@every_case
def test_with_both_passes_in_float32(case):
    def loss(**inputs):
        floats = {name for name, x in inputs.items() if getattr(x, "dtype", None) == np.float64}
        return case.loss(**inputs | {name: inputs[name].astype(np.float32) for name in floats})

    report = check(loss, lambda **kw: case.backward(**in_float32(kw)), case.inputs)
    assert_judged(report, case)
