"""Reads a cluster once."""

from collections.abc import Mapping
from typing import Any, cast

from ..k8s.client import ApiError, Client, NotServedError
from ..k8s.informer import Source
from ..manifest import kueue
from ..manifest.raycluster import CLUSTER, NODE_TYPE
from ..manifest.types import Live
from ..objects import Json, Object, dig, uid_of
from ..observed.pending import with_signals
from ..observed.pods import read_pod
from ..observed.snapshot import Snapshot

INSTALL_HINT = (
    "KubeRay is not installed: {error}. Install it, for example with "
    "`helm install kuberay-operator kuberay/kuberay-operator`; see https://github.com/ray-project/kuberay"
)
# What Karpenter and the cluster autoscaler say of pods. A field selector cannot name two sources.
SIGNALS = Source(
    "events",
    {"fieldSelector": "involvedObject.kind=Pod,source!=kubelet,source!=default-scheduler"},
    optional=True,
)


def sources_of(cr: Object, *, events: bool) -> list[Source]:
    # Names and uids have passed the API server's validation, so they are plain text in a selector.
    name, uid = cr["metadata"]["name"], uid_of(cr)
    sources = [
        Source("pods", {"labelSelector": f"{CLUSTER}={name},{NODE_TYPE} in (head,worker)"}, read_pod),
        Source("services", {"labelSelector": f"{CLUSTER}={name},{NODE_TYPE}=head"}),
    ]
    if kueue.queue_of(cr):
        sources.append(Source("workloads", {"labelSelector": f"{kueue.DOMAIN}job-uid={uid}"}))
    if events:
        sources.append(
            Source("events", {"fieldSelector": f"involvedObject.uid={uid},type=Warning"}, optional=True)
        )
    return sources


def read_cr(api: Client, name: str) -> Live | None:
    return cast(Live | None, read_custom(api, "rayclusters", name))


def read_custom(api: Client, plural: str, name: str) -> Json | None:
    """An object of one of KubeRay's kinds."""
    try:
        return api.get(plural, name)
    except NotServedError as error:
        raise NotServedError(error.status, INSTALL_HINT.format(error=error)) from None


def observe(api: Client, name: str, *, events: bool = False) -> Snapshot | None:
    if (cr := read_cr(api, name)) is None:
        return None
    sources = sources_of(cr, events=events)
    found = {source.plural: list(source.items(api)) for source in sources}
    if events and any(pod.not_ready and pod.not_ready.lacks_room for pod in found["pods"]):
        found["signals"] = list(SIGNALS.items(api))
    return observed_from(cr, found, bool(found.get("signals")) and runs_cluster_autoscaler(api))


def runs_cluster_autoscaler(api: Client) -> bool:
    """By its status ConfigMap. False also if that cannot be read."""
    try:
        return api.within("kube-system").exists("configmaps", "cluster-autoscaler-status")
    except ApiError:
        return False


def observed_from(cr: Live, found: Mapping[str, list[Any]], has_cluster_autoscaler: bool = False) -> Snapshot:
    def is_the_heads(service: Json) -> bool:
        is_owned = any(each["uid"] == uid_of(cr) for each in service["metadata"].get("ownerReferences", ()))
        return is_owned and dig(service, "metadata", "labels", NODE_TYPE) == "head"

    heads = [service for service in found["services"] if is_the_heads(service)]
    pods = with_signals(found["pods"], found.get("signals", ()), has_cluster_autoscaler)
    return Snapshot(cr, pods, heads, found.get("workloads", ()), found.get("events", ()))
