"""Renders what a RayJob and a RayService share: their metadata, and the cluster inside their spec."""

import json
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Final, Generic, TypeVar

from ...faults import NO_VALUE, Fault, SpecError
from ...files import FileFault, parse_documents
from ...manifest import eviction
from ...manifest.fields import FieldCheck
from ...manifest.merge import merge
from ...manifest.placement import REQUIRED
from ...manifest.raycluster import CLUSTER, HOST_INDEX, worker_specs_of
from ...manifest.render import render, stand_in
from ...manifest.revision import REVISION, digest, stamp
from ...manifest.rules.pod_spec import LONGEST_TPU_CLUSTER
from ...manifest.rules.size import LARGEST_OBJECT
from ...names import service_name_problem
from ...objects import UNKNOWN, Json, Object, dig, present
from ...sensitive import is_secret
from ...spec import ClusterSpec, KubeRay
from ...spec.collect_errors import ErrorCollector
from ...spec.deferred import Deferred, fill
from ...versions import Version
from .check import RAY, check_document
from .document import RayModel
from .spec import Guard, WorkloadSpec

M = TypeVar("M", bound=RayModel)
S = TypeVar("S", bound=WorkloadSpec)
Supply = Callable[[Deferred], object]

CLUSTER_FIELDS: Final = {"RayJob": "rayClusterSpec", "RayService": "rayClusterConfig"}
_LONGEST_NAME = 47
# The workload's keys that are rendered and checked as the cluster's, since KubeRay hands them down.
_HANDED_DOWN = ("namespace", "create_namespace", "labels", "annotations", "queue")
# JSON may hold these as they are, and YAML only as escapes.
_NOT_IN_YAML = re.compile("[\x7f-\x84\x86-\x9f\ufffe\uffff]")
_RANDOM_NAME = "KubeRay gives each cluster a random name"


@dataclass(frozen=True)
class RenderedWorkload(Generic[S]):
    """What a job's or a service's spec comes to. A value that is not known yet stands as `UNKNOWN`."""

    spec: S
    cr: Json
    companions: Sequence[Json]
    warnings: Sequence[Fault]
    source: S
    """`spec` as it was given, with its Outputs and config secrets still in place."""

    @property
    def objects(self) -> list[Json]:
        """Every object, in the order in which to apply them."""
        return [*self.companions, self.cr]


def cluster_of(workload: Object) -> Json | None:
    """The RayCluster that KubeRay would make for an object, but for its name. It is no copy."""
    spec = dig(workload, "spec", CLUSTER_FIELDS[workload["kind"]])
    if spec is None or dig(workload, "spec", "clusterSelector"):
        return None
    return {"apiVersion": "ray.io/v1", "kind": "RayCluster", "metadata": workload["metadata"], "spec": spec}


def as_text(document: Mapping[str, Any]) -> str | None:
    """A runtime env or a Serve config for the operator: JSON, which every reader of YAML reads alike."""
    if not document:
        return None
    text = json.dumps(document, indent=2, sort_keys=True, ensure_ascii=False)
    return UNKNOWN if UNKNOWN in text else _NOT_IN_YAML.sub(lambda match: rf"\u{ord(match[0]):04x}", text)


def from_text(text: object) -> Json | None:
    """The same, read as the operator reads it. None if it is no mapping."""
    return read_text_field(text, "")[0]


def read_text_field(text: object, path: str) -> tuple[Json | None, list[Fault]]:
    """A field of YAML text as a mapping, or else why it is none. What is absent or unknown has no fault."""
    if not isinstance(text, str) or text == UNKNOWN:
        return None, []
    try:
        first, *others = parse_documents(text) or [{}]
    except SpecError as error:
        fault = FileFault.of(error.faults[0])
        where = f" at its line {fault.line}" if fault.line else ""
        return None, [Fault(path, NO_VALUE, f"cannot be read{where}: {fault.problem}", fault.fix)]
    if others or not isinstance(first, dict):
        return None, [Fault(path, NO_VALUE, "is not one YAML mapping", "write key: value pairs")]
    return first, []


