"""Lays one partial cluster config over another.

Nothing here validates. What cannot be merged is passed on as written, so that validation names it.
"""

from collections.abc import Container, Hashable, Iterator, Mapping, Sequence
from functools import cache
from itertools import product
from typing import Any, get_args, get_origin

from ..accelerators import chips, tpu
from ..accelerators.names import find
from ..faults import NO_VALUE, Fault, SpecError, suggest
from .base import Model, require_within_limits, snake_case
from .env import SecretRef
from .groups import Head, PodDefaults, WorkerGroup
from .kubernetes import as_in_manifest, holds_piece
from .misspelling import is_misspelling
from .patches import combine, same
from .rules import MOST_GROUPS

Config = dict[str, Any]

EXTENDS = "extends"
UNNAMED_GROUP: str = WorkerGroup.model_fields["name"].default

# Lists that add up, as they do from the cluster to a pod. An item replaces an equal one, or the one with
# the same value in any of these fields. Every other list is replaced whole.
_ADDITIVE_LISTS: Mapping[str, Sequence[str]] = {
    "volumes": ("name",),
    "volume_mounts": ("mountPath",),
    "env_from": (),
    "env_order": (),
    "image_pull_secrets": (),
    "tolerations": (),
    "topology_spread_constraints": (),
    "init_containers": ("name",),
    "sidecars": ("name",),
    "host_aliases": ("ip",),
    "resource_claims": ("name",),
    "scheduling_gates": ("name",),
    "ports": ("name", "containerPort", "port"),
}
_SIZE = ("request", "limit")
# The keys of the mapping that a single value stands for: `queue: batch` is `queue: {name: batch}`.
_SHORTHANDS = {
    "queue": ("name",),
    "auth": ("mode",),
    "capacity": ("type",),
    "cpu": _SIZE,
    "memory": _SIZE,
}
# The keys that take nothing but a mapping, apart from a pod's free mappings.
_SECTIONS = (
    *("head", "accelerator", "kuberay", "fault_tolerance", "update", "service"),
    *("labels", "annotations", "raw_spec"),
)
# Kubernetes takes one of these in a probe or a hook, so a layer's replaces the earlier one.
_HANDLERS = {"exec", "httpGet", "tcpSocket", "grpc", "sleep"}
_WITH_HANDLER = ("startup_probe", "readiness_probe", "liveness_probe", "postStart", "preStop")
_SWITCHES = ("autoscaler", "wait", "node_pool")
_GROUP_KEYS: Sequence[str] = ("workers", "worker_groups")


def merge_layer(lower: object, upper: object) -> Config:
    """`upper` over `lower`. Each is a mapping or a model, and neither is changed."""
    if not isinstance(upper, Mapping | Model):
        raise SpecError([Fault("", NO_VALUE, "a layer is not a mapping", "write key: value pairs")])
    require_within_limits(upper)
    below, above = dict(with_group_list(_fields(lower))), _fields(upper)
    layer = {key: above.pop(key) for key in _GROUP_KEYS if key in above}
    groups = {key: below.pop(key) for key in _GROUP_KEYS if key in below}
    return _merge_model(below, above, _field_names() - _pod_keys()) | _merge_groups(groups, layer)


def with_group_list(config: Mapping[str, Any]) -> Mapping[str, Any]:
    """The config with `worker_groups` as a list, if it is a mapping by name. Otherwise the config itself."""
    for key in ("worker_groups", "workerGroups"):
        if isinstance(groups := config.get(key), Mapping):
            named = list(_named_groups(groups))
            fix = "write {} for a group with the defaults, or remove it"
            blank = [name for name, group in named if group is None]
            if blank:
                raise SpecError(Fault(f"worker_groups[{name}]", NO_VALUE, "is empty", fix) for name in blank)
            config = {**config, key: [group for _, group in named]}
    return config


def for_validation(config: Mapping[str, Any]) -> Mapping[str, Any]:
    """The config as the models read it. By now `extends` must have been resolved."""
    if EXTENDS in config:
        problem = "names keys of the stack config, which only RayCluster.from_config reads"
        raise SpecError([Fault(EXTENDS, NO_VALUE, problem, "use that, or spec.merged({...}) for each layer")])
    return with_group_list(config)


