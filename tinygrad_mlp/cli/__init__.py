"""The command line: one thin file per command."""

from tinygrad_mlp.cli.app import main

__all__ = ["main"]
