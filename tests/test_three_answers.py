"""The engine, the hand-derived δ rules and central differences, on networks that are drawn."""

import copy

import numpy as np
import pytest
from hypothesis import Phase, assume, given, settings
from hypothesis import strategies as st

from tinygrad_mlp import manual, nn, optim
from tinygrad_mlp.autograd.ops import activations, products
from tinygrad_mlp.testing import networks

ENGINE_LOSSES = {
    "euclidean": nn.euclidean_loss,
    "binary-cross-entropy": nn.binary_cross_entropy,
    "cross-entropy": nn.cross_entropy,
}
SIGMA = {
    "linear": lambda u: u,
    "relu": lambda u: np.maximum(u, 0),
    "sigmoid": lambda u: (1 + np.tanh(u / 2)) / 2,
    "tanh": np.tanh,
}
THREE_LAYER_NETWORKS = networks(min_depth=2, max_depth=2, bias=False)
MANY = settings(max_examples=4 * settings().max_examples)


def named(**lists):
    """named(W=[a, b]) is {"W1": a, "W2": b}. Absent biases are left out."""
    return {
        f"{letter}{k}": value
        for letter, values in lists.items()
        for k, value in enumerate(values, start=1)
        if value is not None
    }


def engine_answer(case):
    model, us = case.model(), []
    parameters = model.parameters()

    def keeping_u(layer):
        def run(y):
            us.append(layer(y))
            return us[-1]

        return run

    model.layers = [keeping_u(layer) for layer in model.layers]
    loss = ENGINE_LOSSES[case.loss](model(case.x), case.t)
    loss.backward()
    gradients = {parameter.name: parameter.grad for parameter in parameters}
    return {"loss": loss.item(), **gradients, **named(δ=[u.grad for u in us])}


def layered_network(case):
    return manual.Network(case.weights, case.biases, case.activation, case.output, case.loss)


def column_network(case, lr=0.2):
    return manual.ThreeLayerNet.from_row_weights(
        case.weights, lr, case.activation, case.output, case.loss
    )


def layered_answer(case):
    net = layered_network(case)
    loss = net.backward(case.x, case.t)
    return {"loss": loss, **named(W=net.grad_weights, b=net.grad_biases, δ=net.deltas)}


def column_answer(case):
    net = column_network(case)
    loss = net.backward(case.x.T, case.t.T)
    return {"loss": loss, **named(W=[g.T for g in net.grad_weights], δ=[d.T for d in net.deltas])}


def plain_forward(case, nudges=None):
    """The loss, and how near any ReLU is to its kink. `nudges[k]` is added to u_k."""
    y, t, margin = case.x, case.t, np.inf
    for k, (W, b) in enumerate(zip(case.weights, case.biases, strict=True)):
        name = case.output if k == len(case.weights) - 1 else case.activation
        u = y @ W + (0 if b is None else b) + (nudges[k] if nudges else 0)
        y = SIGMA[name](u)
        if name == "relu":
            margin = min(margin, np.abs(u).min())
    if case.loss == "euclidean":
        terms = (y - t) ** 2 / 2
    elif case.loss == "binary-cross-entropy":
        terms = np.logaddexp(0, u) - t * u
    else:
        rows = t if t.ndim == 2 else np.eye(y.shape[1])[t]
        terms = rows * (np.logaddexp.reduce(y, axis=1, keepdims=True) - y)
    return terms.sum() / len(y), margin


def differences_answer(case, h=1e-6):
    case = copy.deepcopy(case)
    nudges = [np.zeros((len(case.x), W.shape[1])) for W in case.weights]
    answer = {"loss": plain_forward(case)[0]}
    for name, values in named(W=case.weights, b=case.biases, δ=nudges).items():
        answer[name] = np.zeros_like(values)
        for index, value in np.ndenumerate(values.copy()):
            for sign in (1, -1):
                values[index] = value + sign * h
                answer[name][index] += sign * plain_forward(case, nudges)[0] / (2 * h)
            values[index] = value
    return answer


def assert_agree(who, got, expected, rtol=1e-12, rounding=2e-15):
    """Each array against its own size, above what is left when terms cancel to zero."""
    assert got.keys() == expected.keys()
    floor = rounding * max(1, *(np.abs(value).max() for value in expected.values()))
    for name, value in expected.items():
        assert np.shape(got[name]) == np.shape(value), f"{who}: the shape of {name}"
        error = np.abs(got[name] - value).max()
        assert error <= rtol * np.abs(value).max() + floor, f"{who} differ on {name} by {error}"


def three_answers_agree(case, by_hand):
    assume(plain_forward(case)[1] > 1e-3)  # a difference across a kink is no derivative
    engine, rules, differences = engine_answer(case), by_hand(case), differences_answer(case)
    assert_agree("engine and differences", engine, differences, rtol=1e-6, rounding=1e-8)
    assert_agree("δ rules and differences", rules, differences, rtol=1e-6, rounding=1e-8)
    assert_agree("engine and δ rules", engine, rules)


