"""A plan as people read it, in a terminal or in a pull request."""

import re
from collections import Counter
from collections.abc import Sequence

from ..sensitive import redact
from ..text import count, table
from .changes import Change, Plan

_MOST_REASONS = 4
_MOST_BUSY_SLICES = 8


def describe(plan: Plan) -> str:
    lines = [f"{plan.name}: {_summary(plan)}"]
    for change, row in zip(plan.changes, table(map(_row, plan.changes)), strict=True):
        lines += [row, *(f"    {line}" for line in table(_work_rows(change)))]
    return redact("\n  ".join([*lines, *(f"! {note}" for note in plan.notes)]))


def markdown(plan: Plan, refusals: Sequence[str] = ()) -> str:
    """Names and reasons hold other people's text, so all of the plan stands in one code block."""
    lines = [describe(plan), *(f"warning: {each}" for each in plan.warnings)]
    text = "\n".join([*lines, *(f"refused: {each}" for each in refusals)])
    name = re.sub(r"[^\w/.-]", "?", plan.name)
    return f"### `{name}`: {'**refused**; ' * bool(refusals)}{redact(_summary(plan))}\n\n{code_block(text)}\n"


def code_block(text: str) -> str:
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
    return f"{fence}text\n{redact(text)}\n{fence}"


def _summary(plan: Plan) -> str:
    if plan.headline:
        return plan.headline
    verbs: Counter[str] = Counter()
    chips: Counter[tuple[str, str]] = Counter()
    for change in plan.changes:
        replaced, may = min(change.stops, change.starts), "" if change.certain else "may "
        verbs[f"{may}restart"] += replaced
        verbs[f"{may}stop"] += change.stops - replaced
        verbs["start"] += change.starts - replaced
        if change.running:
            chips[f"{change.chip_name} chip", "" if change.certain else " at risk"] += change.chips
    order = ("restart", "may restart", "stop", "may stop", "start")
    parts = [(verbs[verb], verb) for verb in order if verbs[verb]]
    if not parts:
        return "no change" if plan.cluster == "same" else "no pod is touched"
    phrases = [
        f"{count(pods, 'pod') if place == 0 else pods} {verb}{'s' if pods == 1 and ' ' not in verb else ''}"
        for place, (pods, verb) in enumerate(parts)
    ]
    clauses = [", ".join(phrases)]
    if interrupted := ", ".join(
        count(number, chip) + risk for (chip, risk), number in chips.items() if number
    ):
        clauses.append(interrupted + ("" if interrupted.endswith("at risk") else " interrupted"))
    if plan.jobs_at_risk:
        clauses.append(f"{'at least ' * plan.is_work_cut}{count(plan.jobs_at_risk, 'job')} at risk")
    return "; ".join(clauses)


def _row(change: Change) -> list[str]:
    sign = {"add": "+", "remove": "-"}.get(change.action, "~")
    reasons = list(change.reasons[:_MOST_REASONS])
    if len(change.reasons) > _MOST_REASONS:
        reasons.append(f"and {len(change.reasons) - _MOST_REASONS} more")
    action = change.action if change.certain else f"may {change.action}"
    return [f"{sign} {change.group}", action, _extent(change), "; ".join(reasons)]


def _work_rows(change: Change) -> list[Sequence[str]]:
    rows: list[Sequence[str]] = [*change.work.items()]
    if len(rows) > _MOST_BUSY_SLICES:
        rows[_MOST_BUSY_SLICES:] = [[f"and {count(len(rows) - _MOST_BUSY_SLICES, 'more busy slice')}"]]
    return rows


def _extent(change: Change) -> str:
    if change.action == "configure":
        return "no pod is touched"
    hosts, odd = divmod(change.pods, change.slices or 1)
    extent = (
        f"{count(change.slices, 'slice')} of {hosts} hosts"
        if hosts > 1 and not odd
        else count(change.pods, "pod")
    )
    if change.action == "scale":
        extent = ("+" if change.starts else "-") + extent
    chips = f"{change.chips} x {change.chip_name}" if change.chips and change.action != "restart" else ""
    return ", ".join(part for part in (extent, chips, change.pace) if part)
