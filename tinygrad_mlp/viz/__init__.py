"""Pictures of the recorded graph."""

from .drawing import Drawing, draw
from .flow import GradientFlow
from .nan import why_nan

__all__ = ["Drawing", "GradientFlow", "draw", "why_nan"]
