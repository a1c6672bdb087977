"""Stochastic gradient descent."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from ..autograd.operands import as_real_array, is_unshared
from ..autograd.tensor import Tensor
from ..autograd.tracing import setting, tracer
from .optimizer import Optimizer, non_negative

# Entries updated at a time, so that the six passes of an update stay in the processor's cache.
_BLOCK = 32_768
# Velocities that decay towards zero turn subnormal, which makes arithmetic on them very slow.
_FLUSH_EVERY, _NEGLIGIBLE = 64, 1e-30


class SGD(Optimizer):
    """v ← momentum · v + (∂L/∂W + weight_decay · W), then W ← W − lr · v."""

    def __init__(
        self, params: Iterable[Tensor], lr: float, momentum: float = 0, weight_decay: float = 0
    ) -> None:
        super().__init__(params, lr)
        self.momentum = non_negative("momentum", momentum)
        self.weight_decay = non_negative("weight_decay", weight_decay)
        # Zeros take no memory until they are written to.
        self._velocities = [Tensor._wrap(np.zeros(p.shape, p.dtype), None) for p in self.params]
        self._steps = 0

    def step(self) -> None:
        compiler = tracer.get()
        rate = setting(lambda: -self._lr) if compiler else -self._lr
        for p, v in zip(self.params, self._velocities, strict=True):
            g = p.grad
            if g is None:
                continue
            if type(g) is not np.ndarray:
                g = as_real_array(g)
            if g.shape != p._value.shape:
                raise ValueError(f"a parameter has shape {p.shape}, but its .grad {g.shape}")
            if compiler:
                self._update(p, g, v, rate)
            else:
                self._update_in_blocks(p, g, v._value)
        if compiler and self.momentum:
            compiler.after_steps(self._count, at_least_every=_FLUSH_EVERY)
        elif self.momentum:
            self._count(1)

    def _update(self, p: Tensor, g: np.ndarray, v: Tensor, rate: float) -> None:
        g = g + self.weight_decay * p.data if self.weight_decay else g
        if self.momentum:
            g = v.data = self.momentum * v.data + g
        p.data += g * rate

    def _update_in_blocks(self, p: Tensor, g: np.ndarray, v: np.ndarray) -> None:
        """The same, with no large temporary arrays, and in place if nobody else can see p."""
        new = p._value if is_unshared(p) else np.empty_like(p._value)
        w = p._value
        if self.momentum or self.weight_decay:
            for rows in _blocks(w):
                np.add(w[rows], self._direction(w[rows], g[rows], v[rows]), new[rows])
        else:
            np.add(w, g * -self._lr, new)
        p._stamp = None
        if new is not w:
            p._assign(new)

    def _count(self, steps: int) -> None:
        self._steps += steps
        if self._steps % _FLUSH_EVERY < steps:
            for v in self._velocities:
                if v.dtype == np.float32:
                    for rows in _blocks(v._value):
                        v._value[rows] *= np.abs(v._value[rows]) > _NEGLIGIBLE

    def _direction(self, w: np.ndarray, g: np.ndarray, v: np.ndarray) -> np.ndarray:
        """−lr · v, after bringing v up to date."""
        scratch = np.empty_like(w)
        if self.weight_decay:
            g = np.add(np.multiply(w, self.weight_decay, out=scratch), g, out=scratch)
        if self.momentum:
            v *= self.momentum
            g = np.add(v, g, out=v)
        return np.multiply(g, -self._lr, out=scratch)


def _blocks(w: np.ndarray) -> list[Any]:
    if w.size <= 3 * _BLOCK:
        return [...]
    rows = max(1, len(w) * _BLOCK // w.size)
    return [slice(start, start + rows) for start in range(0, len(w), rows)]
