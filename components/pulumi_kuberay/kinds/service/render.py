"""From a `ServiceSpec` to a checked and stamped RayService."""

import difflib
from collections import Counter
from collections.abc import Iterator, Mapping
from typing import Any

from ...faults import NO_VALUE, Fault
from ...manifest.raycluster import group_specs_of, head_of
from ...manifest.revision import PREFIX, digest
from ...objects import UNKNOWN, Json, Object, dig, present
from ..workload.render import (
    RenderedWorkload,
    Supply,
    WorkloadRenderer,
    as_text,
    from_text,
    local_paths,
    plain_secrets,
    read_text_field,
)
from .spec import ServiceSpec

SERVE_OPTIONS = f"{PREFIX}serve-options"
"""On the head's template, a hash of `startup_options`, so that a change to them brings a new cluster."""
INCREMENTAL = "NewClusterWithIncrementalUpgrade"

_SERVE_PORT = 8000
_STARTUP_OPTIONS = ("proxy_location", "http_options", "grpc_options")
_CONFIG_KEYS = (*_STARTUP_OPTIONS, "applications", "logging_config", "target_capacity")
_APPLICATION_KEYS = ("name", "route_prefix", "import_path", "runtime_env", "deployments", "args")
KEYS = {"serveConfigV2": "serve_config", "rayClusterConfig": "cluster", "upgradeStrategy": "upgrade"}


def render_service(spec: object, name: str, supply: Supply | None = None) -> RenderedWorkload[ServiceSpec]:
    """Render a `ServiceSpec`, or the mapping for one, or raise a `SpecError` with every fault."""
    renderer = WorkloadRenderer("RayService", ServiceSpec, spec, name, supply)
    service, front = renderer.spec, renderer.spec.service
    text, path = service.raw_spec.get("serveConfigV2"), "raw_spec.serveConfigV2"
    found, unread = read_text_field(text, path)
    if service.serve_config or not text:
        found, unread, path = dict(service.serve_config), [], "serve_config"
    config = found or {}

    def adjust(cluster: Json) -> None:
        if service.cluster.defaults:
            _open_serve_port(cluster, config)
        if options := startup_options(config):
            head_of(cluster).annotations[SERVE_OPTIONS] = digest(as_text(options))

    typed = present(
        serveConfigV2=as_text(service.serve_config),
        upgradeStrategy={"type": "None"} if service.upgrade == "recreate" else None,
        serveService=front
        and present(
            metadata=present(labels=dict(front.labels), annotations=dict(front.annotations)),
            spec=present(type=front.type),
        ),
        rayClusterConfig=renderer.cluster(service.cluster, adjust),
    )
    merged = renderer.with_raw_spec(typed, service.raw_spec, service.cluster.kuberay, KEYS)
    renderer.faults += unread if found is None else (fault.under(path) for fault in _config_faults(found))
    renderer.faults += _upgrade_faults(service, merged)
    if "rayClusterConfig" in merged:
        renderer.faults += _port_faults(merged, config)
    return renderer.finish(merged)


def serve_config_of(service: Object) -> Mapping[str, Any]:
    return from_text(service["spec"].get("serveConfigV2")) or {}


def applications_of(service: Object) -> dict[str, Json]:
    """The applications that a RayService declares, by name."""
    found = serve_config_of(service).get("applications")
    return {
        str(each.get("name") or "default"): each
        for each in (found if isinstance(found, list) else ())
        if isinstance(each, dict)
    }


def startup_options(config: Mapping[str, Any]) -> Json:
    """What Serve reads when it starts, and ignores in a later config."""
    return present(**{key: config.get(key) for key in _STARTUP_OPTIONS})


def serve_service_name(service: Object) -> str:
    name = dig(service, "spec", "serveService", "metadata", "name")
    return str(name or f"{service['metadata']['name']}-serve-svc")


def serve_port(service: Object) -> int:
    """The Service's port for HTTP. KubeRay takes the head's, unless `serveService` has one of that name."""
    own = dig(service, "spec", "serveService", "spec", "ports") or []
    heads = _head_ports(service["spec"])
    ports = {port.get("name"): port["port"] for port in own}
    return int(ports.get("serve") or heads.get("serve") or dig(own, 0, "port") or _SERVE_PORT)


def strategy_of(service: Object) -> str:
    return str(dig(service, "spec", "upgradeStrategy", "type") or "NewCluster")


def _head_ports(spec: Json) -> dict[str, int]:
    declared = head_of({"spec": spec["rayClusterConfig"]}).container.get("ports")
    if not declared:
        return {"serve": _SERVE_PORT}
    return {port.get("name", ""): port["containerPort"] for port in declared}


def _listening_port(config: Mapping[str, Any]) -> int | None:
    """Serve takes the number in quotes too. None if it is unknown, or no number."""
    port = str(dig(config, "http_options", "port") or _SERVE_PORT)
    return int(port) if port.isdecimal() else None


