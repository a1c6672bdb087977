"""Modules and losses."""

from ..support.habits import advise_on, advise_on_keywords
from . import functional
from .dropout import Dropout
from .images import AvgPool2d, Conv2d, Flatten, MaxPool2d, avg_pool2d, conv2d, max_pool2d
from .layers import GELU, MLP, Linear, ReLU, Sequential, Sigmoid, Tanh
from .losses import (
    binary_cross_entropy,
    binary_cross_entropy_with_logits,
    cross_entropy,
    euclidean_loss,
    mse_loss,
)
from .module import Module
from .normalization import BatchNorm, LayerNorm, Normalization
from .recurrent import GRU, LSTM, RNN, Recurrent
from .sequences import Embedding, MultiheadAttention
from .warp import RandomAffine

__all__ = [
    "GELU",
    "GRU",
    "LSTM",
    "MLP",
    "RNN",
    "AvgPool2d",
    "BatchNorm",
    "Conv2d",
    "Dropout",
    "Embedding",
    "Flatten",
    "LayerNorm",
    "Linear",
    "MaxPool2d",
    "Module",
    "MultiheadAttention",
    "RandomAffine",
    "ReLU",
    "Sequential",
    "Sigmoid",
    "Tanh",
    "avg_pool2d",
    "binary_cross_entropy",
    "binary_cross_entropy_with_logits",
    "conv2d",
    "cross_entropy",
    "euclidean_loss",
    "max_pool2d",
    "mse_loss",
]

advise_on(__name__, functional.__name__)
advise_on(Module, Linear, Conv2d, Embedding, Normalization, Recurrent)
advise_on_keywords([globals()[name] for name in __all__])
