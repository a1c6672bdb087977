"""tm.jit beside its peers, on Linux: python benchmarks/compiled.py [--data SOURCE]"""

import argparse
import multiprocessing
import os
import re
import sys
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import peers
from networks import NETWORKS, Network
from timing import interleaved

import tinygrad_mlp as tm

CONTESTANTS = {
    "numpy": ("tm.jit, NumPy", partial(peers.ours, backend="numpy")),
    "numba": ("tm.jit, Numba", partial(peers.ours, backend="numba")),
    "loop": ("tm.jit, Numba .loop", partial(peers.ours, backend="numba", loop=True)),
    "hand": ("Hand NumPy", peers.hand_numpy),
    "torch": ("PyTorch eager", peers.pytorch),
    "autograd": ("autograd", peers.hips_autograd),
    "jax": ("jax.jit", peers.jax_jit),
    "scan": ("JAX, scanned", partial(peers.jax_jit, scan=True)),
    "products": ("First layer's products alone", peers.bare_products),
}
RIVALS = {"numpy": "hand", "numba": "jax", "loop": "scan"}
SLOW = {"torch", "autograd"}  # timed on a quarter of the batches, to keep the run short
THREAD_VARIABLES = [f"{library}_NUM_THREADS" for library in ("OMP", "OPENBLAS", "MKL", "NUMBA")]
PAUSE = 0.1  # seconds for one library's idle threads to stop spinning

Batches = tuple[np.ndarray, np.ndarray]
Times = dict[tuple[Network, int], dict[str, float]]  # µs per step, by network and thread count


def label(name: str) -> str:
    return CONTESTANTS[name][0]


def heading(network: Network, threads: int) -> str:
    return f"{network.name}; {threads} thread{'s' if threads > 1 else ''}"


def in_new_process(threads: int, job: Callable[..., Any], *args: Any) -> Any:
    """The process inherits its limits, so they hold before any import. JAX obeys only affinity."""
    cores = os.sched_getaffinity(0)
    os.environ.update(dict.fromkeys(THREAD_VARIABLES, str(threads)))
    os.sched_setaffinity(0, sorted(cores)[-threads:])
    try:
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
            return pool.submit(job, *args).result()
    finally:
        os.sched_setaffinity(0, cores)


