"""`tinygrad-mlp train`"""

import argparse
import sys
from pathlib import Path

import numpy as np

from tinygrad_mlp.cli.progress import progress_bar
from tinygrad_mlp.cli.settings_flags import add_settings_flags, read_settings
from tinygrad_mlp.lab import Epoch, Run
from tinygrad_mlp.lab.folder import RunFolder

SUMMARY = "Train an MLP. With no flags, a small one on the bundled digits."

HEADER = "epoch  train loss  train accuracy  test loss  test accuracy  seconds"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--json", action="store_true", help="print one JSON object per epoch")
    parser.add_argument(
        "--out",
        type=Path,
        metavar="DIR",
        help="write curves.png, curves.jsonl and run-settings.json",
    )
    add_settings_flags(parser)


def run(arguments: argparse.Namespace) -> int:
    settings = read_settings(arguments)
    training = Run(settings)
    folder = RunFolder(arguments.out) if arguments.out else None
    samples = len(training.train_set)
    try:
        with progress_bar(f"Training {training.shape}", samples * settings.epochs) as advance:
            for epoch in training.epochs(advance):
                if folder:
                    folder.record_epoch(training)
                if epoch.epoch == 1 and not arguments.json:
                    print(f"{training.describe()}, {samples:,} samples\n{HEADER}")
                print(epoch.to_json() if arguments.json else _row(epoch), flush=True)
    finally:
        # The curves of a run that diverged or was stopped are worth seeing too.
        if folder:
            folder.plot(training)
    if folder:
        print(f"Curves: {folder.picture} and {folder.curves}", file=sys.stderr)
    _warn_if_nothing_was_learnt(training)
    return 0


def _row(epoch: Epoch) -> str:
    return (
        f"{epoch.epoch:5}  {epoch.train_loss:10.4f}  {epoch.train_accuracy:14.2%}  "
        f"{epoch.test_loss:9.4f}  {epoch.test_accuracy:13.2%}  {epoch.seconds:7.2f}"
    )


def _warn_if_nothing_was_learnt(training: Run) -> None:
    labels = training.train_set.labels
    best_guess = np.bincount(labels).max() / len(labels)
    if training.history[-1].train_accuracy <= best_guess < 1:
        print(
            "The network does no better than always giving one answer. "
            "Try another --lr, or more --epochs.",
            file=sys.stderr,
        )
