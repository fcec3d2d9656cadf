"""The decisions of one update: about the component's own object, and about each that Pulumi deletes."""

import time
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from ..faults import KubeRayError
from ..k8s.client import Client
from ..manifest.raycluster import worker_specs_of
from ..objects import Object, uid_of
from ..observed.pods import Pod
from ..plan.decision import Decision
from ..plan.guard import gave_up
from ..rollout.diagnosis import waiting_for
from .guard import SECONDS_BETWEEN_READS_OF_RAY, Guard
from .identity import Identity, Predecessor, has_joined, joins_in_time, prove
from .kind import AnySnapshot, Past
from .observation import Observation
from .preflight import Findings, Trial


@dataclass(frozen=True)
class Decided:
    """The decision about one object."""

    snapshot: AnySnapshot | None
    decision: Decision
    predecessor: Predecessor | None = None
    """Set if the snapshot is of an object that Pulumi deletes."""

    @property
    def pods(self) -> Sequence[Pod]:
        return self.snapshot.own_pods if self.snapshot else ()

    @property
    def staying(self) -> list[Pod]:
        stopping = {pod.uid for pod in self.decision.stops}
        return [] if self.predecessor else [pod for pod in self.pods if pod.uid not in stopping]


@dataclass(frozen=True)
class Approval:
    seen: Observation
    identity: Identity
    past: Past
    guard: Guard
    own: Decided
    leaving: tuple[Decided, ...] = ()
    findings: Findings = field(default_factory=Findings)

    @property
    def decision(self) -> Decision:
        return self.own.decision

    @property
    def replaces(self) -> bool:
        """Whether Pulumi deletes this component's object before it makes the new one."""
        return self.identity.replaced is not None or self.decision.replaces

    @property
    def live(self) -> Object | None:
        """The object that the write changes. None if the write makes a new one."""
        return None if self.replaces or self.own.snapshot is None else self.own.snapshot.cr

    @property
    def writes(self) -> bool:
        seen = self.seen
        if self.decision.desired is None or seen.connection.api is None:
            return self.decision.write is not None and self.decision.plan.cluster != "same"
        is_recorded = seen.snapshot is not None and seen.snapshot.uid == self.identity.records.uid
        return not (self.decision.is_written and is_recorded and seen.is_marked(seen.owner))


def decide_all(seen: Observation, identity: Identity, past: Past) -> Approval:
    request, api = seen.request, seen.connection.api
    snapshot = seen.snapshot
    if identity.replaced:
        snapshot = _snapshot_of(seen, identity.replaced)
    elif api is None and past.last_applied:
        snapshot = request.kind.assumed(past.last_applied)
    others = [(_snapshot_of(seen, each), each) for each in identity.leaving]
    snapshots = [each for each in (snapshot, *(found for found, _ in others)) if each]
    clusters = filter(None, (request.kind.cluster_of(each.cr) for each in snapshots))
    groups = [
        *(group.name for cluster in clusters for group in worker_specs_of(cluster)),
        *(pod.group for each in snapshots for pod in each.pods),
    ]
    guard = Guard(request.kind.policy(request.spec, request.environ).knowing(groups), api)
    return Approval(
        seen,
        identity,
        past,
        guard,
        _decide(seen, past, guard, snapshot, identity.replaced),
        tuple(_decide(seen, past, guard, *each) for each in others),
    )


def _decide(
    seen: Observation, past: Past, guard: Guard, snapshot: AnySnapshot | None, old: Predecessor | None
) -> Decided:
    """Ray is dialled only if running pods stop. What it says can change which of them do."""
    kind, why = seen.request.kind, old.why if old else None
    decision = kind.decide(seen.declared, snapshot, guard.policy, past, why)
    if snapshot and seen.connection.api and any(change.running for change in decision.plan.changes):
        snapshot = snapshot.with_work(
            guard.out_of_reach if old and not old.is_within_reach else guard.work_on
        )
        decision = kind.decide(seen.declared, snapshot, guard.policy, past, why)
    return Decided(snapshot, decision, old)


