"""Checks of gradients: hand-written ones against the engine, the engine against differences."""

from .checks import check_backward, gradcheck
from .report import Report

__all__ = ["Report", "check_backward", "gradcheck"]
