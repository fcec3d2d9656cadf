"""From a `ServiceSpec` to a checked and stamped RayService."""

import math
import re
from collections.abc import Iterator, Mapping
from typing import Any

from ...faults import NO_VALUE, Fault
from ...manifest import kueue
from ...manifest.fields import FieldCheck, type_at
from ...manifest.raycluster import head_of, worker_specs_of
from ...manifest.revision import PREFIX, digest
from ...objects import Json, Object, annotations_of, dig, present
from ...versions import Version
from ..workload.capacity import Capacity
from ..workload.document import is_known, is_number
from ..workload.render import RenderedWorkload, Supply, WorkloadRenderer, as_text, from_text
from .demand import demand_faults
from .ports import open_ports, port_faults
from .serve_config import ServeConfig
from .serve_edits import by_name
from .spec import ServeService, ServiceSpec

SERVE_OPTIONS = f"{PREFIX}serve-options"
"""On the head's template, a hash of Serve's proxy options, so that a change to them brings a new cluster."""
SERVE_CONTROLLER = f"{PREFIX}serve-controller"
"""The same for the options of Serve's controller. A cluster without it does not say what they are."""
INCREMENTAL = "NewClusterWithIncrementalUpgrade"
SECOND_CLUSTER = {"type": "NewCluster"}
"""KubeRay's default, unless its operator has ENABLE_ZERO_DOWNTIME=false. Written out, it outranks that."""

_PROXY_OPTIONS = ("proxy_location", "http_options", "grpc_options")
_STORAGE_NAMESPACE = "ray.io/external-storage-namespace"
_INITIALIZING_TIMEOUT = "ray.io/initializing-timeout"
_POSITIVE_DURATION = re.compile(r"(?=.*[1-9])\+?(\d+|((\d+(\.\d*)?|\.\d+)(h|m|[mnuµμ]?s))+)")
SAME_VALUE = {
    "excludeHeadPodFromServeSvc": "exclude_head_from_service",
    "rayClusterDeletionDelaySeconds": "cluster_deletion_delay_seconds",
    "suspend": "suspend",
}
"""The fields of the spec that hold their key's value as it is."""
KEYS = SAME_VALUE | {
    "serveConfigV2": "serve_config",
    "rayClusterConfig": "cluster",
    "upgradeStrategy": "upgrade",
}


def render_service(spec: object, name: str, supply: Supply | None = None) -> RenderedWorkload[ServiceSpec]:
    """Render a `ServiceSpec`, or the mapping for one, or raise a `SpecError` with every fault."""
    renderer = WorkloadRenderer("RayService", ServiceSpec, spec, name, supply)
    service, release = renderer.spec, renderer.spec.cluster.kuberay.release
    mapping, text = service.serve_config, service.raw_spec.get("serveConfigV2")
    is_raw = bool(text) and not mapping
    config = (from_text(text) or {}) if is_raw else mapping

    def adjust(cluster: Json) -> None:
        if service.cluster.defaults:
            open_ports(cluster, config)
        annotations = head_of(cluster).annotations
        if options := proxy_options(config):
            annotations[SERVE_OPTIONS] = digest(as_text(options))
        annotations[SERVE_CONTROLLER] = controller_digest(config)

    check = FieldCheck(release)
    typed = present(
        serveConfigV2=as_text(mapping),
        upgradeStrategy={"type": "None"} if service.upgrade == "recreate" else None,
        **{field: getattr(service, key) for field, key in SAME_VALUE.items()},
        serveService=service.service and _serve_service(service.service, check),
        rayClusterConfig=renderer.cluster(service.cluster, adjust),
    )
    renderer.faults += check.faults
    merged = renderer.with_raw_spec(typed, service.raw_spec, service.cluster.kuberay, KEYS)
    if service.cluster.defaults or "upgrade" in service.model_fields_set:
        merged["upgradeStrategy"] = SECOND_CLUSTER | merged.get("upgradeStrategy", {})

    path = "raw_spec.serveConfigV2" if is_raw else "serve_config"
    checked = renderer.document(ServeConfig, text if is_raw else mapping, path, service.cluster.ray_release)
    renderer.faults += _upgrade_faults(service, merged, renderer.metadata)
    if "rayClusterConfig" in merged:
        cluster = {"metadata": renderer.metadata, "spec": merged["rayClusterConfig"]}
        capacity = Capacity(cluster, is_imported=not service.cluster.defaults)
        found = [
            *(demand_faults(checked, capacity) if checked else ()),
            *_proxy_faults(config, cluster),
        ]
        renderer.faults += [*(fault.under(path) for fault in found), *port_faults(merged, config, release)]
    # Before 1.6.2 the operator goes on making Services and clusters for a RayService that is being deleted.
    deletion = {"pulumi.com/deletionPropagationPolicy": "background"} if release < (1, 6, 2) else None
    return renderer.finish(merged, deletion)


