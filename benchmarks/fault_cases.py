"""Load the programs in faults/, each as written and with one fault put in at a time.

A program is right, plain NumPy. It defines `loss`, `backward`, `inputs` and, at its end,
`FAULTS = [(right_text, wrong_text, cause), ...]`. The faults' lines and causes are
model-labelled. The wrong names are measured against the right program, which is itself
verified by central differences here, without the engine.
"""

import ast
import copy
import importlib.util
import sys
import textwrap
from dataclasses import dataclass
from pathlib import Path

import numpy as np

FOLDER = Path(__file__).parent / "faults"


@dataclass(frozen=True)
class Case:
    """`cause` is None for a right program, and `wrong` is None if the backward pass raises."""

    name: str
    path: Path
    truth: dict
    cause: str | None = None
    line: int | None = None
    wrong: frozenset | None = frozenset()


def load(path):
    spec = importlib.util.spec_from_file_location(path.stem, path)
    module = sys.modules[path.stem] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def flatten(values):
    """Name the entries of lists and dicts as a report does."""
    flat = {}
    for name, value in values.items():
        if isinstance(value, list | tuple):
            flat |= flatten({f"{name}[{i}]": entry for i, entry in enumerate(value)})
        elif isinstance(value, dict):
            flat |= flatten({f"{name}[{key!r}]": entry for key, entry in value.items()})
        else:
            flat[name] = value
    return flat


def gradients(program):
    with np.errstate(all="ignore"):
        return flatten(program.backward(**copy.deepcopy(program.inputs)))


def verified_gradients(path, step=1e-6):
    program = load(path)
    claimed = gradients(program)
    inputs = copy.deepcopy(program.inputs)
    arrays = flatten(inputs)
    for name, gradient in claimed.items():
        array = arrays[name]
        slopes = np.zeros(array.shape)
        for index in np.ndindex(array.shape):
            centre = array[index]
            array[index] = centre + step
            above = program.loss(**copy.deepcopy(inputs))
            array[index] = centre - step
            slopes[index] = (above - program.loss(**copy.deepcopy(inputs))) / (2 * step)
            array[index] = centre
        if not agree(gradient, slopes, relative=1e-5, floor=1e-7):
            raise ValueError(f"{path.stem}: the gradient of {name} is not right")
    return claimed


def agree(found, expected, relative=1e-7, floor=1e-12):
    if np.shape(found) != np.shape(expected):
        return False
    return np.max(np.abs(found - expected)) <= relative * np.max(np.abs(expected)) + floor


def wrong_names(path, truth):
    """The gradients that differ from `truth`, or None if the program raises."""
    try:
        found = gradients(load(path))
    except Exception:
        return None
    return frozenset(name for name in truth if not agree(found.get(name), truth[name]))


def statement_at(source, line):
    """The innermost statement that covers a line."""
    statements = [node for node in ast.walk(ast.parse(source)) if isinstance(node, ast.stmt)]
    covering = [node for node in statements if node.lineno <= line <= node.end_lineno]
    return max(covering, key=lambda node: node.lineno)


def with_fix(source, line, fix):
    """Put `fix` in place of the statement at `line`, or of its header if it is only that."""
    node = statement_at(source, line)
    end = node.body[0].lineno - 1 if fix.rstrip().endswith(":") else node.end_lineno
    lines = source.splitlines()
    lines[node.lineno - 1 : end] = [textwrap.indent(textwrap.dedent(fix), " " * node.col_offset)]
    return "\n".join(lines) + "\n"


def faulty_line(source, right, wrong, cause):
    position = source.index(right)
    if cause == "stale-weights":
        position += next(i for i in range(len(wrong)) if right[i] != wrong[i])
        source = source.replace(right, wrong)
    else:
        position += len(right) - len(right.lstrip())
    return statement_at(source, source.count("\n", 0, position) + 1).lineno


def program_cases(original, scratch):
    source = original.read_text(encoding="utf-8").partition("\nFAULTS = ")[0]
    path = scratch / original.name
    path.write_text(source, encoding="utf-8")
    truth = verified_gradients(path)
    yield Case(original.stem, path, truth)
    for number, (right, wrong, cause) in enumerate(load(original).FAULTS, start=1):
        name = f"{original.stem}_{number}"
        if source.count(right) != 1:
            raise ValueError(f"{name}: {right!r} occurs {source.count(right)} times, not once")
        path = scratch / f"{name}.py"
        path.write_text(source.replace(right, wrong), encoding="utf-8")
        names = wrong_names(path, truth)
        if names == frozenset():
            raise ValueError(f"{name}: {wrong!r} changes no gradient")
        if (cause == "shape") != (names is None or has_wrong_shape(path, truth)):
            raise ValueError(f"{name}: 'shape' is for exactly the faults that raise or misshape")
        yield Case(name, path, truth, cause, faulty_line(source, right, wrong, cause), names)


def has_wrong_shape(path, truth):
    found = gradients(load(path))
    return any(np.shape(found.get(name)) != np.shape(truth[name]) for name in truth)


def cases(corpus, scratch, only=""):
    """Every case whose name contains `only`, written as a file into the folder `scratch`."""
    for original in sorted((FOLDER / corpus).glob("*.py")):
        if only in original.stem or original.stem.endswith(only.rpartition("_")[0] or only):
            yield from (case for case in program_cases(original, scratch) if only in case.name)
