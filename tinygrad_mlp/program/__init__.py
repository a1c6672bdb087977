"""A graph as a flat program: recording it, cleaning it up, and printing it as NumPy."""

from .backward_source import backward_source

__all__ = ["backward_source"]
