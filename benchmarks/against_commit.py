"""This checkout's CPU time beside an earlier commit's: python benchmarks/against_commit.py COMMIT

Each version lives in a process of its own, and they take turns at one thread. The ratio is the
median over the turns, so a busy machine slows both alike.
"""

import argparse
import io
import os
import statistics
import subprocess
import sys
import tarfile
import tempfile
from pathlib import Path

HERE = Path(__file__).resolve().parent


class Version:
    """A process that has imported the package from `folder`, and times jobs by name."""

    def __init__(self, folder, cache, data):
        environment = os.environ | {"OPENBLAS_NUM_THREADS": "1", "PYTHONPATH": str(folder)}
        environment["TINYGRAD_MLP_CACHE"] = str(cache)
        environment.pop("PYTHONDONTWRITEBYTECODE", None)
        self.process = subprocess.Popen(
            [sys.executable, HERE / "jobs.py", data],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env=environment,
            text=True,
        )
        self.jobs = self.process.stdout.readline().rstrip("\n").split("\t")

    def seconds(self, job):
        print(job, file=self.process.stdin, flush=True)
        return float(self.process.stdout.readline())


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("commit")
    parser.add_argument("--data", default="mnist")
    parser.add_argument("--only", default="", help="part of a job's name")
    parser.add_argument("--rounds", type=int, default=60)
    args = parser.parse_args()
    command = ["git", "archive", args.commit, "tinygrad_mlp"]
    archive = subprocess.run(command, cwd=HERE.parent, stdout=subprocess.PIPE, check=True).stdout
    if hasattr(os, "sched_setaffinity"):  # two cores of a shared machine differ in speed
        os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})
    with tempfile.TemporaryDirectory() as scratch:
        with tarfile.open(fileobj=io.BytesIO(archive)) as files:
            files.extractall(scratch, filter="data")
        new = Version(HERE.parent, Path(scratch, "new cache"), args.data)
        old = Version(scratch, Path(scratch, "old cache"), args.data)
        print(f"| Job | Now, µs | {args.commit}, µs | Ratio |\n| --- | --- | --- | --- |")
        for job in filter(lambda job: args.only in job, new.jobs):
            turns = [(new.seconds(job), old.seconds(job)) for _ in range(args.rounds + 2)][2:]
            now, then = (1e6 * statistics.median(times) for times in zip(*turns, strict=True))
            ratio = statistics.median(a / b for a, b in turns)
            print(f"| {job} | {now:.1f} | {then:.1f} | {ratio:.2f} |", flush=True)
        for version in (new, old):
            version.process.communicate()


if __name__ == "__main__":
    main()
