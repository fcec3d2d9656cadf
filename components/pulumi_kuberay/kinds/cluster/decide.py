"""One update of one RayCluster, from top to bottom."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace

from ...manifest.raycluster import head_of
from ...manifest.revision import REVISION, digest, service_shape
from ...manifest.types import Declared, Desired, Live
from ...objects import UNKNOWN, Json, annotations_of, dig, uid_of
from ...observed.checkpoint import Checkpoint
from ...observed.conditions import missing_gate
from ...observed.groups import Survey, awaiting, pods_of, survey
from ...observed.pods import Pod
from ...observed.snapshot import Snapshot, is_suspended
from ...plan import autoscaler, drift, guard, kueue
from ...plan.decision import Decision
from ...plan.desired import desired_state, mark_excess_for_deletion
from ...plan.managed_fields import hand_over
from ...plan.policy import Policy
from ...plan.preview import Preview, creation
from ...plan.restarts import FullRestart, Restarts, by_recreate_strategy, restarts
from ...plan.successors import Placements, successions

_IMMUTABLE = (("managedBy",), ("gcsFaultToleranceOptions", "backend"))


@dataclass(frozen=True)
class ClusterDecision(Decision):
    observed: Snapshot | None = None
    """What the decision rests on."""
    write_stops: Sequence[Pod] = ()
    """The pods that stop as soon as the object is written. The rollout stops the others."""
    # What has to be done before the write, in this order:
    checkpoint: Checkpoint = field(default_factory=Checkpoint)
    stamps: Sequence[Pod] = ()
    deactivate: Json | None = None


def decide(
    declared: Declared,
    last_applied: Declared | None,
    observed: Snapshot | None,
    policy: Policy,
    replaced: FullRestart | None = None,
) -> ClusterDecision:
    """With `replaced`, the observed cluster makes way for a new one."""
    if observed is None:
        return ClusterDecision(creation(declared), _anew(declared))

    # What is there, and what is to be there.
    live, in_sync = observed.cr, not replaced and drift.is_in_sync(declared, observed)
    stamps = drift.pods_to_stamp(observed, declared)
    observed = observed.with_pods(stamps)
    written = drift.before_admission(observed, declared)
    before = drift.as_declared(written.cr, declared, last_applied)
    desired = desired_state(declared, None if replaced and replaced.certain else live)
    state = survey(observed, desired, indexing=policy.indexing)

    # Which pods go.
    by_write = replaced or (None if in_sync else _restart_by_write(written, before, desired))
    going = restarts(state, policy, Checkpoint.of(live), by_write)
    plan = Preview(observed, before, state, going, policy, in_sync, is_replaced=bool(replaced)).plan(declared)
    if last_applied and not replaced:
        plan = replace(plan, warnings=[*autoscaler.ignored_counts(declared, last_applied, desired)])

    # Whether they may. What is unknown is guarded once it is known.
    certain = {change.group for change in plan.changes if change.certain and change.stops}
    stops = guard.at_stake(pod for pod in going.pods if pod.group in certain)
    # `suspend` says that every pod may stop, but not that work may be lost.
    suspended, stops = (stops, []) if plan.cluster == "suspend" else ([], stops)
    refused = guard.refusal(stops, observed.work, policy) or guard.busy_refusal(
        suspended, observed.work, policy
    )
    refusals = [*(() if replaced else _impossible(observed, declared, policy)), *filter(None, [refused])]
    emptied = [] if by_write else autoscaler.groups_to_empty(observed, desired)
    write_stops = stops if by_write else _at_once(stops, going, [group.name for group in emptied])
    decision = ClusterDecision(
        plan,
        refusal=". ".join(refusals) or None,
        stops=stops,
        successions=list(successions(state, going, before)) if stops else [],
        waiting=guard.waiting([*write_stops, *suspended], observed.work, policy),
        observed=observed,
        write_stops=write_stops,
    )
    if replaced:
        return replace(
            decision,
            desired=_anew(declared),
            replaces=True,
            is_certain=replaced.certain,
            stops_everything=bool(stops),
        )

    # What to note before the write, and what to write.
    workload = kueue.workload_to_deactivate(written, desired)
    checkpoint = _checkpoint(observed, state, policy, workload, is_full_restart=bool(by_write or workload))
    counts = autoscaler.counts_of(live)
    checkpoint = replace(
        checkpoint, emptied={**checkpoint.emptied, **{g.name: counts[g.name] for g in emptied}}
    )
    mark_excess_for_deletion(state)
    desired = kueue.keep_injected(desired, None if workload else live)
    autoscaler.keep_empty(desired, emptied, live)
    return replace(
        decision,
        desired=dict(desired),
        is_written=in_sync,
        stops_everything=bool(by_write and stops),
        checkpoint=checkpoint,
        stamps=stamps,
        deactivate=workload,
    )


def _anew(declared: Declared) -> Json:
    return dict(kueue.keep_injected(desired_state(declared, None), None))


def _restart_by_write(observed: Snapshot, before: Json, desired: Desired) -> FullRestart | None:
    """Kueue and the operator answer some writes by stopping every pod."""
    if not observed.pods or is_suspended(desired):
        return None
    certain = annotations_of(desired)[REVISION] != UNKNOWN
    return kueue.readmission(before, desired, certain=certain) or by_recreate_strategy(
        observed.cr, desired, certain=certain
    )


def _at_once(stops: Sequence[Pod], going: Restarts, emptied: Sequence[str]) -> list[Pod]:
    """The pods that the operator or the autoscaler deletes by itself, as soon as it sees the write."""
    slices = (hosts for each in going.groups.values() for hosts in each.group.excess + each.group.malformed)
    uids = {pod.uid for pod in pods_of(slices)}
    return [pod for pod in stops if pod.uid in uids or pod.group in emptied]


def _impossible(observed: Snapshot, declared: Declared, policy: Policy) -> Iterator[str]:
    """Updates that would fail halfway."""
    if problem := missing_gate(survey(observed, indexing=policy.indexing)):
        yield problem
    yield from kueue.refusals(observed.cr, declared)
    for *parents, key in _IMMUTABLE:
        was, now = (dig(cr["spec"], *parents) for cr in (observed.cr, declared))
        if was is not None and now is not None and was.get(key) != now.get(key):
            path = ".".join([*parents, key])
            yield f"raw_spec.{path}: cannot change on an existing RayCluster; give it a new name too"


def _checkpoint(
    observed: Snapshot, after: Survey, policy: Policy, workload: Json | None, *, is_full_restart: bool
) -> Checkpoint:
    """What the rollout has to know of the cluster as it is now, and could not tell after the write."""
    live: Live = observed.cr
    noted = Checkpoint.of(live)
    restarting = [
        group
        for group in survey(observed, indexing=policy.indexing).workers
        if group.name in after.groups
        and (is_full_restart or group.revision != after.groups[group.name].revision)
    ]
    growing = {
        group.name: group.replicas - group.surge
        for group in restarting
        if not group.autoscaled and after.groups[group.name].replicas > group.replicas
    }
    built_from = digest(service_shape(live))
    outdated = observed.services or () if built_from != digest(service_shape(after.cr)) else ()
    placements = Placements(live, after.cr)
    stale = [group for group in after.groups.values() if group.stale or group.malformed]
    return replace(
        awaiting(replace(noted, awaited={**growing, **noted.awaited}), restarting),
        rewrite=bool(noted.rewrite or workload or hand_over(live)),
        service={**{uid_of(service) or "": built_from for service in outdated}, **noted.service},
        ingress=noted.ingress or bool(head_of(live).spec.get("enableIngress")),
        workload=uid_of(workload) if workload else noted.workload,
        moved=[group.name for group in stale if placements.has_moved(group.spec, group.name)],
    )
