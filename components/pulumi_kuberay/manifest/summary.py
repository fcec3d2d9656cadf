"""What others need to know of a rendered cluster: its addresses and its groups."""

from ..accelerators import chip_name, count_chips
from ..objects import Json, Object, dig
from .params import declared_resources
from .raycluster import GroupSpec, head_of, head_service_name, worker_specs_of


def addresses(cr: Object, namespace: str) -> dict[str, str]:
    """Names within the Kubernetes cluster. Like KubeRay, they assume the usual DNS domain."""
    params, host = head_of(cr).params, f"{head_service_name(cr)}.{namespace}.svc.cluster.local"
    return {
        "dashboard": f"http://{host}:{params.get('dashboard-port', 8265)}",
        "client": f"ray://{host}:{params.get('ray-client-server-port', 10001)}",
        "gcs": f"{host}:{params.get('port', 6379)}",
    }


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


def group_summaries(cr: Object) -> dict[str, Json]:
    """Declared figures, so that the autoscaler's moves never show as a change of outputs."""
    summaries = {}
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
        }
    return summaries
