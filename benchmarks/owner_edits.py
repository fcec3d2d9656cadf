"""The rows of `edits` for a RayJob and a RayService, on real Ray."""

import json
import time
from collections.abc import Iterator
from pathlib import Path

from benchmarks.figures import Row
from pulumi_kuberay.files import read_stack
from pulumi_kuberay.kinds.registry import BY_KEY
from pulumi_kuberay.objects import Json, dig
from sandbox import Sandbox
from tests.e2e.harness import CHECKOUT
from tests.e2e.workloads import OwnerStack

SECONDS_TO_REACT = 20
EDITS = ("RayJob: a new entrypoint", "RayService: one more worker", "RayService: a broken import")
# The plain resource gets the best that the provider offers: it waits for the status, and wins conflicts.
WAIT_FOR = {"job": "jsonpath={.status.jobStatus}=SUCCEEDED", "service": "condition=Ready"}
PLAIN = """
import json
import pathlib
import pulumi_kubernetes as k8s

for cr in json.loads(pathlib.Path("crs.json").read_text()):
    k8s.apiextensions.CustomResource(cr["kind"], cr["apiVersion"], cr["kind"], cr["spec"], cr["metadata"])
"""


def rows(folder: Path) -> Iterator[Row]:
    with Sandbox(folder / "real", real_ray=True) as box:
        ours, plain = (list(_run(box, folder / f"owners-{each}", plain=each)) for each in (False, True))
    for row in zip(EDITS, ours, plain, strict=True):
        yield [*row, "does not apply"]


def _run(box: Sandbox, folder: Path, *, plain: bool) -> Iterator[str]:
    stack, config = OwnerStack(box, folder), {"service": _service()}

    def up(**edits: Json) -> str:
        config.update(edits)
        if plain:
            stack.program(PLAIN)
            crs = [_plain(key, value | {"namespace": stack.namespace}) for key, value in config.items()]
            (folder / "crs.json").write_text(json.dumps(crs))
        running = stack.start_up(None if plain else config)
        running.communicate()
        time.sleep(SECONDS_TO_REACT)
        return "red" if running.returncode else "green"

    def set_up(**edits: Json) -> None:
        if up(**edits) != "green":
            raise RuntimeError("an `up` failed before the edit")

    set_up()
    job = {"name": "etl", "entrypoint": "echo one", "on_cluster": stack.clusters()[0]}
    set_up(job=job)
    first = stack.get("rayjobs", "etl")["status"]["jobId"]
    outcome = up(job=job | {"entrypoint": "echo two"})
    has_run = stack.get("rayjobs", "etl")["status"]["jobId"] != first
    yield f"{outcome}; it {'runs' if has_run else 'never runs'}"

    outcome = up(service=_service(workers=1))
    yield f"{outcome}; {len(stack.pods('cpu'))} of 1 workers"

    outcome = up(service=_service(workers=1, import_path="helo:build"))
    state = dig(
        stack.get("rayservices", "hello"), "status", "activeServiceStatus", "applicationStatuses", "hello"
    )
    yield f"{outcome}; `{state['status']}`"
    stack.clean_up()


def _service(workers: int = 0, import_path: str = "hello:build") -> Json:
    shipped: Json = dict(read_stack(str(CHECKOUT / "stacks/Pulumi.service.yaml"), "service").cluster)
    application = shipped["serve_config"]["applications"][0] | {"import_path": import_path}
    group = {"name": "cpu", "cpu": 1, "memory": "2Gi", "replicas": workers}
    cluster = shipped["cluster"] | {"worker_groups": [group]}
    return {"name": "hello", "serve_config": {"applications": [application]}, "cluster": cluster}


def _plain(key: str, config: Json) -> Json:
    cr = BY_KEY[key].render(config, key, None).cr
    cr["metadata"]["annotations"] = {"pulumi.com/waitFor": WAIT_FOR[key], "pulumi.com/patchForce": "true"}
    return cr
