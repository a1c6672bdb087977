"""Trees: nested dicts, lists and tuples. None is an empty tree, and anything else is a leaf."""

from collections.abc import Callable, Iterable, Mapping
from typing import Any

# The keys and indices that lead from the root of a tree to one of its leaves.
TreePath = tuple[Any, ...]

CONTAINERS = (dict, list, tuple)
MAX_DEPTH = 100
_TOO_DEEP = f"containers nest more than {MAX_DEPTH} deep; does one hold itself?"


def tree_map(function: Callable[[Any], Any], tree: Any, _depth: int = 0) -> Any:
    """The same containers, with `function` applied to every leaf. None stays None."""
    if not isinstance(tree, CONTAINERS):
        return None if tree is None else function(tree)
    if _depth == MAX_DEPTH:
        raise ValueError(_TOO_DEEP)
    if isinstance(tree, dict):
        return {key: tree_map(function, item, _depth + 1) for key, item in tree.items()}
    items = [tree_map(function, item, _depth + 1) for item in tree]
    return tree._make(items) if hasattr(tree, "_make") else type(tree)(items)


def leaves(tree: Any) -> list[Any]:
    if not isinstance(tree, CONTAINERS):
        return [] if tree is None else [tree]
    found: list[Any] = []
    tree_map(found.append, tree)
    return found


def refill(tree: Any, new_leaves: Iterable[Any]) -> Any:
    remaining = iter(new_leaves)
    if tree is not None and not isinstance(tree, CONTAINERS):
        return next(remaining)
    return tree_map(lambda _: next(remaining), tree)


def leaves_like(model: Any, tree: Any, what: str) -> list[Any]:
    """The leaves of `tree` in the order of `model`'s. A list may stand for an array."""
    if isinstance(model, dict):
        if not isinstance(tree, dict) or set(tree) != set(model):
            raise ValueError(f"{what} must be a dict with the keys {list(model)}")
        return [leaf for key in model for leaf in leaves_like(model[key], tree[key], what)]
    if isinstance(model, list | tuple):
        if not isinstance(tree, list | tuple) or len(tree) != len(model):
            raise ValueError(f"{what} must be a list or tuple of {len(model)} entries")
        return [leaf for pair in zip(model, tree, strict=True) for leaf in leaves_like(*pair, what)]
    return [] if model is None else [tree]


def leaves_with_paths(tree: Any, _path: TreePath = ()) -> list[tuple[TreePath, Any]]:
    """Each leaf after its path, in the order of `leaves`."""
    if not isinstance(tree, CONTAINERS):
        return [] if tree is None else [(_path, tree)]
    if len(_path) == MAX_DEPTH:
        raise ValueError(_TOO_DEEP)
    children = tree.items() if isinstance(tree, dict) else enumerate(tree)
    return [pair for key, child in children for pair in leaves_with_paths(child, (*_path, key))]


def path_name(root: str, path: TreePath) -> str:
    """How Python spells the leaf at `path` of the variable `root`, as in `params['W'][0]`."""
    return root + "".join(f"[{key!r}]" for key in path)


def named_leaves(variables: Mapping[str, Any]) -> dict[str, Any]:
    """The leaves of several trees by name: `{"W": [a, b]}` gives `{"W[0]": a, "W[1]": b}`."""
    found = leaves_with_paths(dict(variables))
    return {path_name(path[0], path[1:]): leaf for path, leaf in found}
