"""Time one sweep on one process and on two, with one BLAS thread each.

The times include starting the workers and loading the data. Run it on an idle machine.
"""

import argparse
import time

from tinygrad_mlp.lab import Settings, sweep


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--epochs", type=int, default=60, help="of each of the eight runs")
    epochs = parser.parse_args().epochs
    # The engine needs no compiling, so neither sweep gains from the other's cache.
    base = Settings(hidden=(512, 128), epochs=epochs, backend="autograd")
    seconds, losses = {}, {}
    for workers in (1, 2):
        started = time.perf_counter()
        summaries = sweep(base, {"lr": [0.05, 0.01]}, seeds=4, workers=workers, threads=1)
        seconds[workers] = time.perf_counter() - started
        losses[workers] = [run.history[-1].test_loss for s in summaries for run in s.finished]
        print(f"{workers} process(es): {len(losses[workers])} runs in {seconds[workers]:.1f} s")
    print(f"Two are {seconds[1] / seconds[2]:.2f} times as fast as one.")
    if losses[1] != losses[2]:
        raise SystemExit("The two sweeps gave different results.")


if __name__ == "__main__":
    main()
