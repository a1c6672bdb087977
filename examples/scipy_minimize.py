"""scipy.optimize.minimize, fed by value_and_grad, fits a Gaussian by maximum likelihood.

It needs SciPy: pip install scipy
"""

import numpy as np
from scipy.optimize import minimize

import tinygrad_mlp as tm

samples = np.random.default_rng(0).multivariate_normal([1, -2], [[2, 0.8], [0.8, 1]], size=200)


def unpack(parameters):
    root = parameters[2:].reshape(2, 2)
    return parameters[:2], root @ root.T


def negative_log_likelihood(parameters):
    mean, covariance = unpack(parameters)
    errors = (samples - mean).T
    distances = np.sum(errors * np.linalg.solve(covariance, errors), axis=0)
    return 0.5 * (distances.mean() + np.linalg.slogdet(covariance).logabsdet)


start = np.concatenate([np.zeros(2), np.eye(2).ravel()])
result = minimize(tm.value_and_grad(negative_log_likelihood), start, jac=True, tol=1e-7)
mean, covariance = unpack(result.x)

np.testing.assert_allclose(mean, samples.mean(axis=0), atol=1e-5)
np.testing.assert_allclose(covariance, np.cov(samples.T, bias=True), atol=1e-5)
print(f"After {result.nfev} evaluations, the mean is {mean} and the covariance\n{covariance}")
