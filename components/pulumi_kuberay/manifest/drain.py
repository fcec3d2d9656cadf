"""What `update.drain_seconds` puts into a worker's template, and what would defeat it.

KubeRay starts a worker with `bash -c "ulimit ...; ray start --block ..."`. From 5.1, bash replaces itself
with the last command of such a line, so the kubelet's SIGTERM goes to `ray start`, which then drains.
"""

from collections.abc import Iterator

from ..faults import NO_VALUE, Fault
from ..objects import Json, annotations_of, dig
from ..spec import ClusterSpec, WorkerGroup
from .raycluster import GroupSpec, worker_specs_of

TIMEOUT_VARIABLE = "RAY_GRACEFUL_SHUTDOWN_DRAIN_TIMEOUT_S"
EXIT_SECONDS = 15
"""The time that Ray gets after the drain to stop its processes, before the kubelet kills them."""

_OWN_COMMAND = "ray.io/overwrite-container-cmd"


def env(seconds: int | None) -> dict[str, str]:
    return {} if seconds is None else {TIMEOUT_VARIABLE: str(seconds)}


def grace_period(seconds: int | None) -> int | None:
    return None if seconds is None else seconds + EXIT_SECONDS


def check(spec: ClusterSpec, cr: Json) -> Iterator[Fault]:
    """Looks at the finished RayCluster, so that it sees the escape hatches too."""
    rendered = {group.name: group for group in worker_specs_of(cr)}
    for group in spec.groups:
        if (seconds := spec.update_of(group).drain_seconds) and group.name in rendered:
            yield from _conflicts(spec, group, rendered[group.name], seconds)
            yield from _lost_signal(spec, group, rendered[group.name], annotations_of(cr), seconds)


def _conflicts(spec: ClusterSpec, group: WorkerGroup, rendered: GroupSpec, seconds: int) -> Iterator[Fault]:
    path = spec.path_of(group)
    timeout = dig(rendered.env, TIMEOUT_VARIABLE, "value")
    if timeout != str(seconds):
        keys = {f"{path}.env": group.env, "env": spec.env}
        source = next((key for key, given in keys.items() if TIMEOUT_VARIABLE in given), None)
        yield Fault(
            f"{source}.{TIMEOUT_VARIABLE}" if source else _patch_path(spec, group, TIMEOUT_VARIABLE),
            NO_VALUE if timeout is None else timeout,
            f"contradicts update.drain_seconds ({seconds}), which sets this variable",
            "remove one of the two",
        )
    grace, needed = rendered.pod.get("terminationGracePeriodSeconds"), seconds + EXIT_SECONDS
    if not isinstance(grace, int) or grace < needed:
        key = "termination_grace_period_seconds"
        levels = {f"{path}.{key}": getattr(group, key), key: getattr(spec, key)}
        typed = next((where for where, given in levels.items() if given is not None and given == grace), None)
        yield Fault(
            typed or _patch_path(spec, group, "terminationGracePeriodSeconds"),
            NO_VALUE if grace is None else grace,
            f"would kill a worker before its drain of {seconds} s is over",
            f"remove it, or give {needed} or more",
        )


def _patch_path(spec: ClusterSpec, group: WorkerGroup, field: str) -> str:
    if field in str(spec.raw_spec) or not group.pod_template:
        return f"raw_spec.workerGroupSpecs[{group.name}].{field}"
    return f"{spec.path_of(group)}.pod_template.{field}"


def _lost_signal(
    spec: ClusterSpec, group: WorkerGroup, rendered: GroupSpec, annotations: Json, seconds: int
) -> Iterator[Fault]:
    is_own = group.update is not None and group.update.drain_seconds is not None
    path = f"{spec.path_of(group)}.update.drain_seconds" if is_own else "update.drain_seconds"
    container = rendered.container
    if "ray stop" in " ".join(dig(container, "lifecycle", "preStop", "exec", "command") or ()):
        problem = f"has no effect on {group.name}, whose preStop hook runs `ray stop` before the drain starts"
        yield Fault(path, seconds, problem, "remove the hook", warning=True)
    command = " ".join([*container.get("command", ()), *container.get("args", ())])
    is_overwritten = (rendered.annotations | annotations).get(_OWN_COMMAND, "").lower() == "true"
    if (is_overwritten or "ray start" in command) and "exec " not in command:
        problem = f"needs SIGTERM to reach `ray start`, and {group.name} has a command of its own"
        fix = "end that command with `exec ray start --block ...`"
        yield Fault(path, seconds, problem, fix, warning=True)
