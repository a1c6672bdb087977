"""A snapshot of all that the user's functions can reach, to be put back in place."""

import functools
import os
import random
import site
import sys
import sysconfig
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from types import BuiltinMethodType, CodeType, FunctionType, MethodType, ModuleType, SimpleNamespace
from typing import Any

import numpy as np

from ..autograd import Tensor
from . import holders
from .holders import Bindings, Entries, Generator, Holder

_LIBRARY_FOLDERS = [sysconfig.get_path("stdlib"), *site.getsitepackages(), site.USER_SITE]
_LIBRARIES = (*(f"{folder}{os.sep}" for folder in _LIBRARY_FOLDERS), "<frozen ")
_NEVER_ENTERED = ("numpy", "builtins", "functools", "tinygrad_mlp")
# These parts of the package make objects that belong to the user.
_MODELS = tuple(f"tinygrad_mlp.{name}" for name in ("nn", "optim", "manual"))
_ATOMS = (str, bytes, int, float, complex, np.generic, type(None))
# Holders are watched on every run, smallest first, up to this total size.
_WATCHED_SIZE = 20_000


class State:
    """Taken when it is made. As a context manager, it restores everything on the way out."""

    def __init__(self, *roots: Any) -> None:
        self.holders: list[Holder] = []
        self.generators = [Generator(np.random), Generator(random)]
        self.scopes: dict[int, tuple[dict[str, Any], set[str]]] = {}
        self._own = {package_of(root) for root in roots}.difference(_NEVER_ENTERED)
        seen: dict[int, Any] = {}
        pending = list(roots)
        while pending:
            value = pending.pop()
            if not isinstance(value, _ATOMS) and id(value) not in seen:
                seen[id(value)] = value
                pending += self._enter(value)
        self._arrays = {id(_base(h.target)) for h in self.holders if isinstance(h, Entries)}
        self.holders.sort(key=lambda holder: holder.size)
        sizes = np.cumsum([holder.size for holder in self.holders])
        self._watched = self.holders[: np.searchsorted(sizes, _WATCHED_SIZE)]
        self._rewinds = 0

    def __enter__(self) -> "State":
        return self

    def __exit__(self, *error: object) -> None:
        self.restore()
        self.reset_generators()

    def changed(self) -> bool:
        return any(holder.changed() for holder in self.holders)

    def restore(self) -> None:
        """Put back everything but the random generators."""
        for holder in self.holders:
            if holder.changed():
                holder.restore()
                if holder not in self._watched:
                    self._watched.append(holder)

    def rewind(self) -> None:
        """Like `restore`, but large things that no run was seen to change are seldom looked at."""
        self._rewinds += 1
        if self._rewinds <= 4 or self._rewinds.bit_count() == 1:
            self.restore()
            return
        for holder in self._watched:
            if holder.changed():
                holder.restore()

    def reset_generators(self) -> None:
        for generator in self.generators:
            generator.restore()

    def rebind(self, substitute: Callable[[Any], Any]) -> None:
        """Bind `substitute(value)` wherever the snapshot has `value`, until the next restore."""

        def replaced(value: Any) -> Any:
            if not isinstance(value, tuple):
                return substitute(value)
            items = [replaced(item) for item in value]
            if all(new is old for new, old in zip(items, value, strict=True)):
                return value
            return getattr(value, "_make", tuple)(items)

        for holder in self.holders:
            if isinstance(holder, Bindings) and not isinstance(holder.target, Tensor):
                for key, old in holder.saved.items():
                    if (new := replaced(old)) is not old:
                        holder.put(key, new)

    def detached(self, value: Any) -> Any:
        """The value, or a copy if restoring would write to it."""
        if isinstance(value, np.ndarray):
            return value.copy() if id(_base(value)) in self._arrays else value
        if isinstance(value, dict):
            return {key: self.detached(item) for key, item in value.items()}
        if type(value) in (list, tuple):
            return type(value)(map(self.detached, value))
        return value

    def is_users(self, value: Any) -> bool:
        """Whether this function, class, module or object is not a library's."""
        if isinstance(value, SimpleNamespace) or package_of(value) in self._own:
            return True
        name = _module_of(value)
        if package_of(value) in _NEVER_ENTERED and not _is_bare(value):
            return name.startswith(_MODELS) and not isinstance(value, FunctionType | ModuleType)
        if isinstance(value, FunctionType):
            return not value.__code__.co_filename.startswith(_LIBRARIES)
        file = getattr(sys.modules.get(name), "__file__", None) or ""
        in_library = file.startswith(_LIBRARIES) or name in sys.builtin_module_names
        return name == "__main__" or _is_bare(value) or not in_library

    def _hold(self, holder: Bindings) -> Iterable[Any]:
        self.holders.append(holder)
        return holder.saved.values()

    def _enter(self, value: Any) -> Iterator[Any]:
        """Remember what the value itself holds, and yield what it leads to."""
        if isinstance(value, np.ndarray):
            if value.flags.writeable:
                self.holders.append(Entries(value))
            if value.dtype == object:
                yield from value.flat
        elif isinstance(value, Tensor):
            self._hold(holders.Slots(value))
            yield value.grad
        elif isinstance(value, Generator.KINDS):
            if not isinstance(value, random.SystemRandom):
                self.generators.append(Generator(value))
        elif isinstance(value, FunctionType):
            yield from self._enter_function(value)
        elif isinstance(value, MethodType):
            yield from (value.__self__, value.__func__)
        elif isinstance(value, functools.partial):
            yield from (value.func, value.args, value.keywords)
        elif isinstance(value, staticmethod | classmethod):
            yield value.__func__
        elif isinstance(value, property):
            yield from (value.fget, value.fset)
        elif isinstance(value, np.vectorize):
            yield value.pyfunc
        elif isinstance(value, type):
            if self.is_users(value):
                yield from self._hold(holders.ClassAttributes(value))
                yield from value.__bases__
        elif not isinstance(value, ModuleType):
            yield from self._enter_object(value)

    def _enter_object(self, value: Any) -> Iterator[Any]:
        if isinstance(value, dict):
            yield from self._hold(holders.Dictionary(value))
        elif isinstance(value, list | deque):
            yield from self._hold(holders.Items(value))
        elif isinstance(value, set):
            self.holders.append(holders.Members(value))
        elif isinstance(value, tuple):
            yield from value
        elif isinstance(value, BuiltinMethodType):  # such as log.append or rng.normal
            yield value.__self__
        if self.is_users(value):
            yield type(value)
            if hasattr(value, "__dict__"):
                yield vars(value)
            if hasattr(type(value), "__slots__"):
                yield from self._hold(holders.Slots(value))

    def _enter_function(self, function: FunctionType) -> Iterator[Any]:
        cells = function.__closure__ or ()
        if not self.is_users(function):  # it may wrap one that is
            yield from (cell.cell_contents for cell in cells if holders.is_filled(cell))
            return
        for cell in cells:
            yield from self._hold(holders.Cell(cell))
        yield from (function.__defaults__, function.__kwdefaults__, vars(function))
        names = names_in(function.__code__)
        scopes = [function.__globals__]
        modules = [function.__globals__.get(name) for name in names]
        scopes += [vars(m) for m in modules if isinstance(m, ModuleType) and self.is_users(m)]
        for scope in scopes:
            _, known = self.scopes.setdefault(id(scope), (scope, set()))
            fresh = sorted(names - known)
            known.update(fresh)
            if fresh:
                yield from self._hold(holders.Globals(scope, fresh))


def names_in(code: CodeType) -> set[str]:
    """The globals and attributes that the code mentions, in its inner functions too."""
    inner = [names_in(constant) for constant in code.co_consts if isinstance(constant, CodeType)]
    return {name for name in code.co_names if not name.startswith("__")}.union(*inner)


def package_of(value: Any) -> str:
    return _module_of(value).partition(".")[0]


def _module_of(value: Any) -> str:
    if isinstance(value, ModuleType):
        return value.__name__
    described = value if isinstance(value, type | FunctionType | MethodType) else type(value)
    return str(described.__module__)


def _is_bare(value: Any) -> bool:
    """Code run by `exec` in a namespace without a name claims to come from builtins."""
    cls = value if isinstance(value, type) else type(value)
    return cls.__module__ == "builtins" and not cls.__flags__ & _IMMUTABLE_TYPE


_IMMUTABLE_TYPE = 1 << 8


def _base(array: np.ndarray) -> Any:
    return array if array.base is None else array.base
