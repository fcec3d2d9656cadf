"""Whose turn it is: the head first, then each group within its `max_unavailable` and `max_surge`."""

from collections.abc import Sequence
from dataclasses import replace

from ..manifest.raycluster import is_autoscaled
from ..observed.checkpoint import Checkpoint
from ..observed.conditions import creation_failure, is_over_quota
from ..observed.groups import Group, Slice, awaiting, is_running, pods_of
from ..observed.pods import Pod
from ..plan import guard
from ..plan.policy import Policy
from ..plan.restarts import GroupRestart, Restarts
from ..plan.successors import awaits_first_successor
from ..spec import HEAD
from .step import Brakes, Step
from .surge import Resize, end_surge, spare_slices


class Pacer:
    """Builds one step from the slices whose turn has come."""

    def __init__(self, going: Restarts, policy: Policy, brakes: Brakes, step: Step) -> None:
        self._going, self._policy, self._failed, self._step = going, policy, brakes.failed, step
        self._state = state = step.state
        # Pods that are missing with no reason given suggest that the operator is down already.
        is_silent = any(group.missing for group in state.groups.values()) and not creation_failure(state.cr)
        self._slices_left = 0 if brakes.slices is not None and is_silent else brakes.slices

    def pace(self) -> Step:
        """First the head, then the workers that have to follow it, or else each group at its own pace."""
        self._remove_unwanted()
        if self._going.groups[HEAD].replaced:
            self._restart_head()
        elif self._step.checkpoint.workers_follow:
            self._follow_head()
        else:
            for group in self._state.workers:
                self._roll(self._going.groups[group.name])
        return self._step

    def _remove_unwanted(self) -> None:
        unwanted, rebuilt = list(self._going.orphans), list[Slice]()
        for each in self._going.groups.values():
            unwanted += each.dropped
            rebuilt += each.rebuilt
            # Without the autoscaler the operator removes an excess itself, and would not choose as we do.
            unwanted += each.group.excess if is_autoscaled(self._state.cr) else ()
            if each.group.malformed:
                self._note(awaiting(self._step.checkpoint, [each.group]))
        self._delete([hosts for hosts in unwanted if self._is_free(hosts)])
        self._replace([hosts for hosts in rebuilt if self._is_free(hosts)])

    def _restart_head(self) -> None:
        head, is_full = self._going.groups[HEAD].replaced, self._going.full is not None
        # Those of a removed group too, which may be waiting for their work to end.
        casualties = [pod for pod in self._going.pods if pod.group != HEAD] if is_full else []
        if self._is_free([*pods_of(head), *casualties]) and self._replace(head):
            self._step = replace(self._step, casualties=casualties)
            if is_full:
                self._note(awaiting(replace(self._step.checkpoint, workers_follow=True), self._state.workers))

    def _follow_head(self) -> None:
        head = self._state.head
        # A worker made while the old head is still terminating would join it, and end with it.
        if head.terminating or not (head.kept or self._slices_left is None):
            return
        workers = [hosts for group in self._state.workers for hosts in group.kept]
        if self._is_free(pods_of(workers)):
            self._delete(workers)
            self._step = replace(self._step, ends_full_restart=True)

    def _roll(self, going: GroupRestart) -> None:
        group = going.group
        checkpoint = awaiting(self._step.checkpoint, [group]) if going.replaced else self._step.checkpoint
        may_roll = self._state.head.ready > 0 and group.name not in self._failed and not is_failing(group)
        surge = 0 if going.together else self._policy.max_surge(group.name, group.replicas - group.surge)
        if not going.together and awaits_first_successor(group, self._policy):
            surge = max(surge, 1)
        if group.surge or (surge and going.replaced and all(map(is_running, going.replaced))):
            acted = self._surge(going, checkpoint, surge, may_roll=may_roll)
        elif going.together:
            is_due = self._state.head.ready and group.name not in self._failed
            acted = bool(is_due and self._is_free(pods_of(going.replaced)) and self._replace(going.replaced))
        else:
            # A slice with nothing running has nothing to lose, and may hold its successor's nodes.
            stopped = [] if group.name in self._failed else [s for s in going.replaced if not is_running(s)]
            turn = self._turn(going, checkpoint) if may_roll and not surge else 0
            running = [hosts for hosts in going.replaced if is_running(hosts)]
            acted = self._replace(stopped + self._first_free(running, turn))
        if acted:
            self._note(checkpoint)

    def _turn(self, going: GroupRestart, checkpoint: Checkpoint) -> int:
        """How many running slices may go now: `max_unavailable`, less the slices that are down.

        Of 4 slices with `max_unavailable: 1`, 3 are ready and one is starting: 1 - (4 - 3) = 0 may go.
        A broken stale slice does not count as down, or it could never be replaced.

        From 4 large slices to 8 small ones, under a quota that the large ones fill: the 4 added slices cannot
        start until a stale one goes, so they do not count either, and 1 - (8 - 4 - 4) = 1 may go.
        """
        group, needed = going.group, going.group.needed(checkpoint)
        broken = sum(is_running(hosts) and not group.is_ready(hosts) for hosts in going.replaced)
        added = max(needed - checkpoint.awaited.get(group.name, needed), 0)
        down = needed - min(added, self._crowded_out(group)) - group.ready - broken
        stopped = sum(not is_running(hosts) for hosts in going.replaced)
        stopped += sum(not group.is_current(hosts[0]) for hosts in group.terminating)
        return max(self._policy.max_unavailable(group.name, needed) - max(down, stopped), 0)

    def _surge(self, going: GroupRestart, checkpoint: Checkpoint, limit: int, *, may_roll: bool) -> bool:
        group, needed = going.group, going.group.needed(checkpoint)
        if going.together or not going.replaced:
            ending = end_surge(going)
            return self._is_free(pods_of(ending.going)) and self._resize(ending)
        # A slice goes before its successor only if the revision has proved itself, or needs the room.
        needs_room = self._crowded_out(group) and not awaits_first_successor(group, self._policy)
        is_trusted = any(map(group.is_ready, group.current)) or needs_room
        unavailable = self._policy.max_unavailable(group.name, needed) if is_trusted else 0
        free = self._first_free(going.replaced, len(going.replaced))
        if leaving := spare_slices(going, free, needed - unavailable if may_roll else None):
            # The operator replaces a named pod at once, and a deleted one only when its chips are free.
            named, deleted = leaving[: group.surge], leaving[group.surge :]
            is_lowered = bool(named) and self._resize(Resize(group, group.surge - len(named), named))
            return self._replace(deleted) or is_lowered
        wanted = min(limit - len(group.terminating), len(free))  # A terminating slice still holds its chips.
        return may_roll and wanted > group.surge and self._resize(Resize(group, wanted))

    def _resize(self, resize: Resize) -> bool:
        is_raised = resize.surge > resize.group.surge or self._step.needs_successor
        self._step = replace(self._step, resizes=[*self._step.resizes, resize], needs_successor=is_raised)
        return True

    def _crowded_out(self, group: Group) -> int:
        """How many slices of the new revision lack room, on the nodes or in a quota."""
        pending = [
            any(pod.not_ready and pod.not_ready.lacks_room for pod in hosts) for hosts in group.current
        ]
        partial = sum(len(hosts) < group.spec.hosts for hosts in group.current)
        return sum(pending) + (group.missing + partial if is_over_quota(self._state.cr) else 0)

    def _is_free(self, pods: Sequence[Pod]) -> bool:
        """Whether these pods may go together without waiting. If not, the step says what they wait for."""
        held = guard.waiting(pods, self._state.head.work, self._policy)
        self._step = replace(self._step, waiting={**held, **self._step.waiting}) if held else self._step
        return not held

    def _first_free(self, slices: Sequence[Slice], number: int) -> list[Slice]:
        """A busy slice is waited for, or refused, only when no idle one is left to take."""
        work = self._state.head.work
        idle = [hosts for hosts in slices if not guard.protected(hosts, work, self._policy)]
        if idle or not slices or not number:
            return idle[:number]
        return list(slices[:1]) if self._is_free(pods_of(slices)) else []

    def _replace(self, slices: Sequence[Slice]) -> bool:
        """Delete slices that need a successor, as far as the operator can be trusted to make one."""
        running = [hosts for hosts in slices if is_running(hosts)]
        if self._slices_left is not None and len(running) > self._slices_left:
            slices = running = running[: self._slices_left]
        if self._slices_left is not None:
            self._slices_left -= len(running)
        self._delete(slices)
        self._step = replace(self._step, needs_successor=True) if running else self._step
        return bool(slices)

    def _delete(self, slices: Sequence[Slice]) -> None:
        if pods := [pod for pod in pods_of(slices) if not pod.terminating]:
            self._step = replace(self._step, pods=[*self._step.pods, *pods])

    def _note(self, checkpoint: Checkpoint) -> None:
        self._step = replace(self._step, checkpoint=checkpoint)


def is_failing(group: Group) -> bool:
    """Whether a pod of the group's current revision will never be ready."""
    return any(pod.not_ready and pod.not_ready.terminal for pod in pods_of(group.current))