def race(jobs: dict[Network, Batches], names: list[str], rounds: int, threads: int) -> Times:
    times = {}
    for network, batches in jobs.items():
        eager = peers.ours(network, *batches)
        eager.run()
        turns: dict[str, Callable[[], object]] = {}
        steps = {name: network.steps // (4 if name in SLOW else 1) for name in names}
        for name in names:
            contestant = CONTESTANTS[name][1](network, *batches)
            if name != "products":
                contestant.run()
                peers.assert_same_training(label(name), network, contestant, eager)
            if threads > 1:
                turns[f"pause before {name}"] = partial(time.sleep, PAUSE)
            turns[name] = partial(contestant.run, calls=steps[name])
        seconds = interleaved(turns, rounds)
        times[network, threads] = {name: 1e6 * seconds[name] / steps[name] for name in names}
    return times


def start_up(name: str, network: Network, batches: Batches) -> tuple[float, float]:
    """Seconds for the first call, and the peak MB of the process after a pass over the batches."""
    contestant = CONTESTANTS[name][1](network, *batches)
    start = time.perf_counter()
    contestant.run(calls=1)
    seconds = time.perf_counter() - start
    contestant.run()
    # Unlike VmHWM, getrusage would count the memory of the parent too.
    kilobytes = re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[0]
    return seconds, int(kilobytes) * 1024 / 1e6


def print_table(title: str, header: list[str], rows: list[list[str]]) -> None:
    print(f"{title}\n")
    for row in [header, ["---"] * len(header), *rows]:
        print(f"| {' | '.join(row)} |")
    print(flush=True)


def report_start_up(names: list[str], network: Network, batches: Batches, caches: Path) -> None:
    rows = []
    for name in names:
        os.environ["TINYGRAD_MLP_CACHE"] = str(caches / name)
        cold, peak = in_new_process(1, start_up, name, network, batches)
        row = [label(name), f"{cold:.3f}", "", f"{peak:.0f}", ""]
        if name in RIVALS:
            warm, peak = in_new_process(1, start_up, name, network, batches)
            row[2], row[4] = f"{warm:.3f}", f"{peak:.0f}"
        rows.append(row)
    print_table(
        f"A new process on {heading(network, 1)}. A loop's first call is {network.steps} steps.",
        ["Contestant", "First call, s", "With a warm cache", "Peak, MB", "With a warm cache"],
        rows,
    )


def report_times(times: Times, names: list[str]) -> None:
    print_table(
        "Median µs per training step. Every trainer reached the eager engine's weights.",
        ["Network", *map(label, names)],
        [[heading(*key), *(f"{row[name]:.1f}" for name in names)] for key, row in times.items()],
    )
    pairs = [pair for pair in RIVALS.items() if set(pair) <= set(names)]
    if pairs:
        print_table(
            "Ratios of those times. Below 1, tm.jit is faster.",
            ["Network", *(f"{label(ours)} ÷ {label(rival)}" for ours, rival in pairs)],
            [
                [heading(*key), *(f"{row[ours] / row[rival]:.2f}" for ours, rival in pairs)]
                for key, row in times.items()
            ],
        )


def draw_chart(times: Times, names: list[str], path: Path) -> None:
    from matplotlib.figure import Figure

    networks = list(dict.fromkeys(network for network, _ in times))
    counts = list(dict.fromkeys(threads for _, threads in times))
    size = (2 + 3.4 * len(networks), 0.6 + (0.6 + 0.25 * len(names)) * len(counts))
    figure = Figure(figsize=size, layout="constrained")
    panels = figure.subplots(len(counts), len(networks), sharex="col", sharey=True, squeeze=False)
    colours = ["#0072b2" if name in RIVALS else "#b0b0b0" for name in names]
    for (network, threads), row in times.items():
        panel = panels[counts.index(threads), networks.index(network)]
        bars = panel.barh([label(name) for name in row], list(row.values()), color=colours)
        panel.bar_label(bars, fmt="{:,.0f}", padding=3, fontsize=9)
        panel.set_title(heading(network, threads), fontsize=9, loc="left")
        panel.margins(x=0.18)
        panel.spines[["top", "right"]].set_visible(False)
    panels[0, 0].invert_yaxis()
    figure.supxlabel("µs per training step (shorter is faster)", fontsize=10)
    path.parent.mkdir(parents=True, exist_ok=True)
    figure.savefig(path, dpi=110)


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", default="mnist")
    parser.add_argument("--threads", type=int, nargs="+", default=[1, 2])
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--only", type=int, choices=range(len(NETWORKS)), help="one network")
    parser.add_argument("--contestants", nargs="+", choices=CONTESTANTS, default=list(CONTESTANTS))
    parser.add_argument("--chart", type=Path, help="where to save the chart")
    parser.add_argument("--times-only", action="store_true", help="skip first calls and memory")
    args = parser.parse_args()
    cores = len(os.sched_getaffinity(0))
    if not all(1 <= threads <= cores for threads in args.threads):
        parser.error(f"--threads must lie between 1 and {cores}, the number of cores here")
    if args.rounds < 1:
        parser.error("--rounds must be at least 1")
    return args


def main() -> None:
    args = parse_arguments()
    names = list(dict.fromkeys(args.contestants))
    networks = NETWORKS if args.only is None else [NETWORKS[args.only]]
    try:
        data = tm.datasets.load(args.data)
    except (OSError, ValueError) as error:
        sys.exit(str(error))
    if data.x_train.shape[1] != 784:
        sys.exit(f"the networks take 784 pixels, and {args.data} has {data.x_train.shape[1]}")
    jobs = {network: network.batches(data) for network in networks}

    times: Times = {}
    with tempfile.TemporaryDirectory() as folder:
        caches = Path(folder)
        if not args.times_only:
            trainers = [name for name in names if name != "products"]
            report_start_up(trainers, networks[0], jobs[networks[0]], caches)
        # The fullest cache so far, to spare the races some compiling.
        os.environ["TINYGRAD_MLP_CACHE"] = str(caches / "loop")
        for threads in args.threads:
            times |= in_new_process(threads, race, jobs, names, args.rounds, threads)
    report_times(times, names)
    if args.chart:
        draw_chart(times, names, args.chart)


if __name__ == "__main__":
    main()
