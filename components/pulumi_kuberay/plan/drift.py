"""Whether the live RayCluster and its pods still are what was written.

A template can differ from its revision stamp for two reasons. Someone edited it, and the next update undoes
that. Or an admission webhook changed it on its way in, as it will at every write, and that is no drift.
"""

import json
from collections.abc import Collection
from dataclasses import replace

from ..manifest.eviction import protection_of
from ..manifest.kueue import without_injected
from ..manifest.raycluster import OVERWRITE_COMMAND, group_specs_of
from ..manifest.revision import PREFIX, REVISION, digest, revision, stamped_revision
from ..manifest.types import Declared, Live
from ..objects import UNKNOWN, Json, Object, annotations_of, copied, dig
from ..observed.checkpoint import Checkpoint
from ..observed.matching import mismatches
from ..observed.pods import Pod
from ..observed.snapshot import Snapshot
from . import kueue
from .desired import desired_state
from .field_diff import config_of

# By part, a digest of what admission made of the last write, where that is not what was written.
ADMITTED = f"{PREFIX}admitted"
UNMATCHED = "unmatched"
_SETTINGS = "*"
# Field managers whose writes to the spec are part of normal life: we, the autoscaler, Kueue and the operator.
_EXPECTED_MANAGERS = ("pulumi", "python-requests", "kueue", "kuberay")


def is_in_sync(declared: Declared, observed: Snapshot) -> bool:
    """Whether the live RayCluster is the desired one already, so that no write is needed."""
    live, wanted = observed.cr, annotations_of(declared)[REVISION]
    if wanted == UNKNOWN or annotations_of(live).get(REVISION) != wanted or Checkpoint.of(live).rewrite:
        return False
    desired = desired_state(declared, live)
    if _essentials(desired) != _essentials(live) or kueue.repair(live, declared):
        return False
    is_suspend_right = bool(desired["spec"].get("suspend")) == bool(live["spec"].get("suspend"))
    return (is_suspend_right or kueue.owns_suspend(live)) and not _edited(observed, declared)


def as_declared(live: Object, declared: Declared, last_applied: Declared | None = None) -> Json:
    """A live RayCluster without what Kueue injected, or labels and annotations that were never ours."""
    cr = kueue.as_written(live, declared)
    metadata = dict(cr["metadata"])
    for field in ("labels", "annotations"):
        ours = {key for source in (declared, last_applied) for key in dig(source, "metadata", field) or ()}
        ours |= {"ray.io/ft-enabled", "ray.io/external-storage-namespace", OVERWRITE_COMMAND}
        metadata[field] = {key: value for key, value in (metadata.get(field) or {}).items() if key in ours}
    return {**cr, "metadata": metadata}


def altered(live: Object, declared: Declared) -> dict[str, str]:
    """The parts that carry the declared stamp and are not as declared, each with a digest of what it is.

    A part is a group's pods, under the group's name, or all the settings that touch no pod.
    """
    cr = as_declared(live, declared)
    stamps = {group.name: group.annotations[REVISION] for group in group_specs_of(declared)}
    found = {
        group.name: actual
        for group in group_specs_of(cr)
        if group.annotations.get(REVISION) == stamps.get(group.name, UNKNOWN) != UNKNOWN
        and (actual := revision(cr, group)) != stamps[group.name]
    }
    if annotations_of(live).get(REVISION) == annotations_of(declared)[REVISION]:
        actual, wanted = (
            digest({g.name: config_of(c, g) for g in group_specs_of(c) if g.name in stamps})
            for c in (cr, declared)
        )
        found |= {_SETTINGS: actual} if actual != wanted else {}
    return found


def unexplained(live: Live, declared: Declared) -> dict[str, str]:
    """The altered parts that admission is not known to have altered. A dry run of the write tells more."""
    noted = json.loads(annotations_of(live).get(ADMITTED) or "{}")
    return {part: actual for part, actual in altered(live, declared).items() if noted.get(part) != actual}


def edited_by_hand(live: Live) -> list[str]:
    """The groups whose templates no longer match their own stamps, for a reader that has no declared spec."""
    # KubeRay writes the clusters of jobs and services.
    if any(owner.get("controller") for owner in dig(live, "metadata", "ownerReferences") or ()):
        return []
    cr, noted = without_injected(live), json.loads(annotations_of(live).get(ADMITTED) or "{}")
    return [
        group.name
        for group in group_specs_of(cr)
        if REVISION in group.annotations
        and group.name not in Checkpoint.of(live).emptied
        and revision(cr, group) not in (group.annotations[REVISION], noted.get(group.name))
    ]


def _edited(observed: Snapshot, declared: Declared) -> Collection[str]:
    suspects = unexplained(observed.cr, declared)
    # A dry run keeps the fields that another manager added, so then it clears nothing.
    if not suspects or observed.dry_run is None or _edit_times(observed.cr):
        return suspects
    admitted = altered(observed.dry_run, declared)
    return [part for part, actual in suspects.items() if admitted.get(part) != actual]


def pods_to_stamp(observed: Snapshot, declared: Declared) -> list[Pod]:
    """The pods whose stamp is missing or untrue, each with the one that it should have.

    Only the live RayCluster can tell, so this has to be recorded on the pods before it is overwritten.
    """
    live, edited = kueue.as_written(observed.cr, declared), _edited(observed, declared)
    old, new, admitted = (
        {group.name: group for group in group_specs_of(cr)}
        for cr in (live, declared, observed.dry_run or declared)
    )
    edited_at = min(_edit_times(observed.cr), default="")
    changed = []
    for pod in (pod for pod in observed.own_pods if pod.group in old and not pod.terminating):
        group = old[pod.group]
        if pod.revision is None:
            truth = UNMATCHED if mismatches(pod, group) else stamped_revision(live, group)
            changed.append(replace(pod, revision=truth))
        # Whoever edited the template left its stamp on it, so pods made since then carry that stamp too.
        elif pod.group in edited and pod.revision == group.annotations[REVISION]:
            is_unlike = all(mismatches(pod, groups[pod.group]) for groups in (new, admitted))
            if is_unlike or "" < edited_at < pod.created:
                changed.append(replace(pod, revision=UNMATCHED))
    return changed


def _essentials(cr: Object) -> list[object]:
    return [
        (g.name, g.annotations.get(REVISION), protection_of(g.template), g.replicas, g.minimum, g.maximum)
        for g in group_specs_of(cr)
    ]


def _edit_times(live: Live) -> list[str]:
    return [
        entry.get("time", "")
        for entry in live["metadata"].get("managedFields", ())
        if "f:spec" in entry.get("fieldsV1", {})
        and not entry.get("manager", "").startswith(_EXPECTED_MANAGERS)
    ]


def before_admission(observed: Snapshot, declared: Declared) -> Snapshot:
    """The snapshot, with the declared containers in each group that only a webhook has altered."""
    names = altered(observed.cr, declared).keys() - set(_edited(observed, declared))
    if not names:
        return observed
    live, pods = copied(observed.cr), {group.name: group.pod for group in group_specs_of(declared)}
    for group in (group for group in group_specs_of(live) if group.name in names):
        for key in ("containers", "initContainers"):
            group.pod[key] = copied(pods[group.name].get(key, []))
    return replace(observed, cr=live)
