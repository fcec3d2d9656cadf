"""From a `JobSpec` to a checked and stamped RayJob."""

import json
from collections.abc import Callable, Iterator, Mapping

from ...faults import NO_VALUE, Fault
from ...manifest import kueue
from ...manifest.additions import restrictions, without_additions
from ...manifest.fields import FieldCheck
from ...manifest.normalise import normalise
from ...manifest.raycluster import CLUSTER, group_specs_of, head_of, is_fault_tolerant
from ...manifest.revision import PREFIX, digest, stamp
from ...objects import UNKNOWN, Json, Object, copied, dig, present
from ...spec import KubeRay, Queue
from ..workload.capacity import Capacity
from ..workload.document import is_number
from ..workload.render import RenderedWorkload, Supply, WorkloadRenderer, as_text, plain_secrets
from ..workload.runtime_env import RuntimeEnv
from .deletion import deletion_faults, deletion_strategy
from .entrypoint import PASTED_MODES, for_pasting, is_expanded
from .spec import JobSpec
from .submitter import pod_faults, submitter_template

RUN = f"{PREFIX}run"
"""A hash of what a RayJob runs. A change to what is hashed, or how, runs every user's jobs again."""
RUN_AS_QUEUED = f"{PREFIX}run-as-queued"
"""The same hash with what `queue.topology` adds to the pods. On a released RayJob, `RUN` is this one."""
RERUN_TOKEN = f"{PREFIX}rerun-token"
DEFAULT_MODE = "K8sJobMode"
"""The CRD's, which is not ours."""

SAME_VALUE = {
    "backoffLimit": "backoff_limit",
    "activeDeadlineSeconds": "deadline_seconds",
    "preRunningDeadlineSeconds": "pre_running_deadline_seconds",
    "ttlSecondsAfterFinished": "ttl_seconds_after_finished",
    "entrypointNumCpus": "entrypoint_num_cpus",
    "entrypointNumGpus": "entrypoint_num_gpus",
    "jobId": "job_id",
    "metadata": "job_metadata",
    "suspend": "suspend",
}
"""The fields of the spec that hold their key's value as it is."""
KEYS = SAME_VALUE | {
    "entrypoint": "entrypoint",
    "entrypointResources": "entrypoint_resources",
    "runtimeEnvYAML": "runtime_env",
    "rayClusterSpec": "cluster",
    "clusterSelector": "on_cluster",
    "submissionMode": "submission_mode",
    "submitterPodTemplate": "submitter",
    "submitterConfig": "submitter.backoff_limit",
    "shutdownAfterJobFinishes": "keep_cluster",
    "deletionStrategy": "deletion_rules",
}

PathOf = Callable[[str], str]


def render_job(spec: object, name: str, supply: Supply | None = None) -> RenderedWorkload[JobSpec]:
    """Render a `JobSpec`, or the mapping for one, or raise a `SpecError` with every fault."""
    renderer = WorkloadRenderer("RayJob", JobSpec, spec, name, supply)
    job, existing = renderer.spec, renderer.spec.on_cluster
    cluster = renderer.cluster(job.cluster) if job.cluster else None
    if not job.cluster:
        renderer.without_cluster()
    if existing and existing.namespace:
        renderer.metadata.setdefault("namespace", existing.namespace)
    entrypoint = None if job.entrypoint is None else str(job.entrypoint)
    submitted = for_pasting(entrypoint) if entrypoint and job.submission_mode in PASTED_MODES else entrypoint
    kuberay = job.cluster.kuberay if job.cluster else job.kuberay or KubeRay()
    check, submitter = FieldCheck(kuberay.release), job.submitter
    # A template in `raw_spec` is the user's whole, and inherits nothing.
    inherits = job.submission_mode == DEFAULT_MODE and "submitterPodTemplate" not in job.raw_spec
    typed = present(
        entrypoint=submitted or job.entrypoint_verbatim,
        runtimeEnvYAML=as_text(job.runtime_env),
        submissionMode=None if job.submission_mode == DEFAULT_MODE else job.submission_mode,
        **{field: getattr(job, key) for field, key in SAME_VALUE.items()},
        entrypointResources=json.dumps(job.entrypoint_resources, sort_keys=True)
        if job.entrypoint_resources
        else None,
        shutdownAfterJobFinishes=bool(job.cluster and not job.keep_cluster and not job.deletion_rules)
        or None,
        deletionStrategy=deletion_strategy(job.deletion_rules),
        submitterConfig=present(backoffLimit=submitter and submitter.backoff_limit),
        submitterPodTemplate=submitter_template(submitter, job.cluster, cluster, check)
        if inherits or submitter
        else None,
        clusterSelector=existing and {CLUSTER: existing.name},
        rayClusterSpec=cluster,
    )
    renderer.faults += check.faults
    merged = renderer.with_raw_spec(typed, job.raw_spec, kuberay, KEYS)

    def path_of(field: str) -> str:
        return KEYS[field] if field in typed else f"raw_spec.{field}"

    is_queued = bool(kueue.queue_of({"metadata": renderer.metadata}))
    renderer.faults += _where_it_runs(job, merged, path_of, is_queued=is_queued)
    renderer.faults += _submission(job, merged, kuberay, path_of)
    renderer.faults += _runtime_env(renderer, merged, path_of("runtimeEnvYAML"))
    renderer.faults += _entrypoint_demand(job, merged, path_of)
    renderer.faults += deletion_faults(merged, kuberay.release, path_of)
    run = _run(entrypoint, merged, job.rerun_token)
    hashes = {RUN: run}
    if cluster and any(
        isinstance(q, Queue) and q.topology for q in (job.queue, job.cluster and job.cluster.queue)
    ):
        bare = merged | {"rayClusterSpec": _without_topology(cluster, renderer.metadata)}
        hashes = {RUN: _run(entrypoint, bare, job.rerun_token), RUN_AS_QUEUED: run}
    return renderer.finish(merged, present(**hashes, **{RERUN_TOKEN: job.rerun_token}))


