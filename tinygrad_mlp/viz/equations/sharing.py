"""Gives a line of its own to each subexpression that would otherwise be written twice."""

from collections import Counter
from collections.abc import Callable
from dataclasses import replace

from .forward import SHORT
from .terms import Equation, Term, symbol, walk, with_args

_MAX_REPEATED = SHORT + 1


def stated_once(
    sections: list[list[Equation]], name: Callable[[Term], str]
) -> list[list[Equation]]:
    rights = [equation.right for section in sections for equation in section]
    uses = Counter(rights)
    uses.update(arg for term in walk(rights) for arg in term.args)
    shown: dict[Term, Term] = {}
    result = []
    for section in sections:
        lines = []
        for equation in section:
            right = equation.right
            for term in walk([right]):
                if term in shown:
                    continue
                new = shown[term] = with_args(term, [shown[arg] for arg in term.args])
                if term is not right and uses[term] > 1 and new.size > _MAX_REPEATED:
                    shown[term] = symbol(name(term), term.shape)
                    lines.append(Equation(shown[term], new))
            lines.append(replace(equation, right=shown[right]))
            if shown[right].size > _MAX_REPEATED and equation.otherwise is None:
                shown[right] = equation.left
        result.append(lines)
    return result
