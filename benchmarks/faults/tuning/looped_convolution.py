"""A convolution written with loops, then ReLU and a linear readout."""

import numpy as np


def convolve(image, kernel):
    k = len(kernel)
    result = np.zeros((image.shape[0] - k + 1, image.shape[1] - k + 1))
    for i, j in np.ndindex(result.shape):
        result[i, j] = np.sum(image[i : i + k, j : j + k] * kernel)
    return result


def loss(image, kernel, readout, wanted):
    features = np.maximum(convolve(image, kernel), 0).ravel()
    return 0.5 * np.sum((readout @ features - wanted) ** 2)


def backward(image, kernel, readout, wanted):
    k = len(kernel)
    fmap = convolve(image, kernel)
    features = np.maximum(fmap, 0).ravel()
    miss = readout @ features - wanted
    d_map = (readout.T @ miss).reshape(fmap.shape)
    d_map = d_map * (fmap > 0)
    d_kernel = np.zeros(kernel.shape)
    d_image = np.zeros(image.shape)
    for r in range(fmap.shape[0]):
        for c in range(fmap.shape[1]):
            d_kernel += d_map[r, c] * image[r : r + k, c : c + k]
            d_image[r : r + k, c : c + k] += d_map[r, c] * kernel
    return {"image": d_image, "kernel": d_kernel, "readout": np.outer(miss, features)}


rng = np.random.default_rng(14)
inputs = {
    "image": rng.normal(size=(5, 5)),
    "kernel": rng.normal(size=(3, 3)),
    "readout": rng.normal(0, 0.4, (2, 9)),
    "wanted": rng.normal(size=2),
}

FAULTS = [
    ("d_map = d_map * (fmap > 0)", "d_map = d_map", "missing-factor"),
    ("d_map = d_map * (fmap > 0)", "d_map = d_map * (d_map > 0)", "wrong-argument"),
    (
        "d_kernel += d_map[r, c] * image[r : r + k, c : c + k]",
        "d_kernel += d_map[c, r] * image[r : r + k, c : c + k]",
        "transpose",
    ),
    (
        "d_image[r : r + k, c : c + k] += d_map[r, c] * kernel",
        "d_image[r : r + k, c : c + k] = d_map[r, c] * kernel",
        "missing-path",
    ),
    (
        'return {"image": d_image, "kernel": d_kernel, "readout": np.outer(miss, features)}',
        'return {"image": d_image, "kernel": d_kernel, "readout": np.outer(features, miss)}',
        "shape",
    ),
]
