"""Stochastic gradient descent."""

from collections.abc import Iterable

import numpy as np

from ..autograd.tensor import Tensor
from .optimizer import Optimizer, non_negative


class SGD(Optimizer):
    """v ← momentum · v + (∂L/∂W + weight_decay · W), then W ← W − lr · v."""

    def __init__(
        self, params: Iterable[Tensor], lr: float, momentum: float = 0, weight_decay: float = 0
    ) -> None:
        super().__init__(params, lr)
        self.momentum = non_negative("momentum", momentum)
        self.weight_decay = non_negative("weight_decay", weight_decay)
        self._velocities: dict[int, np.ndarray] = {}

    def step(self) -> None:
        for i, p in enumerate(self.params):
            if p.grad is None:
                continue
            w, g = p._value, p.grad
            # One new array serves as scratch space and then as the new weights.
            new = np.empty_like(w)
            if self.weight_decay:
                g = np.add(np.multiply(w, self.weight_decay, out=new), g, out=new)
            if self.momentum:
                if i not in self._velocities:
                    self._velocities[i] = np.zeros_like(w)
                v = self._velocities[i]
                v *= self.momentum
                g = np.add(v, g, out=v)
            np.multiply(g, -self._lr, out=new)
            new += w
            p._assign(new)
