"""A progress bar on standard error, when that is a terminal."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager

# Telling the bar of every single sample would slow a batch of one.
SAMPLES_PER_UPDATE = 200


@contextmanager
def progress_bar(label: str, total: int) -> Iterator[Callable[[int], None]]:
    """Yield a function that moves the bar on by so many of `total` samples."""
    from rich.console import Console
    from rich.progress import Progress

    console = Console(stderr=True, soft_wrap=True)
    bar = Progress(
        console=console,
        transient=True,
        disable=not console.is_interactive,
        refresh_per_second=4,
        # On a terminal, results must go above the bar. In a pipe they must stay in the pipe.
        redirect_stdout=os.isatty(1) and os.isatty(2),
    )
    task = bar.add_task(label, total=total)
    unreported = 0

    def advance(samples: int) -> None:
        nonlocal unreported
        unreported += samples
        if unreported >= SAMPLES_PER_UPDATE:
            bar.advance(task, unreported)
            unreported = 0

    with bar:
        yield advance
