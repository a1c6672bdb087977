"""Backpropagation derived by hand, in plain NumPy. Nothing here uses the autograd engine.

`Network` is the layered style, in which rows are samples. `ThreeLayerNet` is the three-layer
style, in which columns are samples. docs/delta-rules.md derives both.
"""

from .activations import Identity, ReLU, Sigmoid, Tanh
from .dropout import Dropout
from .linear import Linear
from .losses import BinaryCrossEntropyLoss, EuclideanLoss, SoftmaxCrossEntropyLoss
from .network import Network
from .normalization import BatchNorm, LayerNorm
from .three_layer import ThreeLayerNet

__all__ = [
    "BatchNorm",
    "BinaryCrossEntropyLoss",
    "Dropout",
    "EuclideanLoss",
    "Identity",
    "LayerNorm",
    "Linear",
    "Network",
    "ReLU",
    "Sigmoid",
    "SoftmaxCrossEntropyLoss",
    "Tanh",
    "ThreeLayerNet",
]
