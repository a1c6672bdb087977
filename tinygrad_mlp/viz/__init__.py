"""Pictures of the recorded graph."""

from .drawing import Drawing, draw

__all__ = ["Drawing", "draw"]
