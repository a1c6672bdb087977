"""Finds the wrong line of a backward pass, its cause, and a corrected line."""

from .diagnose import diagnose
from .result import Diagnosis

__all__ = ["Diagnosis", "diagnose"]
