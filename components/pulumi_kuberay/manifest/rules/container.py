"""Fields of a pod that keep `ray start` from running, or from reaching the head."""

import re
from collections.abc import Iterator
from pathlib import PurePosixPath

from ...faults import NO_VALUE, Fault
from ...objects import UNKNOWN, dig
from .start import GENERATED_COMMAND, OVERWRITE_COMMAND, RayStart

_SETUP_STEP = re.compile(
    r"(sudo )?(echo|export|source|\.|set|cd|ulimit|umask|mkdir|cp|mv|ln|rm|touch|chmod|chown|true|ldconfig"
    r"|pip3?|uv pip|conda install|apt(-get)?|git|curl|wget|tar|unzip|sleep [0-9]+|\w+=\S*)(\s|$)"
)


def check(start: RayStart) -> Iterator[Fault]:
    if UNKNOWN not in start.command:
        yield from _own_start(start) if start.has_own_start else _before_start(start)
    yield from _host_network(start)
    yield from _temp_dir(start)
    yield from _service_account_token(start)
    yield from _added_containers(start)


def _command_fault(start: RayStart, problem: str, fix: str) -> Fault:
    """Without the command itself, which may hold a password."""
    field = "command" if "command" in start.group_spec.container else "args"
    return start.fault(field, field, NO_VALUE, problem, fix)


def _before_start(start: RayStart) -> Iterator[Fault]:
    """KubeRay joins the command and its arguments with spaces, and runs `THEM && ulimit ...; ray start`."""
    if not start.command.strip() or GENERATED_COMMAND in start.command:
        return
    steps = [step.strip() for step in re.split(r"&&|[;\n]", start.command) if step.strip()]
    is_setup = all(map(_SETUP_STEP.match, steps))
    if re.search(r"(?<!\\)[;&\n] *\Z", start.command):
        problem = "ends with ; or & or a line break, after which KubeRay's `&& ray start` is a syntax error"
        fault = _command_fault(start, problem, "remove that ending; in YAML, write |- for |")
        # Bash runs the lines before the error, and an unknown one may start Ray.
        yield fault if is_setup else fault.as_warning()
    elif re.match(r"\S*sh -\w*c ", start.command):
        problem = "loses its quoting: KubeRay joins it with spaces, and runs it in bash before `ray start`"
        yield _command_fault(start, problem, "give the script alone, without `sh -c`").as_warning()
    elif not is_setup:
        problem = "is run by KubeRay before `ray start`, so Ray starts only once it has ended"
        fix = "if it keeps running, remove it or move it to sidecars"
        yield _command_fault(start, problem, fix).as_warning()


def _own_start(start: RayStart) -> Iterator[Fault]:
    if GENERATED_COMMAND in start.command:
        return
    if not start.command:
        problem = f"is missing, and under {OVERWRITE_COMMAND} KubeRay adds no `ray start`"
        fix = f"run ${GENERATED_COMMAND} in a shell, or remove the annotation"
        yield start.fault("command", "command", NO_VALUE, problem, fix).as_warning()
    elif re.search(r"ray start(?!.*--block)[^;&|\n]*\s*\Z", start.command, re.DOTALL):
        problem = "ends with a `ray start` that returns at once, which ends the container"
        yield _command_fault(start, problem, "add --block").as_warning()
    if "ray start" in start.command and "$" not in start.command:
        for flag in start.group_spec.params:
            if f"--{flag}" not in start.command:
                problem = "does not reach Ray, since the container's command has its own `ray start`"
                yield start.flag_fault(flag, problem, f"add --{flag} to that command").as_warning()


def _host_network(start: RayStart) -> Iterator[Fault]:
    pod, is_head = start.group_spec.pod, start.group_spec.is_head
    if is_head and not (start.context.autoscaled or start.context.field("gcsFaultToleranceOptions")):
        return
    policy = pod.get("dnsPolicy") or "ClusterFirst"
    problem = "makes the pod use its node's DNS, which does not know Services such as the head's"
    if pod.get("hostNetwork") is True and policy == "ClusterFirst":
        fix = "add dns_policy: ClusterFirstWithHostNet"
        yield start.fault("host_network", "hostNetwork", True, problem, fix).as_warning()
    elif policy == "Default":
        fix = "use ClusterFirstWithHostNet" if pod.get("hostNetwork") else "remove it"
        yield start.fault("dns_policy", "dnsPolicy", policy, problem, fix).as_warning()


def _temp_dir(start: RayStart) -> Iterator[Fault]:
    container, context = start.group_spec.container, start.context
    if dig(container, "securityContext", "readOnlyRootFilesystem") is not True:
        return
    is_moved = any(map(start.may_have, ("RAY_TMPDIR", "TMPDIR"))) or "temp-dir" in context.head.params
    has_logs_volume = start.group_spec.is_head and context.autoscaled
    mounted = {PurePosixPath(mount.get("mountPath", "")) for mount in container.get("volumeMounts", ())}
    if not (is_moved or has_logs_volume or mounted & {PurePosixPath("/tmp"), PurePosixPath("/tmp/ray")}):
        problem, fix = "leaves Ray no way to write /tmp/ray", "mount an emptyDir volume at /tmp"
        yield start.fault(
            "security_context.readOnlyRootFilesystem", "readOnlyRootFilesystem", True, problem, fix
        ).as_warning()


def _service_account_token(start: RayStart) -> Iterator[Fault]:
    field = "automountServiceAccountToken"
    if start.group_spec.is_head and start.context.autoscaled and start.group_spec.pod.get(field) is False:
        problem, fix = "leaves the autoscaler no token for the Kubernetes API", "set it to true for the head"
        yield start.fault("automount_service_account_token", field, False, problem, fix).as_warning()


def _added_containers(start: RayStart) -> Iterator[Fault]:
    group_spec = start.group_spec
    if group_spec.is_head and not start.context.autoscaled:
        return
    added = "autoscaler" if group_spec.is_head else "wait-gcs-ready"
    for container in (*group_spec.pod.get("containers", ()), *group_spec.pod.get("initContainers", ())):
        if container.get("name") == added:
            problem = "is the name of a container that KubeRay adds, so the pod cannot be made"
            typed = start.context.container_path(group_spec, container)
            path = typed or start.context.path(group_spec, "container_name", added)
            fault = Fault(path, added, problem, "choose another name")
            # The operator can be told not to add its init container.
            yield fault if group_spec.is_head else fault.as_warning()
