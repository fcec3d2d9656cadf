"""Says how far a rollout has come, and why it is not further."""

from collections import Counter
from collections.abc import Iterator, Mapping

from ..observed.conditions import creation_failure, first_trouble, latest_warning, queued_reason
from ..observed.groups import Group, pods_of
from ..observed.snapshot import Snapshot
from ..text import count
from .step import Step

_MOST_GROUPS_SHOWN = 6
CHECK_THE_OPERATOR = "Check that the KubeRay operator is running and watches this namespace"


def progress(observed: Snapshot, step: Step) -> str:
    """One line, whose end Pulumi may cut: first what holds the rollout up, then the unfinished groups."""
    if reason := queued_reason(observed):
        return reason
    groups = sorted(step.state.groups.values(), key=_is_finished)
    if len(groups) > _MOST_GROUPS_SHOWN:
        groups = [group for group in groups if not _is_finished(group)]
    parts = [reason for reason in (waiting_for(step.waiting), first_trouble(step.state)) if reason]
    parts += (f"{group.name} {tally(group)}" for group in groups[:_MOST_GROUPS_SHOWN])
    if len(groups) > _MOST_GROUPS_SHOWN:
        parts.append(f"{len(groups) - _MOST_GROUPS_SHOWN} more groups")
    parts += (f"{name} stopping ({count(len(pods_of(s)), 'pod')})" for name, s in step.state.orphans.items())
    return "; ".join(parts)


def _is_finished(group: Group) -> bool:
    return not group.stale and group.ready >= group.replicas


def waiting_for(work: Mapping[str, str]) -> str:
    return "; ".join(f"{group} waits for {what}" for group, what in work.items())


def tally(group: Group) -> str:
    hosts, ready = group.spec.hosts, [pod for pod in pods_of(group.kept) if pod.ready]
    text = f"{group.ready}/{group.replicas} {'slices ' if hosts > 1 else ''}ready"
    details = [
        f"{len(ready)}/{group.replicas * hosts} hosts" if hosts > 1 else "",
        count(chips, "chip") if (chips := sum(pod.chips for pod in ready)) else "",
        f"{len(group.stale)} stale" if group.stale else "",
        f"{group.surge} extra" if group.surge else "",
        *sorted({pod.not_ready.outlook for pod in pods_of(group.kept) if pod.not_ready}),
    ]
    return f"{text} ({', '.join(filter(None, details))})" if any(details) else text


def obstacles(observed: Snapshot, step: Step) -> Iterator[str]:
    """Everything that stands in the way, by group."""
    if reason := queued_reason(observed):
        yield reason
        return
    state, is_missing = step.state, observed.services == []
    for group in state.groups.values():
        pods = pods_of(group.kept)
        causes = Counter(pod.not_ready.why for pod in pods if pod.not_ready)
        reasons = [f"{count(number, 'pod')}: {why}" for why, number in causes.most_common(3)]
        if (absent := (group.needed(step.checkpoint) + group.surge) * group.spec.hosts - len(pods)) > 0:
            reasons.append(f"{count(absent, 'pod')} not created")
            is_missing = True
        if leaving := pods_of(group.terminating + group.excess):
            reasons.append(f"{count(len(leaving), 'pod')} still to go, such as {leaving[0].name}")
        if reasons:
            yield f"{group.name}: {tally(group)}; {'; '.join(reasons)}"
    for name, slices in state.orphans.items():
        yield f"{name}: {count(len(pods_of(slices)), 'pod')} still to go, such as {slices[0][0].name}"
    if observed.services == []:
        yield "the head Service is missing"
    if state.foreign:
        names = ", ".join(pod.name for pod in state.foreign[:3])
        yield f"KubeRay counts pods with this cluster's labels that are not its own; delete them: {names}"
    if is_missing:
        explanation = creation_failure(observed.cr) or latest_warning(observed)
        yield (
            f"the operator reports: {explanation}"
            if explanation
            else f"no successor was made. {CHECK_THE_OPERATOR}"
        )
