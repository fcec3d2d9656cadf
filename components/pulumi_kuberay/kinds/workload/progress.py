"""How far a RayJob or a RayService has come, and when to give up. The caller supplies the time."""

import re
import sys
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field

from ...manifest import kueue
from ...objects import Json
from ...observed.checkpoint import Checkpoint
from ...observed.conditions import creation_failure, dead_end, latest_warning
from ...observed.groups import pods_of, survey
from ...observed.snapshot import Snapshot
from ...observed.work import printable
from ...rollout.progress import SECONDS_FOR_A_FIRST_SIGN
from ...sensitive import redact
from ...text import count
from .snapshot import WorkloadSnapshot

_MOST_LINES, _LONGEST_LINE = 40, 400
_COLOUR = re.compile(r"\x1b\[[\d;]*m")


@dataclass(frozen=True)
class WaitStatus:
    """Green if `done`, red if `failed`, and otherwise still on its way."""

    status: str
    """One line."""
    details: Sequence[str] = ()
    done: bool = False
    failed: bool = False
    milestones: frozenset[str] = frozenset()
    """What has been reached. One that was never reached before is progress."""
    has_deadline: bool = True
    delay_seconds: int = 0
    """For how long the operator does nothing on purpose, which is no lack of progress."""

    def __str__(self) -> str:
        return "\n  ".join([self.status + (":" if self.details else ""), *self.details])


@dataclass
class Startup:
    """How far the pods of a cluster have come."""

    missing: list[str] = field(default_factory=list)
    """What stands in the way, by group."""
    is_hopeless: bool = False
    milestones: frozenset[str] = frozenset()


def startup(cluster: Snapshot, *, workers_need_ready: bool) -> Startup:
    """Under Serve a worker is ready only while it has a replica, so there it is enough that it runs."""
    state, result = survey(cluster), Startup()
    if reason := dead_end(cluster, state):
        return Startup([reason], is_hopeless=True)
    for group in state.groups.values():
        pods, is_head = pods_of(group.kept), group.spec.is_head
        up = [pod for pod in pods if (pod.ready if workers_need_ready or is_head else pod.running)]
        marks = (
            len(pods),
            sum(pod.node is not None for pod in pods),
            sum(pod.running for pod in pods),
            len(up),
        )
        result.milestones |= {
            f"{cluster.uid}/{group.name}/{place}/{mark}" for place, mark in enumerate(marks)
        }
        needed = group.needed(Checkpoint()) * group.spec.hosts
        reasons: list[str] = []
        if len(up) < needed:
            troubles = [pod.not_ready for pod in pods if pod.not_ready and pod not in up]
            # Workers fail for lack of a head.
            result.is_hopeless |= (is_head or bool(state.head.ready)) and any(t.terminal for t in troubles)
            common = Counter(trouble.why for trouble in troubles).most_common(3)
            reasons += (f"{count(number, 'pod')}: {why}" for why, number in common)
        if len(pods) < needed:
            why = creation_failure(cluster.cr) or latest_warning(cluster)
            reasons.append(f"{count(needed - len(pods), 'pod')} not created" + (f": {why}" if why else ""))
        if going := pods_of(group.excess + group.terminating):
            reasons.append(f"{count(len(going), 'pod')} still to go")
        if reasons or len(up) < needed:
            result.missing.append("; ".join([f"{group.name}: {len(up)}/{needed} pods up", *reasons]))
    return result


def without_colours(text: str) -> str:
    return _COLOUR.sub("", text)


def quoted(text: str) -> list[str]:
    """The end of a log or a traceback, which anyone's code may have written."""
    lines = [line for line in redact(without_colours(text)).splitlines() if line.strip()]
    return [as_text_line(line, _LONGEST_LINE) for line in lines[-_MOST_LINES:]]


def as_text_line(line: str, longest: int = sys.maxsize) -> str:
    """Without its colours and any credential, and unable to steer a terminal."""
    return printable(without_colours(line).replace("\t", "    "), longest)


def warning_of(observed: WorkloadSnapshot) -> list[str]:
    warning = latest_warning(observed.reports)
    return [f"the operator reports: {line}" for line in quoted(warning or "")]


def fresh_events(observed: WorkloadSnapshot, *reasons: str) -> list[Json]:
    """The warnings about the object as it is now. An operator that is stuck on it writes no status."""
    version = observed.cr["metadata"].get("resourceVersion")
    return [
        event
        for event in observed.events
        if event.get("reason") in reasons and event["involvedObject"].get("resourceVersion") == version
    ]


class Deadline:
    """Gives up after `seconds` without progress."""

    def __init__(self, seconds: int, now: float) -> None:
        self._seconds, self._started, self._progressed = seconds, now, now
        self._reached: set[str] = set()

    def failure(self, observed: WorkloadSnapshot, wait_status: WaitStatus, now: float) -> str | None:
        if wait_status.failed:
            return str(wait_status)
        if not wait_status.has_deadline or not wait_status.milestones <= self._reached:
            self._reached |= wait_status.milestones
            self._progressed = now
        is_untouched = not (observed.status or observed.events or kueue.queue_of(observed.cr))
        if is_untouched and now - self._started >= SECONDS_FOR_A_FIRST_SIGN:
            return (
                f"no operator has touched the {observed.cr['kind']} in {now - self._started:.0f} seconds. "
                "Check that the KubeRay operator is running and watches this namespace"
            )
        if now - self._progressed >= self._seconds + wait_status.delay_seconds:
            return f"no progress for {self._seconds} seconds (wait.timeout_seconds): {wait_status}"
        return None
