"""Answers that do not come from the engine's rules."""

import numpy as np


def directional(f, arrays, directions, step=1e-6):
    """The derivative of f along the directions, by central differences."""

    def moved(t):
        return f(*[np.asarray(x + t * u) for x, u in zip(arrays, directions, strict=True)])

    return (np.asarray(moved(step)) - np.asarray(moved(-step))) / (2 * step)


def inner(left, right):
    return sum(np.sum(a * b) for a, b in zip(left, right, strict=True))


def normal_like(rng, arrays):
    return [rng.normal(size=np.shape(x)) for x in arrays]


def central_differences(f, array, step=1e-6):
    """The gradient of f(), which reads `array`, entry by entry."""
    gradient = np.zeros_like(array)
    for index in np.ndindex(array.shape):
        value = array[index]
        array[index] = value + step
        above = f()
        array[index] = value - step
        gradient[index] = (above - f()) / (2 * step)
        array[index] = value
    return gradient