def _open_serve_port(cluster: Json, config: Mapping[str, Any]) -> None:
    """KubeRay finds Serve's port, for the Service and for the workers' probes, by its name."""
    number = _listening_port(config)
    if number in (None, _SERVE_PORT):
        return
    for group_spec in group_specs_of(cluster):
        others = [port for port in group_spec.container.get("ports", ()) if port.get("name") != "serve"]
        group_spec.container["ports"] = [*others, {"name": "serve", "containerPort": number}]


def _port_faults(spec: Json, config: Mapping[str, Any]) -> Iterator[Fault]:
    ports, listening = _head_ports(spec), _listening_port(config)
    path = "cluster.head.pod_template"
    fix = f"give the head's container the port {listening or 'of Serve'}, named serve"
    if dig(spec, "serveService", "spec", "ports"):
        return
    if not any(name == "serve" or name.startswith("serve-") for name in ports):
        yield Fault(path, NO_VALUE, "has no port named serve, so KubeRay makes no Service", fix)
    elif listening and ports.get("serve", listening) != listening:
        yield Fault(path, ports["serve"], "is not the port that Serve listens on", fix, warning=True)


def _config_faults(config: Mapping[str, Any]) -> Iterator[Fault]:
    """What is plain to see. Serve has the last word, and `up` shows it."""
    yield from _misspelt(config, _CONFIG_KEYS, "")
    applications = config.get("applications")
    if applications == UNKNOWN:
        return
    if not applications or not isinstance(applications, list | tuple):
        yield Fault("applications", NO_VALUE, "is required", "list at least one, with name and import_path")
        return
    for place, application in enumerate(applications):
        path = f"applications[{dig(application, 'name') or place}]"
        if not isinstance(application, Mapping):
            yield Fault(path, NO_VALUE, "is not a mapping", "write key: value pairs")
            continue
        yield from _misspelt(application, _APPLICATION_KEYS, f"{path}.")
        yield from plain_secrets(application, path)
        yield from local_paths(application.get("runtime_env"), f"{path}.runtime_env")
        if not application.get("import_path"):
            yield Fault(f"{path}.import_path", NO_VALUE, "is required", "add it, as in module:app")
    for key, default in (("name", "default"), ("route_prefix", "/")):
        values = (each.get(key, default) for each in applications if isinstance(each, Mapping))
        for value, uses in Counter(v for v in values if isinstance(v, str) and v != UNKNOWN).items():
            if uses > 1:
                yield Fault("applications", value, f"is the {key} of {uses} of them", "give each its own")


def _misspelt(mapping: Mapping[str, Any], known: tuple[str, ...], prefix: str) -> Iterator[Fault]:
    """Serve ignores a key that it does not know. A new release may know more, so only near misses count."""
    for key in mapping:
        if key not in known and (near := difflib.get_close_matches(str(key), known, 1, 0.8)):
            yield Fault(f"{prefix}{key}", NO_VALUE, "is ignored by Serve", f"did you mean {near[0]}?", True)


def _upgrade_faults(service: ServiceSpec, spec: Json) -> Iterator[Fault]:
    cluster, strategy = service.cluster, strategy_of({"spec": spec})
    path = "raw_spec.upgradeStrategy"
    if cluster.queue is not None:
        problem = (
            "cannot work, since an upgrade here does not wait for Kueue or keep what it adds to the pods"
        )
        yield Fault("cluster.queue", NO_VALUE, problem, "remove it")
    if strategy == INCREMENTAL:
        if cluster.kuberay.release < (1, 5, 0):
            yield Fault(f"{path}.type", strategy, "needs KubeRay 1.5", "upgrade, or remove it")
        elif not (cluster.autoscaler and "clusterUpgradeOptions" in spec["upgradeStrategy"]):
            yield Fault(
                f"{path}.type", strategy, "needs the autoscaler and clusterUpgradeOptions", "add both"
            )
    elif strategy not in ("NewCluster", "None"):
        yield Fault(f"{path}.type", strategy, "is not a valid choice", f"use NewCluster or {INCREMENTAL}")
    if strategy == "None":
        return
    fix = "remove it, or write upgrade: recreate"
    if cluster.fault_tolerance and (keys := cluster.fault_tolerance.external_storage_namespace):
        problem = "would make the old and the new cluster share their state in Redis"
        yield Fault(
            "cluster.fault_tolerance.external_storage_namespace", keys, problem, fix, not cluster.defaults
        )
    for group in cluster.groups if cluster.defaults else ():
        hardware = cluster.hardware_of(group)
        if hardware and hardware.compute_domain and (hardware.hosts or group.num_of_hosts or 1) > 1:
            problem = "needs a ComputeDomain, which the old and the new cluster would have to share"
            yield Fault(
                f"cluster.{cluster.path_of(group)}.accelerator", NO_VALUE, problem, "write upgrade: recreate"
            )
