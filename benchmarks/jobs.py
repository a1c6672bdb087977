"""The jobs of against_commit.py. It reads a job's name per line, and answers with its CPU time."""

import functools
import os
import resource
import subprocess
import sys
import time

import numpy as np
from networks import NETWORKS
from peers import ours

import tinygrad_mlp as tm


def tiny_operations():
    a, b = (tm.Tensor(np.full((4, 4), 0.5, np.float32), requires_grad=True) for _ in range(2))

    def run():
        y = a
        for _ in range(100):
            y = tm.tanh(y * a + b)
        y.sum().backward()

    return run, 5, 300


def small_network(kind):
    rng = np.random.default_rng(0)
    x, t = rng.normal(size=(64, 20)).astype(np.float32), rng.random((64, 1), np.float32)
    model = tm.nn.MLP([20, 64, 64, 1], "tanh", "linear", rng=rng)
    optimizer = (tm.optim.Adam if kind == "adam" else tm.optim.SGD)(model.parameters(), 0.001)

    def loss():
        if kind != "written":
            return tm.nn.euclidean_loss(model(x), t)
        y = tm.sigmoid(model(x))
        return -np.mean(t * np.log(y) + (1 - t) * np.log(1 - y))

    def step():
        optimizer.zero_grad()
        loss().backward()
        optimizer.step()

    return (tm.no_grad()(loss) if kind == "forward" else step), 50, 1


def derivative(transform):
    def f(v):
        return np.sum(np.sin(v) * v)

    v = np.linspace(0, 1, 10)
    if transform is tm.hvp:
        return lambda: tm.hvp(f, v, v), 50, 1
    return functools.partial(transform(f), v), 50, 1


def mnist(network, **compiled):
    xs, ts = network.batches(data())
    steps = network.steps // 5
    return ours(network, xs[:steps], ts[:steps], **compiled).run, 1, steps


def starting(program):
    command = [sys.executable, "-c", f"import tinygrad_mlp as tm; {program}"]
    return lambda: subprocess.run(command, cwd=os.environ["PYTHONPATH"], check=True), 1, 1


@functools.cache
def data():
    return tm.datasets.load(sys.argv[1])


def cpu_seconds():
    children = resource.getrusage(resource.RUSAGE_CHILDREN)
    return time.process_time() + children.ru_utime + children.ru_stime


# Each gives a function, how often to call it in a turn, and how many units one call does.
JOBS = {
    "One tiny operation, forward and backward": tiny_operations,
    "20-64-64-1, SGD": lambda: small_network("sgd"),
    "20-64-64-1, Adam": lambda: small_network("adam"),
    "20-64-64-1, cross-entropy as written": lambda: small_network("written"),
    "20-64-64-1, under no_grad": lambda: small_network("forward"),
    "tm.grad of 10 numbers": lambda: derivative(tm.grad),
    "tm.hvp of 10 numbers": lambda: derivative(tm.hvp),
    "tm.hessian of 10 numbers": lambda: derivative(tm.hessian),
    "Start Python and import": lambda: starting(""),
    "Start Python, import and build a model": lambda: starting(
        "tm.optim.SGD(tm.nn.MLP([2, 3, 1]).parameters(), 0.1)"
    ),
}
WAYS = {
    "eager": {},
    "tm.jit, NumPy": {"backend": "numpy"},
    "tm.jit, Numba": {"backend": "numba"},
    "tm.jit, Numba .loop": {"backend": "numba", "loop": True},
}
for way, options in WAYS.items():
    JOBS |= {f"{n.name}; {way}": functools.partial(mnist, n, **options) for n in NETWORKS}


def main():
    print(*JOBS, sep="\t", flush=True)
    prepared = functools.cache(lambda name: JOBS[name]())
    for line in sys.stdin:
        run, calls, units = prepared(line.rstrip("\n"))
        start = cpu_seconds()
        for _ in range(calls):
            run()
        print((cpu_seconds() - start) / calls / units, flush=True)


if __name__ == "__main__":
    main()
