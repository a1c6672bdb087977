"""Our answers on hard points beside those of three peers: python benchmarks/numerics.py"""

import sys
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any

import autograd
import autograd.numpy as anp
import autograd.scipy.special
import jax
import jax.numpy as jnp
import numpy as np
import torch

import tinygrad_mlp as tm

sys.path.insert(0, str(Path(__file__).parent.parent))

from tests.autograd.numerics_cases import HEADLINE, NAMES, Case

jax.config.update("jax_enable_x64", True)

# Each tool's own function for each name, where it has one.
TORCH = {
    **vars(torch),
    "maximum": lambda a, b: torch.maximum(a, torch.as_tensor(b, dtype=a.dtype)),
    "where": lambda condition, a, b: torch.where(torch.as_tensor(condition), a, b),
    "norm": torch.linalg.norm,
    "std": lambda x: torch.std(x, correction=0),
    "softmax": lambda x: torch.softmax(x, dim=-1),
    "logsumexp": lambda x, axis=0: torch.logsumexp(x, dim=axis),
}
JAX = {
    **vars(jnp),
    **{name: getattr(jax.nn, name) for name in ["relu", "sigmoid", "softmax", "logsumexp"]},
    "where": lambda condition, a, b: jnp.where(jnp.asarray(condition), a, b),
    "norm": jnp.linalg.norm,
}
AUTOGRAD = {
    **vars(anp),
    "relu": lambda x: x * (x > 0),
    "sigmoid": autograd.scipy.special.expit,
    "softmax": lambda x: anp.exp(x - autograd.scipy.special.logsumexp(x)),
    "logsumexp": autograd.scipy.special.logsumexp,
    "norm": anp.linalg.norm,
}


def torch_grad(f: Callable[..., Any]) -> Callable[..., Any]:
    def gradient(x: torch.Tensor) -> torch.Tensor:
        y = f(x.requires_grad_())
        if not y.requires_grad:  # a derivative that has become constant
            return torch.zeros_like(x)
        return torch.autograd.grad(y, x, create_graph=True, materialize_grads=True)[0]

    return gradient


TOOLS = {
    "Ours": (NAMES, tm.grad, tm.Tensor),
    "PyTorch": (TORCH, torch_grad, torch.tensor),
    "JAX": (JAX, jax.grad, jnp.asarray),
    "autograd": (AUTOGRAD, autograd.grad, np.asarray),
}


def wanted(case: Case, heading: str) -> dict[int, Any]:
    """The right answers of a row by order of derivative, where order 0 is the value."""
    if heading == "Textbook formulas":
        return {0: case.value, 1: case.gradient}
    if case.expression == "x**1 + x**2":
        return dict(enumerate([case.gradient, *case.higher], start=1))
    return {1: case.gradient}


def answer(tool: str, case: Case, order: int) -> np.ndarray:
    names, grad, convert = TOOLS[tool]

    def derivative(x: Any) -> Any:
        return case.function(x, names)

    for _ in range(order):
        derivative = grad(lambda x, lower=derivative: names["sum"](lower(x)))
    result = derivative(convert(case.at(case.dtypes[-1])))
    return np.asarray(result.detach() if hasattr(result, "detach") else result)


def text(x: Any) -> str:
    if np.ndim(x):
        return f"[{', '.join(map(text, x))}]"
    return f"{x + 0.0:.3g}" if abs(x) < 1000 else f"{x:.4g}"


def cell(tool: str, case: Case, expected: dict[int, Any]) -> tuple[str, bool]:
    found = {order: answer(tool, case, order) for order in expected}
    same = found[1].shape == np.shape(case.point)
    same = same and all(case.accepts(found[order], expected[order]) for order in expected)
    shown = "; ".join(map(text, found.values()))
    return shown if same else f"**{shown}**", same


def main() -> None:
    warnings.simplefilter("ignore")
    print(f"| Expression | At | Expected | {' | '.join(TOOLS)} |")
    print("| --- " * (3 + len(TOOLS)) + "|")
    matches = []
    for heading, cases in HEADLINE.items():
        print(f"| *{heading}* " + "| " * (2 + len(TOOLS)) + "|")
        for case in cases:
            expected = wanted(case, heading)
            shown, same = zip(*[cell(tool, case, expected) for tool in TOOLS], strict=True)
            matches.append(same)
            point = text(case.point) + ", float32" * ("float64" not in case.dtypes)
            right = "; ".join(map(text, expected.values())) + " or nan" * case.nan_allowed
            print(f"| `{case.expression}` | {point} | {right} | {' | '.join(shown)} |")
    totals = " | ".join(map(str, np.sum(matches, axis=0)))
    print(f"| *As expected* | | {len(matches)} | {totals} |")


if __name__ == "__main__":
    main()
