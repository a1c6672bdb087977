"""A flat program: a list of primitives applied to variables, each assigned once."""

import math
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from ..autograd.primitive import Primitive


@dataclass(eq=False, repr=False)
class Var:
    shape: tuple[int, ...]
    dtype: np.dtype
    name: str | None = None
    value: Any = None  # of a constant
    weak: bool = False  # a Python number, which adapts to the dtype of what it meets

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    def __repr__(self) -> str:
        return f"<{self.name or 'var'} {self.shape} {self.dtype}>"


# A variable, or a Python number written into the program.
Operand = Any


@dataclass(eq=False)
class Op:
    primitive: Primitive
    args: tuple[Operand, ...]
    params: dict[str, Any]
    out: Var

    @property
    def reads(self) -> Iterator[Var]:
        return (arg for arg in self.args if isinstance(arg, Var))

    def substituted(self, others: Mapping[Var, Operand]) -> "Op":
        args = tuple(others.get(x, x) if isinstance(x, Var) else x for x in self.args)
        return Op(self.primitive, args, self.params, self.out)


@dataclass
class Program:
    """Whatever is read but made by no operation, and is no constant, is an input."""

    ops: list[Op] = field(default_factory=list)
    outputs: list[Var] = field(default_factory=list)

    def with_ops(self, ops: Iterable[Op], others: Mapping[Var, Var] | None = None) -> "Program":
        outputs = [(others or {}).get(var, var) for var in self.outputs]
        return replace(self, ops=list(ops), outputs=outputs)

    def makers(self) -> dict[Var, Op]:
        return {op.out: op for op in self.ops}

    def readers(self) -> dict[Var, list[Op]]:
        """For each variable, the operations that read it, once per operand."""
        found: dict[Var, list[Op]] = {op.out: [] for op in self.ops}
        for op in self.ops:
            for var in op.reads:
                found.setdefault(var, []).append(op)
        return found

    def sources(self) -> list[Var]:
        """The inputs and constants, in order of first use."""
        made = self.makers()
        used = [*(var for op in self.ops for var in op.reads), *self.outputs]
        return [var for var in dict.fromkeys(used) if var not in made]
