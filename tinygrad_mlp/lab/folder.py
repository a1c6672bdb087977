"""The folder in which a run leaves its settings and curves."""

import json
import tempfile
from collections.abc import Iterable
from dataclasses import asdict
from pathlib import Path

from tinygrad_mlp.lab.training import Run


def prepare_folder(folder: Path, names: Iterable[str]) -> None:
    """Make `folder`, and find out now whether these files can be written. None is changed."""
    target = folder
    try:
        folder.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()
        for target in (folder / name for name in names):
            if target.exists():
                target.open("a").close()
    except OSError as error:
        reason = "it is not a folder" if isinstance(error, FileExistsError) else error.strerror
        raise OSError(f"cannot write to {target} ({reason}): choose another folder") from error


class RunFolder:
    """Files of an earlier run are replaced only once the new run has finished an epoch."""

    def __init__(self, path: Path) -> None:
        self.settings = path / "run-settings.json"
        self.curves = path / "curves.jsonl"
        self.picture = path / "curves.png"
        prepare_folder(path, [self.settings.name, self.curves.name, self.picture.name])

    def record_epoch(self, run: Run) -> None:
        """Write the newest epoch at once, so a run that is killed keeps its figures."""
        is_first = len(run.history) == 1
        if is_first:
            self.picture.unlink(missing_ok=True)
            settings = json.dumps(asdict(run.settings), indent=2, default=str)
            self.settings.write_text(settings + "\n", encoding="utf-8")
        with self.curves.open("w" if is_first else "a", encoding="utf-8") as file:
            file.write(run.history[-1].to_json() + "\n")

    def plot(self, run: Run) -> None:
        from tinygrad_mlp.lab.plots import plot_curves

        if run.history:
            plot_curves({run.settings.backend: run.history}, run.describe(), self.picture)
