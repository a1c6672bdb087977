"""Where values alone put a fault, and which other statements could hold it as well."""

import ast
from collections.abc import Iterable
from functools import cached_property

from ...autograd.ops.products import matmul
from ..recording.library import name_of
from ..recording.tape import consequences, sources
from ..training.lineage import only_copies
from .code import block_of
from .sites import RAISED, EditSite, Visit
from .suspects import Suspects, steers

_LONGEST_RULE, _MOST_CALLERS = 6, 8

Departure = tuple[EditSite, str, str, list[EditSite]]  # the place, a cause, a sentence, and rivals


class Placing(Suspects):
    def departure(self) -> Departure:
        """For the first bad visit."""
        visit = self.first
        assert visit
        site, name = visit.site, name_at(visit.site)
        if visit.value is RAISED:
            return site, "shape", "This is where it stops.", []
        if self.is_unreached:
            loops = (x for x in self.visits if x.role == "control" and not self._runs_forward(x))
            sentence = f"No gradient reaches a part of {name}."
            return site, "missing-path", sentence, list(loops)
        if renaming := self.renaming():
            used = f"but {name} is wrong, so a factor or a term is likely missing here"
            sentence = f"{name_at(renaming.site)} only repeats a true gradient, {used}."
            return renaming.site, "unexplained", sentence, []
        if self.mixed_sums.isdisjoint(visit.stored) and (part := self.incomplete()):
            holds = "holds only a part of the gradient that it is used as"
            site = (self.caller(part) or part).site
            sentence = f"Missing path: {name_at(site)} {holds}."
            return site, "missing-path", sentence, self._changing(part, visit)
        if total := self.last_sum():
            doubt = "The terms look right one by one, but their sum is no true gradient"
            return total.site, "unexplained", f"{doubt}. It ends in {name_at(total.site)}.", []
        if short := self.short_of_a_product():
            needs = f"but not the one that {name} needs, so a factor or a term is likely missing"
            sentence = f"{name_at(short.site)} is a true gradient, {needs}."
            return short.site, "unexplained", sentence, self._changing(short, visit)
        visit = self._maker(visit)
        site = (self.caller(visit) or visit).site
        sentence = f"The first value that departs from the true ones is {name_at(site)}."
        rivals = _others(site, filter(_computes, self.region + self._summed(visit)), visit.site)
        return site, "unexplained", sentence, [*rivals, *self.steering(visit)]

    def _maker(self, visit: Visit) -> Visit:
        """If the visit only hands a value on: the last one that had a part in that value."""
        statements = {op.site.statement for op in visit.stored if op.site}
        writers = (v for v in self.attempt.visits if v.site.statement in statements and v.stored)
        makers = [*filter(_computes, writers), *filter(_computes, self.region)]
        return visit if _computes(visit) or not makers else makers[-1]

    def _changing(self, earlier: Visit, later: Visit) -> list[EditSite]:
        """The statements that write to the value of one visit before the other reads it."""
        between = self.behind & consequences(earlier.stored, self.attempt.ops)
        # What is written into an array joins it only where the array is next read.
        joined = (x for op in between for x in (op, *op.parents) if x.index >= earlier.end)
        statements = {op.site.statement for op in joined if op.site}
        writes = (
            v
            for v in self.attempt.visits
            if (v.site.operator or isinstance(v.site.target, ast.Subscript))
            and v.site.statement in statements
        )
        return _others(earlier.site, writes, later.site)

    def _summed(self, visit: Visit) -> list[Visit]:
        """Of true gradients that do not belong together, either may lack a step."""
        terms = {x for op in visit.stored if op in self.mixed_sums for x in op.parents}
        return [v for v in self.attempt.visits if terms.intersection(v.stored)]

    def steering(self, visit: Visit) -> set[EditSite]:
        """The backward pass's own indices, such as a window's bounds, that its value depends on."""
        behind = sources(visit.stored, self.since, self.gradients.difference(visit.stored))
        statements = {op.site.statement for op in behind - self.gradients if op.site}
        used = [s for s in self.visits if s is visit.site or s.statement in statements]
        return {
            site
            for site, visits in self.visits.items()
            if site.role == "value"
            and not visits[0].stored
            and any(steers(site, other) and _indexes_with(other, site) for other in used)
            and visits[0].start >= self.since
            and not self._runs_forward(site)
        }

    def caller(self, visit: Visit) -> Visit | None:
        """If the visit is in a helper that is right for other callers, or only moves entries."""
        site = visit.site
        right = [
            v
            for v in self.visits[site]
            if v.stored and v is not visit and self.vouched.issuperset(v.stored)
        ]
        own = visit.tape[visit.start : visit.end]
        moves = bool(own) and all(only_copies(op) or name_of(op.function) == "repeat" for op in own)
        if not (isinstance(site.statement, ast.Return) and (right or moves)):
            return None
        caller = self._around(visit)
        # If one call gave a right result and a wrong one, that call is not what differs.
        others = (self._around(v) for v in right[:_MOST_CALLERS])
        is_shared = caller and any(other and other.site is caller.site for other in others)
        return None if is_shared else caller

    def _around(self, visit: Visit) -> Visit | None:
        around = (v for v in self.attempt.visits if v.number < visit.number and visit.end <= v.end)
        return next((v for v in reversed([*around]) if v.site.scope is not visit.site.scope), None)

    def short_of_a_product(self) -> Visit | None:
        """If the first bad value is a weight's gradient by a true δ that is no product's."""
        first = self.first
        own = first.tape[first.start : first.end] if first else []
        products = [op for op in own if name_of(op.function) in ("dot", "matmul", "outer")]
        deltas = self.near & self.gradients
        used = [x for op in products for x in sources([op], self.since, deltas) if x in deltas]
        nodes = [m.true.node for x in used for m in self.matches[x] if m.true.kind == "delta"]
        if not (first and len(products) == 1 and nodes and not self.gradients.isdisjoint(used)):
            return None
        if any(getattr(node, "primitive", None) in (matmul, None) for node in nodes):
            return None
        makers = (v for v in self.attempt.visits if set(v.stored) & set(used) and v is not first)
        return next((v for v in makers if v.stored[0].index >= v.start and v.site.target), None)

    def renaming(self) -> Visit | None:
        """A bare `dz = da` just before the first bad value, which reads `dz`."""
        first = self.first
        read = {n.id for n in ast.walk(first.site.root) if isinstance(n, ast.Name)} if first else ()
        for visit in self.attempt.visits[::-1]:
            target, is_bare = visit.site.target, isinstance(visit.site.root, ast.Name)
            if first and visit.number < first.number and getattr(target, "id", "") in read:
                is_gradient = not self.gradients.isdisjoint(visit.ops)
                if is_gradient:
                    return visit if is_bare and not visit.site.operator else None
        return None

    def last_sum(self) -> Visit | None:
        """If the first bad value is a weight's update: the wrong sum that it is given."""
        first = self.first
        updates = {op.site.statement for op in self.attempt.updates if op.site}
        for visit in self.attempt.visits[::-1] if first and first.site.statement in updates else ():
            made = [op for op in visit.stored if op in self.near and op.index >= visit.start]
            # A single number may well be the true gradient of another weight.
            is_true = any(op in self.gradients and op.size > 1 for op in made)
            is_open = visit.site.operator in ("+", "-") and not is_true
            if made and is_open and visit.site.statement not in {*updates, *self.update_rule}:
                return visit
        return None

    @cached_property
    def update_rule(self) -> set[ast.stmt]:
        """The statements of the update rule, which share the update's block."""
        sites = (op.site for op in self.attempt.updates if op.site)
        inner = (
            site for site in sites if len(block_of(site.file, site.statement)) <= _LONGEST_RULE
        )
        return {each for site in inner for each in block_of(site.file, site.statement)}

    def incomplete(self) -> Visit | None:
        """A visit that hands the first bad one only a part of a δ."""
        for visit in self.attempt.visits[::-1]:
            for op in (op for op in visit.stored if op in self.near and op in self.gradients):
                kinds = {match.true.kind for match in self.matches[op]}
                if (
                    op.index >= visit.start
                    and kinds == {"part"}
                    and visit.site.role == "value"
                    and not visit.site.operator  # a sum is not complete until its last term
                    and self.first
                    and visit.site is not self.first.site
                    and not any(
                        x in self.near and x in self.gradients and op in x.parents
                        for x in self.attempt.ops
                    )
                ):
                    return visit
        return None


def name_at(site: EditSite) -> str:
    assigned = getattr(site.statement, "targets", [getattr(site.statement, "target", None)])[0]
    target = assigned if site.role == "index" else site.target
    is_one = target and not isinstance(target, ast.Tuple)
    return site.file.of(target) if target and is_one else "the result"


def _others(site: EditSite, visits: Iterable[Visit], known: EditSite) -> list[EditSite]:
    sites = dict.fromkeys(visit.site for visit in visits)
    return [x for x in sites if x.statement not in (site.statement, known.statement)]


def _computes(visit: Visit) -> bool:
    """As opposed to handing on what another statement has computed."""
    made = (op for op in visit.stored if op.index >= visit.start and op.site)
    return any(op.site and op.site.statement is visit.site.statement for op in made)


def _indexes_with(reader: EditSite, site: EditSite) -> bool:
    names = {x.id for x in ast.walk(site.target or site.root) if isinstance(x, ast.Name)}
    keys = (x.slice for x in ast.walk(reader.statement) if isinstance(x, ast.Subscript))
    return any(getattr(x, "id", None) in names for key in keys for x in ast.walk(key))
