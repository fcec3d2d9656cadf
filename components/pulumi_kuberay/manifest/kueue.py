"""Kueue's side of a RayCluster: what we declare to it, and what it writes into the templates at admission."""

import json

from ..objects import Json, Object, annotations_of, copied, dig, present
from ..spec import Queue
from .normalise import normalise
from .raycluster import GroupSpec, group_specs_of
from .revision import PREFIX, is_stamp

DOMAIN = "kueue.x-k8s.io/"
QUEUE_NAME = f"{DOMAIN}queue-name"
PRIORITY_CLASS = f"{DOMAIN}priority-class"
ELASTIC = f"{DOMAIN}elastic-job"
GROUP_TOPOLOGY = f"{DOMAIN}podset-required-topology"
SLICE_TOPOLOGY = f"{DOMAIN}podset-slice-required-topology"
SLICE_SIZE = f"{DOMAIN}podset-slice-size"
_PREFERRED = f"{DOMAIN}podset-preferred-topology"
_UNCONSTRAINED = f"{DOMAIN}podset-unconstrained-topology"

# What a flavor or an admission check adds looks like the user's own, so each template records what is.
DECLARED = f"{PREFIX}declared-placement"

# For a template whose record does not list its labels and annotations: the keys that Kueue is known to add.
_KNOWN_KEYS = (
    *(DOMAIN + key for key in ("podset", "cluster-queue-name", "local-queue-name", "tas")),
    *(DOMAIN + key for key in ("workload", "workload-slice-name")),
    *(f"autoscaling.x-k8s.io/{key}" for key in ("consume-provisioning-request", "provisioning-class-name")),
    "cluster-autoscaler.kubernetes.io/consume-provisioning-request",
    "cluster-autoscaler.kubernetes.io/provisioning-class-name",
)
_INJECTED_GATE = {"name": f"{DOMAIN}topology"}


def queue_of(cr: Object) -> str | None:
    name: str | None = dig(cr, "metadata", "labels", QUEUE_NAME)
    return name


def is_elastic(cr: Object) -> bool:
    return annotations_of(cr).get(ELASTIC) == "true"


def template_patch(queue: Queue | None, hosts: int) -> Json:
    """What a queue's options add to a pod template."""
    if queue is None:
        return {}
    sliced = {SLICE_TOPOLOGY: queue.topology, SLICE_SIZE: str(hosts)} if queue.topology and hosts > 1 else {}
    # Kueue adds this gate on create, but demands it on every update.
    gates = [{"name": ELASTIC}] if queue.elastic else []
    return present(metadata=present(annotations=sliced), spec=present(schedulingGates=gates))


def injected(group: GroupSpec, declared: GroupSpec | None = None) -> Json:
    """What Kueue added to a live template. Without our record, `declared` shows what was there before."""
    record = group.annotations.get(DECLARED)
    own = json.loads(record) if record else _placement(declared or group)
    mode, pod = _implied_mode(group, declared), group.pod

    def added(field: str) -> Json:
        found = (dig(group.template, "metadata", field) or {}).items()
        if field not in own:
            return {key: value for key, value in found if key in _KNOWN_KEYS or key in mode}
        return {key: value for key, value in found if key not in own[field] and not is_stamp(key)}

    return present(
        labels=added("labels"),
        annotations=added("annotations"),
        nodeSelector={
            k: v for k, v in (pod.get("nodeSelector") or {}).items() if k not in own["nodeSelector"]
        },
        tolerations=[
            item for item in pod.get("tolerations") or () if normalise(item) not in own["tolerations"]
        ],
        schedulingGates=[gate for gate in pod.get("schedulingGates") or () if gate == _INJECTED_GATE],
    )


def without_injected(live: Object, declared: Object | None = None) -> Json:
    """A live RayCluster as it was before Kueue admitted it."""
    if not queue_of(live):
        return dict(live)
    cr: Json = copied(live)
    known = {group.name: group for group in (group_specs_of(declared) if declared else ())}
    for group in group_specs_of(cr):
        for field, added in injected(group, known.get(group.name)).items():
            holder = _holder(group, field)
            if isinstance(added, dict):
                holder[field] = {key: value for key, value in holder[field].items() if key not in added}
            else:
                holder[field] = [item for item in holder[field] if item not in added]
            if not holder[field]:
                del holder[field]
    return cr


def with_injected(desired: Object, live: Object | None) -> Json:
    """`desired`, with a record of its own placement, and with whatever Kueue has added to `live`."""
    cr: Json = copied(desired)
    admitted = {group.name: group for group in (group_specs_of(live) if live else ())}
    for group in group_specs_of(cr):
        group.annotations[DECLARED] = json.dumps(_record(group), separators=(",", ":"), sort_keys=True)
        if group.name not in admitted:
            continue
        added = injected(admitted[group.name], group)
        group.annotations.update(_implied_mode(admitted[group.name], group))
        for field, items in added.items():
            holder = _holder(group, field)
            if isinstance(items, dict):
                holder[field] = items | holder.get(field, {})
            else:
                own = holder.get(field, [])
                holder[field] = own + [item for item in items if item not in own]
    return cr


def needs_readmission(live: Object, desired: Object) -> bool:
    """Whether the admitted Workload no longer matches, so that the whole cluster has to stop."""

    def compared(group: GroupSpec) -> object:
        # Kueue overlooks a new topology request, and would put the new pods where the old ones were.
        asked = (key for key in group.annotations if key.startswith(f"{DOMAIN}podset-"))
        topology = {key: group.annotations[key] for key in asked if key != _UNCONSTRAINED}
        if is_elastic(live):
            return topology
        containers = {field: group.pod.get(field) for field in ("containers", "initContainers")}
        return topology, group.replicas * group.hosts, normalise(containers)

    before, after = ({group.name: compared(group) for group in group_specs_of(cr)} for cr in (live, desired))
    return before != after


def lacks_implied_mode(live: Object, declared: Object) -> bool:
    known = {group.name: group for group in group_specs_of(declared)}
    return bool(queue_of(live)) and any(
        _implied_mode(group, known.get(group.name)).keys() - group.annotations.keys()
        for group in group_specs_of(live)
    )


def _implied_mode(live: GroupSpec, declared: GroupSpec | None) -> Json:
    """What Kueue adds where it chooses the nodes and no mode is declared. Without it, pods stay gated."""
    is_placed = _INJECTED_GATE in (live.pod.get("schedulingGates") or ())
    has_mode = declared and declared.annotations.keys() & {GROUP_TOPOLOGY, _PREFERRED, _UNCONSTRAINED}
    return {_UNCONSTRAINED: "true"} if is_placed and not has_mode else {}


def _placement(group: GroupSpec) -> Json:
    pod = group.pod
    return {
        "nodeSelector": sorted(pod.get("nodeSelector") or ()),
        "tolerations": normalise(pod.get("tolerations") or []),
    }


def _record(group: GroupSpec) -> Json:
    return _placement(group) | {
        field: sorted(key for key in dig(group.template, "metadata", field) or () if not is_stamp(key))
        for field in ("labels", "annotations")
    }


def _holder(group: GroupSpec, field: str) -> Json:
    holder: Json = group.template.setdefault("metadata" if field in ("labels", "annotations") else "spec", {})
    return holder
