"""What others need to know of a rendered cluster: its addresses, its pods and its groups."""

from typing import TypedDict

from ..accelerators import chip_name, count_chips, model_name
from ..objects import Object, dig
from .params import declared_resources
from .raycluster import CLUSTER, GROUP, GroupSpec, head_of, head_service_name, worker_specs_of


def addresses(cr: Object, namespace: str) -> dict[str, str]:
    """Names within the Kubernetes cluster. Like KubeRay, they assume the usual DNS domain."""
    params, host = head_of(cr).params, f"{head_service_name(cr)}.{namespace}.svc.cluster.local"
    return {
        "dashboard": f"http://{host}:{params.get('dashboard-port', 8265)}",
        "client": f"ray://{host}:{params.get('ray-client-server-port', 10001)}",
        "gcs": f"{host}:{params.get('port', 6379)}",
    }


def ports(cr: Object) -> dict[str, int]:
    """What the head listens on, by name. Every pod has the port `metrics`."""
    head = head_of(cr)
    declared = {each.get("name"): each["containerPort"] for each in head.container.get("ports") or ()}

    def port(name: str, flag: str, default: int) -> int:
        moved = str(head.params.get(flag))
        return int(moved) if moved.isdecimal() else declared.get(name, default)

    return {
        "gcs": port("gcs-server", "port", 6379),
        "dashboard": port("dashboard", "dashboard-port", 8265),
        "client": port("client", "ray-client-server-port", 10001),
        "serve": declared.get("serve", 8000),
        "metrics": port("metrics", "metrics-export-port", 8080),
    }


def pod_selector(cr: Object, group: GroupSpec | None = None) -> dict[str, str]:
    """The labels of the cluster's pods, or of one group's."""
    return {CLUSTER: cr["metadata"]["name"]} | ({GROUP: group.name} if group else {})


def auth_secret_name(cr: Object) -> str | None:
    auth = cr["spec"].get("authOptions") or {}
    if auth.get("mode") != "token" or auth.get("enableK8sTokenAuth"):
        return None
    return str(auth.get("secretName") or cr["metadata"]["name"][-50:])


def name_of_chip(resource: str, group: GroupSpec | None) -> str:
    if not resource:
        return ""
    selector = dig(group and group.pod, "nodeSelector") or {}
    return chip_name(resource, selector, (group and declared_resources(group.params)) or ())


def model_of_chip(resource: str, group: GroupSpec) -> str | None:
    return model_name(resource, group.pod.get("nodeSelector") or {}, declared_resources(group.params) or ())


class GroupSummary(TypedDict):
    """What a worker group declares."""

    replicas: int
    min_replicas: int
    max_replicas: int
    num_of_hosts: int
    """Pods in a slice."""
    hosts: int
    """Pods in all its slices."""
    chips: int
    """Accelerator chips in all its slices."""
    accelerator: str | None
    accelerator_model: str | None
    pod_selector: dict[str, str]
    """The labels of its pods."""


def group_summaries(cr: Object) -> dict[str, GroupSummary]:
    """Declared figures, so that the autoscaler's moves never show as a change of outputs."""
    summaries: dict[str, GroupSummary] = {}
    for group in worker_specs_of(cr):
        resource, chips = count_chips(group.limits)
        summaries[group.name] = {
            "replicas": group.replicas,
            "min_replicas": group.minimum,
            "max_replicas": group.maximum,
            "num_of_hosts": group.hosts,
            "hosts": group.replicas * group.hosts,
            "chips": group.replicas * group.hosts * chips,
            "accelerator": name_of_chip(resource, group) or None,
            "accelerator_model": model_of_chip(resource, group),
            "pod_selector": pod_selector(cr, group),
        }
    return summaries
