"""A step that is compiled for one signature: it moves values between tensors and the back end."""

import importlib.util
import warnings
from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any

import numpy as np

from ..autograd import access
from ..autograd.access import is_unshared, node_of, refresh_views, set_grads, value_of
from ..autograd.feeds import Undo
from ..support.tree import refill
from .capture.handlers import errors_of
from .capture.step import CapturedStep
from .capture.turns import lock_for
from .lowering.aligned import aligned
from .lowering.lower import Gradient, Lowered, lower
from .native import support
from .native.plan import Plan
from .numpy.backend import NumpyBackend

# What feeds give and the step stores is stacked for `loop` in portions of about this many bytes.
_STACKED_BYTES = 16_000_000


def has_numba() -> bool:
    return all(importlib.util.find_spec(name) for name in ("numba", "scipy"))


def _backend(lowered: Lowered, wanted: str | None) -> Any:
    if wanted == "numpy" or not has_numba() or not support.can_hold(lowered):
        return NumpyBackend(lowered)
    plan = Plan(lowered)
    if wanted is None and not plan.is_worthwhile:
        return NumpyBackend(lowered)
    try:
        from .native.backend import NumbaBackend

        return NumbaBackend(lowered, plan)
    except Exception as error:
        problem = f"Numba cannot be used here ({type(error).__name__}: {error})"
        if wanted:
            way_out = 'Install it again, unset NUMBA_DISABLE_JIT, or pass backend="numpy".'
            raise RuntimeError(f"{problem}. {way_out}") from error
        warnings.warn(f"{problem}, so tm.jit uses NumPy.", stacklevel=1)
        return NumpyBackend(lowered)


