import numpy as np
from hypothesis.extra import numpy as hnp

from tests.autograd.entry import (
    entry,
    fixed,
)

_MATMUL = hnp.mutually_broadcastable_shapes(
    signature=np.matmul.signature, max_dims=2, min_side=0, max_side=3
)
entry("matmul", np.matmul, _MATMUL.map(lambda s: (s.input_shapes, {})))
entry(
    "@",
    lambda a, b: a @ b,
    fixed([(3, 1), (1, 2)], [(3,), (2, 3, 2)], [(2, 2, 3), (3,)], [(3,), (3,)]),
)
entry("dot", np.dot, fixed([(), (2,)], [(3,), (3,)], [(2, 3), (3,)], [(2, 2, 3), (3, 2)]))
