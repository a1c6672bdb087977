"""Mends one fault after another, and takes back an edit that leads nowhere."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import islice, pairwise
from typing import Any

import numpy as np

from ...usercode.draft import Draft
from ..recording.tape import Op, Site
from . import costs, repairs
from .attempts import Attempt, Budget, Case
from .evidence import evidence_of
from .findings import Diagnosis
from .placing import Placing
from .search import EditSearch
from .sites import EditSite
from .staleness import against_staleness, stale_reads
from .suspects import Suspects
from .unmended import unmended
from .wording import findings_of, merged
from .workbench import Edit, Workbench

MOST_WORK = 1_000_000
_SHARE_OF_ONE_FAULT, _MOST_EDITS, _MOST_DETOURS, _MOST_REPAIRS = 0.6, 20, 2, 60
_MOST_IN_ONE_STATEMENT, _MOST_TO_PRUNE = 3, 4
_MOST_UPSIDE_DOWN, _WORK_FOR_THE_OTHER_SIGN = 2, 150_000

Step = tuple[Edit, Attempt]


@dataclass(frozen=True)
class Mended:
    """The edits so far, each with the run that it was made on, and the run that they lead to."""

    edits: tuple[Step, ...]
    attempt: Attempt


def mend(
    case: Case,
    draft: Draft,
    first: Attempt | None = None,
    is_single: bool = False,
    most_work: float = MOST_WORK,
) -> Diagnosis:
    """`is_single` asks for one edit that mends everything, or none."""
    case.budget = Budget(most_work / (5 if is_single else 1))
    first = first or case.attempt(draft)
    best = Mended((), first)
    if is_single:
        passing = ((edit, after) for edit, after in _steps(case, first) if after.passes)
        best = next((Mended(((edit, first),), after) for edit, after in passing), best)
    else:
        best = _mend_from(case, best)
    best = _pruned(case, _confirmed(best))
    # A wrong shape is the cause only for the edit that mends it.
    afters = [*(before for _, before in best.edits[1:]), best.attempt]
    steps = [
        (edit, replace(before, misshapen=False) if after.misshapen else before)
        for (edit, before), after in zip(best.edits, afters, strict=False)
    ]
    steps = _in_running_order(steps, first)
    findings = [finding for edit, attempt in steps for finding in findings_of(edit, attempt)]
    findings += unmended(case, best.attempt, bool(findings))
    evidence = evidence_of(case, first, best.edits)
    return Diagnosis(tuple(merged(findings)), best.attempt.draft, best.attempt.passes, evidence)


def _in_running_order(steps: Iterable[Step], first: Attempt) -> list[Step]:
    """Faults in the gradient as the backward pass reaches them, and then those in the update."""
    sites = list(dict.fromkeys(visit.site for visit in first.visits))
    order = {_place(site, first): i for i, site in reversed(list(enumerate(sites)))}

    def rank(step: Step) -> float:
        return order.get(_place_of(step), math.inf) if step[1].wrong else math.inf

    return sorted(steps, key=rank)


def _confirmed(found: Mended) -> Mended:
    """Where faults remain, an edit counts only if its result is true and it mends a gradient."""
    final, edits = found.attempt, found.edits
    runs = [*(before for _, before in edits), final]
    if not (final.wrong or final.crash):
        # An edit that leaves a fault of another kind in its own statement has mended nothing.
        sites = [op.site for fault in final.faults for op in fault.ops[:1] if op.site]
        faulty = {_place(site, final) for site in sites if site.file.name in final.draft.files}
        # Nor has one after which the step is still no gradient, for a reason that has no place.
        is_vague = any(not fault.ops for fault in final.faults)
        is_void = [
            bool(step[1].wrong) and (_place_of(step) in faulty or (is_vague and not after.wrong))
            for step, after in zip(edits, runs[1:], strict=True)
        ]
        count = [*is_void, True].index(True)
        return Mended(edits[:count], runs[count])
    suspects = Placing(final)
    doubted = {_place(suspects.departure("")[0], final)} if suspects.first else set()
    for site, visits in suspects.visits.items():
        ops = [
            op
            for visit in visits[:1]
            for op in visit.ops
            if op in final.feeding and op in final.matches
        ]
        if not all(
            op in suspects.vouched or (final.matches[op] and op in suspects.good and op.size > 1)
            for op in ops
        ):
            doubted.add(_place(site, final))
    count = next(
        (
            i
            for i in range(len(edits))
            if doubted & runs[i + 1].draft.differences(runs[i].draft)
            and edits[i][0].cause != "stale-weights"
        ),
        len(edits),
    )
    while (
        count
        and edits[count - 1][0].cause != "stale-weights"
        and not _mends_a_gradient(runs[count - 1], runs[count])
    ):
        count -= 1
    return Mended(edits[:count], runs[count])


def _mends_a_gradient(before: Attempt, after: Attempt) -> bool:
    if before.crash:
        return not after.crash and len(after.wrong) < len(after.names or before.wrong)
    return not before.wrong or not before.wrong <= after.wrong


def _mend_from(case: Case, start: Mended) -> Mended:
    """Depth first. A step that leads nowhere is taken back, a few times."""
    attempt, best = start.attempt, start
    if attempt.passes or len(start.edits) == _MOST_EDITS or case.budget.left <= 0:
        return start
    steps = _steps(case, attempt)
    for edit, after in islice(steps, _MOST_DETOURS + 1):
        path = (*start.edits, (edit, attempt))
        if _piles_up(path):
            continue
        found = _mend_from(case, Mended(path, after))
        if found.attempt.passes or not (
            found.attempt.wrong
            or found.attempt.crash
            or (attempt.wrong and any(not f.ops for f in found.attempt.faults))
        ):
            return found
        best = found if best is start or found.attempt.is_ahead_of(best.attempt) else best
        if edit.cause == "stale-weights" or not attempt.wrong:
            break
    return best


def _piles_up(steps: tuple[Step, ...]) -> bool:
    """Enough edits of one statement make anything of it, but nothing that a person would write."""
    causes = [step[0].cause for step in steps if _place_of(step) == _place_of(steps[-1])]
    return len(causes) > _MOST_IN_ONE_STATEMENT or causes.count("unexplained") > 1


def _place_of(step: Step) -> tuple[str, int]:
    return _place(step[0].bench.site, step[1])


def _place(site: EditSite | Site, attempt: Attempt) -> tuple[str, int]:
    return site.file.name, attempt.draft.original_line(site.file.name, site.statement.lineno)


def _pruned(case: Case, found: Mended) -> Mended:
    """An edit that only seemed to help is dropped if the others do as well without it."""
    runs = [*(before for _, before in found.edits), found.attempt]
    lines = [after.draft.differences(before.draft) for before, after in pairwise(runs)]
    kept, final = list(found.edits), found.attempt
    for step, after, own in zip(found.edits, runs[1:], lines, strict=True):
        before = step[1]
        is_apart = sum(not own.isdisjoint(other) for other in lines) == 1
        is_doubtful = before.wrong == after.wrong or len(kept) <= _MOST_TO_PRUNE
        if is_apart and is_doubtful and step is not kept[-1] and (final.passes or before.crash):
            without = case.attempt(final.draft.with_lines_of(before.draft, own))
            if without.is_readable and not final.is_ahead_of(without):
                kept, final = [other for other in kept if other is not step], without
    return Mended(tuple(kept), final)


def _steps(case: Case, attempt: Attempt) -> Iterator[Step]:
    """Edits that a real run has shown to help."""
    budget = case.budget
    floor = budget.left * (1 - _SHARE_OF_ONE_FAULT)
    stale = stale_reads(attempt)
    upside_down: list[Step] = []
    for edit in _proposals(case, attempt, stale, floor):
        draft = edit.applied_to(attempt.draft)
        after = case.attempt(draft) if draft else None
        if after and edit.seems_to_mend and after.wrong == attempt.wrong and not attempt.crash:
            after = None  # it fitted the one step that was replayed, by chance
        if after and not attempt.crash and _mends_by_chance(edit, attempt.wrong - after.wrong):
            after = None
        if after and _drops_the_error((edit, attempt), after):
            after = None
        is_fresher = after and stale and _is_fresher(after, attempt, stale[0])
        if after and attempt.wrong and _climbs(after) and len(upside_down) < _MOST_UPSIDE_DOWN:
            # The update would have to undo its sign, so its negative gets a turn first.
            upside_down.append((edit, after))
            floor = max(floor, budget.left - _WORK_FOR_THE_OTHER_SIGN)
        elif after and (after.is_ahead_of(attempt) or is_fresher):
            yield (upside_down.pop(0) if upside_down and _climbs(after) else (edit, after))
            floor = budget.left * (1 - _SHARE_OF_ONE_FAULT / 2)
        budget.floor = floor
    yield from upside_down[:1]


def _mends_by_chance(edit: Edit, mended: frozenset[str]) -> bool:
    """Whether the gradients that now fit are none that the edited statement contributes to."""
    suspects = edit.bench.suspects
    fed = suspects.fed_by(suspects.visits[edit.bench.site])
    return bool(mended and fed and edit.is_fix and len(edit.changes) == 1 and not fed & mended)


def _drops_the_error(step: Step, after: Attempt) -> bool:
    """Whether it leaves mere data where a gradient was, which only fits by chance."""
    bench, place = step[0].bench, _place_of(step)
    ops, suspects = bench.kept[-1].ops, bench.suspects
    if after.crash or not (suspects.carrying & suspects.attempt.fresh).intersection(ops):
        return False
    sites = {x for x in {v.site for v in after.visits} if _place(x, after) == place}
    made = [v.ops for v in after.visits if v.site in sites and v.site.role == "value"]
    is_data = all(after.fresh.isdisjoint(ops) for ops in made)
    return is_data and any(np.any(op.value) for ops in made for op in ops)


def _climbs(attempt: Attempt) -> bool:
    is_update = any(fault.kind == "update" and fault.cause == "sign" for fault in attempt.faults)
    return is_update and not attempt.wrong


def _is_fresher(after: Attempt, before: Attempt, update: Op) -> bool:
    still = stale_reads(after)
    texts = [op.site and op.site.file.of(op.site.statement) for op in (update, *(still or [])[:1])]
    return (
        after.is_readable
        and not after.crash
        and after.wrong <= before.wrong
        and len(set(texts)) == len(texts)
    )


def _proposals(case: Case, attempt: Attempt, stale: Any, floor: float) -> Iterator[Edit]:
    case.budget.floor = floor
    suspects = Suspects(attempt)
    wanted = {visit.number for site in _offsets(suspects) for visit in suspects.kept(site)}
    looked = case.attempt(attempt.draft, wanted) if wanted else attempt
    suspects = Suspects(looked, has_variables=True)
    offsets = _offsets(suspects).items()
    benches = {
        Workbench(site, suspects, case.budget): x for site, x in offsets if suspects.kept(site)
    }
    with case.in_place(attempt.draft):
        if stale and (stale := stale_reads(looked)):
            proposals: Any = (
                e
                for bench in [b for b in benches if b.site.role == "value"][:1]
                for e in against_staleness(bench, *stale)
            )
        elif attempt.wrong or attempt.crash:
            proposals = (
                replace(lead.edit, seems_to_mend=lead.left < len(looked.wrong))
                for lead in EditSearch(case, looked, benches, suspects).leads()
            )
        else:
            proposals = iter(
                repairs.against(looked.faults[0], benches, looked)[:_MOST_REPAIRS]
                if looked.faults
                else ()
            )
    while True:
        with case.in_place(attempt.draft):
            edit = next(proposals, None)
        if edit is None or case.budget.left <= 0:
            return
        yield edit


def _offsets(suspects: Suspects) -> dict[EditSite, float]:
    attempt = suspects.attempt
    stale = stale_reads(attempt)
    if not stale and (attempt.wrong or attempt.crash):
        return suspects.offsets
    ops = stale[:1] if stale else [op for fault in attempt.faults[:1] for op in fault.ops]
    statements = list(dict.fromkeys(op.site.statement for op in ops if op.site))[:8]
    return {
        site: costs.SLIGHT * i
        for i, statement in enumerate(statements)
        for site in suspects.visits
        if site.statement is statement
        or (
            site.role == "control" and site.statement is site.file.parents[statement]
            if statement in site.file.parents
            else False
        )
    }
