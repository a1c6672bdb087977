"""Score `check_backward` on hand-written backward passes with model-labelled faults.

python benchmarks/diagnosis.py [tuning|held_out] [--only SUBSTRING] [--verbose]
"""

import argparse
import statistics
import tempfile
import time
from collections import defaultdict
from pathlib import Path

from fault_cases import cases, load, with_fix, wrong_names

import tinygrad_mlp as tm


def fix_works(case, report):
    if not report.fix or report.file != str(case.path):
        return False
    mended = case.path.with_stem(f"{case.name}_mended")
    source = case.path.read_text(encoding="utf-8")
    mended.write_text(with_fix(source, report.line, report.fix), encoding="utf-8")
    return wrong_names(mended, case.truth) == frozenset()


def marks(case, report):
    """For each measure that applies to the case, whether it holds."""
    if case.cause is None:
        return {"right ones passed": report.verdict == "pass"}
    # A backward pass that raises has no gradients to name, so failing it is enough.
    names_match = case.wrong is None or case.wrong == set(report.wrong)
    result = {
        "wrong names exact": report.verdict == "fail" and names_match,
        "exact line": (report.file, report.line) == (str(case.path), case.line),
        "right cause": report.cause == case.cause,
    }
    if case.cause != "stale-weights":
        result["fixes that work"] = fix_works(case, report)
    return result


def show_miss(case, report, missed):
    lines = case.path.read_text(encoding="utf-8").splitlines()

    def quote(line):
        return f"line {line}: {lines[line - 1].strip()}" if line and line <= len(lines) else "-"

    print(f"{case.name}: missed {', '.join(missed)}")
    print(f"  expected {case.cause or 'pass'} {sorted(case.wrong or ())} {quote(case.line)}")
    print(f"  reported {report.cause or report.verdict} {list(report.wrong)} {quote(report.line)}")
    print(f"  fix      {report.fix}\n")


def score(selected, verbose):
    totals, seconds = defaultdict(list), {}
    for case in selected:
        program = load(case.path)
        start = time.perf_counter()
        report = tm.check_backward(program.loss, program.backward, program.inputs)
        if case.cause:
            seconds[case.name] = time.perf_counter() - start
        result = marks(case, report)
        for measure, holds in result.items():
            totals[measure].append(holds)
        if report.cause not in (None, "unexplained"):
            totals["named causes that are wrong"].append(report.cause != case.cause)
        missed = [measure for measure, holds in result.items() if not holds]
        if verbose and missed:
            show_miss(case, report, missed)
    return totals, seconds


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("corpus", nargs="?", default="tuning", choices=["tuning", "held_out"])
    parser.add_argument("--only", default="", help="part of a program's name, or NAME_NUMBER")
    parser.add_argument("--verbose", action="store_true", help="show each miss")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        totals, seconds = score(cases(args.corpus, Path(scratch), args.only), args.verbose)
    if not totals:
        parser.error("no case matches")
    for measure, held in totals.items():
        print(f"{measure:28} {sum(held):4}/{len(held):<4} {statistics.mean(held):6.1%}")
    if seconds:
        slowest = max(seconds, key=seconds.get)
        print(f"median time per fault {statistics.median(seconds.values()):.2f} s")
        print(f"largest time {seconds[slowest]:.2f} s ({slowest})")


if __name__ == "__main__":
    main()
