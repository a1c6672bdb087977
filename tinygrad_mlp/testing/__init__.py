"""Property tests for hand-written backward passes: Hypothesis strategies and one assertion."""

from .assertion import assert_backward_matches
from .strategies import NetworkCase, arrays, labels, networks, shapes, size

__all__ = [
    "NetworkCase",
    "arrays",
    "assert_backward_matches",
    "labels",
    "networks",
    "shapes",
    "size",
]
