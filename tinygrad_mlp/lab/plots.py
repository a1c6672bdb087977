"""Learning curves as a picture. Importing this loads matplotlib."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, PercentFormatter

from tinygrad_mlp.lab.training import Epoch

# Blue and vermilion stay apart for colour-blind readers.
COLOURS = {"train": "#0072B2", "test": "#D55E00"}
MARKERS = "ox+s^v"


def plot_curves(histories: Mapping[str, Sequence[Epoch]], title: str, path: Path) -> None:
    """Loss and accuracy per epoch. Each named run has its own marker, so equal ones both show."""
    figure = Figure(figsize=(10, 4), layout="constrained")
    figure.suptitle(title, parse_math=False, wrap=True)
    loss_axes, accuracy_axes = figure.subplots(1, 2)
    for axes, measure in [(loss_axes, "loss"), (accuracy_axes, "accuracy")]:
        for index, (name, history) in enumerate(histories.items()):
            for part, colour in COLOURS.items():
                axes.plot(
                    [epoch.epoch for epoch in history],
                    [getattr(epoch, f"{part}_{measure}") for epoch in history],
                    label=f"{part}, {name}" if len(histories) > 1 else part,
                    color=colour,
                    linewidth=1.2,
                    marker=MARKERS[index % len(MARKERS)],
                    markevery=max(1, len(history) // 20),
                    fillstyle="none",
                )
        axes.set(xlabel="epoch", ylabel=measure)
        axes.xaxis.set_major_locator(MaxNLocator(integer=True, steps=[1, 2, 5, 10], min_n_ticks=1))
        axes.grid(alpha=0.3)
    loss_axes.set_ylim(bottom=0)
    loss_axes.legend()
    accuracy_axes.yaxis.set_major_formatter(PercentFormatter(xmax=1))
    figure.savefig(path, dpi=100)
