"""MNIST's file format: two zero bytes, a type, a rank, the sizes, then big-endian values."""

import gzip
import struct
import zlib
from collections.abc import Mapping
from io import BufferedIOBase
from pathlib import Path

import numpy as np

from .body import read_body
from .dataset import Dataset, Stored, assemble

FILE_NAMES = {
    "x_train": "train-images-idx3-ubyte",
    "y_train": "train-labels-idx1-ubyte",
    "x_test": "t10k-images-idx3-ubyte",
    "y_test": "t10k-labels-idx1-ubyte",
}
DTYPES = {0x08: "u1", 0x09: "i1", 0x0B: ">i2", 0x0C: ">i4", 0x0D: ">f4", 0x0E: ">f8"}
GZIP_MAGIC = b"\x1f\x8b"


def read_idx_files(paths: Mapping[str, Path]) -> Dataset:
    return assemble({role: read_idx(path) for role, path in paths.items()})


def read_idx(path: Path) -> Stored:
    with path.open("rb") as file:
        # Browsers unpack a download and keep its ".gz", so the name does not tell.
        stream = gzip.GzipFile(fileobj=file) if file.peek(2).startswith(GZIP_MAGIC) else file
        try:
            shape, dtype = _read_header(stream, path)
            return Stored(read_body(stream, shape, dtype, str(path)), str(path))
        except (EOFError, gzip.BadGzipFile, zlib.error) as error:
            raise ValueError(
                f"{path} is cut short or damaged ({error}); get a fresh copy"
            ) from error


def _read_header(stream: BufferedIOBase, path: Path) -> tuple[tuple[int, ...], np.dtype]:
    start = stream.read(4)
    if len(start) < 4:
        raise EOFError("it has no header")
    zeros, code, rank = struct.unpack(">HBB", start)
    if zeros != 0 or code not in DTYPES:
        raise ValueError(f"{path} is not an IDX file: it starts with {start!r}; get a fresh copy")
    sizes = stream.read(4 * rank)
    if len(sizes) < 4 * rank:
        raise EOFError("it ends inside its header")
    return struct.unpack(f">{rank}I", sizes), np.dtype(DTYPES[code])