def serve_config_of(service: Object) -> Mapping[str, Any]:
    return from_text(service["spec"].get("serveConfigV2")) or {}


def applications_of(service: Object) -> dict[str, Json]:
    """The applications that a RayService declares, by name."""
    return by_name(serve_config_of(service).get("applications"), "default")


def proxy_options(config: Mapping[str, Any]) -> Json:
    """What Serve's proxies read when they start, and ignore in a later config."""
    return present(**{key: config.get(key) for key in _PROXY_OPTIONS})


def controller_digest(config: Mapping[str, Any]) -> str:
    """Of what Serve's controller reads when it starts. Later it ignores the one, and refuses the other."""
    return digest(
        as_text(present(**{key: config.get(key) for key in ("controller_options", "tracing_config")}))
    )


def serve_service_name(service: Object) -> str:
    name = dig(service, "spec", "serveService", "metadata", "name")
    return str(name or f"{service['metadata']['name']}-serve-svc")


def strategy_of(service: Object) -> str:
    return str(dig(service, "spec", "upgradeStrategy", "type") or SECOND_CLUSTER["type"])


def _serve_service(front: ServeService, check: FieldCheck) -> Json:
    ports = check.read(front.ports, type_at("headGroupSpec", "headService", "spec", "ports"), "service.ports")
    return present(
        metadata=present(name=front.name, labels=dict(front.labels), annotations=dict(front.annotations)),
        spec=present(type=front.type, ports=ports),
    )


def _proxy_faults(config: Mapping[str, Any], cluster: Object) -> Iterator[Fault]:
    """KubeRay calls a pod ready for requests only once Serve's proxy answers there."""
    location, fix = config.get("proxy_location"), "remove it, so that every pod with a replica has one"
    if location == "Disabled":
        problem = "starts no proxy, so the Service never gets an endpoint"
        yield Fault("proxy_location", location, problem, fix, warning=True)
    elif location == "HeadOnly" and any(group.maximum for group in worker_specs_of(cluster)):
        problem = "starts no proxy on the workers, so KubeRay's probe never finds one of them ready"
        yield Fault("proxy_location", location, problem, fix, warning=True)


