"""Adam (Kingma and Ba, 2015) and AdamW (Loshchilov and Hutter, 2019)."""

import math
from collections.abc import Iterable, Mapping
from functools import lru_cache, partial

import numpy as np
from numpy import ndarray

from ..autograd.access import array_for_update, assign, is_unshared, value_of
from ..autograd.feeds import Undo, feed, setting, tracer
from ..autograd.primitive import Value
from ..autograd.tensor import Tensor
from .optimizer import Optimizer, flush, in_blocks, non_negative, zeros


class Adam(Optimizer):
    """m ← β₁ m + (1 − β₁) g and v ← β₂ v + (1 − β₂) g², with g = ∂L/∂W + weight_decay · W.

    Then W ← W − lr · m̂ / (√v̂ + eps), where m̂ = m / (1 − β₁ᵗ), v̂ = v / (1 − β₂ᵗ), and t counts
    the steps in which W had a gradient.

    >>> w = tm.Tensor(1.0, requires_grad=True)
    >>> (1000 * w).backward()
    >>> tm.optim.Adam([w], lr=0.25).step()  # the first step is lr, whatever the gradient's size
    >>> round(w, 6)
    0.75
    """

    _fed = (*Optimizer._fed, "_updates")
    _decays_weights_directly = False

    def __init__(
        self,
        params: Iterable[Tensor],
        lr: float = 1e-3,
        betas: tuple[float, float] = (0.9, 0.999),
        eps: float = 1e-8,
        weight_decay: float = 0,
    ) -> None:
        super().__init__(params, lr)
        self._configure(betas, eps, weight_decay)
        # Squared gradients and eps would round to zero in float16.
        forms = [(p.shape, np.promote_types(p.dtype, np.float32)) for p in self.params]
        self._means = [zeros(*form) for form in forms]
        self._squares = [zeros(*form) for form in forms]

    def _start(self, lr: float) -> None:
        super()._start(lr)
        self._updates = [0] * len(self.params)

    def _checkpoint_counts(self) -> Undo:
        return partial(setattr, self, "_updates", self._updates.copy())

    def _configure(self, betas: tuple[float, float], eps: float, weight_decay: float) -> None:
        if np.shape(betas) != (2,) or not all(0 <= beta < 1 for beta in betas):
            raise ValueError(f"betas is two numbers of at least 0 and below 1, not {betas}")
        checked = non_negative("eps", eps), non_negative("weight_decay", weight_decay)
        self.betas = float(betas[0]), float(betas[1])
        self.eps, self.weight_decay = checked

    def step(self) -> None:
        by_dtype: dict[np.dtype, dict[int, np.ndarray]] = {}
        for k, g in self._gradients():
            by_dtype.setdefault(value_of(self._means[k]).dtype, {})[k] = g
        shrink = setting(self._shrink) if self._decays_weights_directly else 1.0
        update = self._update if tracer.get() else self._update_in_place
        for dtype, gradients in by_dtype.items():
            numbers = feed(partial(self._advance, [*gradients], dtype), self._checkpoint_counts)
            for i, (k, g) in enumerate(gradients.items()):
                g = g if g.dtype == dtype else g.astype(dtype)
                update(k, g, numbers[i, 0, ...], numbers[i, 1, ...], shrink)
        self._finish_step(has_averages=True)

    def _update(self, k: int, g: np.ndarray, rate: Value, eps: Value, shrink: float) -> None:
        p, m, v, (beta1, beta2) = self.params[k], self._means[k], self._squares[k], self.betas
        if self.weight_decay and self._decays_weights_directly:
            p.data *= shrink
        elif self.weight_decay:
            g = g + self.weight_decay * p.data
        m.data = mean = beta1 * m.data + (1 - beta1) * g
        v.data = square = beta2 * v.data + (1 - beta2) * g * g
        p.data -= rate * (mean / (np.sqrt(square) + eps))

    def _update_in_place(
        self, k: int, g: np.ndarray, rate: Value, eps: Value, shrink: float
    ) -> None:
        """The same, with no large temporary arrays, and in place if nobody else can see p."""
        p, m, v = self.params[k], self._means[k], self._squares[k]
        if not (type(g) is type(value_of(p)) is ndarray and is_unshared(m) and is_unshared(v)):
            return self._update(k, g, rate, eps, shrink)
        new = array_for_update(p)
        arrays = value_of(p), new, g, array_for_update(m), array_for_update(v)
        beta1, beta2, rest1, rest2 = _factors(*self.betas, g.dtype)
        for w, out, g, mean, square in in_blocks(*arrays):
            scratch = ndarray(g.shape, g.dtype)
            if self.weight_decay and self._decays_weights_directly:
                w = np.multiply(w, shrink, out)
            elif self.weight_decay:
                g = g + self.weight_decay * w
            mean *= beta1
            mean += np.multiply(g, rest1, scratch)
            square *= beta2
            square += np.multiply(np.multiply(g, rest2, scratch), g, scratch)
            np.add(np.sqrt(square, scratch), eps, scratch)
            np.multiply(np.divide(mean, scratch, scratch), rate, scratch)
            np.subtract(w, scratch, out)
        if new is not value_of(p):
            assign(p, new)

    def _shrink(self) -> float:
        return 1 - self._lr * self.weight_decay

    def _advance(self, moving: list[int], dtype: np.dtype) -> np.ndarray:
        """Count a step for these parameters, and give a row of `_corrected` for each."""
        updates = self._updates
        for k in moving:
            updates[k] += 1
        counts = [updates[k] for k in moving]
        numbers = np.empty((len(moving), 2), dtype)
        are_alike = counts.count(counts[0]) == len(counts)
        numbers[:] = self._corrected(counts[0]) if are_alike else [*map(self._corrected, counts)]
        return numbers

    def _corrected(self, t: int) -> tuple[float, float]:
        """lr and eps with both bias corrections, which spares two passes over the arrays."""
        beta1, beta2 = self.betas
        root = math.sqrt(1 - beta2**t)
        return self._lr * root / (1 - beta1**t), self.eps * root

    def _flush(self) -> None:
        for m, v in zip(self._means, self._squares, strict=True):
            flush(m)
            flush(v, at_most=(1e-7 * self.eps) ** 2)  # only where √v is lost beside eps

    def _averages(self) -> dict[str, list[Tensor]]:
        return {"mean": self._means, "square": self._squares}

    def _numbers(self) -> dict[str, np.ndarray]:
        return {
            "betas": np.array(self.betas),
            "eps": np.array(float(self.eps)),
            "weight_decay": np.array(float(self.weight_decay)),
            "updates": np.array(self._updates, np.int64),
        }

    def _load_numbers(self, state: Mapping[str, np.ndarray]) -> None:
        self._configure(state["betas"].tolist(), state["eps"].item(), state["weight_decay"].item())
        self._updates = state["updates"].tolist()


@lru_cache(maxsize=16)
def _factors(beta1: float, beta2: float, dtype: np.dtype) -> list[np.ndarray]:
    """As arrays, which NumPy need not convert in every call."""
    return [np.array(x, dtype) for x in (beta1, beta2, 1 - beta1, 1 - beta2)]


class AdamW(Adam):
    """Adam whose weight decay bypasses the moments: first W ← (1 − lr · weight_decay) W."""

    _decays_weights_directly = True

    def __init__(
        self,
        params: Iterable[Tensor],
        lr: float = 1e-3,
        betas: tuple[float, float] = (0.9, 0.999),
        eps: float = 1e-8,
        weight_decay: float = 0.01,
    ) -> None:
        super().__init__(params, lr, betas, eps, weight_decay)
