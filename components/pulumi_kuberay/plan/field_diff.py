"""Says which fields differ between two RayClusters, in the words of the config."""

import re
from collections.abc import Iterator

from ..faults import show
from ..manifest.eviction import protection_of
from ..manifest.keys import RAY_CONTAINER, config_key
from ..manifest.normalise import normalise
from ..manifest.raycluster import OVERWRITE_COMMAND, GroupSpec, head_of, overwrites_command
from ..manifest.revision import is_stamp, service_shape, shape
from ..objects import UNKNOWN, Json, Object, annotations_of, dig
from ..sensitive import is_secret
from ..spec.patches import MERGE_KEYS
from ..text import escaped

# The names that `shape` and `config_of` give to what is not a field of the spec.
_OWN_NAMES = {"faultTolerance": "fault_tolerance", "service.serviceType": "service.type"}
_WHOLE = ("affinity", "redisPassword", "redisUsername")
_NOT_CONFIG = ("headGroupSpec", "workerGroupSpecs", "headServiceAnnotations", "suspend", "idleSuspend")
_NOT_GROUP_CONFIG = ("replicas", "minReplicas", "maxReplicas", "scaleStrategy", "groupName")
_SERVICE_FIELDS = ("serviceType", "headService")


def restart_reasons(before: Object, old: GroupSpec, after: Object, new: GroupSpec) -> list[str]:
    """The differences that shape a group's pods."""
    was, now = shape(before, old), shape(after, new)
    for shaped, cr, group in ((was, before, old), (now, after, new)):
        shaped.setdefault("numOfHosts", 1)
        if overwrites_command(cr) and not overwrites_command(group.template):
            shaped["annotations"] = {OVERWRITE_COMMAND: "true"}
    return [] if was == now else list(differences(was, now)) or ["pod_template: a list is in another order"]


def config_reasons(before: Object, old: GroupSpec, after: Object, new: GroupSpec) -> list[str]:
    """The differences that touch no pod. Those of the cluster as a whole go with the head."""
    was, now = (
        ({} if group.is_head else {"minReplicas": group.minimum, "maxReplicas": group.maximum})
        | {"evictable": protection_of(group.template) is None}
        | config_of(cr, group)
        for cr, group in ((before, old), (after, new))
    )
    return list(differences(was, now))


def config_of(cr: Object, group: GroupSpec) -> Json:
    """A group's settings that touch no pod, without its counts."""
    skipped = {"template", "rayStartParams", "resources", "labels", "labelRefs", "numOfHosts"}
    skipped.update(_NOT_GROUP_CONFIG, _SERVICE_FIELDS)
    config = {key: value for key, value in group.spec.items() if key not in skipped}
    if not group.is_head:
        return dict(normalise(config))
    annotations = {key: value for key, value in annotations_of(cr).items() if not is_stamp(key)}
    config |= {key: value for key, value in cr["spec"].items() if key not in _NOT_CONFIG}
    config |= {"metadata": {"labels": dig(cr, "metadata", "labels"), "annotations": annotations}}
    config["service"] = {key: value for key, value in service_shape(cr).items() if key != "ports"}
    config["service"]["ports"] = head_of(cr).container.get("ports")
    normalised: Json = normalise(config)
    return normalised


def differences(before: Json, after: Json) -> Iterator[str]:
    old, new = dict(_flatten(before, "")), dict(_flatten(after, ""))
    changes = {
        _rename(path): (old.get(path), new.get(path)) for path in old | new if old.get(path) != new.get(path)
    }
    for name, values in changes.items():
        resource, _, side = name.rpartition(" ")
        is_pair = changes.get(f"{resource} request") == changes.get(f"{resource} limit") == values
        if not (is_pair and side == "limit"):
            yield escaped(_describe(resource if is_pair else name, *values))


def _flatten(value: object, path: str) -> Iterator[tuple[str, object]]:
    field = path.rpartition(".")[2]
    if isinstance(value, dict) and (value or not path) and field not in _WHOLE:
        for key, inner in value.items():
            yield from _flatten(inner, f"{path}.{key}" if path else key)
    elif isinstance(value, list) and field in ("containers", "initContainers"):
        for place, container in enumerate(value):
            name = RAY_CONTAINER if (field, place) == ("containers", 0) else container.get("name")
            yield from _flatten(container, f"{path}.{name}")
    elif isinstance(value, list) and field == "env":
        yield from (
            (f"{path}.{entry['name']}", entry.get("valueFrom") or entry.get("value", "")) for entry in value
        )
    elif isinstance(value, list) and all(
        MERGE_KEYS.get(field) in item for item in value if field in MERGE_KEYS
    ):
        key = MERGE_KEYS.get(field)
        yield from ((f"{path}.{item[key]}", item) for item in value) if key else [(path, value)]
    else:
        yield path, value


def _rename(path: str) -> str:
    if path.startswith("metadata."):  # The object's own labels are not a group's, which are Ray's.
        return path.removeprefix("metadata.")
    return _OWN_NAMES.get(path) or config_key(path)


def _describe(name: str, old: object, new: object) -> str:
    if UNKNOWN in str(new):
        return f"{name}: not known until the update"
    if not all(isinstance(value, str | int | None) for value in (old, new)) or is_secret(name, old, new):
        return f"{name}: {'added' if old is None else 'removed' if new is None else 'changed'}"
    if name.endswith("image") and str(old).rpartition("/")[0] == str(new).rpartition("/")[0]:
        old, new = (value and str(value).rpartition("/")[2] for value in (old, new))
    return f"{name}: {_plain(old)} -> {_plain(new)}"


def _plain(value: object) -> str:
    if value is None:
        return "unset"
    return value if isinstance(value, str) and re.fullmatch(r"[!-~]{1,120}", value) else show(value)
