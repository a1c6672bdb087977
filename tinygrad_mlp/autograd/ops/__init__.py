"""The operations, by family. Importing a family registers its NumPy functions."""

from . import activations, arithmetic, indexing, logic, products, reductions, selection, shape

__all__ = [
    "activations",
    "arithmetic",
    "indexing",
    "logic",
    "products",
    "reductions",
    "selection",
    "shape",
]
