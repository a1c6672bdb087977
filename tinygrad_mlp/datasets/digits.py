"""The bundled 8×8 digits. digits.md has the credit."""

from pathlib import Path

import numpy as np

from .dataset import Dataset


def read_digits() -> Dataset:
    """Every fifth image of each class, in file order, is a test image."""
    table = np.loadtxt(Path(__file__).with_name("digits.csv.gz"), delimiter=",", dtype=np.int64)
    x, y = table[:, :-1].astype(np.float32) / 16, table[:, -1]
    test = np.zeros(len(y), dtype=bool)
    for digit in range(10):
        test[np.flatnonzero(y == digit)[4::5]] = True
    return Dataset(x[~test], y[~test], x[test], y[test], classes=10, image_shape=(8, 8))
