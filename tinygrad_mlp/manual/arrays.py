"""Checks on the arrays that come in, so that the rules themselves are only mathematics."""

import re
from collections.abc import Mapping

import numpy as np
from numpy.typing import ArrayLike, DTypeLike


def floats(values: ArrayLike, name: str, dtype: DTypeLike | None = None) -> np.ndarray:
    """`values` as `dtype`. With no dtype, floats stay as they are and integers become float64."""
    array = np.asarray(values)
    if array.dtype.kind not in "biuf":
        raise TypeError(f"{name} must hold real numbers, not {array.dtype}")
    if dtype is None:
        dtype = array.dtype if array.dtype.kind == "f" else np.float64
    return array.astype(dtype, copy=False)


def matrix(values: ArrayLike, name: str, dtype: DTypeLike | None = None) -> np.ndarray:
    array = floats(values, name, dtype)
    if array.ndim != 2 or array.size == 0:
        hint = "; write one sample as a row, x[None]" if array.ndim == 1 else ""
        raise ValueError(f"{name} must be a non-empty matrix, but has shape {array.shape}{hint}")
    return array


def shaped(values: ArrayLike, name: str, shape: tuple[int, ...], dtype: DTypeLike) -> np.ndarray:
    """`values` as `dtype`, in exactly `shape`: broadcasting would hide a slip."""
    array = floats(values, name, dtype)
    if array.shape != shape:
        raise ValueError(f"{name} must have shape {shape}, but has shape {array.shape}")
    return array


def split_state_dict(
    state: Mapping[str, ArrayLike],
) -> tuple[list[ArrayLike], list[ArrayLike | None]]:
    """The weights and biases, layer by layer, in the state dict of an `nn.MLP`."""
    depth = sum(1 for key in state if re.fullmatch(r"layers\.\d+\.W", key))
    known = {f"layers.{k}.{name}" for k in range(depth) for name in "Wb"}
    if not state or not known.issuperset(state):
        raise ValueError(
            "expected the keys of an nn.MLP (layers.0.W, layers.0.b, layers.1.W, ...), "
            f"but got {list(state)}"
        )
    weights = [state[f"layers.{k}.W"] for k in range(depth)]
    biases = [state.get(f"layers.{k}.b") for k in range(depth)]
    return weights, biases
