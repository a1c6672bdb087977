"""A tiny data set, and a writer of IDX files that shares nothing with the reader."""

import gzip

import numpy as np
from numpy.testing import assert_array_equal

_rng = np.random.default_rng(0)
ARRAYS = {
    "x_train": _rng.integers(0, 256, (6, 4, 5), dtype=np.uint8),
    "y_train": np.array([0, 1, 2, 2, 1, 0], np.uint8),
    "x_test": _rng.integers(0, 256, (3, 4, 5), dtype=np.uint8),
    "y_test": np.array([2, 0, 1], np.uint8),
}
NAMES = {
    "x_train": "train-images-idx3-ubyte",
    "y_train": "train-labels-idx1-ubyte",
    "x_test": "t10k-images-idx3-ubyte",
    "y_test": "t10k-labels-idx1-ubyte",
}


def idx_header(*shape, code=0x08):
    return bytes([0, 0, code, len(shape)]) + b"".join(size.to_bytes(4, "big") for size in shape)


def idx_bytes(array, code=0x08):
    return idx_header(*array.shape, code=code) + array.tobytes()


def write_folder(folder, spell=str, pack=gzip.compress):
    for role, name in NAMES.items():
        path = folder / spell(name)
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(pack(idx_bytes(ARRAYS[role])))
    return folder


def assert_is_tiny(data, image_shape=(4, 5)):
    for role, array in ARRAYS.items():
        if role.startswith("x"):
            expected = (array.reshape(-1, 20) / 255).astype(np.float32)
        else:
            expected = array.astype(np.int64)
        assert_array_equal(getattr(data, role), expected, strict=True)
        assert getattr(data, role).flags.c_contiguous
        assert getattr(data, role).flags.writeable
    assert (data.classes, data.image_shape) == (3, image_shape)
