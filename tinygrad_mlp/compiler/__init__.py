"""tm.jit: traces a step once, and runs it as a flat program."""

from .jit import Jit, jit

__all__ = ["Jit", "jit"]
