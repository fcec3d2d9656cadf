"""The operator's rules for its alpha features, which only `raw_spec` reaches."""

from collections.abc import Iterator

from ...faults import NO_VALUE, Fault, suggest
from ...names import dns_label_problem
from ...objects import Json, dig
from ..raycluster import worker_specs_of
from .context import Context
from .environment import TLS_FILES

_TLS_ENV = ("RAY_USE_TLS", *TLS_FILES)
_COLLECTOR_ENV = (
    *("POD_IP", "FQ_RAY_IP", "RAY_CLUSTER_NAME", "RAY_CLUSTER_NAMESPACE"),
    *("RAY_ROLE", "OWNER_KIND", "OWNER_NAME", "EVENTS_PORT"),
)
_STORE = "raw_spec.gcsFaultToleranceOptions"


def gates_needed(cr: Json) -> dict[str, str]:
    """Each field of a RayCluster that needs a feature gate, with that gate. All are off by default."""
    spec = cr["spec"]
    store = spec.get("gcsFaultToleranceOptions") or {}
    needs = (
        ("networkPolicy", "RayClusterNetworkPolicy", "networkPolicy" in spec),
        ("tlsOptions", "RayClusterMTLS", "tlsOptions" in spec),
        ("historyServerOptions", "RayClusterHistoryServer", "historyServerOptions" in spec),
        (
            "gcsFaultToleranceOptions.backend",
            "GCSFaultToleranceEmbeddedStorage",
            store.get("backend") == "rocksdb",
        ),
        (
            "gcsFaultToleranceOptions.activePassiveHeadOptions",
            "GCSFaultToleranceActivePassiveHead",
            dig(store, "activePassiveHeadOptions", "enabled"),
        ),
        (
            "workerGroupSpecs.labelRefs",
            "NodeLabelDelivery",
            any(g.spec.get("labelRefs") for g in worker_specs_of(cr)),
        ),
    )
    return {field: gate for field, gate, is_used in needs if is_used}


def check(context: Context) -> Iterator[Fault]:
    for field, gate in gates_needed(context.cr).items():
        problem = f"needs the operator's feature gate {gate}, which is off by default"
        yield Fault(f"raw_spec.{field}", NO_VALUE, problem, "make sure that it is on", warning=True)
    yield from _store(context)
    yield from _network_policy(context)
    yield from _tls(context)
    yield from _history_server(context)
    if context.ray_is_before((2, 45, 0)) and any(group.spec.get("labelRefs") for group in context.groups):
        yield Fault("ray_version", context.ray_version, "is too old for labelRefs", "use 2.45.0 or later")


def _managed(container: Json, env: tuple[str, ...], volume: str, mount_path: str) -> list[str]:
    """Which of the variables and the mount that the operator manages a container sets itself."""
    mounts = container.get("volumeMounts") or ()
    return [entry["name"] for entry in container.get("env") or () if entry.get("name") in env] + [
        mount.get("name", "")
        for mount in mounts
        if mount.get("name") == volume or mount.get("mountPath") == mount_path
    ]


def _store(context: Context) -> Iterator[Fault]:
    store, head = context.field("gcsFaultToleranceOptions"), context.head
    storage = store.get("storage") or {}
    if store.get("backend") != "rocksdb":
        if "storage" in store:
            yield Fault(f"{_STORE}.storage", storage, "is only for the rocksdb backend", "remove it")
        return
    for field in ("redisAddress", "redisUsername", "redisPassword", "externalStorageNamespace"):
        if store.get(field):
            yield Fault(f"{_STORE}.{field}", NO_VALUE, "is only for the redis backend", "remove it")
    if dig(store, "activePassiveHeadOptions", "enabled"):
        yield Fault(
            f"{_STORE}.activePassiveHeadOptions", NO_VALUE, "is only for the redis backend", "remove it"
        )
    if storage.get("claimName") and storage.keys() & {"size", "storageClassName", "accessModes"}:
        yield Fault(
            f"{_STORE}.storage", storage, "both names a claim and describes one", "keep one of the two"
        )
    names = _managed(head.container, ("RAY_gcs_storage", "RAY_gcs_storage_path"), "gcs-storage", "/data/gcs")
    names += [volume["name"] for volume in head.pod.get("volumes", ()) if volume.get("name") == "gcs-storage"]
    for name in names:
        yield Fault("head", name, "is managed by the operator under the rocksdb backend", "remove it")


