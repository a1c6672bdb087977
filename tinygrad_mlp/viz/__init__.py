"""Pictures of the recorded graph."""

from .drawing import Drawing, draw
from .equations import Derivation, derive
from .flow import GradientFlow
from .nan import why_nan

__all__ = ["Derivation", "Drawing", "GradientFlow", "derive", "draw", "why_nan"]
