"""Checks of gradients: hand-written ones against the engine, the engine against differences."""

from .checks import check_backward, gradcheck
from .layers import check_layer
from .report import Report
from .updates import check_update

__all__ = ["Report", "check_backward", "check_layer", "check_update", "gradcheck"]
