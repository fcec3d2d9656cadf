"""Serve's ports. KubeRay finds them by their names on the head, for the Service and the workers' probes."""

from collections.abc import Iterator, Mapping
from typing import Any

from ...faults import NO_VALUE, Fault
from ...manifest.additions import add_head_port
from ...manifest.raycluster import group_specs_of, head_of
from ...objects import Json, Object, dig
from ...versions import Version

_HTTP_PORT, _GRPC_PORT = 8000, 9000
_GRPC = "serve-grpc"


def serve_port(service: Object) -> int:
    """The Service's port for HTTP. KubeRay takes the head's, unless `serveService` has one of that name."""
    own = dig(service, "spec", "serveService", "spec", "ports") or []
    heads = _head_ports(service["spec"]["rayClusterConfig"])
    ports = {port.get("name"): port["port"] for port in own}
    return int(ports.get("serve") or heads.get("serve") or dig(own, 0, "port") or _HTTP_PORT)


def open_ports(cluster: Json, config: Mapping[str, Any]) -> None:
    http, grpc = _http_port(config), _grpc_port(config)
    for group_spec in group_specs_of(cluster) if http not in (None, _HTTP_PORT) else ():
        others = [port for port in group_spec.container.get("ports", ()) if port.get("name") != "serve"]
        group_spec.container["ports"] = [*others, {"name": "serve", "containerPort": http}]
    # A head that declares no port gets KubeRay's defaults, and would lose them by declaring one.
    declared = _head_ports(cluster["spec"]) if head_of(cluster).container.get("ports") else None
    if grpc and declared and _GRPC not in declared and grpc not in declared.values():
        add_head_port(cluster, _GRPC, grpc)


def port_faults(spec: Json, config: Mapping[str, Any], release: Version) -> Iterator[Fault]:
    ports, http = _head_ports(spec["rayClusterConfig"]), _http_port(config)
    served = {name: number for name, number in ports.items() if name == "serve" or name.startswith("serve-")}
    own = dig(spec, "serveService", "spec", "ports") or []
    path, fix = "cluster.head.ports", f"give the head the port {http or 'of Serve'}, named serve"
    if not (served or own):
        yield Fault(path, NO_VALUE, "has no port named serve, so KubeRay makes no Service", fix)
    elif http and ports.get("serve", http) != http and not own:
        yield Fault(path, ports["serve"], "is not the port that Serve listens on", fix, warning=True)
    # With no such port on the head, the Service has just the ports that the user gave it.
    if (grpc := _grpc_port(config)) is None or not served:
        return
    if release < (1, 6, 0):
        problem = "does not reach the Service, to which KubeRay before 1.6 gives only the port named serve"
        yield Fault("serve_config.grpc_options", NO_VALUE, problem, "upgrade the operator", warning=True)
    elif grpc not in served.values():
        problem = f"has no port for grpc_options, so the Service lacks {grpc}"
        yield Fault(path, NO_VALUE, problem, f"give the head that port, named {_GRPC}", warning=True)


def _head_ports(cluster_spec: Json) -> dict[str, int]:
    declared = head_of({"spec": cluster_spec}).container.get("ports")
    if not declared:
        return {"serve": _HTTP_PORT}
    return {port.get("name", ""): port["containerPort"] for port in declared}


def _http_port(config: Mapping[str, Any]) -> int | None:
    return _number(dig(config, "http_options", "port") or _HTTP_PORT)


def _grpc_port(config: Mapping[str, Any]) -> int | None:
    """Serve listens for gRPC only if it has a servicer."""
    has_servicer = dig(config, "grpc_options", "grpc_servicer_functions")
    return _number(dig(config, "grpc_options", "port") or _GRPC_PORT) if has_servicer else None


def _number(port: object) -> int | None:
    """Serve takes the number in quotes too. None if it is unknown, or no number."""
    return int(str(port)) if str(port).isdecimal() else None
