"""The Numba back end: one native function runs any number of steps.

An operation that it lacks splits the table of calls in two, and runs through NumPy in between.
"""

from functools import partial
from itertools import pairwise, starmap
from typing import Any

import numpy as np
from numpy import ascontiguousarray, empty  # quicker to look up than through np

from ..lowering.aligned import aligned
from ..lowering.lower import Lowered, interpret
from . import cache
from .kernels import machine
from .plan import Plan
from .statements import Foreign
from .views import View


class NumbaBackend:
    name = "numba"

    def __init__(self, lowered: Lowered, plan: Plan) -> None:
        self._ops, self._inputs = lowered.ops, [*lowered.varying, *lowered.state]
        self._dtypes = [var.dtype for var in self._inputs]
        self._results = [(var.shape, var.dtype) for var in lowered.results]
        storage, listing, foreign = plan.storage, plan.listing, plan.foreign
        if listing.uses_blas:
            machine.link_blas()
        self._run, self.source = machine.entry_point(cache.load(listing.source).run), plan.source

        self._places, self._workspace = storage.places, aligned((storage.size,), np.dtype(np.uint8))
        for buffer in (buffer for buffer in storage.places if buffer.value is not None):
            with np.errstate(over="ignore"):
                self._array(View(buffer, (buffer.size,), (1,)))[...] = np.ravel(buffer.value)
        self._flags = self._array(View(listing.flags, (listing.flags.size,), (1,)))
        self._kept = [plan.ends[var] for var in lowered.kept]
        self._parts = self._link(lowered, listing.table, foreign)
        self.loop = None if foreign else self._loop

    def _link(self, lowered: Lowered, table: list[int], foreign: list[tuple[int, Foreign]]) -> Any:
        """For each stretch of the table, the arguments of its run, and the call that follows."""
        moving = {*lowered.varying, *lowered.results}
        steps = [v.size * v.dtype.itemsize * (v in moving) for v in self._inputs + lowered.results]
        pairs = [*((0, step) for step in steps), (self._workspace.ctypes.data, 0)]
        self._bases, self._table = np.array(pairs, np.int64), np.array(table, np.int64)
        ends = [0, *(place for place, _ in foreign), len(table)]
        spans = pairwise(self._table.ctypes.data + 8 * end for end in ends)
        calls = [*(partial(self._through_numpy, each) for _, each in foreign), None]
        return [
            ((len(steps), self._bases.ctypes.data, *span), call)
            for span, call in zip(spans, calls, strict=True)
        ]

    def _array(self, view: View, arrays: Any = ()) -> np.ndarray:
        (base, start), dtype = self._places[view.buffer], view.buffer.dtype
        memory = self._workspace if base == len(self._inputs) + len(self._results) else arrays[base]
        strides = [stride * dtype.itemsize for stride in view.strides]
        return np.ndarray(view.shape, dtype, memory, start + view.offset * dtype.itemsize, strides)

    @np.errstate(all="ignore")
    def _through_numpy(self, call: Foreign, arrays: list[np.ndarray]) -> None:
        args = [self._array(x, arrays) if type(x) is View else x for x in call.args]
        pairs = zip(args, call.op.args, strict=True)
        args = [x.item() if getattr(var, "weak", False) else x for x, var in pairs]
        self._array(call.out, arrays)[...] = call.op.primitive.forward(*args, **call.op.params)

    def step(self, *inputs: Any) -> list[np.ndarray]:
        results = [*starmap(empty, self._results)]
        arrays = [*map(ascontiguousarray, inputs, self._dtypes), *results]
        for span, call in self._parts:
            if not self._run(1, id(arrays), *span):
                self._raise(inputs)
            if call:
                call(arrays)
        return results

    def _loop(self, steps: int, varying: list[Any], state: list[Any], results: list[Any]) -> int:
        """Returns how many steps ran before a check failed."""
        arrays = [*map(ascontiguousarray, varying + state, self._dtypes), *results]
        return self._run(steps, id(arrays), *self._parts[0][0])

    def _raise(self, inputs: tuple[Any, ...]) -> None:
        """A check has failed, before any update. Run the step in NumPy, which raises the error."""
        with np.errstate(all="ignore"):
            interpret(self._ops, dict(zip(self._inputs, inputs, strict=True)))
        raise ValueError("a label, an index or a probability is out of range")

    def read_kept(self, i: int) -> np.ndarray:
        return self._array(self._kept[i])

    def forget_state(self) -> None:
        """The state was changed from outside, so nothing is known about its values."""
        self._flags[:] = False
