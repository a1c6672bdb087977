"""What all optimizers share."""

import math
import sys
from collections.abc import Iterable, Iterator, Mapping
from functools import partial
from typing import Any

import numpy as np

from ..autograd.access import assign, clear_grads, is_frozen, is_parameter, pending_grad, value_of
from ..autograd.feeds import Undo, feed, setting, tracer
from ..autograd.tensor import Tensor, as_real_array, wrap
from ..support.reprs import as_call
from .state import fitted, refuse_in_compiled_step

# Averages that decay towards zero turn subnormal, which makes arithmetic on them very slow.
_FLUSH_EVERY = 64
_NEGLIGIBLE = {np.dtype(np.float32): 1e-30, np.dtype(np.float64): 1e-290}
# Entries updated at a time, so that the many passes of an update stay in the processor's cache.
_BLOCK = 30_000


class Optimizer:
    """Updates each of `params` once per step, however often it is listed, unless it is frozen."""

    # A compiled step reads these anew each time, so a change to them needs no new trace.
    _fed: tuple[str, ...] = ("_lr", "_steps")
    _lr: float

    def __init__(self, params: Iterable[Tensor], lr: float) -> None:
        if isinstance(params, Tensor) or not isinstance(params, Iterable):
            raise TypeError("params is a list of tensors, such as [W] or model.parameters()")
        self.params = list({id(p): p for p in params}.values())
        if not self.params:
            raise ValueError("there are no parameters to optimize")
        for p in self.params:
            if not isinstance(p, Tensor):
                raise TypeError(f"a parameter is a Tensor, not {type(p).__name__}")
            if not p.is_leaf:
                raise ValueError(
                    "a parameter is a leaf, but this one is the result of an operation. Write "
                    "Tensor(0.1 * values, requires_grad=True), not 0.1 * Tensor(values, ...)."
                )
        if not any(map(is_parameter, self.params)):
            raise ValueError("none of the parameters was made with requires_grad=True")
        # An optimizer that is made inside a compiled step starts again on every call.
        feed(partial(self._start, non_negative("lr", lr)))

    def _start(self, lr: float) -> None:
        self._lr, self._steps = lr, 0

    def _checkpoint(self) -> Undo:
        return partial(setattr, self, "_lr", self._lr)

    @property
    def lr(self) -> float:
        return setting(lambda: self._lr)

    @lr.setter
    def lr(self, lr: float) -> None:
        checked = non_negative("lr", lr)
        feed(lambda: setattr(self, "_lr", checked), self._checkpoint)

    def zero_grad(self) -> None:
        clear_grads(self.params)

    def step(self) -> None:
        raise NotImplementedError

    def state_dict(self) -> dict[str, np.ndarray]:
        """Copies of the step count, the settings and the running averages."""
        refuse_in_compiled_step()
        counted = {"steps": np.array(self._steps, np.int64), "lr": np.array(self._lr)}
        averages = {name: x.numpy().copy() for name, x in self._named_averages().items()}
        return counted | self._numbers() | averages

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        """Go on from a saved state. If it does not fit, nothing is changed."""
        arrays = fitted(state, self.state_dict())
        lr = non_negative("lr", arrays["lr"].item())
        self._load_numbers(arrays)
        self._lr, self._steps = lr, arrays["steps"].item()
        for name, average in self._named_averages().items():
            assign(average, arrays[name])

    def _averages(self) -> dict[str, list[Tensor]]:
        """Each kind of running average, with one tensor per parameter."""
        return {}

    def _named_averages(self) -> dict[str, Tensor]:
        kinds = self._averages().items()
        return {f"{kind}.{k}": x for kind, tensors in kinds for k, x in enumerate(tensors)}

    def _numbers(self) -> dict[str, np.ndarray]:
        """The rest of a subclass's state, which `_load_numbers` takes back."""
        return {}

    def _load_numbers(self, state: Mapping[str, np.ndarray]) -> None:
        pass

    def _gradients(self) -> Iterator[tuple[int, np.ndarray]]:
        """The place in `params` and the gradient of each parameter that is to move."""
        for k, p in enumerate(self.params):
            if is_frozen(p):
                continue
            if type(g := pending_grad(p)) is not np.ndarray:
                if p.grad is None:
                    continue
                g = as_real_array(p.grad, copy=False)
            if g.shape != value_of(p).shape:
                raise ValueError(f"a parameter has shape {p.shape}, but its .grad {g.shape}")
            yield k, g

    def _finish_step(self, has_averages: bool) -> None:
        count = self._count_and_flush if has_averages else self._count
        if compiler := tracer.get():
            compiler.after_steps(count, _FLUSH_EVERY if has_averages else sys.maxsize)
        else:
            count(1)

    def _count(self, steps: int) -> None:
        self._steps += steps

    def _count_and_flush(self, steps: int) -> None:
        self._steps += steps
        if self._steps % _FLUSH_EVERY < steps:
            self._flush()

    def _flush(self) -> None:
        for average in self._named_averages().values():
            flush(average)

    def __repr__(self) -> str:
        count, size = len(self.params), sum(p.size for p in self.params)
        params = f"<{count} tensor{'s' * (count > 1)}, {size:,} number{'s' * (size != 1)}>"
        return as_call(self, params=params, lr=f"{self._lr:.6g}")


def zeros(shape: tuple[int, ...], dtype: np.dtype) -> Tensor:
    """A running average at its start. It takes no memory until it is written to."""
    return wrap(np.zeros(shape, dtype))


def in_blocks(*arrays: np.ndarray) -> list[tuple[np.ndarray, ...]]:
    """Arrays of one shape, cut into views of a few rows each if they are large."""
    first = arrays[0]
    if first.size <= 3 * _BLOCK:
        return [arrays]
    rows = max(1, len(first) * _BLOCK // first.size)
    return [tuple(x[i : i + rows] for x in arrays) for i in range(0, len(first), rows)]


def flush(average: Tensor, at_most: float = math.inf) -> None:
    """Zero the entries that are on their way to being subnormal."""
    values = value_of(average)
    if type(values) is np.ndarray:  # not if the optimizer lives only inside a compiled step
        values *= np.abs(values) > min(_NEGLIGIBLE.get(values.dtype, 0), at_most)


def non_negative(name: str, number: float) -> float:
    """A Python float, since one of NumPy's would turn float32 parameters into float64."""
    if not 0 <= number < math.inf:
        raise ValueError(f"{name} is a finite number of at least 0, not {number}")
    return float(number)
