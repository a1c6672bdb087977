"""The decorator: finds the compiled step that fits a call, or traces a new one."""

import functools
import inspect
import sys
import warnings
from collections.abc import Callable
from types import MethodType
from typing import Any

import numpy as np
from numpy import ndarray

from ..autograd.access import is_live, value_of
from ..autograd.feeds import tracer
from ..autograd.graph import is_recording, pause
from ..autograd.levels import open_level
from ..autograd.numpy_api.tables import is_pandas, refuse_reordered
from ..autograd.tensor import Tensor, as_real_array, wrap
from ..support.tree import leaves, named_leaves, refill
from ..usercode.cells import located
from .capture.refusal import Refused, users_frame
from .capture.step import capture
from .capture.turns import choosing
from .capture.watch import no_collection
from .compiled import Compiled, has_numba

BACKENDS = ("numpy", "numba")
# Each compiled step holds its buffers, so the oldest are dropped.
_MOST_SIGNATURES, _MOST_VARIANTS = 32, 4
# Two modes, a short last batch and the like make a few traces. This many make a habit.
_MANY_TRACES = 10


def jit(function: Callable[..., Any] | None = None, *, backend: str | None = None) -> Any:
    """Compile a training step, or a pure function of arrays.

    `backend` is "numpy" or "numba". The default is Numba, if it is installed and suits the step.

    >>> slope = tm.jit(tm.grad(lambda x: np.sum(x**2)), backend="numpy")
    >>> slope(np.array([1.0, 2.0]))
    array([2., 4.])
    """
    if backend is not None and backend not in BACKENDS:
        raise ValueError(f"backend is 'numpy' or 'numba', not {backend!r}")
    if backend == "numba" and not has_numba():
        raise RuntimeError(
            "the Numba back end needs the `fast` extra: pip install numba scipy, "
            'or pass backend="numpy"'
        )
    if function is None:
        return functools.partial(jit, backend=backend)
    if not callable(function):
        raise TypeError(f"tm.jit takes a function, not a {type(function).__name__}")
    return Jit(function, backend)


def _argument_names(function: Callable[..., Any], args: Any, kwargs: Any) -> list[str]:
    """One for each leaf of the arguments."""
    try:
        by_position = inspect.signature(function).bind_partial(*args).arguments
    except (TypeError, ValueError):
        by_position = {"args": args}
    return list(named_leaves(by_position | kwargs))


class _Same:
    """An argument that is no array, compared by identity."""

    def __init__(self, thing: Any) -> None:
        self.thing = thing

    def __hash__(self) -> int:
        return id(self.thing)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _Same) and other.thing is self.thing


class _Methods:
    """The compiled methods of one object. A copy of the object does not share them."""

    __slots__ = ("bound", "owner")

    def __init__(self, owner: Any = None) -> None:
        self.owner = owner
        self.bound: dict[Jit, Jit] = {}

    def __reduce__(self) -> tuple[Any, ...]:
        return _Methods, ()