class WorkloadRenderer(Generic[S]):
    """The steps that both kinds take, in order. Faults gather in `faults`, and `finish` raises them."""

    def __init__(self, kind: str, model: type[S], spec: object, name: str, supply: Supply | None) -> None:
        self._kind, self._collector = kind, ErrorCollector()
        source = spec if isinstance(spec, model) else self._collector.read(model, spec)
        self.name = (source and source.name) or name
        supply = supply or (lambda deferred: stand_in(self.name, deferred))
        valid = source and self._collector.read(model, fill(source, supply))
        if source is None or valid is None:
            raise SpecError(self._collector.errors(()))
        self._source, self.spec = source, valid
        self.faults: list[Fault] = []
        self.metadata = present(
            name=self.name,
            namespace=valid.namespace,
            labels=dict(valid.labels),
            annotations=dict(valid.annotations),
        )
        self._companions: Sequence[Json] = []
        self._cluster: ClusterSpec | None = None
        if problem := service_name_problem(self.name, _LONGEST_NAME):
            self.faults.append(Fault("name", self.name, *problem))

    def without_cluster(self) -> None:
        if self.spec.create_namespace and self.spec.namespace is None:
            self.faults.append(Fault("create_namespace", True, "has no namespace to make", "add namespace"))
        elif self.spec.create_namespace:
            namespace = {"name": self.spec.namespace}
            self._companions = [{"apiVersion": "v1", "kind": "Namespace", "metadata": namespace}]

    def cluster(self, cluster: ClusterSpec, adjust: Callable[[Json], None] | None = None) -> Json | None:
        """The `spec` of its cluster, or None if it has errors. `adjust` comes before the stamps."""
        self.faults += (fault.under("cluster") for fault in _keys_that_cannot_work(self._kind, cluster))
        own = {key: value for key in _HANDED_DOWN if (value := getattr(self.spec, key, None))}
        for key in ("labels", "annotations"):
            own[key] = {**getattr(cluster, key), **own.get(key, {})}
        for key in own.keys() & {"namespace", "queue"}:
            if getattr(cluster, key) not in (None, own[key]):
                problem = f"contradicts the {self._kind}'s {key}"
                self.faults.append(Fault(f"cluster.{key}", NO_VALUE, problem, "remove one of them"))
        try:
            rendered = render(
                cluster.model_copy(update=own | {"name": self.name}), self.name, kind=self._kind
            )
        except SpecError as error:
            self._add_faults(error.faults)
            return None
        self._add_faults(rendered.warnings)
        cr, self._cluster = eviction.unprotected(rendered.cr), rendered.spec
        self.faults += (fault.under("cluster.raw_spec") for fault in _refused_fields(self._kind, cr))
        self.faults += _tpu_host_names(cr, is_imported=not cluster.defaults)
        if cluster.defaults:
            cr["spec"].pop("suspend", None)
            _match_own_cluster(cr)
        if adjust:
            adjust(cr)
        self.metadata, self._companions = cr["metadata"], rendered.companions
        spec: Json = stamp(cr)["spec"]
        return spec

    def _add_faults(self, faults: Sequence[Fault]) -> None:
        for fault in faults:
            key = fault.path.partition(".")[0]
            if key != "name":
                self.faults.append(
                    fault if key in _HANDED_DOWN and getattr(self.spec, key, None) else fault.under("cluster")
                )

    def with_raw_spec(self, typed: Json, raw_spec: Object, kuberay: KubeRay, keys: Mapping[str, str]) -> Json:
        """`keys` names the key for each field that `raw_spec` may not set beside it."""
        check, kind = FieldCheck(kuberay.release), f"{self._kind}Spec"
        patch = check.read(raw_spec, kind, "raw_spec", patch=True)
        for field, key in keys.items():
            if field in patch and (field in typed or field == CLUSTER_FIELDS[self._kind]):
                del patch[field]
                self.faults.append(
                    Fault(f"raw_spec.{field}", NO_VALUE, f"overrides {key}", f"use {key} alone")
                )
        for field in typed.keys() - {CLUSTER_FIELDS[self._kind]}:  # An older operator may lack one.
            older = FieldCheck(kuberay.release)
            older.read({field: typed[field]}, kind, "", patch=True)
            lacks = (fault for fault in older.faults if fault.problem.endswith(" lacks"))
            self.faults += (replace(fault, path=keys.get(field, field)) for fault in lacks)
        merged: Json = merge(typed, patch)
        # Only the whole shows what a patch left incomplete.
        for field in () if check.faults else patch.keys() & merged.keys():
            whole = FieldCheck(kuberay.release)
            whole.read({field: merged[field]}, kind, "raw_spec")
            check.faults += (fault for fault in whole.faults if fault.path.startswith(f"raw_spec.{field}."))
        self.faults += check.faults
        return merged

    def document(
        self,
        model: type[M],
        written: Object | str | None,
        path: str,
        ray: Version | None,
        *,
        uploads: bool = False,
    ) -> M | None:
        """Checks a runtime env or a Serve config: a key's mapping, or the text in `raw_spec`."""
        document, unread = (written, []) if isinstance(written, Mapping) else read_text_field(written, path)
        self.faults += unread
        if document is None:
            return None
        checked, faults = check_document(model, document, ray, uploads=uploads)
        # The text is the way out for what a later Ray has come to accept.
        if isinstance(written, str) and ray and ray[:2] > RAY:
            faults = [fault.as_warning() for fault in faults]
        self.faults += [*(fault.under(path) for fault in faults), *plain_secrets(document, path)]
        return checked

    def finish(self, spec: Json, annotations: Json | None = None) -> RenderedWorkload[S]:
        if (size := len(json.dumps(spec))) > LARGEST_OBJECT:
            problem = f"the {self._kind} comes to {size} bytes, above the API server's {LARGEST_OBJECT}"
            self.faults.append(Fault("", NO_VALUE, problem, "move large values to a ConfigMap"))
        if errors := self._collector.errors(self.faults):
            raise SpecError(errors)
        own = {key: value for key, value in self.metadata.get("annotations", {}).items() if key != REVISION}
        stamps = {
            **(annotations or {}),
            REVISION: digest([self.metadata.get("labels"), own, spec, annotations]),
        }
        metadata = self.metadata | {"annotations": own | stamps}
        cr = {"apiVersion": "ray.io/v1", "kind": self._kind, "metadata": metadata, "spec": spec}
        if self._cluster and (cluster := cluster_of(cr)):  # Last, so that no hash holds it.
            eviction.protect(self._cluster, cluster)
        return RenderedWorkload(self.spec, cr, self._companions, self.faults, self._source)


