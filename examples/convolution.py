"""A convolution from sliding_window_view and einsum learns the filter that made its targets."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

import tinygrad_mlp as tm


def convolve(images, kernel):
    windows = sliding_window_view(images, kernel.shape, axis=(1, 2))
    return np.einsum("nhwij,ij->nhw", windows, kernel)


def loss(kernel, images):
    return np.mean((convolve(images, kernel) - edges) ** 2)


images = np.random.default_rng(0).normal(size=(8, 10, 10))
across = images[:, :, 2:] - images[:, :, :-2]
edges = across[:, :-2] + 2 * across[:, 1:-1] + across[:, 2:]  # Sobel's filter, by slices

kernel = np.zeros((3, 3))
for _ in range(60):
    kernel -= 0.3 * tm.grad(loss)(kernel, images)

np.testing.assert_allclose(kernel, [[-1, 0, 1], [-2, 0, 2], [-1, 0, 1]], atol=1e-6)
print("The learned filter:", kernel.round(3) + 0, sep="\n")

# The gradient flows to the images too: an inner pixel is seen once by each entry of a filter.
seen = tm.grad(lambda images: convolve(images, np.ones((3, 3))).sum())(images)
np.testing.assert_allclose(seen[:, 2:-2, 2:-2], 9)
