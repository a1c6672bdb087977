"""Causal attention with several heads, in plain NumPy, beside its hand-derived gradients."""

import numpy as np

import tinygrad_mlp as tm

heads, length, width = 2, 5, 4
Q, K, V, upstream = np.random.default_rng(0).normal(size=(4, heads, length, width))


def attention_weights(Q, K):
    scores = np.einsum("hqd,hkd->hqk", Q, K) / np.sqrt(width)
    scores = np.where(np.tri(length, dtype=bool), scores, -np.inf)  # no look at the future
    exps = np.exp(scores - scores.max(axis=-1, keepdims=True))
    return exps / exps.sum(axis=-1, keepdims=True)


def loss(Q, K, V):
    return np.sum(upstream * np.einsum("hqk,hkd->hqd", attention_weights(Q, K), V))


A = attention_weights(Q, K)
dA = upstream @ V.mT
delta = A * (dA - (A * dA).sum(axis=-1, keepdims=True)) / np.sqrt(width)
by_hand = [delta @ K, delta.mT @ Q, A.mT @ upstream]

by_engine = tm.grad(loss, argnums=(0, 1, 2))(Q, K, V)
for name, ours, expected in zip("QKV", by_engine, by_hand, strict=True):
    np.testing.assert_allclose(ours, expected, atol=1e-12)
    print(f"∂L/∂{name} differs from the hand-derived rule by {np.abs(ours - expected).max():.1e}")
