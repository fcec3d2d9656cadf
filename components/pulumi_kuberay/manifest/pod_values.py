"""The values that the cluster or one pod gives for a pod's fields, and how the two combine."""

from collections.abc import Mapping

from ..faults import Fault
from ..objects import Json, present
from ..spec.groups import PodDefaults
from ..spec.layers import add_items
from . import keys
from .env import env_sources
from .fields import FieldCheck, type_at
from .placement import union

TEMPLATE = ("headGroupSpec", "template")
POD_SPEC = (*TEMPLATE, "spec")

SHM_PATH = "/dev/shm"
SHM_VOLUME = "shared-mem"  # KubeRay's own name for it.

# What identifies an item of each list in which a pod's item replaces the cluster's.
_IDENTITIES = {
    "sidecars": "name",
    "host_aliases": "ip",
    "scheduling_gates": "name",
    "volumes": "name",
    "volume_mounts": "mountPath",
}
# The models have checked these in full, and they are not written as Kubernetes writes them.
_CHECKED = ("image_pull_secrets", "node_selector", *keys.POD_METADATA)


def read_values(level: PodDefaults, prefix: str, check: FieldCheck) -> Json:
    """The keys that one level sets, as plain JSON that the CRD accepts. `prefix` starts each fault's path."""
    values: Json = {}
    tables = (
        (keys.POD_METADATA, (*TEMPLATE, "metadata")),
        (keys.POD, POD_SPEC),
        (keys.CONTAINER, (*POD_SPEC, "containers")),
    )
    for table, holder in tables:
        for key, value in present(**{key: getattr(level, key, None) for key in table}).items():
            if key == "env":
                values[key] = env_sources(value, prefix + key, check)
            elif key in _CHECKED or isinstance(value, str | int):
                values[key] = value
            else:
                values[key] = check.read(value, type_at(*holder, table[key]), prefix + key)
    if level.shm_size is not None:
        if any(mount.get("mountPath") == SHM_PATH for mount in values.get("volume_mounts", ())):
            problem = f"is given beside a volume mount at {SHM_PATH}"
            check.faults.append(Fault(f"{prefix}shm_size", level.shm_size, problem, "keep one of the two"))
        else:
            values |= {key: [*values.get(key, ()), item] for key, item in shm(str(level.shm_size)).items()}
    return values


def shm(size: str) -> dict[str, Json]:
    """The item that `shm_size` adds to each of two lists. KubeRay then adds none of its own."""
    return {
        "volumes": {"name": SHM_VOLUME, "emptyDir": {"medium": "Memory", "sizeLimit": size}},
        "volume_mounts": {"name": SHM_VOLUME, "mountPath": SHM_PATH},
    }


def combine(shared: Json, own: Json) -> Json:
    """A pod's own values over the cluster's: mappings merge by key, lists add up, and the rest replaces."""
    values = shared | own
    for key in shared.keys() & own.keys():
        first, second = shared[key], own[key]
        if isinstance(first, Mapping):
            values[key] = {**first, **second}
        elif identity := _IDENTITIES.get(key):
            replaced = {item.get(identity) for item in second}
            values[key] = [item for item in first if item.get(identity) not in replaced] + second
        elif key in ("init_containers", "topology_spread_constraints"):
            values[key] = add_items(key, first, second)
        elif key == "tolerations":
            values[key] = union(first, second)
        elif isinstance(first, list | tuple):
            values[key] = [*first, *second]
    return values
