"""The checks that users call, and the sentences of their reports."""

import inspect
import re
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from ..autograd import Tensor
from ..autograd.tree import leaves
from .claims import Claims, read_claims
from .compare import Comparison
from .inputs import Function, Inputs, describe, is_float_array, plain, silence
from .report import Report, Verdict
from .trace import Trace
from .truth import Inconclusive, Loss, Truth
from .verdict import Finding, judge

_ABOUT_SHAPES = re.compile(r"shape|broadcast|dimension|axis|axes")
_ALL_ZERO = (
    "Every true gradient is zero here, or lost in rounding, so wrong rules would pass too. "
    "Use random inputs of moderate size: no zero weights, dead or saturated units, or perfect fit."
)


def check_backward(loss: Function, backward: Function, inputs: Mapping[str, Any]) -> Report:
    """Check the gradients `backward(**inputs)` returns by name against those of `loss(**inputs)`.

    Both run on float64 copies of the inputs. Only the first run of `backward` may print.
    """
    if not (callable(loss) and callable(backward)):
        raise TypeError("pass the functions loss and backward themselves, not their results")
    point = Inputs.of(inputs)
    with silence():
        measured = Loss.of(loss, point)
    try:
        with np.errstate(all="ignore"):
            returned = backward(**point.arguments())
    except Exception as error:
        shapes = isinstance(error, ValueError | IndexError) and _ABOUT_SHAPES.search(str(error))
        cause = "shape" if shapes else "unexplained"
        return Report("fail", f"backward raised {describe(error)}", cause=cause)
    with silence():
        return _check(measured, backward, point, read_claims(returned, point), use_engine=True)


def gradcheck(f: Function, *arrays: Any) -> Report:
    """Check the engine's gradients of `f(*arrays)` against central differences.

    `f` may return arrays, which are weighted at random. Integers count as constants.
    """
    arguments = [np.array(x) if _is_list_of_floats(x) else x for x in arrays]
    arguments = [np.array(x) if isinstance(x, float | np.floating) else x for x in arguments]
    point = Inputs.of(dict(zip(_argument_names(f, len(arrays)), arguments, strict=True)))
    names = [name for name, value in point.values.items() if is_float_array(value)]
    if not names:
        raise TypeError("gradcheck needs an array of floats, as in gradcheck(f, np.array([1.0]))")

    def weighted(**inputs: Any) -> Any:
        rng = np.random.default_rng(0)
        total = Tensor(0.0)
        for y in leaves(f(*inputs.values())):
            shape = np.shape(plain(y))
            weights = rng.uniform(0.5, 1.5, shape) * rng.choice([-1, 1], shape)
            total = total + np.sum(y * weights)
        return total

    def scalar(**inputs: Any) -> Any:
        return f(*inputs.values())

    with silence():
        result = f(*point.arguments({}).values())
        loss = scalar if isinstance(result, Tensor) and result.size == 1 else weighted

        def engine(**inputs: Any) -> Any:
            return Trace(loss, Inputs.of(inputs), names).gradients

        claims = read_claims(engine(**point.arguments()), point)
        return _check(Loss(loss, on_tensors=True), engine, point, claims, use_engine=False)


def _is_list_of_floats(x: Any) -> bool:
    numbers = isinstance(x, list) and all(isinstance(leaf, int | float) for leaf in leaves(x))
    return numbers and any(isinstance(leaf, float) for leaf in leaves(x))


def _argument_names(f: Function, count: int) -> list[str]:
    try:
        parameters = list(inspect.signature(f).parameters.values())
    except ValueError:  # many built-in functions have no signature
        parameters = []
    names = [p.name for p in parameters if p.kind in (p.POSITIONAL_ONLY, p.POSITIONAL_OR_KEYWORD)]
    return [names[i] if i < len(names) else f"argument {i}" for i in range(count)]


def _check(
    loss: Loss, backward: Function, inputs: Inputs, claims: Claims, use_engine: bool
) -> Report:
    names = [name for name in inputs.values if name in claims.gradients]
    faults = [*claims.complaints, *claims.misshapen.values()]
    finding = None
    if names:
        try:
            truth = Truth(loss, inputs, names, use_engine=use_engine)
            finding = judge(truth, backward, claims.gradients)
            _require_meaningful_nan(finding, claims)
        except Inconclusive as reason:
            if not faults:
                return Report("inconclusive", str(reason))
            finding = None

    rows = [Comparison(name, "wrong", note="wrong shape") for name in claims.misshapen]
    rows += finding.rows if finding else []
    order = list(inputs.values)
    rows.sort(key=lambda row: order.index(row.name) if row.name in order else len(order))
    verdict: Verdict = "pass"
    cause = None
    if faults or (finding and finding.wrong):
        verdict, cause = "fail", "shape" if claims.misshapen else "unexplained"
    elif finding and not finding.measured:
        verdict = "inconclusive"

    sentences = [_ALL_ZERO] if verdict == "inconclusive" else [*faults, _summary(rows)]
    if finding is None:
        return Report(verdict, " ".join(sentences).strip(), tuple(rows), cause=cause)
    explanation = " ".join([*sentences, *_remarks(finding)])
    if finding.truth.trace:
        return Report(verdict, explanation, tuple(rows), "autograd", cause)
    return Report(verdict, explanation, tuple(rows), "central differences", cause)


def _require_meaningful_nan(finding: Finding, claims: Claims) -> None:
    """A backward pass is not to blame for NaN where the loss, as written, overflows too."""
    if all(np.isfinite(gradient).all() for gradient in claims.gradients.values()):
        return
    if not np.isfinite(finding.truth.loss(finding.truth.inputs)):
        raise Inconclusive(
            "The loss as written and the backward pass both give NaN or infinity here. "
            "Use smaller inputs, so that no unit saturates completely."
        )


def _summary(rows: Sequence[Comparison]) -> str:
    words = {"wrong": "wrong", "right": "right", "zero": "too close to zero to measure"}
    parts = []
    for status, word in words.items():
        if names := [row.name for row in rows if row.status == status]:
            parts.append(f"{', '.join(names)} {'is' if len(names) == 1 else 'are'} {word}")
    return "; ".join(parts) + "." if parts else ""


def _remarks(finding: Finding) -> list[str]:
    remarks = []
    truth = finding.truth
    if finding.nudged:
        remarks.append("The inputs lie on a kink, so the gradients were compared just beside it.")
    if truth.untraced:
        remarks.append(
            f"The loss could not be traced ({truth.untraced}), so central differences were used."
        )
    if large := [name for name in truth.names if truth.expected[name].directions is not None]:
        remarks.append(f"Measured along random directions, to save time: {', '.join(large)}.")
    return remarks
