"""Taking over the fields of a live object that other managers wrote."""

from ..manifest.revision import FIELD_MANAGER, PREFIX
from ..objects import Json, Object, copied, dig

# Kueue and the autoscaler set these. Owning them would remove them with our next write.
_NEVER_OURS = ("f:suspend", "f:idleSuspend")
# From 4.29 the provider creates an object under this manager, and takes its fields at the first update.
_CREATOR = "pulumi-kubernetes"


def hand_over(live: Object) -> Json | None:
    """A merge patch that makes us the owner of the whole spec; None if we are already.

    A server-side apply removes only fields that its own manager holds. Without this, whatever Helm or
    kubectl once wrote could never be taken away.
    """
    entries: list[Json] = copied(live["metadata"].get("managedFields") or [])
    ours = next(
        (e for e in entries if (e.get("manager"), e.get("operation")) == (FIELD_MANAGER, "Apply")), None
    )
    taken: Json = {}
    for entry in entries:
        fields = dig(entry, "fieldsV1", "f:spec")
        if entry is ours or fields is None:
            continue
        _unite(taken, {key: fields.pop(key) for key in list(fields) if key not in (".", *_NEVER_OURS)})
        if fields.keys() <= {"."}:
            del entry["fieldsV1"]["f:spec"]
    if not taken:
        return None
    if ours is None:
        ours = {
            "manager": FIELD_MANAGER,
            "operation": "Apply",
            "apiVersion": "ray.io/v1",
            "fieldsType": "FieldsV1",
        }
        entries.append(ours)
    _unite(ours.setdefault("fieldsV1", {}), {"f:spec": taken})
    return {"metadata": {"managedFields": [entry for entry in entries if entry.get("fieldsV1")]}}


def write_as_patch(live: Object, desired: Object) -> list[Json]:
    """A JSON patch with the effect that applying `desired` will have once the fields are ours.

    Until then, a dry run of the apply would keep all that the real one removes.
    """
    others = {key: value for key, value in live["spec"].items() if f"f:{key}" in _NEVER_OURS}
    patch = [{"op": "add", "path": "/spec", "value": others | desired["spec"]}]
    entries = live["metadata"].get("managedFields") or ()
    created = next((entry for entry in entries if entry.get("manager") == _CREATOR), None)
    for part in ("labels", "annotations"):
        taken = dig(created, "fieldsV1", "f:metadata", f"f:{part}") or {}
        kept = {
            key: value
            for key, value in (dig(live, "metadata", part) or {}).items()
            if f"f:{key}" not in taken or key.startswith((PREFIX, "pulumi.com/"))
        }
        value = kept | (dig(desired, "metadata", part) or {})
        patch.append({"op": "add", "path": f"/metadata/{part}", "value": value})
    return patch


def _unite(fields: Json, more: Json) -> None:
    for key, inner in more.items():
        _unite(fields.setdefault(key, {}), inner)