class Jit:
    def __init__(self, function: Callable[..., Any], backend: str | None) -> None:
        functools.update_wrapper(self, function, updated=())
        self._function, self._backend = function, backend
        self._cache: dict[object, list[Compiled]] = {}
        self._last: Compiled | None = None
        self._updated: set[Tensor] = set()  # arguments that the step also holds, and updates
        self._floats_vary = True  # until the step turns out to need a float's value in Python
        self._packages: set[str] = set()  # the installed ones whose code the step runs
        self._traces = 0

    def __get__(self, owner: Any, kind: Any = None) -> Any:
        """As a method, each object gets a compiled step of its own."""
        if owner is None:
            return self
        try:
            methods = owner.__dict__.get("__compiled__")
        except AttributeError:
            raise TypeError(
                'a compiled method needs "__dict__" in its class\'s __slots__'
            ) from None
        if methods is None or methods.owner is not owner:
            methods = owner.__dict__["__compiled__"] = _Methods(owner)
        if self not in methods.bound:
            methods.bound[self] = Jit(MethodType(self._function, owner), self._backend)
        return methods.bound[self]

    def __reduce__(self) -> Any:
        """A copy is compiled afresh. A decorated function goes by its name, as others do."""
        name = getattr(self._function, "__qualname__", "")
        if getattr(sys.modules.get(self.__module__), name, None) is self:
            return name
        return Jit, (self._function, self._backend)

    def __repr__(self) -> str:
        name = getattr(self._function, "__name__", type(self._function).__name__)
        if self._last is None:
            return f"<tm.jit of {name}: not compiled until its first call>"
        traces = f"{self._traces} trace{'s' * (self._traces > 1)}"
        return f"<tm.jit of {name}: {self.backend} back end, {traces}; see .source>"

    @property
    def source(self) -> str:
        """The program that was generated for the latest call."""
        return self._latest().backend.source

    @property
    def backend(self) -> str:
        """The back end that ran the latest call."""
        return self._latest().backend.name

    def _latest(self) -> Compiled:
        if self._last is None:
            raise RuntimeError("nothing is compiled yet: call the function once, to give it shapes")
        return self._last

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        if tracer.get() is not None or open_level.get() is not None:
            return self._function(*args, **kwargs)  # the outer function records it
        key: list[Any] = [pause.get() is None or is_recording()]
        for x in args:  # a comprehension would cost a call
            key.append((x.shape, x.dtype) if type(x) is ndarray else None)
        last = self._last
        if last and not kwargs and key == last.key and not last.what_changed():
            return last.run(args)
        tensors = [x for x in leaves((args, kwargs)) if isinstance(x, Tensor)]
        if any(is_live(x) and not x.is_leaf for x in tensors):
            return self._function(*args, **kwargs)  # its gradient must reach the caller's graph
        compiled, inputs = self._prepare(args, kwargs)
        return compiled.run(inputs)

    def _is_input(self, x: Any) -> bool:
        if isinstance(x, Tensor):
            return not x.requires_grad and x not in self._updated
        return isinstance(x, np.ndarray | np.number) or (type(x) is float and self._floats_vary)

    def _prepare(self, args: Any, kwargs: Any) -> tuple[Compiled, list[Any]]:
        # Each collection would walk through all the operations so far, and find no garbage.
        with choosing, no_collection():
            return self._choose(args, kwargs)

    def _choose(self, args: Any, kwargs: Any) -> tuple[Compiled, list[Any]]:
        given = leaves((args, kwargs))
        refuse_reordered(filter(is_pandas, given))
        given = [
            as_real_array(x, copy=False) if isinstance(x, np.ndarray) or is_pandas(x) else x
            for x in given
        ]
        arguments = refill((args, kwargs), given)
        key: tuple[Any, ...] = (is_recording(), *map(self._signature, given))
        if kwargs or list(map(id, given)) != list(map(id, arguments[0])):  # nested arguments
            key += (repr(refill(arguments, [0] * len(given))),)
        variants = self._cache.pop(key, [])
        self._cache[key] = variants
        compiled = next((variant for variant in variants if not variant.what_changed()), None)
        if compiled is None:
            self._traces += 1
            if self._traces == _MANY_TRACES:
                self._warn(variants, key, arguments)
            try:
                captured = capture(self._function, arguments, self._is_input, self._packages)
            except Refused:
                if not self._floats_vary or float not in map(type, given):
                    raise
                self._floats_vary = False
                return self._choose(args, kwargs)
            compiled = Compiled(captured, self._backend, list(key))
        inputs = list(filter(self._is_input, given))
        tensors = [x for x in inputs if isinstance(x, Tensor)]
        if tensors and (updated := set(tensors).intersection(compiled.written)):
            self._updated |= updated
            return self._choose(args, kwargs)
        if compiled not in variants:
            variants[:] = [compiled, *variants[: _MOST_VARIANTS - 1]]
            if len(self._cache) > _MOST_SIGNATURES:
                del self._cache[next(iter(self._cache))]
        self._last = compiled
        return compiled, [value_of(x) if isinstance(x, Tensor) else x for x in inputs]

    def _warn(self, variants: list[Compiled], key: tuple[Any, ...], arguments: Any) -> None:
        if self._last is None:  # each attempt was refused
            return
        if variants:
            reason = (
                f"{variants[0].what_changed()} has changed. Pass what changes as a float or an "
                "array, or keep it in a Tensor"
            )
        else:
            names = _argument_names(self._function, *arguments)
            pairs = zip(names, key[1:], self._last.key[1:], strict=False)
            name = next((f"the argument `{n}`" for n, a, b in pairs if a != b), "an argument")
            reason = (
                f"{name} has a new shape, dtype or value. Pad batches to a few shapes, and pass a "
                "number that changes as a float, on which the step does not branch"
            )
        title = getattr(self._function, "__name__", "a step")
        frame = users_frame(sys._getframe())
        warnings.warn_explicit(
            f"tm.jit is tracing {title} for the {_MANY_TRACES}th time, and a trace takes as long "
            f"as many eager calls. This time, {reason}.",
            UserWarning,
            *located(frame.f_code, frame.f_lineno),
        )

    def _signature(self, x: Any) -> Any:
        if type(x) is np.ndarray:
            return x.shape, x.dtype
        if self._is_input(x):
            return type(x), np.shape(x), getattr(x, "dtype", None)
        return (type(x), repr(x)) if isinstance(x, int | float | str | np.generic) else _Same(x)

    def loop(self, *stacked: Any) -> Any:
        """One call per entry of the arguments' first axis. Returns the results, stacked."""
        if not stacked:
            raise TypeError("loop needs an array with one entry per step")
        arrays = [
            as_real_array(x.numpy() if isinstance(x, Tensor) else x, copy=False) for x in stacked
        ]
        lengths = {len(x) if x.ndim else 0 for x in arrays}
        if len(lengths) > 1 or 0 in lengths:
            shapes = " and ".join(str(x.shape) for x in arrays)
            raise ValueError(
                f"loop needs one entry per step in every argument, but got shapes {shapes}"
            )
        steps, done, parts = lengths.pop(), 0, []
        while done < steps:
            first = [
                wrap(x[done, ...]) if isinstance(s, Tensor) else x[done, ...]
                for x, s in zip(arrays, stacked, strict=True)
            ]
            compiled, _ = self._prepare(tuple(first), {})
            # A step may leave the next one a new .grad or requires_grad to start from.
            captured = compiled.captured
            is_first = not done and any(was_none for _, was_none in captured.grad_was_none)
            count = 1 if is_first or captured.switched else steps - done
            parts.append(compiled.loop(count, [x[done : done + count] for x in arrays]))
            done += count
        if len(parts) > 1:
            parts = [[np.concatenate(pieces) for pieces in zip(*parts, strict=True)]]
        return compiled.stacked_result(steps, parts[0])
