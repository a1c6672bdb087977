"""A convolution written as loops over filters and positions."""

import numpy as np


def convolve(image, filters, bias):
    maps = [
        [[np.sum(image[i : i + 2, j : j + 2] * kernel) for j in range(3)] for i in range(3)]
        for kernel in filters
    ]
    return (
        np.stack([np.stack([np.stack(row) for row in rows]) for rows in maps]) + bias[:, None, None]
    )


def loss(image, target, filters, bias):
    return 0.5 * np.sum((np.tanh(convolve(image, filters, bias)) - target) ** 2)


def backward(image, target, filters, bias):
    out = np.tanh(convolve(image, filters, bias))
    dconv = (out - target) * (1 - out**2)
    dimage = np.zeros(image.shape)
    dfilters = np.zeros(filters.shape)
    for f in range(len(filters)):
        for i in range(3):
            for j in range(3):
                patch = image[i : i + 2, j : j + 2]
                dfilters[f] += dconv[f, i, j] * patch
                dimage[i : i + 2, j : j + 2] += dconv[f, i, j] * filters[f]
    dbias = dconv.sum(axis=(1, 2))
    return {"image": dimage, "filters": dfilters, "bias": dbias}


rng = np.random.default_rng(9)
inputs = {
    "image": rng.normal(0, 0.7, (4, 4)),
    "target": rng.normal(0, 0.7, (2, 3, 3)),
    "filters": rng.normal(0, 0.7, (2, 2, 2)),
    "bias": rng.normal(0, 0.7, 2),
}

FAULTS = [
    ("j + 2] += dconv", "j + 2] = dconv", "missing-path"),
    ("dfilters[f] +=", "dfilters[f] -=", "sign"),
    ("* filters[f]", "* filters[f].T", "transpose"),
    ("dconv.sum(axis=(1, 2))", "dconv.mean(axis=(1, 2))", "reduction"),
    ("(out - target) * (1 - out**2)", "out - target", "missing-factor"),
    ("dconv.sum(axis=(1, 2))", "dconv.sum(axis=0)", "shape"),
]
