"""One training loop per contestant, from the same weights, as its best user would write it.

Each imports its library when it is built, so a process pays only for the ones that it runs.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from networks import Network

import tinygrad_mlp as tm


@dataclass(frozen=True)
class Contestant:
    step: Callable[..., object]
    calls: list[tuple[Any, Any]]  # the arguments of each call in one pass over the batches
    weights: Callable[[], list[Any]]  # in the order and shapes of `model.parameters()`
    wait: Callable[[], object] = lambda: None  # for a library that returns before it is done

    def run(self, calls: int | None = None) -> None:
        step = self.step
        for x, t in self.calls[:calls]:
            step(x, t)
        self.wait()


def starting_weights(network: Network) -> list[np.ndarray]:
    return [p.numpy().copy() for p in network.model().parameters()]


def ours(
    network: Network, xs: np.ndarray, ts: np.ndarray, backend: str | None = None, loop: bool = False
) -> Contestant:
    """The eager engine or, given a back end, the same step under `tm.jit`."""
    model = network.model()
    optimizer = network.optimizer(model)

    def step(x: np.ndarray, t: np.ndarray) -> tm.Tensor:
        optimizer.zero_grad()
        loss = tm.nn.euclidean_loss(model(x), t)
        loss.backward()
        optimizer.step()
        return loss

    def weights() -> list[np.ndarray]:
        return [p.numpy().copy() for p in model.parameters()]

    run = tm.jit(step, backend=backend) if backend else step
    if loop:
        return Contestant(run.loop, [(xs, ts)], weights)
    return Contestant(run, list(zip(xs, ts, strict=True)), weights)


def hand_numpy(network: Network, xs: np.ndarray, ts: np.ndarray) -> Contestant:
    params = starting_weights(network)
    bias, relu, momentum = network.bias, network.activation == "relu", network.momentum
    # The learning rate is folded into δ, so `changes` and `velocities` hold lr times the usual.
    scale, decay = network.lr / network.batch, network.lr * network.weight_decay
    changes, velocities = ([np.zeros_like(p) for p in params] for _ in range(2))
    second = len(params) // 2
    W1, W2, dW1, dW2 = params[0], params[second], changes[0], changes[second]
    product = np.dot if network.batch == 1 else np.matmul

    def activate(u: np.ndarray) -> np.ndarray:
        return np.maximum(u, 0, out=u) if relu else 1 / (1 + np.exp(-u))

    def step(x: np.ndarray, t: np.ndarray) -> float:
        h = activate(x @ W1 + params[1] if bias else x @ W1)
        y = activate(h @ W2 + params[3] if bias else h @ W2)
        error = y - t
        delta2 = scale * error * (y > 0 if relu else y * (1 - y))
        delta1 = delta2 @ W2.T
        delta1 *= h > 0 if relu else h * (1 - h)
        product(x.T, delta1, out=dW1)
        product(h.T, delta2, out=dW2)
        if bias:
            delta1.sum(axis=0, out=changes[1])
            delta2.sum(axis=0, out=changes[3])
        for p, change, velocity in zip(params, changes, velocities, strict=True):
            if momentum:
                velocity *= momentum
                velocity += change
                if decay:
                    velocity += np.multiply(p, decay, out=change)
                p -= velocity
            else:
                if decay:
                    p *= 1 - decay
                p -= change
        return np.vdot(error, error) / (2 * len(x))

    return Contestant(step, list(zip(xs, ts, strict=True)), lambda: params)


def pytorch(network: Network, xs: np.ndarray, ts: np.ndarray) -> Contestant:
    import torch

    layers: list[Any] = []
    for start in network.model().layers:
        linear = torch.nn.Linear(*start.W.shape, bias=network.bias)
        linear.weight.data = torch.tensor(start.W.numpy().T.copy())
        if network.bias:
            torch.nn.init.zeros_(linear.bias)
        layers += [linear, torch.nn.ReLU() if network.activation == "relu" else torch.nn.Sigmoid()]
    model = torch.nn.Sequential(*layers)
    optimizer = torch.optim.SGD(
        model.parameters(), network.lr, network.momentum, weight_decay=network.weight_decay
    )

    def step(x: Any, t: Any) -> Any:
        optimizer.zero_grad()
        loss = torch.nn.functional.mse_loss(model(x), t, reduction="sum") / (2 * len(x))
        loss.backward()
        optimizer.step()
        return loss

    calls = list(zip(torch.from_numpy(xs), torch.from_numpy(ts), strict=True))
    return Contestant(step, calls, lambda: [p.detach().numpy().T for p in model.parameters()])


def functional_loss(network: Network, activate: Callable[[Any], Any]) -> Callable[..., Any]:
    def loss(params: list[Any], x: Any, t: Any) -> Any:
        if network.bias:
            W1, b1, W2, b2 = params
            y = activate(activate(x @ W1 + b1) @ W2 + b2)
        else:
            W1, W2 = params
            y = activate(activate(x @ W1) @ W2)
        return ((y - t) ** 2).sum() / (2 * len(x))

    return loss


def hips_autograd(network: Network, xs: np.ndarray, ts: np.ndarray) -> Contestant:
    import autograd
    import autograd.numpy as anp
    from autograd.scipy.special import expit

    activate = (lambda u: anp.maximum(u, 0)) if network.activation == "relu" else expit
    value_and_grad = autograd.value_and_grad(functional_loss(network, activate))
    params = starting_weights(network)
    velocities = [np.zeros_like(p) for p in params]

    def step(x: np.ndarray, t: np.ndarray) -> float:
        loss, grads = value_and_grad(params, x, t)
        for p, g, velocity in zip(params, grads, velocities, strict=True):
            if network.weight_decay:
                g += network.weight_decay * p
            if network.momentum:
                velocity *= network.momentum
                velocity += g
            p -= np.multiply(velocity if network.momentum else g, network.lr, out=g)
        return loss

    return Contestant(step, list(zip(xs, ts, strict=True)), lambda: params)


def jax_jit(network: Network, xs: np.ndarray, ts: np.ndarray, scan: bool = False) -> Contestant:
    """With donated buffers and batches already placed; `scan` makes one call of the whole pass."""
    import jax

    activate = jax.nn.relu if network.activation == "relu" else jax.nn.sigmoid
    value_and_grad = jax.value_and_grad(functional_loss(network, activate))

    def update(state: Any, batch: Any) -> Any:
        params, velocities = state
        loss, grads = value_and_grad(params, *batch)
        if network.weight_decay:
            grads = jax.tree.map(lambda g, p: g + network.weight_decay * p, grads, params)
        if network.momentum:
            velocities = jax.tree.map(lambda v, g: network.momentum * v + g, velocities, grads)
            grads = velocities
        return (jax.tree.map(lambda p, g: p - network.lr * g, params, grads), velocities), loss

    def epoch(state: Any, batches: Any) -> Any:
        return jax.lax.scan(update, state, batches)

    compiled = jax.jit(epoch if scan else update, donate_argnums=0)
    params = [jax.numpy.array(p) for p in starting_weights(network)]
    state = params, [jax.numpy.zeros_like(p) for p in params if network.momentum]

    def step(x: Any, t: Any) -> Any:
        nonlocal state
        state, loss = compiled(state, (x, t))
        return loss

    calls = jax.device_put([(xs, ts)] if scan else list(zip(xs, ts, strict=True)))
    jax.block_until_ready(calls)
    return Contestant(step, calls, lambda: state[0], lambda: jax.block_until_ready(state))


def bare_products(network: Network, xs: np.ndarray, ts: np.ndarray) -> Contestant:
    """x W and xᵀ δ of the first layer and nothing else: the floor for dense arithmetic."""
    W = starting_weights(network)[0]
    u, dW = xs[0] @ W, np.empty_like(W)
    product = np.dot if network.batch == 1 else np.matmul

    def step(x: np.ndarray, t: np.ndarray) -> None:
        product(x.T, np.matmul(x, W, out=u), out=dW)

    return Contestant(step, list(zip(xs, ts, strict=True)), list)


def assert_same_training(name: str, network: Network, got: Contestant, want: Contestant) -> None:
    """Each parameter may differ by 2% of the way that it moved, as float32 rounding compounds."""
    triples = zip(starting_weights(network), got.weights(), want.weights(), strict=True)
    for index, (start, reached, expected) in enumerate(triples):
        gap = np.linalg.norm(np.asarray(reached) - expected) / np.linalg.norm(expected - start)
        if not gap <= 0.02:
            raise SystemExit(f"{name}, {network.name}: parameter {index} is off by {gap:.1%}")
