"""The kinds of thing that hold state. Each remembers its contents and puts them back in place."""

import contextlib
import random
from types import CellType, MemberDescriptorType
from typing import Any

import numpy as np

MISSING: Any = object()


class Holder:
    size = 1  # roughly, the cost of looking for a change

    def changed(self) -> bool:
        raise NotImplementedError

    def restore(self) -> None:
        raise NotImplementedError


class Bindings(Holder):
    """Values under keys, told apart by identity. This base class holds a whole dict."""

    def __init__(self, target: Any) -> None:
        self.target = target
        self.saved = self.read()
        self.size = 50 * len(self.saved)

    def read(self) -> dict[Any, Any]:
        return dict(self.target)

    def put(self, key: Any, value: Any) -> None:
        self.target[key] = value

    def remove(self, key: Any) -> None:
        del self.target[key]

    def changed(self) -> bool:
        now = self.read()
        same_keys = list(now) == list(self.saved)
        return not same_keys or any(now[key] is not old for key, old in self.saved.items())

    def restore(self) -> None:
        now = self.read()
        for key in now.keys() - self.saved.keys():
            self.remove(key)
        for key, value in self.saved.items():
            if now.get(key, MISSING) is not value:
                self.put(key, value)


class Dictionary(Bindings):
    def restore(self) -> None:
        self.target.clear()  # so that the order comes back too
        for key, value in self.saved.items():
            self.put(key, value)


class Globals(Bindings):
    """Only the names that the user's code mentions."""

    def __init__(self, target: dict[str, Any], names: list[str]) -> None:
        self.names = names
        super().__init__(target)

    def read(self) -> dict[Any, Any]:
        return {name: self.target[name] for name in self.names if name in self.target}


class Items(Bindings):
    """A list or a deque."""

    def read(self) -> dict[Any, Any]:
        return dict(enumerate(self.target))

    def restore(self) -> None:
        self.target.clear()
        self.target.extend(self.saved.values())


class Cell(Bindings):
    def read(self) -> dict[Any, Any]:
        return {0: self.target.cell_contents} if is_filled(self.target) else {}

    def put(self, key: Any, value: Any) -> None:
        self.target.cell_contents = value

    def remove(self, key: Any) -> None:
        del self.target.cell_contents


class ClassAttributes(Bindings):
    def read(self) -> dict[Any, Any]:
        return dict(vars(self.target))

    def put(self, key: Any, value: Any) -> None:
        type.__setattr__(self.target, key, value)

    def remove(self, key: Any) -> None:
        type.__delattr__(self.target, key)


class Slots(Bindings):
    def __init__(self, target: Any) -> None:
        self.slots = {
            name: slot
            for cls in type(target).__mro__
            if "__slots__" in vars(cls)
            for name, slot in vars(cls).items()
            if isinstance(slot, MemberDescriptorType)
        }
        super().__init__(target)

    def read(self) -> dict[Any, Any]:
        found = {}
        for name, slot in self.slots.items():
            with contextlib.suppress(AttributeError):
                found[name] = slot.__get__(self.target)
        return found

    def put(self, key: Any, value: Any) -> None:
        self.slots[key].__set__(self.target, value)

    def remove(self, key: Any) -> None:
        self.slots[key].__delete__(self.target)


class Members(Holder):
    def __init__(self, target: set[Any]) -> None:
        self.target, self.saved, self.size = target, set(target), 50 * len(target)

    def changed(self) -> bool:
        return self.target != self.saved

    def restore(self) -> None:
        self.target.clear()
        self.target.update(self.saved)


class Entries(Holder):
    def __init__(self, target: np.ndarray) -> None:
        self.target, self.saved, self.size = target, target.copy(), target.size

    def changed(self) -> bool:
        return self.target.shape != self.saved.shape or (
            self.target.tobytes() != self.saved.tobytes()  # NaN equals itself here
        )

    def restore(self) -> None:
        if self.target.shape != self.saved.shape:
            self.target.resize(self.saved.shape, refcheck=False)
        if self.target.flags.writeable:
            self.target[...] = self.saved


class Generator(Holder):
    """A source of random numbers, which is as quick to reset as to compare."""

    KINDS = (random.Random, np.random.RandomState, np.random.Generator)

    def __init__(self, target: Any) -> None:
        if isinstance(target, np.random.Generator):
            bits, state = target.bit_generator, target.bit_generator.state
            self.reset = lambda: setattr(bits, "state", state)
        elif hasattr(target, "get_state"):
            legacy = target.get_state(legacy=False)
            self.reset = lambda: target.set_state(legacy)
        else:
            python = target.getstate()
            self.reset = lambda: target.setstate(python)

    def restore(self) -> None:
        self.reset()


def is_filled(cell: CellType) -> bool:
    return cell != CellType()  # an empty cell equals only another empty one
