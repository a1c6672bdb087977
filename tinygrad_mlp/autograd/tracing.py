"""What the engine, layers and optimizers need to know of the compiler, which sits above them."""

from collections.abc import Callable
from contextvars import ContextVar
from typing import Any

from .primitive import Value

# The compiler's tracer, while it runs a step on symbols instead of arrays.
tracer: ContextVar[Any] = ContextVar("tracer", default=None)


def feed(function: Callable[[], Value]) -> Value:
    """`function()`. A compiled step calls it anew before every step, in order.

    This is for what must happen in Python each time: a random mask, a count, a schedule.
    """
    active = tracer.get()
    return function() if active is None else active.feed(function, changes_things=True)


def setting(function: Callable[[], Value]) -> Value:
    """Like `feed`, for a function that only reads, such as a learning rate."""
    active = tracer.get()
    return function() if active is None else active.feed(function, changes_things=False)


def example_of(x: Value) -> Value:
    """The array that a symbol stood for while it was traced, or `x` itself."""
    return x._value if is_symbol(x) else x


class Lazy:
    """A `.grad` that is worked out only if somebody reads it."""

    __slots__ = ("resolve",)

    def __init__(self, resolve: Callable[[], Value]) -> None:
        self.resolve = resolve


def is_symbol(x: Value) -> bool:
    return getattr(type(x), "_is_symbol", False)