def _without_topology(cluster_spec: Json, metadata: Json) -> Json:
    cluster = copied({"metadata": metadata, "spec": cluster_spec})
    for group_spec in group_specs_of(cluster):
        for key in (kueue.SLICE_TOPOLOGY, kueue.SLICE_SIZE):
            group_spec.annotations.pop(key, None)
    spec: Json = stamp(cluster)["spec"]
    return spec


def _run(entrypoint: str | None, spec: Json, token: str | None) -> str:
    """The entrypoint counts as it was written, and the groups by name."""
    cluster = without_additions({"spec": spec.get("rayClusterSpec") or {}})["spec"]
    groups = {group["groupName"]: group for group in cluster.get("workerGroupSpecs", ())}
    return digest(
        [
            (entrypoint or spec.get("entrypoint", "")).strip(),
            spec.get("runtimeEnvYAML"),
            spec.get("clusterSelector"),
            normalise({key: value for key, value in cluster.items() if key != "workerGroupSpecs"}),
            {name: normalise(group) for name, group in groups.items()},
            token,
        ]
    )


def has_submitter_pod(job: Object) -> bool:
    return bool(job["spec"].get("submissionMode", DEFAULT_MODE) == DEFAULT_MODE)


def selected_cluster(job: Object) -> str | None:
    name: str | None = dig(job, "spec", "clusterSelector", CLUSTER)
    return name


def _where_it_runs(job: JobSpec, spec: Json, path_of: PathOf, *, is_queued: bool) -> Iterator[Fault]:
    if job.cluster and (job.on_cluster or spec.get("clusterSelector")):
        yield Fault("on_cluster", NO_VALUE, "is given beside cluster", "keep one of them")
    elif job.cluster:
        if job.kuberay:
            yield Fault("kuberay", NO_VALUE, "is given beside cluster", "move it to cluster.kuberay")
        for key in ("keep_cluster", "deletion_rules"):
            if is_queued and getattr(job, key):
                yield Fault(
                    key, NO_VALUE, "is refused by Kueue, whose quota the cluster would hold", "remove it"
                )
        if is_queued and spec.get("suspend"):
            yield Fault(path_of("suspend"), True, "belongs to Kueue on a job with a queue", "remove it")
    elif not job.on_cluster:
        yield Fault("cluster", NO_VALUE, "is required", "add it, or name one that exists in on_cluster")
    else:
        own_only = {"keep_cluster": job.keep_cluster, "backoff_limit": job.backoff_limit, "queue": job.queue}
        for key, value in (own_only | {path_of("suspend"): spec.get("suspend")}).items():
            if value:
                yield Fault(key, NO_VALUE, "needs a cluster of the job's own", "remove it, or use cluster")
        namespaces = {job.namespace, job.on_cluster.namespace} - {None, UNKNOWN}
        if len(namespaces) > 1:
            problem = f"is not that of its cluster, {job.on_cluster.namespace}"
            yield Fault("namespace", job.namespace, problem, "remove it")