def _named_groups(groups: Mapping[Any, Any]) -> Iterator[tuple[str, Config | None]]:
    """Sorted by name, because Pulumi does not keep the order of a mapping."""
    for key in sorted(groups, key=str):
        name, group = str(key), groups[key]
        if group is None:
            yield name, None
        elif not isinstance(group, Mapping | Model):
            fix = "write each group as NAME: {KEY: VALUE}, or start each with a dash to make a list"
            raise SpecError([Fault(f"worker_groups[{name}]", NO_VALUE, "is not a group", fix)])
        elif not same((keys := _fields(group)).get("name", name), name):
            problem = f"differs from the group's key, {name}"
            raise SpecError([Fault(f"worker_groups[{name}].name", keys["name"], problem, "remove it")])
        else:
            yield name, {"name": name, **keys}


def _merge_groups(lower: Config, upper: Config) -> Config:
    """Merges the keys `workers` and `worker_groups`, which are two ways to write the same list."""
    if "workers" in upper and upper["workers"] is None:
        if "worker_groups" in lower and "worker_groups" not in upper:
            problem = "removes no group, since the earlier layers have worker_groups"
            fix = "write worker_groups: null, or worker_groups: {NAME: null} for one of them"
            raise SpecError([Fault("workers", NO_VALUE, problem, fix)])
        lower = {key: value for key, value in lower.items() if key != "workers"}
    if "worker_groups" in upper and upper["worker_groups"] is None:
        lower = {}
    upper = {key: value for key, value in upper.items() if value is not None}
    if not upper:
        return lower
    for layer in (upper, lower):
        if not _is_well_formed(layer):
            return layer
    if "workers" in upper and "worker_groups" not in lower:
        one, other = (_fields(layer.get("workers", {})) for layer in (lower, upper))
        if "name" not in one or "name" not in other or same(one["name"], other["name"]):
            return {"workers": _merge_group(one, other)}

    groups: list[tuple[object, Config | None]] = list(_groups_of(lower))
    unmatched = {str(name): place for place, (name, _) in enumerate(groups)}
    known, earlier = list(unmatched), len(groups)
    for index, (name, group) in enumerate(_groups_of(upper)):
        # A name that one layer repeats is kept twice, so that validation sees it.
        place = unmatched.pop(str(name), None)
        if place is not None:
            groups[place] = name, None if group is None else _merge_group(groups[place][1], group)
        elif group is None:
            fix = suggest(str(name), known) if known else "remove it"
            raise SpecError([Fault(f"worker_groups[{name}]", NO_VALUE, "removes no group", fix)])
        elif known and "name" not in group:
            path = "workers" if "workers" in upper else f"worker_groups[{index}]"
            problem = "has no name, by which it would be merged"
            raise SpecError([Fault(path, NO_VALUE, problem, f"name one of {', '.join(known)}, or a new one")])
        else:
            groups.append((name, _merge_group({}, group)))
    _refuse_misspelt([str(name) for name, _ in groups[earlier:]], list(unmatched))
    kept = [group for _, group in groups if group is not None]
    return {"worker_groups": kept} if kept else {}


def _refuse_misspelt(added: Sequence[str], unmentioned: Sequence[str]) -> None:
    """A misspelt name would start a new group, and the edit would miss the one that it was meant for."""
    if len(added) + len(unmentioned) > MOST_GROUPS:
        return  # Validation refuses so many.
    for name, meant in product(added, unmentioned):
        if is_misspelling(name, meant):
            problem = f"would be a new group beside {meant}"
            fix = f"write {meant} to edit that one, or name both in this layer to keep both: `{meant}: {{}}`"
            raise SpecError([Fault(f"worker_groups[{name}]", NO_VALUE, problem, fix)])


def _is_well_formed(layer: Config) -> bool:
    if "workers" in layer:
        return len(layer) == 1 and isinstance(layer["workers"], Mapping | Model)
    groups = layer.get("worker_groups", {})
    if isinstance(groups, list | tuple):
        return bool(groups) and all(isinstance(group, Mapping | Model) for group in groups)
    return isinstance(groups, Mapping)


def _groups_of(layer: Config) -> Iterator[tuple[object, Config | None]]:
    groups = [layer["workers"]] if "workers" in layer else layer.get("worker_groups", ())
    if isinstance(groups, Mapping):
        yield from _named_groups(groups)
    else:
        yield from ((group.get("name", UNNAMED_GROUP), group) for group in map(_fields, groups))


def _merge_group(lower: object, upper: object) -> Config:
    return _merge_model(lower, upper, WorkerGroup.model_fields)


