import numpy as np
from hypothesis import strategies as st

from tests.autograd.entry import POSITIVE, UNIT, along_axes, entry, fixed, shapes, with_options
from tinygrad_mlp.autograd.ops import linalg, norms

_SHAPES = [(2, 2), (1, 1), (3, 3), (2, 3, 3), (0, 0), (0, 2, 2)]
_SQUARE = st.sampled_from(_SHAPES)


def _square(name, function, reference=None, differentiable=True, **options):
    """A heavy diagonal keeps the matrix well conditioned, and either triangle positive definite."""

    def shifted(f):
        return lambda a, **kwargs: f(a + 3 * np.eye(a.shape[-1], dtype=a.dtype), **kwargs)

    cases = with_options(_SQUARE, **options)
    entry(name, shifted(function), cases, UNIT, shifted(reference or function), differentiable)


_square("inv", np.linalg.inv)
_square("logabsdet", lambda a: np.linalg.slogdet(-a).logabsdet)
_square("det sign", lambda a: np.linalg.slogdet(-a).sign, differentiable=False)
_square("cholesky", np.linalg.cholesky, upper=st.booleans())
_square("matrix_power", lambda a, n: np.linalg.matrix_power(a / 3, n), n=st.integers(-3, 6))
_square(
    "cofactors", linalg.cofactors, lambda a: np.linalg.det(a)[..., None, None] * np.linalg.inv(a).mT
)
entry("det", np.linalg.det, with_options(_SQUARE))
entry(
    "solve",
    lambda a, b: np.linalg.solve(a + 3 * np.eye(a.shape[-1], dtype=a.dtype), b),
    fixed([(3, 3), (3,)], [(2, 2, 2), (2,)], [(3, 3), (2, 3, 1)], [(2, 3, 3), (3, 2)]),
    UNIT,
)
entry(
    "multi_dot",
    lambda *xs: np.linalg.multi_dot(xs),
    fixed([(2,), (2, 3)], [(2,), (2, 3), (3,)], [(3, 2), (2, 3), (3, 1), (1, 2)]),
)

_VECTOR_ORDERS = st.sampled_from([2, 1, 3, 0.5, -1, -2, np.inf, -np.inf])
_MATRIX_ORDERS = st.sampled_from(["fro", "nuc", 1, -1, 2, -2, np.inf, -np.inf])
_MATRICES = st.sampled_from([(2, 3), (3, 2), (3, 3), (1, 2), (2, 2, 3)])
entry("norm", np.linalg.norm, with_options(keepdims=st.booleans()))
entry("norm 0", lambda x: np.linalg.norm(x, 0, -1), fixed([(2, 3)]), differentiable=False)
entry(
    "norm of vectors",
    lambda x, **options: np.linalg.norm(-x, **options),
    with_options(shapes(1, 1), ord=_VECTOR_ORDERS, axis=st.sampled_from([0, -1])),
    POSITIVE,
)
entry(
    "norm of matrices",
    np.linalg.norm,
    with_options(
        _MATRICES,
        ord=_MATRIX_ORDERS,
        axis=st.sampled_from([(0, 1), (-1, 0)]),
        keepdims=st.booleans(),
    ),
)
entry("vector_norm", np.linalg.vector_norm, along_axes(1, ord=_VECTOR_ORDERS), POSITIVE)
entry("matrix_norm", np.linalg.matrix_norm, with_options(_MATRICES, ord=_MATRIX_ORDERS))
entry("svdvals", np.linalg.svdvals, with_options(_MATRICES))
entry(
    "direction",
    lambda x: norms.direction(x, axis=(1,)),
    fixed([(2, 3)]),
    reference=lambda x: x / np.linalg.norm(x, axis=1, keepdims=True),
)
# Squared, because the signs of singular vectors are arbitrary.
entry(
    "singular_vectors",
    lambda a: norms.singular_vectors(a)[: len(a)] ** 2,
    fixed([(3, 2)], [(2, 3)]),
    reference=lambda a: np.linalg.svd(a, full_matrices=False).U ** 2,
)
