"""Imports a RayJob or a RayService. Its cluster is imported as any other is."""

import base64
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from ..faults import NO_VALUE, Fault, SpecError
from ..importer.drafts import UNNAMED
from ..importer.importer import Imported, import_cluster
from ..importer.notes import left_behind, note
from ..importer.search import find_object
from ..importer.source import as_stored
from ..manifest.fields import FieldCheck
from ..manifest.raycluster import CLUSTER
from ..objects import Json, dig, present
from ..spec import KubeRay
from .job.importer import job_keys
from .registry import JOB, KINDS, AnyKind
from .service.importer import service_keys
from .workload.render import CLUSTER_FIELDS, from_text

_METADATA_KEYS = ("name", "namespace", "create_namespace", "labels", "annotations", "queue")
# Stands in where a job has no cluster, so that its metadata is imported in the same way.
_NO_CLUSTER = {"headGroupSpec": {"template": {"spec": {"containers": [{"name": "ray", "image": "ray"}]}}}}


@dataclass(frozen=True)
class ImportedWorkload:
    kind: AnyKind
    config: Json
    """The short `job` or `service` mapping."""
    notes: Sequence[Fault]


def import_any(documents: Sequence[object], name: str | None, key: str | None) -> Imported | ImportedWorkload:
    """Import the object of this name, and of the kind with this config key. A RayCluster comes first."""
    source, others = find_object(
        documents, name, [kind.name for kind in KINDS.values() if key in (None, kind.key)]
    )
    return (
        import_cluster([source, *others], name=name)
        if source["kind"] == "RayCluster"
        else import_workload(source, others)
    )


def import_workload(
    source: Json, others: Sequence[object] = (), *, kuberay: str | None = None, workload: Json | None = None
) -> ImportedWorkload:
    """The config that renders a RayJob or RayService. `others` are the objects that came with it."""
    kind, field = KINDS[source["kind"]], CLUSTER_FIELDS[source["kind"]]
    if not isinstance(source.get("spec"), dict):
        raise SpecError([Fault("spec", NO_VALUE, "is missing", f"give the whole {kind.name}")])
    spec = as_stored(source["spec"])
    cluster, is_selected = spec.pop(field, None), kind is JOB and bool(spec.get("clusterSelector"))
    if is_selected and not dig(spec, "clusterSelector", CLUSTER):
        problem = f"lacks the key {CLUSTER}, which is the only one that KubeRay reads"
        raise SpecError([Fault("spec.clusterSelector", NO_VALUE, problem, f"write {{{CLUSTER}: NAME}}")])
    if not is_selected and not isinstance(dig(cluster, "headGroupSpec"), dict):
        raise SpecError([Fault(f"spec.{field}.headGroupSpec", NO_VALUE, "is missing", "give the cluster")])

    as_cluster = source | {"kind": "RayCluster", "spec": _NO_CLUSTER if is_selected else cluster}
    unrelated = [each for each in others if dig(each, "kind") != "RayCluster"]
    imported = import_cluster([as_cluster, *unrelated], kuberay=kuberay, workload=workload)
    inner = dict(imported.config)
    config = {key: inner.pop(key) for key in _METADATA_KEYS if key in inner}
    notes = [_relocated(each, kind) for each in imported.notes]
    notes += (left_behind(each) for each in others if dig(each, "kind") == "RayCluster")
    if is_selected:
        notes = [each for each in notes if not each.path.startswith(("cluster", "spec"))]
        if cluster:
            notes.append(note(f"spec.{field}", "is left out", "beside clusterSelector, KubeRay ignores it"))

    notes += _carry_over_runtime_env(spec) if kind is JOB else _drop_serve_config_v1(spec)
    check = FieldCheck(KubeRay().release)
    rest = check.read(spec, f"{kind.name}Spec", "spec")
    notes += (
        note(fault.path, f"{fault.problem}, and is left out", fault.fix)
        for fault in check.faults
        if fault.problem != "is required"  # Rendering says that, at its place in the config.
    )
    if kind is JOB:
        config |= job_keys(source, rest, notes, has_cluster=not is_selected)
    else:
        config |= _queue_as_labels(config, source) | service_keys(rest, notes)
        config.pop("queue", None)
    config |= present(cluster=None if is_selected else inner, raw_spec=rest)
    return ImportedWorkload(kind, config, [*notes, *_rejections(kind, config, notes)])


def _carry_over_runtime_env(spec: Json) -> list[Fault]:
    """Turns `runtimeEnv`, which held JSON in base64, into `runtimeEnvYAML`. Anything else is left alone."""
    try:
        text = base64.b64decode(spec.get("runtimeEnv", "")).decode()
    except (TypeError, ValueError):
        return []
    if spec.get("runtimeEnvYAML") or not from_text(text):
        return []
    del spec["runtimeEnv"]
    spec["runtimeEnvYAML"] = text
    return [note("spec.runtimeEnv", "is decoded, since KubeRay has dropped this field", "check the result")]


def _drop_serve_config_v1(spec: Json) -> list[Fault]:
    if spec.pop("serveConfig", None) is None:
        return []
    problem = "is left out, since KubeRay has dropped this format of one application"
    return [note("spec.serveConfig", problem, "put what `serve build` prints under serve_config")]


def _queue_as_labels(config: Json, source: Json) -> Json:
    """A service has no `queue`."""
    labels = dig(source, "metadata", "labels")
    return {"labels": labels} if "queue" in config else {}


def _relocated(fault: Fault, kind: AnyKind) -> Fault:
    """A note on the cluster, at its place in the workload's manifest or config."""
    first, _, rest = fault.path.partition(".")
    fault = replace(fault, problem=fault.problem.replace("a RayCluster", f"a {kind.name}"))
    if first == "spec":
        return replace(fault, path=f"spec.{CLUSTER_FIELDS[kind.name]}.{rest}")
    is_the_owners = first in ("", "apiVersion", "metadata", *_METADATA_KEYS) or "is no field" in fault.problem
    return fault if is_the_owners else fault.under("cluster")


def _rejections(kind: AnyKind, config: Json, known: Sequence[Fault]) -> Iterator[Fault]:
    """What rendering says of the result, where the import of the cluster has not said it."""
    try:
        faults = kind.render(config, UNNAMED, None).warnings
    except SpecError as error:
        faults = error.faults
    paths = {each.path for each in known}
    for fault in (each for each in faults if each.path not in paths):
        rejected = f"{fault.problem}, so the {kind.key} is rejected as it stands"
        yield fault if fault.warning else replace(fault, problem=rejected, warning=True)
