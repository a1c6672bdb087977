"""Whether operations are recorded, and inside which module. Both are per thread and per task."""

import functools
import inspect
import sys
import threading
from collections.abc import AsyncGenerator, Callable, Generator, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, TypeVar, cast

Function = TypeVar("Function", bound=Callable[..., Any])

# One call of a module: (the enclosing scope, the module's class name). Compare with `is`.
Scope = tuple[Any, str]
scope: ContextVar[Scope | None] = ContextVar("scope", default=None)

# Who paused recording. A new task inherits its parent's variables, but not its pause.
paused_by: ContextVar[tuple[object, Any] | None] = ContextVar("paused_by", default=None)


def _thread_or_task() -> object:
    asyncio = sys.modules.get("asyncio")
    loop = asyncio and asyncio._get_running_loop()
    return (asyncio and loop and asyncio.current_task(loop)) or threading.get_ident()


def is_recording() -> bool:
    pause = paused_by.get()
    return pause is None or pause[0] != _thread_or_task()


@contextmanager
def recording(on: bool = True) -> Iterator[None]:
    """Switch recording on or off, whatever it was outside."""
    token = paused_by.set(None if on else (_thread_or_task(), None))
    try:
        yield
    finally:
        paused_by.reset(token)


class no_grad:
    """Record nothing inside this block, or inside the function that it decorates."""

    def __new__(cls, function: Callable[..., Any] | None = None) -> Any:
        block = super().__new__(cls)
        return block if function is None else block(function)

    def __enter__(self) -> None:
        paused_by.set((_thread_or_task(), paused_by.get()))

    def __exit__(self, *error: object) -> None:
        pause = paused_by.get()
        paused_by.set(pause and pause[1])

    def __call__(self, function: Function) -> Function:
        def plain(*args: Any, **kwargs: Any) -> Any:
            with self:
                return function(*args, **kwargs)

        async def coroutine(*args: Any, **kwargs: Any) -> Any:
            with self:
                return await function(*args, **kwargs)

        # A generator's caller records as usual while the generator is suspended.
        def generator(*args: Any, **kwargs: Any) -> Generator[Any, Any, Any]:
            steps = function(*args, **kwargs)
            resume, sent = steps.send, None
            while True:
                try:
                    with self:
                        item = resume(sent)
                except StopIteration as stop:
                    return stop.value
                try:
                    resume, sent = steps.send, (yield item)
                except BaseException as error:
                    resume, sent = steps.throw, error

        async def async_generator(*args: Any, **kwargs: Any) -> AsyncGenerator[Any, Any]:
            steps = function(*args, **kwargs)
            resume, sent = steps.asend, None
            while True:
                try:
                    with self:
                        item = await resume(sent)
                except StopAsyncIteration:
                    return
                try:
                    resume, sent = steps.asend, (yield item)
                except BaseException as error:
                    resume, sent = steps.athrow, error

        wrapper: Callable[..., Any] = plain
        if inspect.isgeneratorfunction(function):
            wrapper = generator
        elif inspect.iscoroutinefunction(function):
            wrapper = coroutine
        elif inspect.isasyncgenfunction(function):
            wrapper = async_generator
        return cast(Function, functools.wraps(function)(wrapper))
