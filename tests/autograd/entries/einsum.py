import numpy as np
from hypothesis import strategies as st

from tests.autograd.entry import entry, fixed


@st.composite
def contractions(draw):
    """Up to four operands, with repeated labels, ellipses, and empty and broadcast axes."""
    sizes = {label: draw(st.sampled_from([2, 3, 2, 1, 0])) for label in "ijK"}
    terms, shapes = [], []
    for _ in range(draw(st.integers(1, 4))):
        labels = draw(st.text("ijK", max_size=3))
        stretched = draw(st.sampled_from(["", "", *sizes]))
        shape = [1 if label == stretched else sizes[label] for label in labels]
        if draw(st.booleans()):
            at = draw(st.integers(0, len(labels)))
            labels = f"{labels[:at]}...{labels[at:]}"
            shape[at:at] = draw(st.sampled_from([(), (2,), (1,), (3, 2)]))
        terms.append(labels)
        shapes.append(tuple(shape))
    subscripts = ", ".join(terms)
    if draw(st.booleans()):
        kept = [label for label in sizes if label in subscripts and draw(st.booleans())]
        subscripts += "->" + "".join(draw(st.permutations([*kept, "..."])))
    return shapes, {"subscripts": subscripts, "optimize": draw(st.booleans())}


entry(
    "einsum",
    lambda *xs, subscripts, optimize: np.einsum(subscripts, *xs, optimize=optimize),
    contractions(),
    reference=lambda *xs, subscripts, optimize: np.einsum(subscripts, *xs),
)
entry("einsum diagonal", lambda a: np.einsum("iji->ji", a), fixed([(2, 3, 2)]))
entry(
    "einsum sublists",
    lambda a, b: np.einsum(a, [30, 1], b, [..., 1, 2]) + np.einsum(a, [0, 1], [0]),
    fixed([(2, 3), (3, 2)], [(2, 3), (2, 3, 1)]),
)
entry(
    "einsum path",
    lambda *xs: np.einsum("ij,jk,k->i", *xs, optimize=["einsum_path", (1, 2), (0, 1)]),
    fixed([(2, 3), (3, 2), (2,)]),
)
