"""Experiments: settings, the studies' presets, the training loop and its curves."""

from tinygrad_mlp.lab.presets import PRESETS, Preset, Published
from tinygrad_mlp.lab.settings import Settings
from tinygrad_mlp.lab.sweeps import Summary, sweep
from tinygrad_mlp.lab.training import Diverged, Epoch, Run

__all__ = [
    "PRESETS",
    "Diverged",
    "Epoch",
    "Preset",
    "Published",
    "Run",
    "Settings",
    "Summary",
    "sweep",
]
