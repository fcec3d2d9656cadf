"""Imports a RayCluster: propose typed keys, render them, and put what still differs into merge patches."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from ..faults import Fault, SpecError
from ..manifest.eviction import protection_of
from ..manifest.raycluster import GroupSpec, group_specs_of, head_of, is_autoscaled, worker_specs_of
from ..manifest.render import render
from ..objects import Json, dig, present
from ..spec import ClusterSpec, KubeRay
from ..versions import dotted, parse_version
from . import hardware, proposals
from .drafts import UNNAMED, accepted, is_valid, render_draft, spec_of
from .hoisting import hoist
from .merge_patch import SECURE, config_patch, create_patch
from .notes import hazards, left_behind, note
from .search import find_object
from .source import declared

_NEWEST = KubeRay().version
# Newest first: the releases between which fields or rules differ.
_RELEASES = (_NEWEST, "1.7.0", "1.6.0", "1.5.1", "1.4.2")
_FIRST_KEYS = (
    *("name", "namespace", "create_namespace", "defaults", "kuberay", "platform", "ray_version"),
    *("replicas", "min_replicas", "max_replicas", "num_of_hosts", "accelerator", "image"),
    *(
        "cpu",
        "memory",
        "extended_resources",
        "ray_start_params",
        "ray_start_params_verbatim",
        "ray_resources",
    ),
    *(
        "labels",
        "annotations",
        "queue",
        "suspend",
        "auth",
        "autoscaler",
        "fault_tolerance",
        "env",
        "env_order",
    ),
)
_LAST_KEYS = ("pod_template", "head", "worker_groups", "raw_spec")


@dataclass(frozen=True)
class Imported:
    config: Json
    """The short `cluster` mapping."""
    spec: ClusterSpec
    notes: Sequence[Fault]
    """Warnings: what was not carried over, and what needs attention."""


@dataclass(frozen=True)
class _Attempt:
    config: Json
    faults: Sequence[Fault]

    @property
    def errors(self) -> int:
        return sum(not fault.warning for fault in self.faults)


def import_cluster(
    documents: Sequence[object],
    *,
    name: str | None = None,
    workload: Mapping[str, Any] | None = None,
    kuberay: str | None = None,
) -> Imported:
    """The config that renders the RayCluster among these documents; `name` picks one of several.

    `workload` is its live Kueue Workload, and `kuberay` the operator's version. Without that, the newest
    version is taken under which the cluster is valid.
    """
    source, others = find_object(documents, name)
    cr, notes = declared(source, workload)
    attempts = []
    for version in _versions(kuberay):
        attempts.append(_attempt(cr, others, version))
        if not attempts[-1].errors:
            break
    best = min(attempts, key=lambda attempt: attempt.errors)
    protected = {group.name for group in worker_specs_of(source) if protection_of(group.template)}
    for group in best.config.get("worker_groups", ()):
        group |= {"evictable": False} if group["name"] in protected else {}
    spec = spec_of(best.config)
    carried = list(hardware.companions(spec, worker_specs_of(cr)))
    notes += _version_notes(kuberay, spec.kuberay.version, attempts[0])
    notes += _losses(cr, render_draft(best.config))
    notes += (
        left_behind(other) for other in others if not any(hardware.is_among(c, [other]) for c in carried)
    )
    notes += [*hazards(cr), *map(_as_note, best.faults)]
    return Imported(best.config, spec, notes)


def _versions(live: str | None) -> Sequence[str]:
    if (release := parse_version(live)) is None:
        return _RELEASES
    if release < (1, 4, 0):
        return _RELEASES[-1:]
    return [_NEWEST if release >= (1, 9, 0) else dotted(release)]


def _attempt(cr: Json, others: Sequence[object], version: str) -> _Attempt:
    config = _convert(cr, others, version)
    try:
        return _Attempt(config, render(config, UNNAMED).warnings)
    except SpecError as error:
        return _Attempt(config, error.faults)


def _convert(cr: Json, others: Sequence[object], version: str) -> Json:
    cluster = {"defaults": False} | present(kuberay=None if version == _NEWEST else {"version": version})
    release = KubeRay(version=version).release
    head = accepted(proposals.for_head(cr, release), lambda part: is_valid(cluster | {"head": part}))
    cluster |= accepted(proposals.for_cluster(cr), lambda part: is_valid(cluster | {"head": head} | part))
    if is_autoscaled(cr):
        cluster.setdefault("autoscaler", True)
    if hardware.bare_namespace(cluster.get("namespace", "")) in others:
        cluster["create_namespace"] = True
    cluster, head = _complete(cluster, "head", head, head_of(cr))

    groups = []
    uses = Counter(source.name for source in worker_specs_of(cr))
    for source in worker_specs_of(cr):
        if uses[source.name] == 1 and is_valid(cluster | {"workers": {"name": source.name}}):
            cluster, group = _group(cluster, source, others)
            groups.append(group)

    config = cluster | _tidy(hoist([head, *groups]))
    config |= present(head=_tidy(head), worker_groups=[_tidy(group) for group in groups])
    return _in_order(config | present(raw_spec=config_patch(render_draft(config)["spec"], cr["spec"])))


def _group(cluster: Json, source: GroupSpec, others: Sequence[object]) -> tuple[Json, Json]:
    """A group is tried in a cluster of its own, so that the work does not grow with the other groups."""
    proposal = proposals.for_group(source, spec_of(cluster).kuberay.release)
    group = accepted(proposal, lambda part: is_valid(cluster | {"workers": part}))
    cluster, group = _complete(cluster, "workers", group, source)
    draining = proposals.with_drain(group)
    if draining is not group and is_valid(cluster | {"workers": draining}):
        group = draining
    return cluster, hardware.with_slice_dns(cluster, group, source, others)


def _complete(cluster: Json, key: str, pod: Json, source: GroupSpec) -> tuple[Json, Json]:
    """Adds to a pod's accepted keys the order of its variables, its merge patch and its accelerator."""
    pod = proposals.with_env_order(pod, source.container)
    rendered = group_specs_of(render_draft(cluster | {key: pod}))[-1]
    pod |= present(pod_template=config_patch(rendered.template, source.template))
    return hardware.with_accelerator(cluster, key, pod, source)


