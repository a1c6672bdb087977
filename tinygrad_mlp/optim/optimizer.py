"""What all optimizers share."""

import math
from collections.abc import Iterable

from ..autograd.tensor import Tensor
from ..autograd.tracing import feed, setting


class Optimizer:
    """Updates each of `params` once per step, however often it is listed."""

    # A compiled step reads these anew each time, so a change to them needs no new trace.
    _fed = ("_lr", "_steps")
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
        if not any(p.requires_grad for p in self.params):
            raise ValueError("none of the parameters was made with requires_grad=True")
        self.lr = lr

    @property
    def lr(self) -> float:
        return setting(lambda: self._lr)

    @lr.setter
    def lr(self, lr: float) -> None:
        checked = non_negative("lr", lr)
        feed(lambda: setattr(self, "_lr", checked))

    def zero_grad(self) -> None:
        for p in self.params:
            p._grad = None

    def step(self) -> None:
        raise NotImplementedError


def non_negative(name: str, number: float) -> float:
    """A Python float, since one of NumPy's would turn float32 parameters into float64."""
    if not 0 <= number < math.inf:
        raise ValueError(f"{name} is a finite number of at least 0, not {number}")
    return float(number)
