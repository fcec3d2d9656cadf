"""The typed keys for the fields of a RayService."""

from ...faults import Fault
from ...importer.notes import note
from ...objects import Json, copied, present
from ..workload.importer import take_document
from .render import SAME_VALUE, SECOND_CLUSTER

_DEPRECATED = ("serviceUnhealthySecondThreshold", "deploymentUnhealthySecondThreshold")


def service_keys(rest: Json, notes: list[Fault]) -> Json:
    """Takes from `rest`, the fields of the spec beside the cluster, whatever has a key."""
    for field in (field for field in _DEPRECATED if rest.pop(field, None) is not None):
        notes.append(note(f"spec.{field}", "is left out", "KubeRay no longer reads it"))
    return present(
        upgrade=_take_upgrade(rest, notes),
        **{key: rest.pop(field, None) for field, key in SAME_VALUE.items()},
        service=_take_service(rest, notes),
        serve_config=take_document(rest, "serveConfigV2", notes),
    )


def _take_upgrade(rest: Json, notes: list[Fault]) -> str | None:
    strategy = rest.get("upgradeStrategy")
    if strategy not in ({"type": "None"}, SECOND_CLUSTER):
        return None
    del rest["upgradeStrategy"]
    if strategy == SECOND_CLUSTER:
        return "second-cluster"
    problem = "makes `up` replace the cluster at an edit that KubeRay has ignored so far"
    notes.append(note("upgrade", problem, "update.allow guards that outage", "recreate"))
    return "recreate"


def _take_service(rest: Json, notes: list[Fault]) -> Json:
    front = copied(rest.pop("serveService", {}))
    metadata, spec = front.pop("metadata", {}), front.pop("spec", {})
    for path, part, field in (("spec", spec, "selector"), ("metadata", metadata, "namespace")):
        if part.pop(field, None):
            notes.append(note(f"spec.serveService.{path}.{field}", "is left out", "KubeRay sets its own"))
    is_typed = spec.get("type") in ("ClusterIP", "NodePort", "LoadBalancer")
    service = present(
        name=metadata.pop("name", None),
        type=spec.pop("type") if is_typed else None,
        labels=metadata.pop("labels", None),
        annotations=metadata.pop("annotations", None),
        ports=spec.pop("ports", None),
    )
    rest |= present(serveService=present(metadata=metadata, spec=spec))
    return service
