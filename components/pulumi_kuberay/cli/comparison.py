"""The plans between two versions of one stack."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from ..faults import Fault
from ..files import StackFile
from ..kinds.offline import plan_and_refusal
from ..kinds.registry import AnyRendered
from ..plan import Plan
from .loading import as_one_stack, render_stack


@dataclass(frozen=True)
class Comparison:
    plans: Mapping[str, Plan] = field(default_factory=dict)
    """By `cluster`, `job` and `service`."""
    refusals: Mapping[str, str] = field(default_factory=dict)
    warnings: Sequence[Fault | str] = ()

    def refusals_of(self, kind: str) -> list[str]:
        return [self.refusals[kind]] if kind in self.refusals else []


def paired(olds: Sequence[StackFile], news: Sequence[StackFile]) -> tuple[list[StackFile], list[StackFile]]:
    """Both versions, with the same default name for each kind that both have."""
    before, after = ({file.kind: file for file in side} for side in (olds, news))
    for kind in before.keys() & after.keys():
        before[kind], after[kind] = as_one_stack(before[kind], after[kind])
    return list(before.values()), list(after.values())


def rendered_kinds(files: Sequence[StackFile]) -> dict[str, AnyRendered]:
    return {file.kind: render_stack(file)[0] for file in files}


def compare(
    before: Mapping[str, AnyRendered], after: Mapping[str, AnyRendered], environ: Mapping[str, str]
) -> Comparison:
    plans, refusals = {}, {}
    warnings: list[Fault | str] = [warning for each in after.values() for warning in each.warnings]
    for kind in {**after, **before}:
        plans[kind], refusal = plan_and_refusal(before.get(kind), after.get(kind), environ)
        warnings += plans[kind].warnings
        if refusal:
            refusals[kind] = refusal
    return Comparison(plans, refusals, warnings)
