"""What Ray is running on each pod, and how to say it."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Literal

from ..sensitive import redact
from ..spec import HEAD
from ..text import count, escaped, shortened
from .pods import Pod

Kind = Literal["driver", "placement group", "Serve replica", "actor", "task", "object"]
_DRAINED: tuple[Kind, ...] = ("task", "object", "Serve replica")
_MOST_NAMED = 3
"""Of each kind, in one description."""
_LONGEST_NAME = 64


@dataclass(frozen=True, slots=True)
class Job:
    name: str
    """The submission id, or Ray's job id for a driver that was not submitted."""
    age_seconds: float | None = None

    def __str__(self) -> str:
        age = "" if self.age_seconds is None else f" ({_age(self.age_seconds)})"
        return f"job {printable(self.name)}{age}"


@dataclass(frozen=True, slots=True)
class Item:
    """One thing that keeps a pod busy."""

    kind: Kind
    id: str = ""
    """A placement group has the same id on every pod that holds one of its bundles."""
    name: str = ""
    job: str | None = None


@dataclass(frozen=True)
class Work:
    """What Ray said at one moment. `Work()` is an idle cluster."""

    unreadable: str | None = None
    """Why Ray could not be read, as a clause. No pod is then known to be busy."""
    is_cut: bool = False
    """Ray cut a list short, so counts are "at least"."""
    busy: Mapping[str, Sequence[Item]] = field(default_factory=dict)
    """What is on each busy pod, by the pod's name. It is empty for a pod whose work has not been named."""
    jobs: Mapping[str, Job] = field(default_factory=dict)
    """The running jobs, by id."""

    @classmethod
    def of_busy(cls, pod_names: Iterable[str]) -> "Work":
        return cls(busy=dict.fromkeys(pod_names, ()))

    def is_busy(self, pod: Pod) -> bool:
        """The head is busy while any job runs. A pod whose Ray container is not running never is."""
        if self.unreadable or not pod.running:
            return False
        return pod.name in self.busy or (pod.group == HEAD and bool(self.jobs))

    def is_unknown(self, pod: Pod) -> bool:
        """The pod may hold work that could not be read. A head that is silent and not ready is dead."""
        return self.unreadable is not None and pod.running and (pod.ready or pod.group != HEAD)

    def ends_in_a_drain(self, pod: Pod) -> bool:
        """Tasks end, and Serve moves its replicas. A driver, a placement group or another actor is lost."""
        items = self.busy.get(pod.name)
        return bool(items) and not self.is_cut and all(item.kind in _DRAINED for item in items or ())

    def apart_from_serve(self) -> "Work":
        """Without Serve's replicas, and without the actors and placement groups that they have made."""
        serve = {item.job for items in self.busy.values() for item in items if item.kind == "Serve replica"}
        others = {
            pod: [
                item
                for item in items
                if item.kind != "object" and (item.job is None or item.job not in serve)
            ]
            for pod, items in self.busy.items()
        }
        jobs = {key: job for key, job in self.jobs.items() if key not in serve}
        return replace(self, busy={pod: items for pod, items in others.items() if items}, jobs=jobs)

    def jobs_on(self, pods: Iterable[Pod]) -> set[str]:
        """The ids of the running jobs that lose something if these pods stop."""
        busy = [pod for pod in pods if self.is_busy(pod)]
        if any(pod.group == HEAD for pod in busy):
            return set(self.jobs)
        return {item.job for item in self.items_on(busy) if item.job is not None and item.job in self.jobs}

    def items_on(self, pods: Iterable[Pod]) -> set[Item]:
        return {item for pod in pods if self.is_busy(pod) for item in self.busy.get(pod.name, ())}

    def describe(self, pods: Iterable[Pod]) -> str:
        """One line, safe to print, such as `job pretrain-7 (2 h), actor team/store`. Empty if idle."""
        busy = [pod for pod in pods if self.is_busy(pod)]
        if not busy:
            return ""
        return ", ".join(self._phrases(busy)) or "work that Ray does not name"

    def _phrases(self, pods: Sequence[Pod]) -> Iterator[str]:
        oldest_first = sorted(
            (self.jobs[job] for job in self.jobs_on(pods)),
            key=lambda job: (-(job.age_seconds or 0), job.name),
        )
        yield from map(str, oldest_first[:_MOST_NAMED])
        if rest := len(oldest_first[_MOST_NAMED:]):
            yield self._count(rest, "more job")
        items = self.items_on(pods)
        for kind in ("placement group", "Serve replica", "actor"):
            yield from self._named(kind, Counter(item.name for item in items if item.kind == kind))
        if tasks := sum(item.kind == "task" for item in items):
            yield self._count(tasks, "task")
        if items and all(item.kind == "object" for item in items):
            yield "objects in memory"

    def _named(self, kind: str, names: Counter[str]) -> Iterator[str]:
        shown = sorted(filter(None, names))[:_MOST_NAMED]
        for name in shown:
            single = names[name] == 1
            yield (
                f"{kind} {printable(name)}"
                if single
                else f"{self._count(names[name], kind)} {printable(name)}"
            )
        if rest := names.total() - sum(names[name] for name in shown):
            is_the_only_one = rest == 1 and not shown and not self.is_cut
            yield kind if is_the_only_one else self._count(rest, f"more {kind}" if shown else kind)

    def _count(self, number: int, noun: str) -> str:
        return f"{'at least ' * self.is_cut}{count(number, noun)}"


def printable(text: str, longest: int = _LONGEST_NAME) -> str:
    """Text that anyone with access to Ray can choose, made short, and safe to print."""
    return shortened(escaped(redact(text)[: longest + 1]), longest)


def _age(seconds: float) -> str:
    for unit, length, at_least in (("d", 86400, 2), ("h", 3600, 2), ("min", 60, 1)):
        if seconds >= length * at_least:
            return f"{int(seconds // length)} {unit}"
    return f"{max(int(seconds), 0)} s"
