"""From a `JobSpec` to a checked and stamped RayJob."""

from collections.abc import Iterator

from ...faults import NO_VALUE, Fault
from ...manifest import kueue
from ...manifest.normalise import normalise
from ...manifest.raycluster import CLUSTER
from ...manifest.revision import PREFIX, digest
from ...objects import UNKNOWN, Json, Object, dig, present
from ...spec import KubeRay
from ..workload.render import (
    RenderedWorkload,
    Supply,
    WorkloadRenderer,
    as_text,
    local_paths,
    plain_secrets,
    read_text_field,
)
from .entrypoint import PASTED_MODES, for_pasting, is_expanded
from .spec import JobSpec

RUN = f"{PREFIX}run"
"""A hash of what a RayJob runs. A change to what is hashed, or how, runs every user's jobs again."""
RERUN_TOKEN = f"{PREFIX}rerun-token"
DEFAULT_MODE = "K8sJobMode"
"""The CRD's, which is not ours."""

KEYS = {
    "entrypoint": "entrypoint",
    "runtimeEnvYAML": "runtime_env",
    "rayClusterSpec": "cluster",
    "clusterSelector": "on_cluster",
    "submissionMode": "submission_mode",
    "backoffLimit": "backoff_limit",
    "activeDeadlineSeconds": "deadline_seconds",
    "shutdownAfterJobFinishes": "keep_cluster",
}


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
    typed = present(
        entrypoint=for_pasting(entrypoint)
        if entrypoint and job.submission_mode in PASTED_MODES
        else entrypoint,
        runtimeEnvYAML=as_text(job.runtime_env),
        submissionMode=None if job.submission_mode == DEFAULT_MODE else job.submission_mode,
        backoffLimit=job.backoff_limit,
        activeDeadlineSeconds=job.deadline_seconds,
        shutdownAfterJobFinishes=(job.cluster and not job.keep_cluster) or None,
        clusterSelector=existing and {CLUSTER: existing.name},
        rayClusterSpec=cluster,
    )
    kuberay = job.cluster.kuberay if job.cluster else job.kuberay or KubeRay()
    merged = renderer.with_raw_spec(typed, job.raw_spec, kuberay, KEYS)
    renderer.faults += _where_it_runs(
        job, merged, is_queued=bool(kueue.queue_of({"metadata": renderer.metadata}))
    )
    renderer.faults += _submission(job, merged, kuberay)
    renderer.faults += _runtime_env(job, merged)
    renderer.faults += _cleanup(merged, kuberay)
    run = _run(entrypoint, merged, job.rerun_token)
    return renderer.finish(merged, present(**{RUN: run, RERUN_TOKEN: job.rerun_token}))


def _run(entrypoint: str | None, spec: Json, token: str | None) -> str:
    """The entrypoint counts as it was written, and the groups by name."""
    cluster = spec.get("rayClusterSpec") or {}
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


def selected_cluster(job: Object) -> str | None:
    name: str | None = dig(job, "spec", "clusterSelector", CLUSTER)
    return name


def _where_it_runs(job: JobSpec, spec: Json, *, is_queued: bool) -> Iterator[Fault]:
    if job.cluster and (job.on_cluster or spec.get("clusterSelector")):
        yield Fault("on_cluster", NO_VALUE, "is given beside cluster", "keep one of them")
    elif job.cluster:
        if job.kuberay:
            yield Fault("kuberay", NO_VALUE, "is given beside cluster", "move it to cluster.kuberay")
        if is_queued and job.keep_cluster:
            yield Fault("keep_cluster", True, "is refused by Kueue, whose quota it would hold", "remove it")
        if is_queued and spec.get("suspend"):
            yield Fault("raw_spec.suspend", True, "belongs to Kueue on a job with a queue", "remove it")
    elif not job.on_cluster:
        yield Fault("cluster", NO_VALUE, "is required", "add it, or name one that exists in on_cluster")
    else:
        own_only = {"keep_cluster": job.keep_cluster, "backoff_limit": job.backoff_limit, "queue": job.queue}
        for key, value in (own_only | {"raw_spec.suspend": spec.get("suspend")}).items():
            if value:
                yield Fault(key, NO_VALUE, "needs a cluster of the job's own", "remove it, or use cluster")
        namespaces = {job.namespace, job.on_cluster.namespace} - {None, UNKNOWN}
        if len(namespaces) > 1:
            problem = f"is not that of its cluster, {job.on_cluster.namespace}"
            yield Fault("namespace", job.namespace, problem, "remove it")


