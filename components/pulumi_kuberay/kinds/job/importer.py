"""The typed keys for the fields of a RayJob."""

import json

from pydantic import ValidationError

from ...faults import Fault
from ...importer import proposals
from ...importer.drafts import accepted
from ...importer.merge_patch import config_patch, looks_encrypted
from ...importer.notes import note
from ...importer.source import without_empty
from ...manifest import kueue
from ...manifest.fields import FieldCheck
from ...manifest.raycluster import CLUSTER, GroupSpec
from ...objects import Json, annotations_of, dig, present
from ...spec import KubeRay
from ...spec.base import Model
from ..workload.importer import take_document
from .deletion import CONDITION
from .entrypoint import PASTED_MODES, is_expanded, survives_pasting
from .render import DEFAULT_MODE, RERUN_TOKEN, SAME_VALUE
from .spec import DeletionRule, JobSpec, Submitter
from .submitter import submitter_template


def job_keys(source: Json, rest: Json, notes: list[Fault], *, has_cluster: bool) -> Json:
    """Takes from `rest`, the fields of the spec beside the cluster, whatever has a key."""
    mode = rest.pop("submissionMode", DEFAULT_MODE)
    is_pasted = mode in PASTED_MODES
    entrypoint = rest.pop("entrypoint", None)
    is_verbatim = entrypoint and is_pasted and not survives_pasting(entrypoint)
    if is_verbatim:
        problem = "stays as it is, though the submitter's shell may run or change a part of it"
        notes.append(note("entrypoint_verbatim", problem, "move it to `entrypoint`, which runs it whole"))
    is_expanding = is_pasted and is_expanded(rest.get("runtimeEnvYAML", ""))
    selector = rest.pop("clusterSelector", {})
    for key in selector.keys() - {CLUSTER}:
        notes.append(note(f"spec.clusterSelector.{key}", "is left out", f"KubeRay reads only {CLUSTER}"))
    if kueue.queue_of(source) and rest.pop("suspend", None) and "uid" not in source["metadata"]:
        notes.append(note("spec.suspend", "is left out", "on a job with a queue, Kueue sets it"))
    for field in (*SAME_VALUE, "shutdownAfterJobFinishes", "entrypointResources"):
        if not rest.get(field, True):
            del rest[field]
    shuts_down = rest.pop("shutdownAfterJobFinishes", False)
    if shuts_down and not has_cluster:
        fields = ["shutdownAfterJobFinishes", *(f for f in ["ttlSecondsAfterFinished"] if rest.pop(f, None))]
        notes += (
            note(f"spec.{f}", "is left out", "KubeRay deletes no cluster that a job selects") for f in fields
        )
    rules = None if shuts_down else _take_deletion_rules(rest)
    return present(
        **{"entrypoint_verbatim" if is_verbatim else "entrypoint": entrypoint},
        runtime_env=None if is_expanding else take_document(rest, "runtimeEnvYAML", notes),
        entrypoint_resources=_take_entrypoint_resources(rest),
        submission_mode=None if mode == "HTTPMode" else mode,
        **{
            key: rest.pop(field)
            for field, key in SAME_VALUE.items()
            if field in rest and _is_valid(JobSpec, {key: rest[field]})
        },
        keep_cluster=(has_cluster and not shuts_down and not rules) or None,
        deletion_rules=rules,
        rerun_token=dig(annotations_of(source), RERUN_TOKEN),
        on_cluster=selector.get(CLUSTER),
        submitter=_take_submitter(rest),
    )


def _take_entrypoint_resources(rest: Json) -> object:
    try:
        resources = json.loads(rest.get("entrypointResources", ""))
    except ValueError:
        return None
    if not _is_valid(JobSpec, {"entrypoint_resources": resources}):
        return None
    del rest["entrypointResources"]
    return resources


def _take_deletion_rules(rest: Json) -> list[Json] | None:
    strategy = rest.get("deletionStrategy", {})
    rules = [
        present(policy=rule.get("policy"), **{k: dig(rule, "condition", f) for k, f in CONDITION.items()})
        for rule in strategy.get("deletionRules", ())
    ]
    if not rules or len(strategy) > 1 or not all(_is_valid(DeletionRule, rule) for rule in rules):
        return None
    del rest["deletionStrategy"]
    return rules


def _take_submitter(rest: Json) -> Json:
    """As for a cluster's pods: propose keys, render them, and put what still differs into a merge patch."""
    retries = present(backoff_limit=rest.pop("submitterConfig", {}).get("backoffLimit"))
    if not dig(rest, "submitterPodTemplate", "spec", "containers", 0, "image"):
        return retries  # Rendering says what is wrong with it.
    template = without_empty(rest.pop("submitterPodTemplate"))
    source, release = GroupSpec("submitter", {"template": template}), KubeRay().release
    proposal = proposals.for_pod(source, release) | present(container_name=source.container.get("name"))
    for key, default in (("container_name", Submitter().container_name), ("restart_policy", "Never")):
        if proposal.get(key) == default:
            del proposal[key]
    keys = accepted(proposal, lambda part: _is_valid(Submitter, part))
    keys = proposals.with_env_order(keys, source.container)
    rendered = submitter_template(Submitter.model_validate(keys), None, None, FieldCheck(release))
    return keys | retries | present(pod_template=config_patch(rendered or {}, template))


def _is_valid(model: type[Model], keys: Json) -> bool:
    try:
        model.model_validate(keys)
    except ValidationError:
        return False
    return not looks_encrypted(keys)