def _merge_model(lower: object, upper: object, keys: Container[str]) -> Config:
    """A null for anything but `keys` is misspelt or misplaced, and stays for validation to refuse."""
    merged = _fields(lower)
    for key, value in _fields(upper).items():
        if value is None and key in keys:
            merged.pop(key, None)
        else:
            merged[key] = _merge_field(key, merged.get(key), value)
    return merged


def _merge_field(key: str, lower: Any, upper: Any) -> Any:
    if upper is not None and _is_misshapen(key, lower):
        return lower
    if key in ("pod_template", "raw_spec"):
        return upper if lower is None else combine(lower, upper)
    if key in _ADDITIVE_LISTS and isinstance(lower, list | tuple) and isinstance(upper, list | tuple):
        return add_items(key, lower, upper)
    if key == "env" and isinstance(lower, Mapping) and isinstance(upper, Mapping):
        lower = {
            name: old for name, old in lower.items() if name not in upper or _both_refs(old, upper[name])
        }
    elif key in ("redis_username", "redis_password") and not _both_refs(lower, upper):
        return upper
    elif key == "extended_resources" and isinstance(lower, Mapping) and isinstance(upper, Mapping):
        lower = {
            name: dict.fromkeys(_SIZE, old) if _is_mapping(upper.get(name)) and not _is_mapping(old) else old
            for name, old in lower.items()
        }
    if key in _free_mappings():
        return _merge_data(key, lower, upper)
    if key in _SWITCHES and isinstance(lower, Mapping | Model) and upper in (True, "true"):
        return {name: value for name, value in _fields(lower).items() if name != "enabled"} or True
    if not isinstance(upper, Mapping | Model) and not isinstance(lower, Mapping | Model):
        return upper
    below, above = _expanded(key, lower), _expanded(key, upper)
    if above is None:
        return upper
    keys = Head.model_fields if key == "head" else _field_names()
    merged = _merge_model(_inherited(key, below or {}, above), above, keys)
    if key in _SWITCHES and above and not merged and lower in (False, "false"):
        return lower
    # An empty mapping is refused as unclear, but taking a switch's last option away leaves it on.
    return True if key in _SWITCHES and not merged and (below or above or lower is True) else merged


def _is_mapping(value: object) -> bool:
    return isinstance(value, Mapping | Model)


def _is_misshapen(key: str, value: object) -> bool:
    """Whether nothing can merge into this value. To replace it would drop what its layer meant to say."""
    if value is None:
        return False
    if key in _ADDITIVE_LISTS:
        return not isinstance(value, list | tuple)
    takes_mapping = key in _SECTIONS or (key in Head.model_fields and key in _free_mappings())
    return takes_mapping and not _is_mapping(value)


def _expanded(key: str, value: object) -> Config | None:
    if isinstance(value, Mapping | Model):
        return _fields(value)
    return dict.fromkeys(_SHORTHANDS[key], value) if key in _SHORTHANDS and value is not None else None


def _inherited(key: str, lower: Config, upper: Config) -> Config:
    """What still applies of `lower`. The settings of one kind of thing do not suit another kind."""

    def changes(field: str, default: str | None = None) -> bool:
        old, new = lower.get(field, default), upper.get(field)
        return old is not None and new is not None and _canonical(old) != _canonical(new)

    if key == "accelerator" and not changes("kind") and changes("model"):
        return {"kind": lower["kind"]} if "kind" in lower else {}
    is_another = {
        "accelerator": changes("kind"),
        "capacity": changes("type"),
        "auth": changes("mode", "token"),
    }
    return {} if is_another.get(key) else lower


def _canonical(name: object) -> str:
    entry = find(str(name), chips.CHIPS) or find(str(name), tpu.GENERATIONS)
    return entry.name if entry else str(name).lower()


def _both_refs(lower: object, upper: object) -> bool:
    """A variable has one source, so only two references to a Secret can merge."""
    return all(
        isinstance(side, Mapping | Model) and dict(side).keys() <= SecretRef.model_fields.keys()
        for side in (lower, upper)
    )


def _merge_data(field: str, lower: Any, upper: Any) -> Any:
    """Merges a mapping whose keys are the user's own, such as `env`, or Kubernetes'."""
    if not isinstance(upper, Mapping | Model):
        return upper
    merged, above = _entries(lower), _entries(upper)
    if field in _WITH_HANDLER and any(above.get(key) is not None for key in _HANDLERS):
        merged = {key: value for key, value in merged.items() if key in above or key not in _HANDLERS}
    elif field in ("seccompProfile", "appArmorProfile") and above.get("type") not in (
        None,
        merged.get("type"),
    ):
        merged = {}
    for key, value in above.items():
        if value is None:
            merged.pop(key, None)
        else:
            merged[key] = _merge_data(key, merged.get(key), value)
    return merged


