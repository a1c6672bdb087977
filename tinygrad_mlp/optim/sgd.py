"""Stochastic gradient descent."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from ..autograd.access import array_for_update, assign, value_of
from ..autograd.feeds import setting, tracer
from ..autograd.tensor import Tensor
from .optimizer import Optimizer, in_blocks, non_negative, zeros


class SGD(Optimizer):
    """v ← momentum · v + (∂L/∂W + weight_decay · W), then W ← W − lr · v.

    With `nesterov`, the step looks ahead: it uses what v would become if the gradient came again.

    >>> w = tm.Tensor(1.0, requires_grad=True)
    >>> (w * w).backward()
    >>> tm.optim.SGD([w], lr=0.25).step()
    >>> w.item()
    0.5
    """

    def __init__(
        self,
        params: Iterable[Tensor],
        lr: float,
        momentum: float = 0,
        weight_decay: float = 0,
        nesterov: bool = False,
    ) -> None:
        super().__init__(params, lr)
        self.momentum = non_negative("momentum", momentum)
        self.weight_decay = non_negative("weight_decay", weight_decay)
        if nesterov and not momentum:
            raise ValueError("nesterov=True needs a momentum above 0, such as momentum=0.9")
        self.nesterov = bool(nesterov)
        self._velocities = [zeros(p.shape, p.dtype) for p in self.params]

    def step(self) -> None:
        compiler = tracer.get()
        rate = setting(lambda: -self._lr) if compiler else -self._lr
        for k, g in self._gradients():
            p, v = self.params[k], self._velocities[k]
            if compiler:
                self._update(p, g, v, rate)
            else:
                self._update_in_blocks(p, g, value_of(v))
        self._finish_step(has_averages=self.momentum > 0)

    def _update(self, p: Tensor, g: np.ndarray, v: Tensor, rate: float) -> None:
        g = g + self.weight_decay * p.data if self.weight_decay else g
        if self.momentum:
            v.data = velocity = self.momentum * v.data + g
            g = self.momentum * velocity + g if self.nesterov else velocity
        p.data += g * rate

    def _update_in_blocks(self, p: Tensor, g: np.ndarray, v: np.ndarray) -> None:
        """The same, with no large temporary arrays, and in place if nobody else can see p."""
        new = array_for_update(p)
        w = value_of(p)
        if self.momentum or self.weight_decay:
            for out, *rows in in_blocks(new, w, g, v):
                np.add(rows[0], self._direction(*rows), out)
        else:
            np.add(w, g * -self._lr, new)
        if new is not w:
            assign(p, new)

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        super().load_state_dict({"nesterov": 0, **state})  # release 0.1.0 wrote no such entry

    def _averages(self) -> dict[str, list[Tensor]]:
        return {"velocity": self._velocities}

    def _numbers(self) -> dict[str, np.ndarray]:
        return {
            "momentum": np.array(float(self.momentum)),
            "weight_decay": np.array(float(self.weight_decay)),
            "nesterov": np.array(int(self.nesterov)),
        }

    def _load_numbers(self, state: Mapping[str, np.ndarray]) -> None:
        checked = [non_negative(name, state[name].item()) for name in ("momentum", "weight_decay")]
        self.momentum, self.weight_decay = checked
        self.nesterov = bool(state["nesterov"])

    def _direction(self, w: np.ndarray, g: np.ndarray, v: np.ndarray) -> np.ndarray:
        """The step, after bringing v up to date."""
        scratch = np.empty_like(w)
        if self.weight_decay:
            g = np.add(np.multiply(w, self.weight_decay, out=scratch), g, out=scratch)
        if self.momentum:
            v *= self.momentum
            v += g
            g = np.add(self.momentum * v, g, out=scratch) if self.nesterov else v
        return np.multiply(g, -self._lr, out=scratch)
