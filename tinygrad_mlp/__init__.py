"""A small NumPy autograd framework for people who write backpropagation by hand."""

import importlib
from typing import TYPE_CHECKING, Any

from .autograd import Tensor
from .autograd.functions import (
    exp,
    gelu,
    leaky_relu,
    log,
    log_softmax,
    logsumexp,
    relu,
    sigmoid,
    softmax,
    softplus,
    tanh,
)
from .autograd.transforms.custom import primitive
from .autograd.transforms.derivatives import grad, hessian, hvp, jacobian, jvp, value_and_grad, vjp
from .autograd.transforms.no_grad import no_grad
from .support.habits import refuse_attribute

if TYPE_CHECKING:
    from . import datasets, manual, nn, optim, testing
    from .autograd.transforms.vmap import vmap
    from .check import check_backward, check_layer, check_training, check_update, gradcheck
    from .compiler import jit
    from .lab.checkpoints.saving import load, save
    from .nn.functional import functional_call
    from .nn.seeding import manual_seed
    from .viz import GradientFlow, derive, draw, why_nan

__version__ = "0.1.0"

# Loaded on first use, so that importing the package costs little more than importing NumPy.
_LAZY = {
    "GradientFlow": "viz",
    "check_backward": "check",
    "check_layer": "check",
    "check_training": "check",
    "check_update": "check",
    "datasets": "datasets",
    "jit": "compiler",
    "derive": "viz",
    "draw": "viz",
    "functional_call": "nn.functional",
    "gradcheck": "check",
    "load": "lab.checkpoints.saving",
    "manual": "manual",
    "manual_seed": "nn.seeding",
    "nn": "nn",
    "optim": "optim",
    "save": "lab.checkpoints.saving",
    "testing": "testing",
    "vmap": "autograd.transforms.vmap",
    "why_nan": "viz",
}

__all__ = [
    "GradientFlow",
    "Tensor",
    "check_backward",
    "check_layer",
    "check_training",
    "check_update",
    "datasets",
    "derive",
    "draw",
    "exp",
    "functional_call",
    "gelu",
    "grad",
    "gradcheck",
    "hessian",
    "hvp",
    "jacobian",
    "jit",
    "jvp",
    "leaky_relu",
    "load",
    "log",
    "log_softmax",
    "logsumexp",
    "manual",
    "manual_seed",
    "nn",
    "no_grad",
    "optim",
    "primitive",
    "relu",
    "save",
    "sigmoid",
    "softmax",
    "softplus",
    "tanh",
    "testing",
    "value_and_grad",
    "vjp",
    "vmap",
    "why_nan",
]


def __getattr__(name: str) -> Any:
    if name not in _LAZY:
        refuse_attribute(__name__, name)
    module = importlib.import_module(f".{_LAZY[name]}", __name__)
    globals()[name] = found = module if name == _LAZY[name] else getattr(module, name)
    return found


def __dir__() -> list[str]:
    return __all__
