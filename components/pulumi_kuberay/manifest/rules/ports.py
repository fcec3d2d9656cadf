"""Ray's ports, and the container ports, the Service and the probes that have to agree with them."""

import re
from collections.abc import Iterator

from ...faults import NO_VALUE, Fault, suggest
from ...objects import UNKNOWN, dig
from ...versions import dotted
from .flags import is_dashboard_off
from .start import RayStart

_AGENT = "dashboard-agent-listen-port"
# Each flag that names one port, with its default under KubeRay. Without one, Ray picks a free port.
_PORTS = {
    "port": 6379,
    "dashboard-port": 8265,
    "ray-client-server-port": 10001,
    "metrics-export-port": 8080,
    _AGENT: 52365,
    "dashboard-agent-grpc-port": None,
    "runtime-env-agent-port": None,
    "object-manager-port": None,
    "node-manager-port": None,
}
_UNPRIVILEGED = ("min-worker-port", "max-worker-port", "ray-client-server-port", "runtime-env-agent-port")
# The names by which KubeRay and monitoring find a port, and the flag that moves each.
_NAMED = {"metrics": "metrics-export-port"}
_NAMED_ON_HEAD = {"gcs-server": "port", "dashboard": "dashboard-port", "client": "ray-client-server-port"}
_PROBES = {"readinessProbe": "readiness_probe", "livenessProbe": "liveness_probe"}
_OWN_PROBES = "give readiness_probe and liveness_probe"


def check(start: RayStart) -> Iterator[Fault]:
    if start.flags:
        yield from list(_out_of_range(start)) or _conflicts(start)
    rules = [_own_probes, _default_probes]
    if not start.has_own_start or start.flags:
        rules += [_named_ports, _head_service] if start.group_spec.is_head else [_named_ports]
    yield from (fault.as_warning() for rule in rules for fault in rule(start))


def _port(start: RayStart, flag: str) -> int | None:
    return start.number(flag, _PORTS[flag])


def _out_of_range(start: RayStart) -> Iterator[Fault]:
    for flag in dict.fromkeys((*_PORTS, *_UNPRIVILEGED)):
        lowest = 1024 if flag in _UNPRIVILEGED else 1
        if (port := start.number(flag)) and not lowest <= port <= 65535:
            yield start.flag_fault(flag, "is not a port that Ray can use", f"use {lowest} to 65535")
    first, last = start.number("min-worker-port", 10002), start.number("max-worker-port", 19999)
    if first and last and last <= first <= 65535 and last >= 1024:
        flag = "max-worker-port" if "max-worker-port" in start.flags else "min-worker-port"
        problem = f"leaves no range for worker processes, from {first} to {last}"
        yield start.flag_fault(flag, problem, "set max-worker-port above min-worker-port")
    if start.flags.get("worker-port-list") is not None and not _listed_worker_ports(start):
        fix = "give ports from 1024 to 65535, joined by commas"
        yield start.flag_fault("worker-port-list", "is not a list of ports that Ray can use", fix)


def _listed_worker_ports(start: RayStart) -> list[int]:
    parts = (start.flags.get("worker-port-list") or "").split(",")
    ports = [int(part) if re.fullmatch(r"\s*[0-9]{1,5}\s*", part) else 0 for part in parts]
    return ports if all(1024 <= port <= 65535 for port in ports) else []


def _conflicts(start: RayStart) -> Iterator[Fault]:
    """Ray exits if two of its parts have one port. On a worker it counts the dashboard's and client's too."""
    first, last = start.number("min-worker-port", 10002), start.number("max-worker-port", 19999)
    for_workers: range | list[int] = range(first, last + 1) if first and last else []
    if "worker-port-list" in start.flags:
        for_workers = _listed_worker_ports(start)
    users: dict[int, str] = {}
    for flag in sorted(_PORTS, key=start.flags.__contains__):
        if not (port := _port(start, flag)) or (flag == "port" and not start.group_spec.is_head):
            continue
        if (other := users.setdefault(port, flag)) != flag:
            yield start.flag_fault(flag, f"is the {other} too, so Ray exits", "give each its own port")
        elif port in for_workers and flag in start.flags:
            problem = f"is among the ports of worker processes ({for_workers[0]} to {for_workers[-1]})"
            fix = "choose another, or move min-worker-port and max-worker-port"
            yield start.flag_fault(flag, f"{problem}, so Ray exits", fix)
        elif port in for_workers:
            bound = "max-worker-port" if port > 19999 else "min-worker-port"
            problem = f"gives worker processes {port}, which is the {flag}, so Ray exits"
            blamed = "worker-port-list" if "worker-port-list" in start.flags else bound
            yield start.flag_fault(blamed, problem, f"leave that port out, or move {flag}")