def _submission(job: JobSpec, spec: Json, kuberay: KubeRay) -> Iterator[Fault]:
    mode = spec.get("submissionMode", DEFAULT_MODE)
    has_own_command = mode == DEFAULT_MODE and dig(
        spec, "submitterPodTemplate", "spec", "containers", 0, "command"
    )
    if not spec.get("entrypoint", "").strip() and mode != "InteractiveMode" and not has_own_command:
        yield Fault("entrypoint", NO_VALUE, "is required", "add the command, as in `python etl.py`")
    yield from plain_secrets(job.entrypoint, "entrypoint")
    yield from plain_secrets(job.raw_spec.get("entrypoint"), "raw_spec.entrypoint")
    if mode == DEFAULT_MODE and "submitterPodTemplate" in spec:
        yield from _submitter_pod(dig(spec, "submitterPodTemplate", "spec"))
    for field in ("submitterPodTemplate", "submitterConfig"):
        if field in spec and mode != DEFAULT_MODE:
            problem, fix = f"has no use under {mode}", f"remove it, or write submission_mode: {DEFAULT_MODE}"
            yield Fault(f"raw_spec.{field}", NO_VALUE, problem, fix, warning=mode != "SidecarMode")
    if mode == "InteractiveMode" and spec.get("backoffLimit"):
        yield Fault("backoff_limit", spec["backoffLimit"], f"is refused under {mode}", "remove it")
    if mode == "SidecarMode":
        policy = dig(spec, "rayClusterSpec", "headGroupSpec", "template", "spec", "restartPolicy")
        if kuberay.release < (1, 5, 0):
            yield Fault("submission_mode", mode, f"needs KubeRay 1.5, not {kuberay.version}", "use HTTPMode")
        elif job.on_cluster:
            yield Fault("submission_mode", mode, "needs a cluster of the job's own", "use HTTPMode")
        elif policy not in (None, "", "Never"):
            yield Fault(
                "cluster.head.pod_template.restartPolicy", policy, f"is refused under {mode}", "remove it"
            )


def _submitter_pod(pod: Json | None) -> Iterator[Fault]:
    """KubeRay makes a Job of the template as it is, and only once the cluster is up."""
    path, problem = "raw_spec.submitterPodTemplate.spec", "so Kubernetes would refuse the submitter's Job"
    if dig(pod, "restartPolicy") not in ("Never", "OnFailure", UNKNOWN):
        yield Fault(f"{path}.restartPolicy", NO_VALUE, f"is not Never or OnFailure, {problem}", "write Never")
    for container in dig(pod, "containers") or ():
        if not container.get("image"):
            where = f"{path}.containers[{container.get('name')}].image"
            yield Fault(where, NO_VALUE, f"is missing, {problem}", "give the head's image")


def _runtime_env(job: JobSpec, spec: Json) -> Iterator[Fault]:
    mode, text = spec.get("submissionMode", DEFAULT_MODE), spec.get("runtimeEnvYAML", "")
    path = "runtime_env" if job.runtime_env else "raw_spec.runtimeEnvYAML"
    env, unread = (job.runtime_env, []) if job.runtime_env else read_text_field(text, path)
    yield from unread
    if mode in PASTED_MODES and job.runtime_env and is_expanded(text):
        problem = f"holds $ or `, which the submitter's shell would expand under {mode}"
        yield Fault(path, NO_VALUE, problem, "use submission_mode: HTTPMode")
    if mode == "HTTPMode":
        yield from local_paths(env, path)
    yield from plain_secrets(env, path)


def _cleanup(spec: Json, kuberay: KubeRay) -> Iterator[Fault]:
    shuts_down, strategy = spec.get("shutdownAfterJobFinishes"), spec.get("deletionStrategy")
    for field in ("ttlSecondsAfterFinished", "suspend"):
        if spec.get(field) and not shuts_down:
            problem = "is refused by the operator unless the job's own cluster goes when it ends"
            fix = "remove it" if spec.get("clusterSelector") else "remove it, or remove keep_cluster"
            yield Fault(f"raw_spec.{field}", spec[field], problem, fix)
    for field, least in (("ttlSecondsAfterFinished", 0), ("preRunningDeadlineSeconds", 1)):
        if isinstance(spec.get(field), int) and spec[field] < least:
            yield Fault(f"raw_spec.{field}", spec[field], "is too small", f"use {least} or more")
    if strategy is None:
        return
    path = "raw_spec.deletionStrategy"
    if strategy.keys() not in ({"deletionRules"}, {"onSuccess", "onFailure"}):
        yield Fault(path, NO_VALUE, "is incomplete", "give deletionRules, or both onSuccess and onFailure")
    elif "deletionRules" in strategy and shuts_down:
        yield Fault(path, NO_VALUE, "has rules of its own for the cluster", "add keep_cluster: true")
    if kuberay.release < (1, 6, 0):
        problem = "needs the operator's RayJobDeletionPolicy gate, which is off before 1.6"
        yield Fault(path, NO_VALUE, problem, "turn it on", warning=True)
