import numpy as np
from hypothesis import strategies as st
from hypothesis.extra import numpy as hnp

from tests.autograd.entry import (
    entry,
    fixed,
    shapes,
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
entry("dot N-d", np.dot, fixed([(2, 3), (2, 3, 2)], [(3,), (2, 3, 1)], [(2, 0), (3, 0, 2)]))
entry("dot list", lambda a: np.dot([[1, 2], [3, 4]], a), fixed([(2,)], [(3, 2, 2)]))
entry("linalg.matmul", np.linalg.matmul, fixed([(2, 3), (3, 2)]))
entry("vdot", np.vdot, fixed([(2, 3), (3, 2)], [(), (1,)], [(0,), (0,)]))
entry("inner", np.inner, fixed([(), (2,)], [(3,), (3,)], [(2, 3), (2, 1, 3)], [(2, 0), (0,)]))

_ANY_TWO = st.tuples(shapes(), shapes()).map(lambda pair: (pair, {}))
entry("outer", np.outer, _ANY_TWO)
entry("kron", np.kron, _ANY_TWO)

for _name in ("vecdot", "matvec", "vecmat"):
    if _function := getattr(np, _name, None):
        _shapes = hnp.mutually_broadcastable_shapes(
            signature=_function.signature, max_dims=2, min_side=0, max_side=3
        )
        entry(_name, _function, _shapes.map(lambda s: (s.input_shapes, {})))
entry("linalg.vecdot", np.linalg.vecdot, st.just(([(3, 2), (3,)], {"axis": 0})))

_TENSORDOT = [
    ([(2, 3, 2), (3, 2)], {}),
    ([(2,), ()], {"axes": 0}),
    ([(2, 0), (0, 3)], {"axes": 1}),
    ([(2, 3), (1, 2)], {"axes": (0, -1)}),
    ([(2, 3, 1), (3, 2, 2)], {"axes": ([1, 0], [0, -1])}),
]
entry("tensordot", np.tensordot, st.sampled_from(_TENSORDOT))
entry("linalg.tensordot", np.linalg.tensordot, st.sampled_from(_TENSORDOT))

_CROSS = [
    ([(3,), (3,)], {}),
    ([(2, 1, 3), (2, 3)], {"axisc": 1}),
    ([(3, 2), (3,)], {"axis": 0}),
    ([(3, 2), (2, 3)], {"axisa": 0}),
]
entry("cross", np.cross, st.sampled_from(_CROSS))

_SIGNAL = st.tuples(st.integers(1, 5))
_MODE = st.fixed_dictionaries({"mode": st.sampled_from(["full", "same", "valid"])})
for _function in (np.convolve, np.correlate):
    entry(_function.__name__, _function, st.tuples(st.tuples(_SIGNAL, _SIGNAL), _MODE))
