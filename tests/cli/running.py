"""Two ways to run the command line: in this process, which is quick, and as a real program."""

import subprocess
import sys

from tinygrad_mlp.cli import main


def call(capsys, *arguments):
    """The exit status, standard output and standard error."""
    try:
        status = main([str(argument) for argument in arguments])
    except SystemExit as stop:
        status = stop.code
    return status, *capsys.readouterr()


def start(*arguments, **options):
    options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True} | options
    return subprocess.Popen([sys.executable, "-m", "tinygrad_mlp", *map(str, arguments)], **options)
