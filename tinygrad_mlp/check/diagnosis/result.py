"""What a diagnosis found."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Diagnosis:
    cause: str
    explanation: str  # in the user's own names
    file: str | None = None
    line: int | None = None
    statement: str | None = None  # as the user wrote it
    fix: str | None = None  # only if the check was run with it, and passed
    # The nodes of the true graph whose δ the user's code computes, up to a constant factor.
    agreeing: frozenset[object] = frozenset()
