"""A convolution over time with max pooling, written with einsum."""

import numpy as np


def forward(signal, filters, head):
    width = filters.shape[1]
    windows = np.stack([signal[:, t : t + width] for t in range(signal.shape[1] - width + 1)], 1)
    maps = np.einsum("btw,fw->btf", windows, filters)
    pooled = maps.max(axis=1)
    return windows, maps, pooled, pooled @ head


def loss(signal, sentiment, filters, head):
    return np.log(1 + np.exp(-sentiment * forward(signal, filters, head)[3])).mean()


def backward(signal, sentiment, filters, head):
    windows, maps, pooled, score = forward(signal, filters, head)
    d_score = -sentiment / (1 + np.exp(sentiment * score)) / len(score)
    d_head = np.einsum("b,bf->f", d_score, pooled)
    d_pooled = np.einsum("b,f->bf", d_score, head)
    winners = maps == pooled[:, None, :]
    d_maps = d_pooled[:, None, :] * winners
    d_filters = np.einsum("btf,btw->fw", d_maps, windows)
    return {"filters": d_filters, "head": d_head}


rng = np.random.default_rng(18)
inputs = {
    "signal": rng.normal(size=(4, 7)),
    "sentiment": np.array([1.0, -1, -1, 1]),
    "filters": rng.normal(size=(3, 3)),
    "head": rng.normal(size=3),
}

FAULTS = [
    (
        "d_score = -sentiment / (1 + np.exp(sentiment * score)) / len(score)",
        "d_score = sentiment / (1 + np.exp(sentiment * score)) / len(score)",
        "sign",
    ),
    (
        "d_score = -sentiment / (1 + np.exp(sentiment * score)) / len(score)",
        "d_score = -sentiment / (1 + np.exp(sentiment * score))",
        "scale",
    ),
    (
        'd_head = np.einsum("b,bf->f", d_score, pooled)',
        'd_head = np.einsum("b,bf->f", score, pooled)',
        "wrong-argument",
    ),
    (
        "d_maps = d_pooled[:, None, :] * winners",
        "d_maps = d_pooled[:, None, :] * np.ones_like(maps)",
        "missing-factor",
    ),
    (
        'd_filters = np.einsum("btf,btw->fw", d_maps, windows)',
        'd_filters = np.einsum("btf,btw->wf", d_maps, windows)',
        "transpose",
    ),
]
