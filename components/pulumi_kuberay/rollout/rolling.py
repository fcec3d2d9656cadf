"""What a rollout does next: a pure function of the RayCluster, its pods, and the work begun."""

from dataclasses import replace

from ..manifest.raycluster import head_of, head_service_name, is_fault_tolerant
from ..manifest.revision import digest, service_shape
from ..objects import Json, uid_of
from ..observed.checkpoint import Checkpoint
from ..observed.groups import Group, Survey, survey
from ..observed.snapshot import Snapshot, is_suspended
from ..plan import kueue
from ..plan.policy import Policy
from ..plan.restarts import restarts
from .pacing import Pacer, is_failing
from .step import Brakes, Step
from .surge import end_surge

REDIS_FINALIZER = "ray.io/gcs-ft-redis-cleanup-finalizer"


def next_step(
    observed: Snapshot, policy: Policy, checkpoint: Checkpoint, brakes: Brakes | None = None
) -> Step:
    state = survey(observed, indexing=policy.indexing)
    going, inhabited = restarts(state, policy, checkpoint), {pod.group for pod in observed.own_pods}
    step = Step(
        state,
        checkpoint,
        objects=_outdated_objects(observed, checkpoint),
        emptied=[name for name in checkpoint.emptied if name not in inhabited],
        # With fault tolerance turned off the operator never lifts this finalizer, and `destroy` would hang.
        drops_finalizer=REDIS_FINALIZER in observed.cr["metadata"].get("finalizers", ())
        and not is_fault_tolerant(observed.cr),
    )
    if any(group.unindexed for group in state.workers):
        return step
    if is_suspended(observed.cr):  # The operator deletes every pod itself.
        ends = [end_surge(each) for each in going.groups.values() if each.group.surge]
        step = replace(step, resizes=ends, ends_full_restart=checkpoint.workers_follow)
    else:
        step = Pacer(going, policy, brakes or Brakes(), step).pace()
    is_left = going.pods or checkpoint.emptied or any(map(_is_unsettled, state.groups.values()))
    is_over = not (is_left or step.acts or step.checkpoint.workers_follow)
    return replace(step, done=is_over and _has_arrived(observed, state, policy, step.checkpoint))


def _is_unsettled(group: Group) -> bool:
    """Whether slices have yet to go. Those that the autoscaler removed by itself are not awaited."""
    fits = group.autoscaled and len(group.kept) + len(group.terminating) <= group.spec.maximum
    is_ours = (not (fits and all(map(group.is_current, hosts))) for hosts in group.terminating)
    return bool(group.surge) or any(is_ours)


def _outdated_objects(observed: Snapshot, checkpoint: Checkpoint) -> list[tuple[str, Json]]:
    built_from, name = digest(service_shape(observed.cr)), head_service_name(observed.cr)
    objects = [
        ("services", service)
        for service in observed.services or ()
        if service["metadata"]["name"] != name
        or checkpoint.service.get(uid_of(service) or "", built_from) != built_from
    ]
    objects += (("workloads", workload) for workload in kueue.spent_workloads(observed, checkpoint))
    if checkpoint.ingress and not head_of(observed.cr).spec.get("enableIngress"):
        ingress = f"{observed.cr['metadata']['name']}-head-ingress"
        objects.append(("ingresses", {"metadata": {"name": ingress}}))
    return objects


def _has_arrived(observed: Snapshot, state: Survey, policy: Policy, checkpoint: Checkpoint) -> bool:
    if not policy.wait:
        return True
    if is_suspended(observed.cr):
        return not kueue.owns_suspend(observed.cr)
    if observed.services is not None and not observed.services:
        return False
    return all(
        not is_failing(group) and group.ready >= group.needed(checkpoint) for group in state.groups.values()
    )
