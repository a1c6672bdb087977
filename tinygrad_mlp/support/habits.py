"""Gives each of PyTorch's spellings an error that names ours.

A class gets one attribute per spelling, which raises. A `__getattr__` would do the same, but it
keeps Python from speeding up the lookup of every other attribute.
"""

import functools
import inspect
import sys
from collections.abc import Callable, Iterable
from contextlib import suppress
from typing import Any, NoReturn

from .spellings import ATTRIBUTES, refuse_keywords


def refuse_attribute(owner: str, name: str, subject: str | None = None) -> NoReturn:
    message = f"{subject or f'module {owner!r}'} has no attribute {name!r}"
    if advice := ATTRIBUTES[owner].get(name):
        # With no name, Python adds no guess of its own.
        raise AttributeError(f"{message}: {advice}", name=None)
    raise AttributeError(message)


class _Missing:
    """It has no `__set__`, so an object may still have an attribute of this name."""

    def __init__(self, owner: type, name: str) -> None:
        self.owner, self.name = owner, name

    def __get__(self, instance: Any, kind: type) -> Any:
        with suppress(AttributeError):  # a later base class may have it
            return getattr(super(self.owner, kind if instance is None else instance), self.name)
        refuse_attribute(self.owner.__name__, self.name, repr(kind.__name__))


def _real_names(self: Any) -> list[str]:
    """For `dir`, and so for completion in an editor."""
    names = object.__dir__(self)
    return [x for x in names if not isinstance(inspect.getattr_static(self, x, None), _Missing)]


def _naming_keywords(init: Callable[..., None]) -> Callable[..., None]:
    @functools.wraps(init)
    def checked(self: Any, *args: Any, **kwargs: Any) -> None:
        try:
            init(self, *args, **kwargs)
        except TypeError:
            taken = inspect.signature(init).parameters
            refuse_keywords(type(self).__name__, [key for key in kwargs if key not in taken])
            raise

    return checked


def advise_on(*owners: Any) -> None:
    """Of classes, and of modules by name, refuse what `ATTRIBUTES` lists, with its advice."""
    for owner in owners:
        if isinstance(owner, str):
            vars(sys.modules[owner])["__getattr__"] = functools.partial(refuse_attribute, owner)
            continue
        for name in ATTRIBUTES[owner.__name__]:
            if not hasattr(owner, name):
                setattr(owner, name, _Missing(owner, name))
        owner.__dir__ = _real_names


def advise_on_keywords(members: Iterable[Any]) -> None:
    """Of the classes among them, and of their bases, refuse PyTorch's keywords with advice."""
    kind: Any
    for kind in {base for x in members if isinstance(x, type) for base in x.__mro__[:-1]}:
        if "__init__" in vars(kind):
            kind.__init__ = _naming_keywords(kind.__init__)