def _snapshot_of(seen: Observation, old: Predecessor) -> AnySnapshot | None:
    """None if it has gone, or if Pulumi leaves it running."""
    kind, api = seen.request.kind, seen.connection.api
    if not old.object:
        return None
    if not (api and old.is_within_reach):
        assumed: AnySnapshot = kind.assumed(old.object)
        return assumed
    place = old.object["metadata"]
    found: AnySnapshot | None = kind.snapshot(api.within(place["namespace"]), place["name"])
    if found:
        # The provider deletes whatever has that name.
        prove(seen, seen.records, uid_of(old.object), found.cr)
    return found


def once_the_others_have_joined(approval: Approval) -> Approval:
    """Without the components that only seemed to leave. It waits for one only if that would be a refusal."""
    for each in approval.leaving:
        urn = each.predecessor and each.predecessor.component
        if urn and each.decision.refusal and not joins_in_time(approval.seen, urn):
            break
    return replace(approval, leaving=still_leaving(approval))


def still_leaving(approval: Approval) -> tuple[Decided, ...]:
    return tuple(
        each
        for each in approval.leaving
        if not (each.predecessor and has_joined(approval.seen, each.predecessor.component))
    )


def when_idle(approval: Approval, decided: Decided) -> Decided:
    """Decide from a new snapshot. Under `when_busy: wait`, repeat that until what stops at once is idle."""
    seen, api, policy = approval.seen, approval.seen.connection.api, approval.guard.policy
    report, started = seen.request.console.progress(), time.monotonic()
    while api and decided.snapshot:
        if decided.predecessor:
            snapshot = _snapshot_of(seen, decided.predecessor)
        else:
            snapshot = seen.request.kind.snapshot(api, seen.request.member.object_name, seen.request.cr)
            if snapshot is None or snapshot.uid != decided.snapshot.uid:
                raise KubeRayError(
                    f"the {seen.name} was deleted during the update; run `pulumi up --refresh`"
                )
        decided = _decide(seen, approval.past, approval.guard, snapshot, decided.predecessor)
        if decided.decision.refusal or not decided.decision.waiting:
            break
        for group, work in decided.decision.waiting.items():
            if time.monotonic() - started >= policy.update_of(group).busy_timeout_seconds:
                raise KubeRayError(gave_up(group, work, policy))
        report(waiting_for(decided.decision.waiting))
        time.sleep(SECONDS_BETWEEN_READS_OF_RAY)
    return decided


def with_findings(approval: Approval, findings: Findings) -> Approval:
    """Where preflight cannot tell whether new pods get nodes, the first of them starts before any stops."""
    if not findings.successor_first:
        return replace(approval, findings=findings)
    seen, own = approval.seen, approval.own
    guard = Guard(
        replace(approval.guard.policy, successor_first=findings.successor_first), seen.connection.api
    )
    decided = _decide(seen, approval.past, guard, own.snapshot, own.predecessor)
    return replace(approval, guard=guard, own=decided, findings=findings)


def trial_of(approval: Approval, api: Client) -> Trial:
    seen, kind, decision = approval.seen, approval.seen.request.kind, approval.decision
    running = approval.own.snapshot and approval.own.snapshot.cr
    return Trial(
        api,
        kind.plural,
        seen.declared,
        cluster=kind.cluster_of(seen.declared),
        write=kind.trial_write(decision) if approval.writes else None,
        live=approval.live,
        running=kind.cluster_of(running) if running and not approval.identity.replaced else None,
        old_cluster=kind.cluster_of(running) if running else None,
        pods=approval.own.pods,
        stops=decision.stops,
        successions=decision.successions,
        waits=approval.guard.policy.wait,
        plan=decision.plan,
        services=kind.services_of(seen.declared),
        companions=seen.request.companions,
        is_preview=seen.request.is_preview,
        may_get_nodes=seen.request.member.has_dependencies,
        is_final=not seen.request.may_be_transformed(),
        refuses=not approval.guard.policy.preflight_only_warns
        and (decision.replaces or any(each.decision.stops for each in (approval.own, *approval.leaving))),
        why_unproved=seen.connection.why_unproved,
        more_checks=kind.checks,
    )