def _submission(job: JobSpec, spec: Json, kuberay: KubeRay, path_of: PathOf) -> Iterator[Fault]:
    mode, submitter = spec.get("submissionMode", DEFAULT_MODE), dig(spec, "submitterPodTemplate", "spec")
    has_own_command = mode == DEFAULT_MODE and dig(submitter, "containers", 0, "command")
    if not spec.get("entrypoint", "").strip() and mode != "InteractiveMode" and not has_own_command:
        yield Fault("entrypoint", NO_VALUE, "is required", "add the command, as in `python etl.py`")
    if job.entrypoint and job.entrypoint_verbatim:
        yield Fault("entrypoint_verbatim", NO_VALUE, "is given beside entrypoint", "keep one of them")
    for key in ("entrypoint", "entrypoint_verbatim"):
        yield from plain_secrets(getattr(job, key), key)
    yield from plain_secrets(job.raw_spec.get("entrypoint"), "raw_spec.entrypoint")
    is_cluster_valid = not job.cluster or "rayClusterSpec" in spec
    if mode == DEFAULT_MODE and "submitterPodTemplate" in spec and is_cluster_valid:
        yield from pod_faults(submitter, is_typed=path_of("submitterPodTemplate") == "submitter")
    if job.submitter and job.submitter.restart_token is not None:
        yield Fault("submitter.restart_token", NO_VALUE, "has no effect on a job", "use rerun_token")
    for field in ("submitterPodTemplate", "submitterConfig"):
        if field in spec and mode != DEFAULT_MODE:
            problem, fix = f"has no use under {mode}", f"remove it, or write submission_mode: {DEFAULT_MODE}"
            yield Fault(path_of(field), NO_VALUE, problem, fix, warning=mode != "SidecarMode")
    if mode == "InteractiveMode" and spec.get("backoffLimit"):
        yield Fault("backoff_limit", spec["backoffLimit"], f"is refused under {mode}", "remove it")
    cluster = {"metadata": {"annotations": job.annotations}, "spec": spec.get("rayClusterSpec")}
    if mode == "HTTPMode" and kuberay.release < (1, 8, 0) and not is_fault_tolerant(cluster):
        problem = "can run the job twice before KubeRay 1.8, which submits it again if the head restarts"
        fix = f"use {DEFAULT_MODE}, unless the job is safe to repeat"
        yield Fault("submission_mode", mode, problem, fix, warning=True)
    if mode == "SidecarMode":
        yield from _sidecar(job, cluster, kuberay)


def _sidecar(job: JobSpec, cluster: Object, kuberay: KubeRay) -> Iterator[Fault]:
    head, mode = head_of(cluster), "SidecarMode"
    if kuberay.release < (1, 5, 0):
        yield Fault("submission_mode", mode, f"needs KubeRay 1.5, not {kuberay.version}", "use HTTPMode")
    elif job.on_cluster:
        yield Fault("submission_mode", mode, "needs a cluster of the job's own", "use HTTPMode")
    elif (policy := head.pod.get("restartPolicy")) not in (None, "", "Never"):
        yield Fault(
            "cluster.head.pod_template.restartPolicy", policy, f"is refused under {mode}", "remove it"
        )
    elif restrictions(head.container.get("securityContext", {})):
        problem = "adds a container that gets no security_context, which restricted Pod Security refuses"
        yield Fault("submission_mode", mode, problem, f"use HTTPMode or {DEFAULT_MODE} there", warning=True)


def _runtime_env(renderer: WorkloadRenderer[JobSpec], spec: Json, path: str) -> Iterator[Fault]:
    job, mode = renderer.spec, spec.get("submissionMode", DEFAULT_MODE)
    text = spec.get("runtimeEnvYAML", "")
    if mode in PASTED_MODES and job.runtime_env and is_expanded(text):
        problem = f"holds $ or `, which the submitter's shell would expand under {mode}"
        yield Fault("runtime_env", NO_VALUE, problem, "use submission_mode: HTTPMode")
    ray = job.cluster.ray_release if job.cluster else None
    renderer.document(RuntimeEnv, job.runtime_env or text, path, ray, uploads=mode != "HTTPMode")


def _entrypoint_demand(job: JobSpec, spec: Json, path_of: PathOf) -> Iterator[Fault]:
    """Ray waits 900 seconds for room for an entrypoint, on a cluster that has started."""
    path = path_of("entrypointResources")
    try:
        custom = (
            json.loads(text) if (text := spec.get("entrypointResources")) not in (None, "", UNKNOWN) else {}
        )
    except ValueError:
        custom = None
    if not (isinstance(custom, Mapping) and all(is_number(each) and each >= 0 for each in custom.values())):
        yield Fault(path, NO_VALUE, "is not a JSON mapping of amounts", 'write it like {"TPU": 4}')
        return
    for name in custom.keys() & {"CPU", "GPU"}:
        yield Fault(f"{path}.{name}", NO_VALUE, "is refused here", f"use entrypoint_num_{name.lower()}s")
        return
    fields = {"CPU": "entrypointNumCpus", "GPU": "entrypointNumGpus"}
    asked = {name: spec.get(field) for name, field in fields.items()} | dict(custom)
    bundle = {name: amount for name, amount in asked.items() if is_number(amount) and amount > 0}
    if not (bundle and job.cluster and "rayClusterSpec" in spec):
        return
    metadata = {"annotations": {**job.cluster.annotations, **job.annotations}}
    capacity = Capacity(
        {"metadata": metadata, "spec": spec["rayClusterSpec"]}, is_imported=not job.cluster.defaults
    )
    if lack := capacity.shortfall(bundle):
        name = lack.resource or next(iter(bundle))
        yield lack.at(path_of(fields[name]) if name in fields else path)
