"""Decides when a rollout gives up. The caller supplies the time."""

from ..observed.conditions import dead_end
from ..observed.groups import pods_of
from ..observed.snapshot import Snapshot
from ..plan import guard, kueue
from ..plan.policy import Policy
from ..spec import HEAD
from ..text import count
from .diagnosis import CHECK_THE_OPERATOR, obstacles
from .revisions import FailedRevisions
from .step import Brakes, Step

# Long enough for an operator to restart and win its leader election.
SECONDS_FOR_A_FIRST_SIGN = 30
_USUAL_GRACE_SECONDS = 30


class ProgressDeadline:
    def __init__(self, policy: Policy, first: Snapshot | None, now: float) -> None:
        """`first` is the cluster as it was before this update wrote anything."""
        self._policy, self._revisions = policy, FailedRevisions(policy)
        self._first_pods = {pod.uid for pod in first.pods} if first else set()
        self._first_status = first.cr.get("status") if first else None
        self._progressed = now
        self._best: dict[tuple[str, str], int] = {}
        self._busy_since: dict[str, float] = {}
        self._drained_by: dict[str, float] = {}
        self._has_operator = False
        self._stopped_a_slice = False
        self._silent_since: float | None = None
        """Since when the operator owes a pod, if it has shown no sign of life yet."""

    @property
    def brakes(self) -> Brakes:
        """`observedGeneration` does not show that the operator is alive, so the first slice has to."""
        slices = None if self._has_operator else 0 if self._stopped_a_slice else 1
        return Brakes(frozenset(self._revisions.reasons), slices)

    @property
    def deadline(self) -> float:
        """When `failure` has to be asked again, even if nothing changes."""
        deadline = max([self._progressed, *self._drained_by.values()]) + self._policy.timeout_seconds
        if self._silent_since is None:
            return deadline
        return min(deadline, self._silent_since + SECONDS_FOR_A_FIRST_SIGN)

    def observe(self, observed: Snapshot, step: Step, now: float) -> None:
        """Take in a new state, and the step that it calls for."""
        self._has_operator |= observed.cr.get("status") != self._first_status or any(
            pod.uid not in self._first_pods for pod in observed.own_pods
        )
        is_owed = _is_untouched(observed) or (
            self._stopped_a_slice and any(group.missing for group in step.state.groups.values())
        )
        if self._has_operator or not is_owed:
            self._silent_since = None
        elif self._silent_since is None:
            self._silent_since = now
        self._revisions.observe(step)
        self._note_progress(step, now)
        # A pod may take its whole grace period to drain, and that is no lack of progress.
        self._drained_by = {
            pod.uid: self._drained_by.get(pod.uid, now + pod.grace_seconds)
            for pod in observed.pods
            if pod.terminating and pod.uid in self._first_pods and pod.grace_seconds > _USUAL_GRACE_SECONDS
        }

    def took(self, step: Step) -> None:
        self._stopped_a_slice |= step.needs_successor

    def failure(self, observed: Snapshot, step: Step, now: float) -> str | None:
        """Why the rollout has failed, if it has."""
        if reason := dead_end(observed, step.state):
            return reason
        if (failed := self._revisions.reasons) and not self._others_are_rolling(step):
            found = list(obstacles(observed, step))
            gone = (
                f"{name}: {why}" for name, why in failed.items() if not any(why in line for line in found)
            )
            return _listed("pods cannot become ready", [*gone, *found], observed)
        self._busy_since = {group: self._busy_since.get(group, now) for group in step.waiting}
        for group, since in self._busy_since.items():
            self._progressed = now
            if now - since >= self._policy.update_of(group).busy_timeout_seconds:
                return guard.gave_up(group, step.waiting[group], self._policy)
        if step.done or now < self.deadline:
            return None
        if _is_untouched(observed):
            seconds = now - (self._silent_since or self._progressed)
            return f"no operator has touched the RayCluster in {seconds:.0f} seconds. {CHECK_THE_OPERATOR}"
        headline = f"no progress for {self._policy.timeout_seconds} seconds (wait.timeout_seconds)"
        if self._silent_since is not None:
            headline = "the operator has not reacted, so no further pod was stopped"
        return _listed(headline, list(obstacles(observed, step)), observed)

    def _note_progress(self, step: Step, now: float) -> None:
        """Progress is a new best, so that pods which come and go for ever are none."""
        marks = {("", "orphans"): -sum(len(pods_of(slices)) for slices in step.state.orphans.values())}
        for group in step.state.groups.values():
            pods, old = (
                pods_of(group.current),
                group.stale + group.malformed + group.excess + group.terminating,
            )
            marks |= {
                (group.name, "stale"): -len(group.stale),
                (group.name, "old"): -len(pods_of(old)),
                (group.name, "made"): len(pods),
                (group.name, "placed"): sum(pod.node is not None for pod in pods),
                (group.name, "running"): sum(pod.running for pod in pods),
                (group.name, "ready"): sum(pod.ready for pod in pods),
            }
        if step.ends_full_restart:  # Pods that were current go too, so the counting starts again.
            self._best, marks, self._progressed = {}, {}, now
        for key, mark in marks.items():
            if mark > self._best.get(key, mark - 1):
                self._best[key], self._progressed = mark, now

    def _others_are_rolling(self, step: Step) -> bool:
        """A bad group stops itself, but is no reason to leave a sound one half updated."""
        failed = self._revisions.reasons
        return HEAD not in failed and any(
            (group.stale or group.malformed) and name not in failed and not self._policy.is_manual(name)
            for name, group in step.state.groups.items()
        )


def _is_untouched(observed: Snapshot) -> bool:
    return not (
        observed.cr.get("status") or observed.pods or observed.events or kueue.owns_suspend(observed.cr)
    )


def _listed(headline: str, lines: list[str], observed: Snapshot) -> str:
    pods = [pod for pod in observed.own_pods if not pod.terminating]
    ready = f"{sum(pod.ready for pod in pods)} of the cluster's {count(len(pods), 'pod')}"
    outcome = f"Ready now: {ready}. Correct the cause or revert the edit, and run `pulumi up` again."
    return "\n  ".join([f"{headline}:", *lines]) + f"\n{outcome}"