def plain_secrets(value: object, path: str) -> Iterator[Fault]:
    """A warning for each text that looks like a secret, at any depth."""
    if isinstance(value, Mapping):
        for key, inner in value.items():
            yield from plain_secrets(inner, f"{path}.{key}")
    elif isinstance(value, list | tuple):
        for place, inner in enumerate(value):
            name = dig(inner, "name")
            yield from plain_secrets(inner, f"{path}[{name if isinstance(name, str) else place}]")
    elif isinstance(value, str) and value != UNKNOWN and is_secret(path.rpartition(".")[2], value):
        problem = "looks like a secret, and is stored in plain text"
        fix = "move it to the cluster's env, as {secret, key} or {config_secret}"
        yield Fault(path, NO_VALUE, problem, fix, warning=True)


def _keys_that_cannot_work(kind: str, cluster: ClusterSpec) -> Iterator[Fault]:
    noun, given = kind.removeprefix("Ray").lower(), cluster.model_fields_set
    one_level_up = f"move it to the {noun}"
    if cluster.name is not None:
        yield Fault("name", cluster.name, f"cannot work, since {_RANDOM_NAME}", one_level_up)
    if "wait" in given:
        yield Fault("wait", NO_VALUE, f"has no effect, since `up` waits for the {noun}", one_level_up)
    if cluster.adopt or cluster.adopt_from:
        fix = one_level_up if kind == "RayService" else "name an existing cluster in on_cluster"
        yield Fault("adopt", True, f"cannot work, since KubeRay makes a {noun}'s cluster itself", fix)
    if cluster.suspend:
        yield Fault("suspend", True, f"would leave the {noun} waiting for ever", one_level_up)
    updates = [
        ("update", cluster.update),
        *((f"{cluster.path_of(g)}.update", g.update) for g in cluster.groups),
    ]
    for path, update in updates:
        for key in sorted(update.model_fields_set - {"drain_seconds"}) if update else ():
            problem = f"has no effect, since a {noun}'s cluster is replaced whole, and never rolled"
            yield Fault(
                f"{path}.{key}", NO_VALUE, problem, one_level_up if key in Guard.model_fields else "remove it"
            )
    for group in cluster.groups:
        path, hardware = cluster.path_of(group), cluster.hardware_of(group)
        fix = "remove it" + (", or run the job on a RayCluster with on_cluster" if kind == "RayJob" else "")
        if group.slice_dns:
            yield Fault(f"{path}.slice_dns", True, f"selects pods by cluster, and {_RANDOM_NAME}", fix)
        if hardware and hardware.multislice:
            problem = f"needs its coordinator's address beforehand, and {_RANDOM_NAME}"
            yield Fault(f"{path}.accelerator.multislice", True, problem, fix)


def _refused_fields(kind: str, cr: Object) -> Iterator[Fault]:
    paths = [("authOptions", "enableK8sTokenAuth"), ("upgradeStrategy", "type"), ("idleTerminationOptions",)]
    if kind == "RayService":
        paths.append(("headGroupSpec", "headService", "metadata", "name"))
    for path in paths:
        if dig(cr["spec"], *path) not in (None, False, ""):
            yield Fault(".".join(path), NO_VALUE, f"is refused by the operator in a {kind}", "remove it")


def _tpu_host_names(cr: Object, *, is_imported: bool) -> Iterator[Fault]:
    name, longest = cr["metadata"]["name"], LONGEST_TPU_CLUSTER - len("-xxxxx")
    if len(name) > longest and any(g.hosts > 1 and "google.com/tpu" in g.limits for g in worker_specs_of(cr)):
        problem = "breaks the DNS names of TPU hosts, whose subdomain gets cut"
        yield Fault("name", name, problem, f"use at most {longest} characters", warning=is_imported)


def _match_own_cluster(cr: Json) -> None:
    """A slice's affinity selects its cluster by name. Here the scheduler has to take that from the pod."""
    for group in worker_specs_of(cr):
        for term in dig(group.pod, "affinity", "podAffinity", REQUIRED) or ():
            if term.get("labelSelector") == {"matchLabels": {CLUSTER: cr["metadata"]["name"]}}:
                term["labelSelector"] = {"matchExpressions": [{"key": HOST_INDEX, "operator": "Exists"}]}
                term["matchLabelKeys"] = [CLUSTER, *term.get("matchLabelKeys", ())]
