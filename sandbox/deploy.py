"""`pulumi up` for one of the checkout's stacks, on a copy that keeps the checkout clean."""

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path
from typing import Any

from pulumi_kuberay.cli.loading import render_stack
from pulumi_kuberay.files import read_stacks
from pulumi_kuberay.kinds.registry import AnyRendered
from sandbox import foreground
from sandbox.box import Sandbox
from sandbox.errors import SandboxError


def stack_file(checkout: Path, stack: str) -> Path:
    files = {path.stem.removeprefix("Pulumi."): path for path in checkout.glob("stacks/Pulumi.*.yaml")}
    if stack not in files:
        raise SandboxError(f"There is no stack {stack!r}. The stacks are: {', '.join(sorted(files))}.")
    return files[stack]


def copy_project(checkout: Path, source: Path, project: Path) -> None:
    """Copy the program and one stack's config, set to run on this interpreter."""
    (project / "stacks").mkdir(parents=True, exist_ok=True)
    shutil.copy(checkout / "__main__.py", project)

    # With no virtualenv of its own, Pulumi runs $PULUMI_PYTHON_CMD and installs nothing.
    # The rest stays as text, since PyYAML would read some values of the layers otherwise than Pulumi does.
    manifest = re.sub(r"(?m)^runtime:.*\n(?:[ \t].*\n)*", "", (checkout / "Pulumi.yaml").read_text() + "\n")
    (project / "Pulumi.yaml").write_text(f"{manifest}runtime: python\n")

    # Pulumi wrote its salt into the last copy, and the stack's secrets depend on it.
    copy, text = project / "stacks" / source.name, source.read_text()
    if copy.exists() and "encryptionsalt:" not in text:
        salt = [line for line in copy.read_text().splitlines() if line.startswith("encryptionsalt:")]
        text = "\n".join([text, *salt, ""])
    copy.write_text(text)


def declared(file: Path) -> list[AnyRendered]:
    """The stack's cluster, job and service. A malformed file is for Pulumi to report."""
    try:
        return [render_stack(each)[0] for each in read_stacks(str(file))]
    except ValueError:
        return []


def needs_real_ray(file: Path) -> bool:
    """On simulated pods no job succeeds, and no service answers."""
    return any(each.cr["kind"] != "RayCluster" for each in declared(file))


def needs_karpenter(file: Path) -> bool:
    return any(each["kind"] == "NodePool" for rendered in declared(file) for each in rendered.companions)


def expected_namespaces(file: Path) -> set[str]:
    """The namespaces that the stack uses and does not make."""
    objects = [each for rendered in declared(file) for each in rendered.objects]
    made = {each["metadata"]["name"] for each in objects if each["kind"] == "Namespace"}
    return {name for each in objects if (name := each["metadata"].get("namespace"))} - made


def deploy(box: Sandbox, checkout: Path, file: Path, *, disposable: bool = False) -> dict[str, Any]:
    """Deploy the stack that `file` configures, show its status, and return its outputs.

    Ctrl-C leaves the stack fit for another run, unless it is `disposable`: then it stops at once.
    """
    box.up()
    project = box.state.root / "project"
    copy_project(checkout, file, project)
    for namespace in expected_namespaces(file):
        box.api.create_missing([{"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": namespace}}])

    env = os.environ | box.env

    def run(*argv: str) -> None:
        foreground.run(argv, project, env, disposable=disposable)

    run("pulumi", "stack", "select", "--create", file.stem.removeprefix("Pulumi."))
    run("pulumi", "up", "--yes", "--skip-preview")
    printed = subprocess.check_output(["pulumi", "stack", "output", "--json"], cwd=project, env=env)
    outputs: dict[str, Any] = json.loads(printed)
    for kind, own in {
        "cluster": outputs,
        "service": outputs.get("service"),
        "job": outputs.get("job"),
    }.items():
        if own and "name" in own:
            run(
                sys.executable,
                "-m",
                "pulumi_kuberay",
                "status",
                f"--kind={kind}",
                f"{own['namespace']}/{own['name']}",
            )
    return outputs
