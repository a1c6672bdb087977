"""Affine warps of images, by bilinear interpolation. Outside the image, pixels are zero."""

import numpy as np

from ..primitive import Primitive, Value

Size = tuple[int, int]
_IMAGES_AT_A_TIME = 64  # so that the index arrays stay in the processor's cache


def _sources(matrices: Value, size: Size) -> tuple[Value, Value, Value]:
    """Where each pixel comes from, in images with a border: a flat index, and two fractions."""
    height, width = size
    half = (np.array([[height], [width]], matrices.dtype) - 1) / 2
    centred = np.indices(size, matrices.dtype).reshape(2, -1) - half
    places = matrices[:, :, :2] @ centred + (matrices[:, :, 2:] + 1) * half + 1
    rows, columns = places[:, 0].clip(0, height + 1), places[:, 1].clip(0, width + 1)
    top, left = np.floor(rows), np.floor(columns)
    first = np.arange(len(matrices))[:, None] * ((height + 3) * (width + 3))
    return (top * (width + 3) + left).astype(np.intp) + first, rows - top, columns - left


def _warp(x: Value, matrices: Value, size: Size) -> Value:
    images, result = x.reshape(-1, *size), np.empty((len(x), size[0] * size[1]), x.dtype)
    for start in range(0, len(x), _IMAGES_AT_A_TIME):
        some = slice(start, start + _IMAGES_AT_A_TIME)
        bordered = np.zeros((len(images[some]), size[0] + 3, size[1] + 3), x.dtype)
        bordered[:, 1:-2, 1:-2] = images[some]
        index, down, across = _sources(matrices[some], size)
        a, b, c, d = (bordered.ravel()[k:].take(index) for k in (0, 1, size[1] + 3, size[1] + 4))
        upper, lower = a + across * (b - a), c + across * (d - c)
        result[some] = upper + down * (lower - upper)
    return result.reshape(x.shape)


def _unwarp(g: Value, matrices: Value, size: Size) -> Value:
    """The transpose of the warp: each pixel goes back to the four that it was mixed from."""
    index, down, across = _sources(matrices, size)
    bordered = np.zeros((len(g), size[0] + 3, size[1] + 3), g.dtype)
    for row, vertical in ((0, 1 - down), (size[1] + 3, down)):
        for column, horizontal in ((0, 1 - across), (1, across)):
            share = g.reshape(index.shape) * vertical * horizontal
            np.add.at(bordered.reshape(-1), index + row + column, share)
    return bordered[:, 1:-2, 1:-2].reshape(g.shape).copy()


warp: Primitive = Primitive(
    "warp", _warp, [lambda g, out, x, m, size: unwarp(g, m, size=size), None]
)
unwarp: Primitive = Primitive(
    "unwarp", _unwarp, [lambda g, out, x, m, size: warp(g, m, size=size), None]
)
