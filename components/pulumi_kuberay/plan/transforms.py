"""What a program's own Pulumi transforms may do to a RayCluster.

They run after the plan is made and the templates are stamped. If one changed what pods are made from, the
plan would not show it and no pod would restart for it.
"""

from ..manifest.raycluster import GroupSpec, group_specs_of
from ..manifest.revision import REVISION
from ..objects import UNKNOWN, Json, Object, annotations_of, copied
from .field_diff import restart_reasons


def rewritten(sent: Object, spec: Json, kind: str) -> str | None:
    """Why the spec that the transforms left cannot be written. They may add labels and annotations."""
    if annotations_of(sent)[REVISION] == UNKNOWN:
        return None
    before, after = (
        _without_pod_metadata({"metadata": sent["metadata"], "spec": each}) for each in (sent["spec"], spec)
    )
    old, new = group_specs_of(before), group_specs_of(after)
    if list(map(_counts, old)) != list(map(_counts, new)):
        changes = ["the groups or their counts"]
    else:
        pairs = zip(old, new, strict=True)
        changes = [
            f"{a.name} ({', '.join(why)})" for a, b in pairs if (why := restart_reasons(before, a, after, b))
        ]
    return refusal_of_transform(changes[0], kind) if changes else None


def refusal_of_transform(what: str, kind: str) -> str:
    return (
        f"a Pulumi transform changes {what} in the {kind}, after the plan was made, so pods would not "
        f"restart for it. Make the transform skip {kind}s, and declare the change in the spec"
    )


def _without_pod_metadata(cr: Object) -> Json:
    bare: Json = copied(cr)
    for group in group_specs_of(bare):
        group.template["metadata"] = {"annotations": {REVISION: group.annotations.get(REVISION)}}
    return bare


def _counts(group: GroupSpec) -> object:
    return group.name, group.replicas, group.minimum, group.maximum, group.annotations.get(REVISION)
