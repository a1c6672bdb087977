"""Newton's method finds the minimum of Rosenbrock's valley, at (1, 1), in a few steps."""

import numpy as np

import tinygrad_mlp as tm


def rosenbrock(p):
    return (1 - p[0]) ** 2 + 100 * (p[1] - p[0] ** 2) ** 2


gradient, hessian = tm.grad(rosenbrock), tm.hessian(rosenbrock)

p = np.array([-1.2, 1.0])
for step in range(1, 8):
    p = p - np.linalg.solve(hessian(p), gradient(p))
    print(f"step {step}: f({p[0]:.6f}, {p[1]:.6f}) = {rosenbrock(p):.3g}")

np.testing.assert_allclose(p, [1, 1], atol=1e-10)
np.testing.assert_allclose(hessian(p), [[802, -400], [-400, 200]])