def _upgrade_faults(service: ServiceSpec, spec: Json, metadata: Json) -> Iterator[Fault]:
    cluster, strategy = service.cluster, strategy_of({"spec": spec})
    is_imported = not cluster.defaults  # It runs already, and must be able to stay as it is.

    def path_of(part: str, key: str) -> str:
        return f"{'' if key in getattr(service, part) else 'cluster.'}{part}.{key}"

    problem = "cannot work, since an upgrade here does not wait for Kueue or keep what it adds to the pods"
    if cluster.queue is not None:
        yield Fault("cluster.queue", NO_VALUE, problem, "remove it")
    elif kueue.queue_of({"metadata": metadata}):
        yield Fault(path_of("labels", kueue.QUEUE_NAME), NO_VALUE, problem, "remove it", is_imported)
    timeout = annotations_of({"metadata": metadata}).get(_INITIALIZING_TIMEOUT)
    if is_known(timeout, str) and timeout and not _POSITIVE_DURATION.fullmatch(timeout):
        path, fix = path_of("annotations", _INITIALIZING_TIMEOUT), "write it like 30m"
        yield Fault(
            path, timeout, "is no positive duration", fix, warning=cluster.kuberay.release < (1, 5, 0)
        )
    yield from _strategy_faults(service, spec)
    if strategy == "None":
        return
    problem = "would make the old and the new cluster share their state in Redis"
    fix = "remove it, or write upgrade: recreate"
    if cluster.fault_tolerance and (keys := cluster.fault_tolerance.external_storage_namespace):
        yield Fault("cluster.fault_tolerance.external_storage_namespace", keys, problem, fix, is_imported)
    if keys := annotations_of({"metadata": metadata}).get(_STORAGE_NAMESPACE):
        yield Fault(path_of("annotations", _STORAGE_NAMESPACE), keys, problem, fix, is_imported)
    for group in cluster.groups if cluster.defaults else ():
        hardware = cluster.hardware_of(group)
        if hardware and hardware.compute_domain and (hardware.hosts or group.num_of_hosts or 1) > 1:
            problem = "needs a ComputeDomain, which the old and the new cluster would have to share"
            yield Fault(
                f"cluster.{cluster.path_of(group)}.accelerator", NO_VALUE, problem, "write upgrade: recreate"
            )


def _strategy_faults(service: ServiceSpec, spec: Json) -> Iterator[Fault]:
    path, strategy = "raw_spec.upgradeStrategy", strategy_of({"spec": spec})
    release, options = service.cluster.kuberay.release, dig(spec, "upgradeStrategy", "clusterUpgradeOptions")
    if strategy not in ("NewCluster", "None", INCREMENTAL):
        yield Fault(f"{path}.type", strategy, "is not a valid choice", f"use NewCluster or {INCREMENTAL}")
    elif strategy != INCREMENTAL:
        return
    elif release < (1, 5, 0):
        yield Fault(f"{path}.type", strategy, "needs KubeRay 1.5", "upgrade, or remove it")
    elif not (service.cluster.autoscaler and options):
        yield Fault(f"{path}.type", strategy, "needs the autoscaler and clusterUpgradeOptions", "add both")
    elif faults := list(_step_faults(options, release)):
        yield from (fault.under(f"{path}.clusterUpgradeOptions") for fault in faults)
    elif release < (1, 7, 0):
        problem = (
            "needs the operator's RayServiceIncrementalUpgrade gate, which is off before 1.7. "
            "Without it no second cluster is ever made"
        )
        yield Fault(f"{path}.type", strategy, problem, "turn it on", warning=True)


def _step_faults(options: Json, release: Version) -> Iterator[Fault]:
    if not (options.get("gatewayClassName") or options.get("gatewayRef")):
        yield Fault(
            "gatewayClassName", NO_VALUE, "is required", "name the GatewayClass that routes the requests"
        )
    surge = options.get("maxSurgePercent", 100) if release >= (1, 7, 0) else 100
    bounds = {
        "maxSurgePercent": (0, 100, "a percentage"),
        "stepSizePercent": (0, surge if is_number(surge) else 100, "a percentage up to maxSurgePercent"),
        "intervalSeconds": (1, math.inf, "1 or more"),
    }
    for field, (least, most, wanted) in bounds.items():
        if is_number(value := options.get(field)) and not least <= value <= most:
            yield Fault(field, value, "is refused by the operator", f"use {wanted}")
    if options.get("stepSizePercent") == 0:
        yield Fault("stepSizePercent", 0, "would never move traffic to a second cluster", "use 1 or more")