def _declared_ports(start: RayStart) -> dict[str, object]:
    ports = start.group_spec.container.get("ports", ())
    return {port.get("name") or str(port.get("containerPort")): port.get("containerPort") for port in ports}


def _named_ports(start: RayStart) -> Iterator[Fault]:
    declared = _declared_ports(start)
    names = _NAMED | _NAMED_ON_HEAD if start.group_spec.is_head else _NAMED
    for name, flag in names.items():
        actual, entry = _port(start, flag), declared.get(name)
        if actual is None or entry in (actual, UNKNOWN):
            continue
        if entry is not None:
            problem = f"is not where Ray listens, since its {flag} is {actual}"
            yield start.fault(f"ports[{name}]", "ports", entry, problem, "make the two the same")
        elif actual != _PORTS[flag] and (name == "metrics" or not declared):
            problem = f"is not where the port named {name} leads, which KubeRay leaves at {_PORTS[flag]}"
            yield start.flag_fault(flag, problem, f"add ports: [{{name: {name}, containerPort: {actual}}}]")


def _head_service(start: RayStart) -> Iterator[Fault]:
    """The Service has only the ports that the head declares. A headless one passes the others too."""
    head, gcs = start.group_spec, _port(start, "port")
    is_headless = head.spec.get("serviceType", "ClusterIP") == "ClusterIP" and "headService" not in head.spec
    added = [port.get("port") for port in dig(head.spec, "headService", "spec", "ports") or ()]
    declared = _declared_ports(start)
    if gcs and declared and not is_headless and gcs not in (*declared.values(), *added):
        problem = f"leave the GCS port {gcs} out of the head Service, so workers may not reach the head"
        yield start.fault(
            "ports", "ports", NO_VALUE, problem, f"add {{name: gcs-server, containerPort: {gcs}}}"
        )
    may_have_proxy = len(head.pod.get("containers", ())) > 1
    if start.is_set_to("dashboard-host", "localhost", "127.0.0.1") and not may_have_proxy:
        problem = "keeps the dashboard and the Jobs API from the head Service"
        yield start.flag_fault("dashboard-host", problem, "remove it, and KubeRay uses 0.0.0.0")


def _default_probes(start: RayStart) -> Iterator[Fault]:
    """The probes that KubeRay adds where the container has none."""
    context, group_spec = start.context, start.group_spec
    follows_flags = context.release >= (1, 6, 0)
    uses_wget = not follows_flags or context.ray_is_before((2, 53, 0))
    has_default_probes = not _PROBES.keys() <= group_spec.container.keys()
    if group_spec.is_head and is_dashboard_off(start):
        problem = "turns off the Jobs API, and our reading of the work on each pod"
        if uses_wget and has_default_probes:
            problem = "turns off what KubeRay's probes ask, so the head never becomes ready"
        yield start.flag_fault("include-dashboard", problem, "remove it")
    if not has_default_probes:
        return
    for flag in (_AGENT, "dashboard-port") if group_spec.is_head else (_AGENT,):
        port = _port(start, flag)
        if port not in (None, _PORTS[flag]) and not follows_flags:
            problem = f"is not where KubeRay {dotted(context.release)} probes, so the pod never becomes ready"
            yield start.flag_fault(flag, problem, f"remove it, use KubeRay 1.6, or {_OWN_PROBES}")
        elif port == 0 and flag == _AGENT:
            problem = "makes Ray pick a port, which KubeRay's probes cannot know"
            yield start.flag_fault(flag, problem, "give a fixed port")
    is_custom = start.image not in ("", UNKNOWN) and "rayproject/" not in start.image
    if uses_wget and is_custom and context.has_defaults(group_spec):
        problem = (
            "must have wget, which KubeRay's probes run unless both KubeRay 1.6 and Ray 2.53 are declared"
        )
        yield start.fault("image", "image", start.image, problem, f"check that it has, or {_OWN_PROBES}")


def _own_probes(start: RayStart) -> Iterator[Fault]:
    names = ["metrics", *_declared_ports(start)]
    listening = {_port(start, flag) for flag in _PORTS}
    for field, key in (_PROBES | {"startupProbe": "startup_probe"}).items():
        if not (probe := start.group_spec.container.get(field)):
            continue
        port = dig(probe, "httpGet", "port") or dig(probe, "tcpSocket", "port")
        if isinstance(port, str) and port not in (UNKNOWN, *names):
            yield start.fault(key, field, port, "is no port of the container", suggest(port, names))
        command = " ".join(dig(probe, "exec", "command") or ())
        for flag in (_AGENT, "dashboard-port"):
            default, actual = _PORTS[flag], _port(start, flag)
            if actual and default not in listening and (port == default or f":{default}/" in command):
                yield start.fault(key, field, default, f"is not Ray's {flag}", f"probe {actual}")
