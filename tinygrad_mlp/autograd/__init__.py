"""The engine: tensors, the graph that they record, and its derivatives."""

from ..support.habits import advise_on
from . import quick as quick
from .numpy_api import tables as tables
from .numpy_api import tensor_methods as tensor_methods
from .numpy_api.data_view import DataView
from .policies import attach as attach
from .tensor import Tensor as Tensor
from .transforms.no_grad import no_grad as no_grad

advise_on(__name__, Tensor, DataView)
