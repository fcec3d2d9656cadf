"""Ordinary edits, judged from the pods."""

import time
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from benchmarks import owner_edits
from benchmarks.figures import Row
from benchmarks.projects import Project
from pulumi_kuberay.manifest.raycluster import worker_specs_of
from pulumi_kuberay.objects import Json
from sandbox import Sandbox
from tests.e2e.harness import IMAGE, NEW_IMAGE, Pod, Stack, cluster, eventually, group

QUIET_SECONDS, SCALED_TO = 5, 3
OURS, PLAIN, RECREATE = TOOLS = "pulumi-kuberay", "Plain", "Plain, with `Recreate`"
FIRST = group("first", replicas=2)
SLICES = group("slices", replicas=2, num_of_hosts=4)
ELASTIC = group("elastic", min_replicas=0, max_replicas=4)


def _min_above_max(cr: Json) -> None:
    worker_specs_of(cr)[0].spec.update(minReplicas=3, maxReplicas=2)


def _wait_for_the_operator(cr: Json) -> None:
    cr["metadata"]["annotations"] |= {
        "pulumi.com/waitFor": "jsonpath={.status.state}=ready",
        "pulumi.com/timeoutSeconds": "30",
    }


@dataclass(frozen=True)
class Edit:
    name: str
    after: Sequence[Json]
    touches: str = ""
    """The one group whose pods have to go."""
    before: Sequence[Json] = (FIRST, SLICES)
    for_the_peer: Callable[[Json], None] | None = None
    """What a user of the plain resource writes by hand."""
    is_valid: bool = True


EDITS = [
    Edit("New image for a group", [FIRST | {"image": NEW_IMAGE}, SLICES], "first"),
    Edit("Remove the first group", [SLICES], "first"),
    Edit("`numOfHosts` 4 to 2", [FIRST, SLICES | {"num_of_hosts": 2}], "slices"),
    Edit(
        "`minReplicas` above `maxReplicas`",
        [group("first", min_replicas=3, max_replicas=2), SLICES],
        for_the_peer=_min_above_max,
        is_valid=False,
    ),
    Edit(
        "New idle timeout, after the autoscaler scaled",
        [FIRST, ELASTIC | {"idle_timeout_seconds": 600}],
        before=[FIRST, ELASTIC],
    ),
    Edit(
        "New image, with `waitFor`",
        [FIRST | {"image": NEW_IMAGE}, SLICES],
        "first",
        for_the_peer=_wait_for_the_operator,
    ),
]


def measure(folder: Path) -> Iterator[Row]:
    yield ["Edit", *TOOLS]
    with Sandbox(folder / "sandbox") as box:
        for number, edit in enumerate(EDITS):
            projects = (Project(box, folder / f"{number}-{i}", plain=t != OURS) for i, t in enumerate(TOOLS))
            yield [
                edit.name,
                *(_run(edit, project, tool) for project, tool in zip(projects, TOOLS, strict=True)),
            ]
    yield from owner_edits.rows(folder)


def _run(edit: Edit, project: Project, tool: str) -> str:
    stack, is_autoscaled = project.stack, ELASTIC in edit.before

    def up(groups: Sequence[Json], *, edited: bool, force: bool = False) -> str:
        config = cluster(*groups, autoscaler=is_autoscaled)
        if tool == OURS:
            project.declare(config)
        else:
            strategy = {"raw_spec": {"upgradeStrategy": {"type": "Recreate"}}} if tool == RECREATE else {}
            cr = project.manifest(
                config | strategy | ({} if edit.is_valid else {"worker_groups": edit.before})
            )
            if edited and edit.for_the_peer:
                edit.for_the_peer(cr)
            cr["metadata"]["annotations"] |= {"pulumi.com/patchForce": "true"} if force else {}
            project.write(cr)
        running = stack.start_up()
        output, _ = running.communicate()
        return "green" if running.returncode == 0 else _failure(output)

    if (outcome := up(edit.before, edited=False)) != "green":
        raise RuntimeError(f"the first `up` {outcome}")
    eventually(lambda: stack.cr().get("status", {}).get("state") == "ready")
    if is_autoscaled:
        stack.autoscale("elastic", SCALED_TO)
        stack.await_pods("elastic", SCALED_TO)
    before = _at_rest(stack)

    outcome = up(edit.after, edited=True)
    if outcome == "conflict":
        outcome += f", then {up(edit.after, edited=True, force=True)} with `patchForce`"
    harm = _harm(edit, before, _at_rest(stack))
    harm["lost from the count"] = SCALED_TO - stack.groups()["elastic"]["replicas"] if is_autoscaled else 0
    if any(event["reason"] == "InvalidRayClusterSpec" for event in stack.list("events")):
        outcome += ", and the operator stops reconciling"
    stack.clean_up()
    return f"{outcome}; {', '.join(f'{number} {kind}' for kind, number in harm.items() if number) or 'all 0'}"


def _failure(output: str) -> str:
    causes = {"conflict": "conflict", "timed out": "times out", "min_replicas": "refused"}
    if not (found := [cause for text, cause in causes.items() if text in output]):
        raise RuntimeError(f"`up` failed for a reason that is no part of the benchmark:\n{output}")
    return found[0]


def _at_rest(stack: Stack) -> list[Pod]:
    """The pods, once none has come, gone or become ready for a while."""
    last = None
    while True:
        pods: list[Pod] = stack.pods()
        if (state := {(pod.uid, pod.ready) for pod in pods}) == last:
            return pods
        last = state
        time.sleep(QUIET_SECONDS)


def _harm(edit: Edit, before: Sequence[Pod], after: Sequence[Pod]) -> dict[str, int]:
    declared: dict[str, Json] = {"head": {}} | {each["name"]: each for each in edit.after}
    sizes = Counter(pod.slice for pod in after)
    kept = {pod.uid for pod in after}
    return {
        "stale": sum(
            pod.image != own.get("image", IMAGE) or sizes[pod.slice] != own.get("num_of_hosts", 1)
            for pod in after
            if (own := declared.get(pod.group)) is not None
        ),
        "orphaned": sum(pod.group not in declared for pod in after),
        "needlessly stopped": sum(pod.uid not in kept and pod.group != edit.touches for pod in before),
    }
