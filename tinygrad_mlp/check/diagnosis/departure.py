"""Match values: where the user's numbers first leave the true ones, when no edit mends them."""

import ast
from collections import defaultdict
from collections.abc import Iterator
from typing import Any

import numpy as np

from .scene import Scene, is_array
from .search import Budget, Search

_MOST_TRIES = 40


def first_wrong_site(search: Search, budget: Budget) -> Scene | None:
    """The first site at which putting in true values mends every gradient.

    Failing that, the first that makes a wrong δ out of right values.
    """
    suspects = [
        scene
        for scene in search.scenes
        if is_array(scene.runs[0].value)
        and not scene.matched
        and np.any(scene.kept[-1].value)
        and search.wrong <= (search.feeds[scene] or set())
    ]
    for scene in suspects:
        for _, values in zip(range(_MOST_TRIES), _true_sequences(search, scene), strict=False):
            if budget.spent:
                break
            remaining = iter(values)
            returned = search.program.run_replacing(scene.site, lambda _, r=remaining: next(r))  # type: ignore[misc]
            if not search.wrong_in(search.read(returned)):
                return scene
    last_right = max((i for i, s in enumerate(search.scenes) if _upstream(search, s)), default=-1)
    later = [scene for scene in suspects if search.scenes.index(scene) > last_right]
    return next((scene for scene in later if _has_right_operands(scene)), None)


def _upstream(search: Search, scene: Scene) -> bool:
    fed = search.feeds[scene] or set()
    return (
        len(scene.runs) == 1 and search.wrong <= fed and any(m.is_gradient for m in scene.matched)
    )


def _has_right_operands(scene: Scene) -> bool:
    names = [node for node in scene.arrays if isinstance(node, ast.Name | ast.Subscript)]
    matches = [scene.true.matches(scene.first_value(node)) for node in names]
    return all(matches) and any(match.is_gradient for found in matches for match in found)


def _true_sequences(search: Search, scene: Scene) -> Iterator[list[np.ndarray]]:
    """True values in the shapes that the site gave, one per run, in the user's scale."""
    shapes = [np.shape(run.value) for run in scene.runs]
    places: dict[object, list[np.ndarray]] = defaultdict(list)
    for true in search.true.all:
        node = true.node
        place = (node.location, node.primitive) if node and len(shapes) > 1 else id(true)
        places[true.kind, place].append(true.array)
    ratios = [m.ratio for s in search.scenes for m in s.matched if m.true.kind == "delta"]
    for ratio in dict.fromkeys(float(f"{r:.9g}") for r in [1.0, *ratios[-1:], *ratios]):
        for arrays in places.values():
            for start in range(min(3, len(arrays) - len(shapes) + 1)):
                fitted = list(map(_fitted, arrays[start:], shapes))
                if all(x is not None for x in fitted):
                    yield [ratio * x for x in fitted]


def _fitted(array: np.ndarray, shape: tuple[int, ...]) -> Any:
    for form in (array, array.T):
        if np.squeeze(form).shape == tuple(n for n in shape if n != 1):
            return form.reshape(shape)
    return None


def agreement(search: Search) -> str:
    """How far the user's variables hold true gradients, in a sentence."""
    named = [
        scene for scene in search.scenes if scene.site.target and is_array(scene.runs[0].value)
    ]
    right = [scene for scene in named if any(match.is_gradient for match in scene.matched)]
    if not right:
        return "None of the variables holds a true gradient, even up to a constant factor."
    listed = dict.fromkeys(f"{s.name} (line {s.site.statement.lineno})" for s in right)
    return (
        f"These agree with true gradients, up to a constant factor: {', '.join(list(listed)[-8:])}."
    )
