"""Reading the values that follow a header, without trusting the header."""

import math
from io import BufferedIOBase
from typing import IO

import numpy as np

MAX_VALUES = 1_000_000_000  # 4 GB as float32; MNIST's largest file has 47 million
CHUNK_BYTES = 1 << 20


def read_body(
    stream: IO[bytes] | BufferedIOBase, shape: tuple[int, ...], dtype: np.dtype, origin: str
) -> np.ndarray:
    """The rest of `stream`, which must be exactly an array of `shape`, in C order.

    Memory grows with what the stream really holds, never with what the header claims.
    """
    if min(shape, default=1) <= 0:
        raise ValueError(f"{origin} is empty: its header gives the shape {shape}")
    count = math.prod(shape)
    if count > MAX_VALUES or len(shape) > 8:
        raise ValueError(
            f"{origin} is damaged or too large: its header claims the shape {shape}, "
            f"and the limit is {MAX_VALUES:,} values in 8 dimensions"
        )
    size = count * dtype.itemsize
    body = bytearray()
    while len(body) <= size and (chunk := stream.read(CHUNK_BYTES)):
        body += chunk
    if len(body) < size:
        raise ValueError(
            f"{origin} is cut short: its header claims the shape {shape}, or {size:,} bytes, "
            f"but only {len(body):,} follow; get a fresh copy"
        )
    if len(body) > size:
        raise ValueError(
            f"{origin} is damaged: it holds more than the shape {shape} in its header; "
            "get a fresh copy"
        )
    return np.frombuffer(body, dtype).reshape(shape)
