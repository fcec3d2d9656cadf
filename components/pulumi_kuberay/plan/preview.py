"""Puts what `restarts` says into a plan: a change for each group, and the reasons."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import cast

from ..accelerators import count_chips
from ..manifest.raycluster import GroupSpec, group_specs_of
from ..manifest.summary import name_of_chip
from ..manifest.types import Declared, Live
from ..objects import UNKNOWN, Json, namespaced_name
from ..observed.groups import Group, Slice, Survey, pods_of, survey
from ..observed.matching import mismatches
from ..observed.snapshot import Snapshot, is_suspended
from ..observed.work import Work
from ..spec import HEAD
from ..text import count
from . import kueue, notes
from .changes import Action, Change, Outcome, Plan
from .guard import at_stake
from .policy import Policy
from .reasons import config_reasons, restart_reasons
from .restarts import FOLLOWS_THE_HEAD, GroupRestart, Restarts
from .successors import awaits_first_successor


def creation(declared: Declared) -> Plan:
    groups = survey(Snapshot(cast(Live, declared))).groups.values()
    return Plan(
        namespaced_name(declared), "create", [_starting(group, "add", group.replicas, ()) for group in groups]
    )


@dataclass(frozen=True)
class Preview:
    observed: Snapshot
    before: Json
    """The live RayCluster, in the form in which it was declared."""
    after: Survey
    """The live pods, judged against the desired RayCluster."""
    going: Restarts
    policy: Policy
    is_in_sync: bool
    is_replaced: bool

    def plan(self, declared: Declared) -> Plan:
        changes = [change for each in self.going.groups.values() for change in self._changes(each)]
        changes += self._removals()
        remarks = [*notes.on_the_cluster(self.before, self.after, self.going)]
        if not (self.is_replaced or self.is_in_sync):
            remarks += notes.on_the_write(self.observed.cr, self.before, self.after, declared)
        if self._renames:
            remarks.append("A rename is a removal and an addition: the old pods stop, and new ones start.")
        remarks += notes.on_the_pods(self.observed, self.after, self.going, self.policy)
        jobs = len(self._work.jobs_on(at_stake(self.going.pods)))
        return Plan(
            namespaced_name(declared), self._outcome(changes), changes, remarks, (), jobs, self._work.is_cut
        )

    @cached_property
    def _old(self) -> dict[str, GroupSpec]:
        return {group.name: group for group in group_specs_of(self.before)}

    @property
    def _work(self) -> Work:
        return self.after.head.work

    def _outcome(self, changes: Sequence[Change]) -> Outcome:
        if self.is_replaced:
            return "replace"
        was_suspended = is_suspended(self.before) and not kueue.owns_suspend(self.observed.cr)
        if was_suspended != is_suspended(self.after.cr):
            return "resume" if was_suspended else "suspend"
        return "same" if self.is_in_sync and not changes else "update"

    def _changes(self, going: GroupRestart) -> list[Change]:
        """At most one change each for the slices that start, that stop, and that restart."""
        group, old = going.group, self._old.get(going.group.name)
        shaping, config = (
            reasons(self.before, old, self.after.cr, group.spec) if old and not self.is_in_sync else []
            for reasons in (restart_reasons, config_reasons)
        )
        changes = [*self._starts(going, old), *self._stops(going, old), *self._restarts(going, old, shaping)]
        said = {reason for change in changes for reason in change.reasons}
        rest = [reason for reason in dict.fromkeys(shaping + config) if reason not in said]
        if not changes:
            return [Change(group.name, "configure", rest)] if rest else []
        # One line for a group is enough, so its other differences go on the last one.
        return [
            *changes[:-1],
            replace(changes[-1], reasons=[*changes[-1].reasons, *_without_echo(rest, said)]),
        ]

    def _starts(self, going: GroupRestart, old: GroupSpec | None) -> Iterator[Change]:
        group = going.group
        present = len(group.kept) + len(going.rebuilt)
        wanted = group.replicas - group.surge
        if group.autoscaled and old and old.replicas == group.replicas and not is_suspended(self.before):
            wanted = min(
                wanted, group.spec.minimum
            )  # What the autoscaler has asked for is not this update's.
        missing = max(wanted - present, 0)
        if old is None:
            source = self._renames.get(group.name)
            yield _starting(group, "add", missing, [f"renamed from {source}"] if source else [])
        elif missing:
            yield _starting(group, "scale", missing, [self._why_scaled(old, group) or "pods are missing"])

    def _stops(self, going: GroupRestart, old: GroupSpec | None) -> Iterator[Change]:
        group = going.group
        if gone := [*group.excess, *going.unneeded, *going.dropped]:
            why = self._why_scaled(old, group)
            if why or group.excess or going.unneeded:
                otherwise = "excess pods" if group.excess else "left from an interrupted surge"
                yield self._stopping(group.name, "scale", gone, [why or otherwise])
            else:
                yield self._stopping(group.name, "remove", gone, ["pods that KubeRay does not count"])

    def _why_scaled(self, old: GroupSpec | None, group: Group) -> str | None:
        if is_suspended(self.after.cr):
            return "suspend: true"
        if is_suspended(self.before):
            return "waits for admission" if kueue.owns_suspend(self.observed.cr) else "suspend: false"
        if old and old.replicas != group.replicas:
            return f"replicas: {old.replicas} -> {group.replicas}"
        return None

    def _restarts(self, going: GroupRestart, old: GroupSpec | None, shaping: list[str]) -> Iterator[Change]:
        group, full = going.group, self.going.full
        if not (slices := [*going.rebuilt, *going.replaced]):
            return
        outdated, reasons = pods_of(group.stale + group.malformed), list(shaping)
        if outdated and not reasons:
            fields = mismatches(outdated[0], group.spec) if outdated[0].containers else []
            reasons.append("stale pods" + (f", which differ in {', '.join(fields)}" if fields else ""))
        if full and not (group.name == HEAD and full.reason == FOLLOWS_THE_HEAD):
            reasons.append(full.reason)
        is_own = bool(group.malformed or (group.stale and not self.policy.is_manual(group.name)))
        is_rolling = not going.together and group.name != HEAD
        surge = self.policy.max_surge(group.name, group.replicas - group.surge) if is_rolling else 0
        first = int(is_rolling and awaits_first_successor(group, self.policy))
        extra = _starting(group, "add", min(max(surge, first), len(going.replaced)), ())
        yield replace(
            self._stopping(group.name, "restart", slices, reasons),
            starts=(len(slices) - going.successors_started) * group.spec.hosts,
            certain=(is_own and group.revision != UNKNOWN) or bool(full and full.certain),
            pace=self._pace(going, extra, min(surge, extra.slices)),
            extra_pods=extra.pods,
            extra_chips=extra.chips,
        )

    def _pace(self, going: GroupRestart, extra: Change, surge: int) -> str:
        group, slices = going.group, len(going.rebuilt) + len(going.replaced)
        unit = "slice" if group.spec.hosts > 1 else "pod"
        at_once = self.policy.max_unavailable(group.name, group.replicas - group.surge) + surge
        is_in_turn = bool(going.replaced) and not going.together and at_once < slices
        words = []
        if is_in_turn:
            words.append(f"one {unit} at a time" if at_once == 1 else f"{at_once} {unit}s at a time")
            busy = {any(map(self._work.is_busy, hosts)) for hosts in going.replaced}
            words += ["idle first"] if busy == {True, False} else []
        elif slices > 1:
            words.append("all at once")
        if extra.slices:
            chips = f" ({extra.chips} x {extra.chip_name})" if extra.chips else ""
            words.append(f"{count(extra.slices, f'extra {unit}')}{chips} first")
        return ", ".join(words)

    def _removals(self) -> Iterator[Change]:
        targets = {source: target for target, source in self._renames.items()}
        removed = [name for name in self._old if name not in self.after.groups]
        for name in dict.fromkeys([*removed, *self.after.orphans]):
            slices = self.after.orphans.get(name, ())
            why = [f"renamed to {targets[name]}"] if name in targets else []
            why += [] if name in removed else ["orphaned pods"]
            why += ["still terminating"] if slices and all(p.terminating for p in pods_of(slices)) else []
            yield self._stopping(name, "remove", slices, why)

    @cached_property
    def _renames(self) -> dict[str, str]:
        """New groups that look like a removed one, with the name of that one."""

        def looks(group: GroupSpec) -> str:
            return repr((group.hosts, group.container.get("image"), sorted(group.limits.items())))

        removed: dict[str, list[str]] = {}
        for name, group in self._old.items():
            if name not in self.after.groups:
                removed.setdefault(looks(group), []).append(name)
        added = (group.spec for group in self.after.workers if group.name not in self._old)
        return {new.name: removed[looks(new)].pop(0) for new in added if removed.get(looks(new))}

    def _stopping(
        self, group: str, action: Action, slices: Sequence[Slice], reasons: Sequence[str]
    ) -> Change:
        pods = pods_of(slices)
        return Change(
            group,
            action,
            reasons,
            pods=len(pods),
            slices=len(slices),
            chips=sum(pod.chips for pod in pods),
            chip_name=name_of_chip(pods[0].chip_resource, self._old.get(group)) if pods else "",
            stops=len(pods),
            running=len(at_stake(pods)),
            work={_name(hosts): work for hosts in slices if (work := self._work.describe(at_stake(hosts)))},
        )


def _starting(group: Group, action: Action, slices: int, reasons: Sequence[str]) -> Change:
    pods, (resource, chips) = slices * group.spec.hosts, count_chips(group.spec.limits)
    chip_name = name_of_chip(resource, group.spec)
    return Change(group.name, action, reasons, pods, slices, pods * chips, chip_name, starts=pods)


def _name(hosts: Slice) -> str:
    first = hosts[0]
    return f"slice {first.index}" if len(hosts) > 1 and first.index is not None else first.name


def _without_echo(reasons: Sequence[str], said: set[str]) -> Iterator[str]:
    """A fixed group's bounds move with its count, so they need no mention beside it."""
    echoes = {f"{bound}_{reason}" for bound in ("min", "max") for reason in said}
    is_fixed = sum(reason in echoes for reason in reasons) == 2
    return (reason for reason in reasons if not (is_fixed and reason in echoes))