def _tidy(level: Json) -> Json:
    """The cluster's keys for every pod, or one pod's, as they are written to the file."""
    shorter = proposals.with_shm_size(level)
    return _in_order(shorter if shorter is level or is_valid({"shm_size": shorter["shm_size"]}) else level)


def _in_order(mapping: Json) -> Json:
    """What identifies a thing comes first, and what is long comes last."""
    middle = [key for key in mapping if key not in (*_FIRST_KEYS, *_LAST_KEYS)]
    return {key: mapping[key] for key in (*_FIRST_KEYS, *middle, *_LAST_KEYS) if key in mapping}


def _version_notes(live: str | None, chosen: str, first: _Attempt) -> Iterator[Fault]:
    fix = "set it to your operator's version"
    if live is not None and parse_version(live) != parse_version(chosen):
        yield note(
            "kuberay.version",
            f"stands in for {live}, which is not a supported version",
            "check that it fits",
            chosen,
        )
    elif live is None and chosen != _NEWEST:
        reason = next(fault for fault in first.faults if not fault.warning)
        problem = f"is assumed, since {_NEWEST} would reject this cluster ({reason.path} {reason.problem})"
        yield note("kuberay.version", problem, fix, chosen)


def _losses(cr: Json, rendered: Json) -> Iterator[Fault]:
    """A note for each field in which the result differs from the source."""
    for path in _paths(create_patch(rendered, cr), ""):
        if path == "metadata.name":
            name = dig(cr, "metadata", "name")
            problem = "cannot name a RayCluster" if name else "is missing"
            yield note(path, f"{problem}, so the stack's name serves", "add `name`", *filter(None, [name]))
        elif path.endswith(f".{SECURE}"):
            problem = f"is left out, since Pulumi takes a lone key `{SECURE}` for an encrypted value"
            yield note(path, problem, "write it into the config together with a second key")
        else:
            yield note(path, "is not valid, and could not be carried over", "correct it, and import again")


def _paths(patch: Json, prefix: str) -> Iterator[str]:
    for key, value in patch.items():
        yield from _paths(value, f"{prefix}{key}.") if value and isinstance(value, dict) else [prefix + key]


def _as_note(fault: Fault) -> Fault:
    if fault.warning:
        return fault
    return replace(fault, problem=f"{fault.problem}, so the cluster is rejected as it stands", warning=True)