class Compiled:
    def __init__(self, step: CapturedStep, wanted: str | None, key: list[Any]) -> None:
        self.key, lowered = key, lower(step)
        self.captured, self.backend = step, _backend(lowered, wanted)
        self._results = lowered.results
        self._state = [step.state[var] for var in lowered.state]
        self.written = [step.state[var] for var in lowered.updates.values()]
        self._nodes = [(x, node_of(x)) for x in step.state.values() if x.is_leaf]
        self._grads = [
            (tensor, gradient and partial(self._gradient, gradient, lowered.kept))
            for (tensor, _), gradient in zip(step.new_grads, lowered.gradients, strict=True)
        ]
        self._feeds = [feed.function for feed in step.feeds]
        self._checkpoints = [*dict.fromkeys(f.checkpoint for f in step.feeds if f.checkpoint)]
        if not any(errors_of(op.primitive, op.args) for op in lowered.ops):
            self._checkpoints = []  # no batch can be rejected
        self._stores = [(store.holder.put, store.key, store.make) for store in step.stores]
        self._accumulated = list(step.old_grads.values())
        self._only = step.leaves[0] if type(step.layout) is int else None
        self._lock = lock_for(step.state.values())  # and the buffers serve one call at a time
        self._viewer = object()
        step.program.ops, step.state = [], {}

    def what_changed(self) -> str | None:
        """Something that is not as it was when the step was traced, if anything is."""
        for x, node in self._nodes:
            if node_of(x) is not node and x.requires_grad != bool(node and node.needs_grad):
                return "a tensor's `requires_grad`"
        for x, was_none in self.captured.grad_was_none:
            if (access.pending_grad(x) is None) != was_none:
                return "a tensor's `.grad`"
        return self.captured.guard()

    def run(self, inputs: Sequence[Any], raw: bool = False) -> Any:
        """One step. Returns what the function would or, if `raw`, the program's results."""
        with self._lock:
            undos = [save() for save in self._checkpoints] if self._checkpoints else ()
            try:
                arrays = self._with_feeds(inputs)
                for x in self._accumulated:
                    arrays.append(np.array(x.grad, x.dtype).reshape(x.shape))
                arrays += self._own_state()
                results = self.backend.step(*arrays)
            except Exception:
                self._reject(undos)
                raise
            self._finish(1, results)
        if raw:
            return results
        if (only := self._only) and only.convert:
            return only.export(only.convert(results[0]))
        remaining = iter(results)
        values = [
            leaf.export(leaf.convert(next(remaining))) if leaf.convert else leaf.constant
            for leaf in self.captured.leaves
        ]
        return refill(self.captured.layout, values)

    def _with_feeds(self, inputs: Sequence[Any] = ()) -> list[Any]:
        values = [*inputs]
        for feed in self._feeds:
            if (value := feed()) is not None:
                values.append(value)
        return values

    def _own_state(self) -> Iterator[Any]:
        """The arrays of the state. One that is written to must be seen by nobody else."""
        changed = access.changed_since_seen(self._state, self._viewer)
        if changed:
            self.backend.forget_state()
        for tensor in self.written:
            if not is_unshared(tensor) or (changed and not _is_aligned(value_of(tensor))):
                access.move(tensor, aligned(tensor.shape, tensor.dtype))
        return map(value_of, self._state)

    def _reject(self, undos: Sequence[Undo]) -> None:
        """Take back what the feeds did. A `.grad` not yet read from the buffers is lost."""
        for undo in undos:
            undo()
        set_grads((x, None) for x, grad in self._grads if access.pending_grad(x) is grad)

    def _finish(self, steps: int, last_results: Sequence[Any]) -> None:
        set_grads(self._grads)
        refresh_views(self.written)
        for callback, _ in self.captured.callbacks:
            callback(steps)
        for put, key, make in self._stores:
            put(key, make(last_results))
        for tensor, required in self.captured.switched:
            tensor.requires_grad = required

    def _gradient(self, gradient: Gradient, kept: list[Any]) -> np.ndarray:
        a = self.backend.read_kept(kept.index(gradient.a))
        if gradient.b is None:
            return np.array(a)
        b = self.backend.read_kept(kept.index(gradient.b))
        with np.errstate(all="ignore"):
            return (a.T if gradient.transposed else a) @ b

    def loop(self, steps: int, stacked: Sequence[np.ndarray]) -> list[np.ndarray]:
        """Run one step per entry of the stacked inputs, and stack the results likewise."""
        returned, stored = (
            self._results[: self.captured.returned],
            self._results[self.captured.returned :],
        )
        results = [np.empty((steps, *var.shape), var.dtype) for var in returned]
        size = sum(var.size * var.dtype.itemsize for var in [*self.captured.fed, *stored])
        longest = max(1, _STACKED_BYTES // (1 + size))
        portion = min([longest, *(every for _, every in self.captured.callbacks)])
        is_native, done = self.backend.loop and not self._accumulated, 0
        with self._lock:
            while is_native and done < steps:
                count = min(portion, steps - done)
                rows = slice(done, done + count)
                outputs = [x[rows] for x in results]
                outputs += [np.empty((count, *var.shape), var.dtype) for var in stored]
                ran = self._run_natively(count, [x[rows] for x in stacked], outputs)
                is_native, done = ran == count, done + ran  # a single run then raises the error
            for i in range(done, steps):
                values = self.run([x[i, ...] for x in stacked], raw=True)
                for result, value in zip(results, values, strict=False):
                    result[i] = value
        return results

    def _run_natively(self, count: int, inputs: list[Any], outputs: list[Any]) -> int:
        """Returns how many steps ran, which is fewer if a batch was rejected."""
        undos = [save() for save in self._checkpoints]
        if any(feed.changes_things for feed in self.captured.feeds):
            fed = [self._with_feeds() for _ in range(count)]
            columns = [np.array(column) for column in zip(*fed, strict=True)]
        else:
            columns = [np.repeat([value], count, axis=0) for value in self._with_feeds()]
        ran = self.backend.loop(count, inputs + columns, [*self._own_state()], outputs)
        if ran < count:
            self._reject(undos)
            for _ in range(ran):
                self._with_feeds()
        if ran:
            self._finish(ran, [x[ran - 1, ...].copy() for x in outputs] if self._stores else ())
        return ran

    def stacked_result(self, steps: int, results: list[np.ndarray]) -> Any:
        remaining = iter(results)
        values = [
            leaf.export(next(remaining)) if leaf.convert else np.full(steps, leaf.constant)
            for leaf in self.captured.leaves
        ]
        return refill(self.captured.layout, values)


def _is_aligned(array: Any) -> bool:
    return type(array) is np.ndarray and array.flags.c_contiguous and array.ctypes.data % 64 == 0
