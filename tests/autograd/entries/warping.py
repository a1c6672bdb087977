import numpy as np
from scipy import ndimage

from tests.autograd.entry import entry, fixed
from tinygrad_mlp.autograd.ops.warping import unwarp, warp

SIZE, HALF = (3, 4), np.array([1, 1.5])
MATRICES = np.array([[[0.9, 0.3, 0.2], [-0.2, 1.1, -0.4]], [[1.0, 0, 3], [0.1, 1, 0]]])


def by_scipy(x):
    def one(image, m):
        offset = (m[:, 2] + 1) * HALF - m[:, :2] @ HALF
        return ndimage.affine_transform(image, m[:, :2], offset, order=1, mode="grid-constant")

    return np.array(list(map(one, x.reshape(2, *SIZE), MATRICES))).reshape(x.shape)


def transposed(g):
    rows = [np.sum(by_scipy(unit.reshape(g.shape)) * g) for unit in np.eye(g.size)]
    return np.array(rows, g.dtype).reshape(g.shape)


IMAGES = fixed([(2, 12)], [(2, 3, 4)])
entry("warp", lambda x: warp(x, MATRICES, size=SIZE), IMAGES, reference=by_scipy)
entry("unwarp", lambda g: unwarp(g, MATRICES, size=SIZE), IMAGES, reference=transposed)
