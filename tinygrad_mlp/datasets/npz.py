"""NumPy's .npz archives, as Keras saves MNIST.

`np.load` allocates whatever a header claims, so only the headers are left to NumPy.
"""

import zipfile
import zlib
from pathlib import Path
from tokenize import TokenError
from typing import IO

import numpy as np
from numpy.lib import format as npy

from .body import read_body
from .dataset import ROLES, Dataset, Stored, assemble


def read_npz(path: Path) -> Dataset:
    with path.open("rb") as file:
        try:
            with zipfile.ZipFile(file) as archive:
                members = {role: _member(archive, role, path) for role in ROLES}
                parts = {role: _read_member(archive, name, path) for role, name in members.items()}
        # zipfile raises RuntimeError for encryption and for unknown compression.
        except (zipfile.BadZipFile, zlib.error, EOFError, OSError, RuntimeError) as error:
            raise ValueError(
                f"{path} is cut short, damaged or not an .npz file ({error}); "
                "get a fresh copy, or save it with np.savez"
            ) from error
    return assemble(parts)


def _member(archive: zipfile.ZipFile, role: str, path: Path) -> str:
    names = [name for name in archive.namelist() if name.lower() == f"{role}.npy"]
    if len(names) != 1:
        held = [name.removesuffix(".npy") for name in archive.namelist()[:20]]
        raise ValueError(
            f"{path} has {'more than one' if names else 'no'} array {role}: "
            f"it must hold {', '.join(ROLES)}, but holds {held}"
        )
    return names[0]


def _read_member(archive: zipfile.ZipFile, name: str, path: Path) -> Stored:
    origin = f"{name[: -len('.npy')]} in {path}"
    with archive.open(name) as stream:
        shape, fortran_order, dtype = _read_header(stream, origin)
        if dtype.kind not in "biuf":
            raise ValueError(
                f"{origin} has dtype {dtype}: save it as an array of real numbers "
                "(pickled objects are never loaded)"
            )
        if fortran_order:
            return Stored(read_body(stream, shape[::-1], dtype, origin).T, origin)
        return Stored(read_body(stream, shape, dtype, origin), origin)


def _read_header(stream: IO[bytes], origin: str) -> tuple[tuple[int, ...], bool, np.dtype]:
    try:
        if npy.read_magic(stream) == (1, 0):
            return npy.read_array_header_1_0(stream)
        return npy.read_array_header_2_0(stream)
    except (ValueError, TypeError, SyntaxError, TokenError) as error:
        raise ValueError(f"{origin} has a damaged header; get a fresh copy") from error
