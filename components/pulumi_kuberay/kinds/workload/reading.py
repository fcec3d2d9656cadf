"""Reads what belongs to a RayJob or a RayService."""

import base64
import contextlib
from collections.abc import Iterator

from ...faults import KubeRayError
from ...k8s.client import Client
from ...k8s.informer import Source
from ...manifest import kueue
from ...manifest.raycluster import group_specs_of
from ...objects import Json, Object, dig, uid_of
from ...observed.snapshot import Snapshot
from ...update.snapshots import observe
from .snapshot import WorkloadSnapshot


def read_snapshot(
    api: Client, cr: Json, service: str | None = None, *, events: bool = False
) -> WorkloadSnapshot:
    """`service` names the Service in front of Serve."""
    uid = uid_of(cr)
    workloads = Source("workloads", {"labelSelector": f"{kueue.DOMAIN}job-uid={uid}"}, optional=True)
    warnings = Source("events", {"fieldSelector": f"involvedObject.uid={uid},type=Warning"}, optional=True)
    front = api.get("services", service) if service else None
    return WorkloadSnapshot(
        cr,
        {cluster.cr["metadata"]["name"]: cluster for cluster in _clusters(api, cr, events)},
        front if front and _is_owned(front, uid) else None,
        list(workloads.items(api)) if kueue.queue_of(cr) else (),
        list(warnings.items(api)) if events else (),
    )


def _clusters(api: Client, cr: Json, events: bool) -> Iterator[Snapshot]:
    selector = (
        f"ray.io/originated-from-crd={cr['kind']},ray.io/originated-from-cr-name={cr['metadata']['name']}"
    )
    for each in Source("rayclusters", {"labelSelector": selector}).items(api):
        if _is_owned(each, uid_of(cr)) and (cluster := observe(api, each["metadata"]["name"], events=events)):
            yield cluster


def _is_owned(resource: Json, uid: str | None) -> bool:
    return any(owner["uid"] == uid for owner in dig(resource, "metadata", "ownerReferences") or ())


def secrets_in_env(api: Client, cluster: Object) -> Iterator[str]:
    """The values that Ray's containers take from Secrets, as far as we may read those."""
    keys: dict[str, set[str | None]] = {}
    for container in (group_spec.container for group_spec in group_specs_of(cluster)):
        sources = [dig(each, "valueFrom", "secretKeyRef") for each in container.get("env", ())]
        sources += [each.get("secretRef") for each in container.get("envFrom", ())]
        for source in filter(None, sources):
            keys.setdefault(source.get("name", ""), set()).add(source.get("key"))
    for name, used in keys.items():
        with contextlib.suppress(KubeRayError):
            data: Json = dig(api.get("secrets", name), "data") or {}
            values = (value for key, value in data.items() if used & {key, None})
            yield from (base64.b64decode(value).decode(errors="replace") for value in values)