def run_property(cases, by_hand, **options):
    @settings(MANY, **options)
    @given(cases)
    def holds(case):
        three_answers_agree(case, by_hand)

    holds()


def test_layered_style():
    run_property(networks(), layered_answer)


def test_column_style():
    run_property(THREE_LAYER_NETWORKS, column_answer)


@MANY
@given(networks(activations=["relu"]))
def test_engine_and_rules_agree_on_kinks_too(case):
    case.x[0] = 0  # with no bias, this sample sits on every kink
    assert_agree("engine and δ rules", engine_answer(case), layered_answer(case))


def engine_steps(case, steps, lr, momentum=0, weight_decay=0):
    """The weights and biases after each step."""
    model = case.model()
    optimizer = optim.SGD(model.parameters(), lr, momentum, weight_decay)
    for _ in range(steps):
        optimizer.zero_grad()
        ENGINE_LOSSES[case.loss](model(case.x), case.t).backward()
        optimizer.step()
        yield {parameter.name: parameter.numpy() for parameter in model.parameters()}


def differences_step(case, velocities, lr, momentum, weight_decay):
    """Update `case` in place, and return its weights and biases."""
    assume(plain_forward(case)[1] > 1e-3)
    gradients, values = differences_answer(case), named(W=case.weights, b=case.biases)
    for name, value in values.items():
        pull = gradients[name] + weight_decay * value
        velocities[name] = momentum * velocities.get(name, 0) + pull
        value -= lr * velocities[name]
    return values


STEPS = st.integers(2, 5)
RATES = st.sampled_from([0.01, 0.003, 0.02])


@given(
    networks(max_depth=3, max_width=4),
    STEPS,
    RATES,
    st.sampled_from([0.9, 0.5, 0]),
    st.sampled_from([0.1, 0.0005, 0]),
)
def test_layered_training_with_momentum_and_decay(case, steps, lr, momentum, decay):
    net, moving, velocities = layered_network(case), copy.deepcopy(case), {}
    for engine in engine_steps(case, steps, lr, momentum, decay):
        differences = differences_step(moving, velocities, lr, momentum, decay)
        net.train(case.x, case.t, lr, momentum, decay)
        assert_agree("engine and δ rules", engine, named(W=net.weights, b=net.biases))
        assert_agree("engine and differences", engine, differences, rtol=1e-7, rounding=1e-8)


@given(THREE_LAYER_NETWORKS, STEPS, RATES)
def test_column_training(case, steps, lr):
    net, moving = column_network(case, lr), copy.deepcopy(case)
    for engine in engine_steps(case, steps, lr):
        differences = differences_step(moving, {}, lr, 0, 0)
        net.train(case.x.T, case.t.T)
        assert_agree("engine and δ rules", engine, named(W=[W.T for W in net.weights]))
        assert_agree("engine and differences", engine, differences, rtol=1e-7, rounding=1e-8)


# The same property must fail when one of the answers is wrong.
FIRST_FAILURE = {"phases": [Phase.generate], "report_multiple_bugs": False}


@pytest.mark.parametrize(
    ("primitive", "operand", "factor", "who"),
    [
        (activations.sigmoid, 0, 1.01, "engine and differences"),
        (activations.tanh, 0, -1, "engine and differences"),
        (activations.relu, 0, 0, "engine and differences"),
        (activations.log_softmax, 0, 2, "engine and differences"),
        (products.matmul, 0, 0.5, "engine and differences"),
        (products.matmul, 1, 1 + 1e-11, "engine and δ rules"),
    ],
)
def test_a_sabotaged_rule_is_caught(monkeypatch, primitive, operand, factor, who):
    rules = list(primitive.vjps)
    right = rules[operand]
    rules[operand] = lambda *args, **params: factor * right(*args, **params)
    monkeypatch.setattr(primitive, "vjps", rules)
    with pytest.raises(AssertionError, match=f"{who} differ on"):
        run_property(networks(), layered_answer, **FIRST_FAILURE)


def test_the_first_slip_of_the_three_layer_study_is_caught():
    def slipped_answer(case):
        """The hidden error is W₂ᵀ (y − t), without the output layer's y (1 − y)."""
        answer, net, x = column_answer(case), column_network(case), case.x.T
        hidden = SIGMA["sigmoid"](net.W1 @ x)
        delta1 = net.W2.T @ (net.query(x) - case.t.T) * hidden * (1 - hidden) / len(case.x)
        return answer | {"δ1": delta1.T, "W1": (delta1 @ x.T).T}

    def study(loss):
        return networks(
            min_depth=2, max_depth=2, bias=False, activations=["sigmoid"], losses=[loss]
        )

    with pytest.raises(AssertionError, match="δ rules and differences differ on W1"):
        run_property(study("euclidean"), slipped_answer, **FIRST_FAILURE)
    # Under cross-entropy that factor cancels, so the same lines are right.
    run_property(study("binary-cross-entropy"), slipped_answer, max_examples=10)
