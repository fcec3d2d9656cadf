"""The first walk and the guides, as written. tests/mocks/test_manual.py has those that need no cluster."""

import os
import re
import subprocess
import sys

import pytest
import yaml

from tests.e2e.harness import eventually
from tests.e2e.reader import follow, steps
from tests.support.docs import CHECKOUT, block

WALK = steps("docs/first-walk.md")
FILES = dict(re.findall(r"cat > (\S+) <<EOF\n(.*?)^EOF", WALK[1][0], re.MULTILINE | re.DOTALL))


@pytest.mark.parametrize(
    "part", [pytest.param(WALK[:-1], id="cluster", marks=pytest.mark.ci), pytest.param(WALK[-1:], id="job")]
)
def test_the_first_walk(part, tmp_path):
    env = os.environ | {"SANDBOX_DIR": str(tmp_path / "sandbox"), "TMPDIR": str(tmp_path)}
    try:
        follow(part, CHECKOUT, env)
    finally:
        subprocess.run(["make", "down"], cwd=CHECKOUT, env=env, check=True)


@pytest.fixture
def prod(new_stack):
    """The walk's project, as the stack `prod`, in a namespace of its own."""
    stack = new_stack(name="prod")
    stack.cluster_name = "train"
    stack.program(FILES["__main__.py"])
    stack.env |= {"PATH": f"{sys.prefix}/bin:{stack.env['PATH']}", "PULUMI_OPTION_SKIP_PREVIEW": "true"}
    return stack


def deploy(stack):
    config = yaml.safe_load(FILES["Pulumi.walk.yaml"])["config"]["ml:cluster"]
    stack.up(config | {"name": "train", "namespace": stack.namespace, "wait": {"timeout_seconds": 60}})


def read(stack, guide, *places):
    """Follow a guide, or some of its steps. Its `ml` names our project, or else our namespace."""

    def ours(text):
        return re.sub(r"\bml\b", stack.namespace, re.sub(r"\bml(?=/old|::)", "kuberay", text))

    found = [(ours(commands), ours(shown)) for commands, shown in steps(f"docs/guides/{guide}.md")]
    follow([found[place] for place in places] or found, stack.directory, stack.env)
    stack.assert_converged()


def test_a_repair_and_a_rollback_spare_the_pods_that_had_no_edit(prod):
    deploy(prod)
    before = prod.uids()
    read(prod, "repair-drift")
    assert prod.uids() == before

    prod.pulumi("config", "set", "--path", "cluster.worker_groups.cpu.image", "example.com/crash-loop:1")
    prod.up(fails=True)
    read(prod, "roll-back")
    assert len(before - prod.uids()) == 1


def test_status_remembers_a_rollout_that_timed_out(prod):
    deploy(prod)
    prod.pulumi("config", "set", "--path", "cluster.worker_groups.cpu.image", "example.com/never-ready:1")
    prod.pulumi("config", "set", "--path", "cluster.wait.timeout_seconds", "5")
    prod.up(fails=True)
    assert prod.status()["why"].startswith("the last update gave up: no progress for 5 seconds")


def test_a_group_that_drains_rolls_under_its_tasks(prod):
    deploy(prod)
    others = prod.uids("head", "gpu")
    read(prod, "roll-under-load")
    prod.mark_busy(prod.pods("cpu")[0], "task")
    drained = prod.uids("cpu")
    prod.pulumi("config", "set", "--path", "cluster.worker_groups.cpu.restart_token", "again")
    prod.up()
    assert (prod.uids("cpu") & drained, prod.uids("head", "gpu")) == (set(), others)


def test_new_secrets_and_hardware_leave_the_other_groups_alone(prod):
    deploy(prod)
    others = prod.uids("head", "cpu")
    read(prod, "rotate-a-secret")
    (secret,) = (each for each in prod.list("secrets") if "-env-" in each["metadata"]["name"])
    assert list(secret["data"].values()) == ["c2Vjb25kLXZhbHVl"]  # second-value
    read(prod, "change-hardware")
    assert (prod.slice_sizes("pairs"), prod.pods("gpu"), prod.uids("head", "cpu")) == ([2], [], others)


def test_a_night_and_an_upgrade_restart_every_pod(prod):
    deploy(prod)
    evening = prod.uids()
    read(prod, "scale-down-at-night")
    assert (len(prod.uids()), prod.uids() & evening) == (5, set())
    read(prod, "upgrade-ray")
    assert all(":2.61.0" in pod.image for pod in prod.pods())


def test_moving_between_stacks_and_leaving_touch_no_pod(prod):
    deploy(prod)
    uids = prod.uids()
    read(prod, "move-between-stacks")
    prod.pulumi("destroy", "--yes", "--stack", "prod")
    for program in (block("docs/guides/leave.md", "python", "retain_on_delete"), ""):
        prod.program(program)
        prod.up()
    read(prod, "leave")
    assert prod.uids() == uids


@pytest.mark.parametrize(("place", "owner"), list(enumerate(["kubectl", "helm", "CustomResource"], 1)))
def test_moving_in_touches_no_pod(prod, place, owner):
    template = {"spec": {"containers": [{"name": "ray", "image": "rayproject/ray:2.61.0"}]}}
    pods = {"rayStartParams": {}, "template": template}
    metadata = {"name": "train", "namespace": prod.namespace}
    spec = {"headGroupSpec": pods, "workerGroupSpecs": [pods | {"groupName": "cpu", "replicas": 2}]}
    manifest = {"apiVersion": "ray.io/v1", "kind": "RayCluster", "metadata": metadata, "spec": spec}
    if owner == "kubectl":
        prod.run("kubectl", "apply", "-f", "-", text=yaml.safe_dump(manifest))
    elif owner == "helm":
        (chart := prod.directory / "chart").joinpath("templates").mkdir(parents=True)
        (chart / "Chart.yaml").write_text("apiVersion: v2\nname: ray-cluster\nversion: 1.0.0\n")
        (chart / "templates/cluster.yaml").write_text(yaml.safe_dump(manifest))
        prod.env["HOME"] = str(prod.directory)
        prod.run("helm", "install", "train", str(chart), "-n", prod.namespace)
    else:
        arguments = ", ".join(map(repr, ["train", "ray.io/v1", "RayCluster", spec, metadata]))
        prod.program(f"import pulumi_kubernetes as k8s\nk8s.apiextensions.CustomResource({arguments})")
        prod.pulumi("stack", "init", "old")
        prod.up()
        prod.program(FILES["__main__.py"])
        prod.pulumi("stack", "select", "prod")
    eventually(lambda: [pod.ready for pod in prod.pods()] == [True] * 3)
    uids = prod.uids()

    read(prod, "move-in", 0, place, 4)
    assert prod.uids() == uids
