import numpy as np
from hypothesis import strategies as st

from tests.autograd.entry import (
    ONE,
    TWO,
    along_axis,
    entry,
    fixed,
    with_options,
)

_ORDER = st.sampled_from("CF")
entry(
    "reshape",
    lambda x, order: np.reshape(x, x.shape[::-1], order=order),
    with_options(order=_ORDER),
)
entry("ravel", np.ravel, with_options(order=_ORDER))
entry("flatten", lambda x: x.flatten(), ONE)
entry(
    "transpose",
    np.transpose,
    with_options(axes=lambda s: st.none() | st.permutations(range(len(s)))),
)
entry("T", lambda x: x.T + x.transpose() + x.transpose(2, 1, 0), fixed([(2, 3, 1)]))
entry("swapaxes", lambda x, axis: np.swapaxes(x, axis, 0), along_axis())
entry("expand_dims", np.expand_dims, along_axis())
entry("squeeze", np.squeeze, ONE)
entry("broadcast_to", lambda x: np.broadcast_to(x, (2, 3, 2)), fixed([()], [(3, 1)], [(1, 1, 2)]))
entry("copy", np.copy, ONE)
entry("astype", lambda x: np.astype(np.astype(x, np.longdouble), x.dtype), fixed([(2, 3)]))
entry("sizes", lambda x: x * (np.size(x) + np.ndim(x) + len(np.shape(x))), ONE)
entry("concatenate", lambda *xs, axis: np.concatenate(xs, axis), along_axis(count=3))
entry("concatenate flat", lambda *xs: np.concatenate(xs, axis=None), TWO)
entry("stack", lambda *xs, axis: np.stack(xs, axis), along_axis(count=2))