def _network_policy(context: Context) -> Iterator[Fault]:
    if (policy := context.cr["spec"].get("networkPolicy")) is None:
        return
    names = [group.name for group in context.groups]
    for group in context.groups:
        if bad := dns_label_problem(group.name):
            yield Fault(
                context.path(group, "name", "groupName"),
                group.name,
                f"{bad[0]}, as networkPolicy needs",
                bad[1],
            )
    parts = {key: policy.get(key) or {} for key in ("head", "worker")}
    for part in policy.get("workerGroups", ()):
        name = part.get("groupName", "")
        parts[f"workerGroups[{name}]"] = part
        if name not in names:
            yield Fault(
                f"raw_spec.networkPolicy.workerGroups[{name}]", name, "is no group", suggest(name, names)
            )
    unused = {"DenyAllEgress": "ingressRules", "DenyAllIngress": "egressRules"}.get(policy.get("mode", ""))
    for key, part in parts.items():
        if part.get(unused):
            problem = f"have no effect in mode {policy['mode']}"
            yield Fault(
                f"raw_spec.networkPolicy.{key}.{unused}", NO_VALUE, problem, "remove them, or use DenyAll"
            )


def _tls(context: Context) -> Iterator[Fault]:
    if not context.field("tlsOptions").get("enabled"):
        return
    problem = "is managed by the operator under tlsOptions"
    for group_spec in context.group_specs:
        for name in _managed(group_spec.container, _TLS_ENV, "ray-tls", "/etc/ray/tls"):
            key = "env" if name in _TLS_ENV else "volume_mounts"
            yield Fault(context.path(group_spec, f"{key}.{name}", name), name, problem, "remove it")
    for name in _managed(context.field("autoscalerOptions"), _TLS_ENV, "ray-tls", "/etc/ray/tls"):
        yield Fault("autoscaler", name, problem, "remove it")


def _history_server(context: Context) -> Iterator[Fault]:
    if "historyServerOptions" not in context.cr["spec"]:
        return
    path = "raw_spec.historyServerOptions.collectorOptions.env"
    env = {
        entry.get("name"): entry
        for entry in context.field("historyServerOptions", "collectorOptions").get("env", ())
    }
    if not dig(env, "STORAGE_BACKEND", "value"):
        yield Fault(path, NO_VALUE, "lacks a plain value for STORAGE_BACKEND", "add one, such as GCS or S3")
    needed = {
        "GCS": ("GCS_BUCKET",),
        "S3": ("S3_REGION",),
        "ALIYUNOSS": ("ALIYUN_BUCKET", "ALIYUN_ENDPOINT", "ALIYUN_REGION"),
    }.get(str(dig(env, "STORAGE_BACKEND", "value")).upper(), ())
    yield from (
        Fault(path, name, "is required by this backend", "add it") for name in needed if name not in env
    )
    yield from (
        Fault(path, name, "is set by the operator", "remove it") for name in _COLLECTOR_ENV if name in env
    )
    collector = "ray-history-collector"
    for group_spec in context.group_specs:
        for sidecar in (
            each for each in group_spec.pod.get("containers", ()) if each.get("name") == collector
        ):
            path = context.container_path(group_spec, sidecar) or context.path(
                group_spec, "container_name", collector
            )
            yield Fault(path, collector, "is the name of the operator's own sidecar", "choose another")