def _entries(value: object) -> Config:
    if isinstance(value, Model):
        return _fields(value)
    return dict(value) if isinstance(value, Mapping) else {}


def add_items(key: str, lower: Sequence[Any], upper: Sequence[Any]) -> list[Any]:
    """The items of both lists, without those of `lower` that an item of `upper` replaces."""
    marks, earlier = [_marks(key, new) for new in upper], [_marks(key, old) for old in lower]
    if key == "init_containers":  # They run in order, so each keeps its place.
        places = {mark: place for place, own in reversed(list(enumerate(marks))) for mark in own}
        rest, placed = dict(enumerate(upper)), []
        for old, own in zip(lower, earlier, strict=True):
            place = min((places[mark] for mark in own if places.get(mark) in rest), default=None)
            placed.append(old if place is None else rest.pop(place))
        return [*placed, *rest.values()]
    replaced = set().union(*marks)
    kept = [old for old, own in zip(lower, earlier, strict=True) if replaced.isdisjoint(own)]
    # A name that is there already keeps its place.
    names = {_hashable(old) for old in kept if not isinstance(old, Mapping)}
    return kept + [new for new in upper if isinstance(new, Mapping) or _hashable(new) not in names]


def _marks(key: str, item: object) -> set[Hashable]:
    """An item replaces an earlier one with which it shares any of these."""
    if not isinstance(item, Mapping):
        return set()
    if key == "topology_spread_constraints":  # Kubernetes refuses two that agree in both.
        pair = item.get("topologyKey"), item.get("whenUnsatisfiable")
        return set() if None in pair else {_hashable(pair)}
    # One number may serve two protocols.
    protocol = item.get("protocol", "TCP") if key == "ports" else None
    fields = (field for field in _ADDITIVE_LISTS[key] if item.get(field) is not None)
    named = {_hashable([field, item[field], None if field == "name" else protocol]) for field in fields}
    return named or {_hashable(item)}


def _hashable(value: object) -> Hashable:
    """As for `same`, 80 is "80", and an Output equals only itself."""
    if isinstance(value, Mapping):
        return frozenset((key, _hashable(inner)) for key, inner in value.items())
    if isinstance(value, list | tuple):
        return tuple(map(_hashable, value))
    return str(value) if isinstance(value, str | int | float) else id(value)


def _fields(value: object) -> Config:
    """The keys that a model was given, or those of a mapping for one, in snake_case."""
    if isinstance(value, Model):
        # An accelerator's class implies its kind, but a mapping must say it.
        given = value.model_fields_set | {"kind"}
        return {key: field for key, field in value if key in given and field is not None}
    assert isinstance(value, Mapping)
    # An unknown key, or one in two spellings, stays as written for validation to refuse.
    names = {key: snake_case(str(key)) for key in value}
    return {
        name if name in _field_names() and name not in value else key: as_in_manifest(value[key])
        if name in _pieces()
        else value[key]
        for key, name in names.items()
    }


def _models(base: type[Model] = Model) -> Iterator[type[Model]]:
    """Not those of Ray's own documents, which take any key and merge as plain mappings."""
    for model in (each for each in base.__subclasses__() if each.model_config.get("extra") == "forbid"):
        yield model
        yield from _models(model)


@cache
def _field_names() -> frozenset[str]:
    return frozenset(name for model in _models() for name in model.model_fields)


@cache
def _pieces() -> frozenset[str]:
    """The fields that hold pieces of Kubernetes, which merge by Kubernetes' names for their own fields."""
    fields = (each for model in _models() for each in model.model_fields.items())
    return frozenset(name for name, field in fields if holds_piece(field.rebuild_annotation()))


@cache
def _pod_keys() -> frozenset[str]:
    """The keys that the head or a group has, and the cluster lacks."""
    own = {*Head.model_fields, *WorkerGroup.model_fields} - PodDefaults.model_fields.keys()
    return frozenset(own - {"name", "defaults", "update"})


@cache
def _free_mappings() -> frozenset[str]:
    """The fields that hold a mapping with any keys, rather than a model."""

    def is_mapping(annotation: object) -> bool:
        origin = get_origin(annotation)
        return origin is Mapping or (origin is not Sequence and any(map(is_mapping, get_args(annotation))))

    fields = (each for model in _models() for each in model.model_fields.items())
    return frozenset(name for name, field in fields if is_mapping(field.annotation))
