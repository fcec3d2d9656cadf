"""The manual's shell steps, as written. test_guides.py has the walk and the guides."""

import os
import select
import shutil
import subprocess
import sys

import pytest
import yaml

from tests.e2e.harness import PRELUDE, cluster, elastic, end, group
from tests.support.docs import CHECKOUT, block, blocks


def files_of(folder):
    listed = subprocess.check_output(["git", "ls-files", "-coz", "--exclude-standard"], cwd=folder, text=True)
    return {name: (folder / name).read_bytes() for name in listed.split("\0") if (folder / name).is_file()}


@pytest.fixture
def local(tmp_path):
    """Runs a script in the checkout, where the default sandbox is one of this test's own."""
    env = os.environ | {"SANDBOX_DIR": str(tmp_path), "PATH": f"{sys.prefix}/bin:{os.environ['PATH']}"}

    def run(script):
        return subprocess.check_output(["bash", "-euc", script], cwd=CHECKOUT, env=env, text=True)

    yield run
    run("make down")


@pytest.mark.ci
def test_make_up_shows_the_readmes_status_and_leaves_the_checkout_clean(local):
    before = files_of(CHECKOUT)
    assert block("README.md", "text", "ray/dev") in local("make up")
    assert files_of(CHECKOUT) == before


def test_the_sandboxs_first_steps(local):
    assert "tpu-v6e-4x4" in local(block("docs/sandbox.md", "sh", "sandbox env"))


def test_the_sandbox_in_a_test(tmp_path):
    exec(block("docs/sandbox.md", "python", "Sandbox"), module := {})
    module["test_the_api_server_is_ready"](tmp_path)
    assert "kubectl" in (tmp_path / "logs/audit.log").read_text()


def test_plain_pulumi_up_installs_the_requirements_in_a_fresh_checkout(new_stack):
    stack = new_stack(env={})  # As users run it, with no shortcuts.
    for name in files_of(CHECKOUT):
        (stack.directory / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(CHECKOUT / name, stack.directory / name)
    context = stack.run("kubectl", "config", "current-context").strip()
    stack.env["PULUMI_SKIP_CONFIRMATIONS"] = "true"
    stack.shell(block("docs/getting-started.md", "sh", "stack init").replace("my-cluster", context))
    stack.namespace = stack.outputs()["namespace"]

    assert "l4: ready" in stack.shell(block("docs/getting-started.md", "sh", "status"))
    stack.destroy()


@pytest.mark.ci
def test_the_plan_is_what_a_preview_prints(stack):
    before, after = (yaml.safe_load(text) for text in blocks("docs/concepts/updates.md", "yaml")[:2])
    stack.up(before | {"create_namespace": True})
    printed = stack.preview(after | {"create_namespace": True})
    for line in block("docs/concepts/updates.md", "text", "ml/train").splitlines():
        assert line in printed


def test_leaving_touches_no_pod_and_keeps_what_depends_on_the_cluster(stack):
    dependent = 'k8s.core.v1.ConfigMap("d", metadata={"name": "d", "namespace": %s})'
    declared = 'c = RayCluster.from_config("c", opts=%s, overrides={"env": {"A": {"config_secret": "t"}}})\n'
    stack.pulumi("config", "set", "--secret", "t", "hunter2")
    stack.program(PRELUDE + declared % None + dependent % "c.namespace")
    stack.up(cluster(elastic("g", num_of_hosts=2, min_replicas=1, slice_dns=True), autoscaler=True))
    stack.autoscale("g", 2)
    stack.await_pods("g", 4)

    def objects():
        return {
            each["metadata"]["uid"] for kind in ("pods", "secrets", "configmaps") for each in stack.list(kind)
        }

    before = objects()
    stack.program(PRELUDE + declared % "ResourceOptions(retain_on_delete=True)" + dependent % "c.namespace")
    stack.up()
    stack.program(PRELUDE + dependent % 'config["namespace"]')
    stack.up()
    stack.shell(
        block("docs/guides/leave.md", "sh", "kubectl apply").replace("ml/train", f"{stack.namespace}/c")
    )
    assert objects() == before
    stack.assert_converged()


def test_status_follows_the_cluster(stack):
    stack.up(cluster(group("g", pod_annotations={"sandbox/ready-delay": "2s"})))
    argv = [sys.executable, "-m", "pulumi_kuberay", "status", f"{stack.namespace}/c", "--watch", "--json"]
    watching = subprocess.Popen(argv, env=stack.env, stdout=subprocess.PIPE, bufsize=0)

    def await_state(state):
        while select.select([watching.stdout], [], [], 60)[0]:
            if yaml.safe_load(watching.stdout.readline())["state"] == state:
                return True
        return False

    try:
        assert await_state("ready")
        stack.delete("pods", stack.pods("g")[0].name)
        assert await_state("pending")
        assert await_state("ready")
    finally:
        end(watching)
