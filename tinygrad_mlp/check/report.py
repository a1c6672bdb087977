"""The outcome of a check: as fields, as a table and as JSON."""

import json
from dataclasses import asdict, dataclass
from typing import Literal

from .compare import Comparison, wrong_names

Verdict = Literal["pass", "fail", "inconclusive"]


@dataclass(frozen=True, repr=False)
class Report:
    """True only for a pass. `gradients` has one row for each gradient that was returned."""

    verdict: Verdict
    explanation: str
    gradients: tuple[Comparison, ...] = ()
    method: Literal["autograd", "central differences"] | None = None
    cause: str | None = None
    file: str | None = None
    line: int | None = None
    fix: str | None = None

    @property
    def wrong(self) -> tuple[str, ...]:
        """The names of the wrong gradients, in the order of the inputs."""
        return wrong_names(list(self.gradients))

    def __bool__(self) -> bool:
        return self.verdict == "pass"

    def __str__(self) -> str:
        heading = f"{self.verdict.upper()}  {self.explanation}"
        return f"{heading}\n\n{self._table()}" if self.gradients else heading

    __repr__ = __str__  # so that a notebook and a failed assert show it

    def to_json(self) -> str:
        fields = {"verdict": self.verdict, "wrong": self.wrong} | asdict(self)
        return json.dumps(fields)

    def _table(self) -> str:
        rows = [("gradient", "result", "relative error", "true size", "")]
        rows += [
            (row.name, row.status, _number(row.relative_error), _number(row.size), row.note)
            for row in self.gradients
        ]
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        return "\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in rows)


def _number(x: float | None) -> str:
    return "-" if x is None else f"{x:.2g}"
