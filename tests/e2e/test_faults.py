"""Nothing is lost, and the next `up` finishes the job."""

import base64
import itertools
import json
import os
import signal
import time

import pytest

from tests.e2e.harness import (
    IMAGE,
    NEW_IMAGE,
    cluster,
    descendants,
    end,
    eventually,
    group,
    kill,
    ready_slices,
)
from tests.e2e.proxy import Proxy

SLOW = {"sandbox/ready-delay": "1s", "sandbox/delete-delay": "1s"}


def config(image=IMAGE, **keys):
    slices = group("g", replicas=3, num_of_hosts=2, image=image, pod_annotations=SLOW)
    return cluster(slices, group("other", slice_dns=True), **keys)


def images(stack):
    return [pod.image for pod in stack.pods("g")]


def forget(stack, *types):
    """Make the state that of a run which was killed after a write, but before it could record it."""
    state = json.loads(stack.pulumi("stack", "export"))
    resources = state["deployment"]["resources"]
    resources[:] = [r for r in resources if r["type"] not in types and not r["urn"].endswith("-rollout")]
    (stack.directory / "state.json").write_text(json.dumps(state))
    stack.pulumi("stack", "import", "--file", "state.json")


@pytest.mark.ci
def test_kill_during_create_update_and_destroy(stack):
    def interrupt(process, moment):
        eventually(moment)
        end(process)
        stack.unlock()

    interrupt(stack.start_up(config()), lambda: stack.list("services"))
    interrupt(stack.start_up(), lambda: stack.list("rayclusters"))
    stack.up()
    stack.assert_converged()
    untouched = stack.uids("head", "other")

    with stack.watching() as history:
        interrupt(stack.start_up(config(NEW_IMAGE)), lambda: NEW_IMAGE in json.dumps(stack.groups()))
        interrupt(
            stack.start_up(), lambda: any("deletionTimestamp" in pod["metadata"] for pod in stack.pods())
        )
        interrupt(stack.start_up(), lambda: images(stack).count(NEW_IMAGE) >= 4)
        stack.up()
    assert min(ready_slices(pods, "g", 2) for pods in history) == 2
    assert len({pod.uid for pods in history for pod in pods if pod.image == NEW_IMAGE}) == 6
    assert stack.uids("head", "other") == untouched
    stack.assert_converged()
    stack.assert_settled()

    interrupt(
        stack.start("destroy", "--yes", "--skip-preview"),
        lambda: "deletionTimestamp" in stack.cr()["metadata"],
    )
    stack.destroy()
    assert stack.pods() == stack.list("services") == stack.list("rayclusters") == []


def test_a_cluster_that_was_written_but_never_recorded_is_ours(stack):
    stack.up(config(autoscaler=True))
    uids = stack.uids()
    forget(stack, "kubernetes:ray.io/v1:RayCluster", "kubernetes:core/v1:Service")

    stack.up()
    assert stack.uids() == uids
    stack.assert_settled()
    stack.up(cluster(group("other", slice_dns=True), autoscaler=True))
    assert list(stack.groups()) == ["other"]
    stack.destroy()
    assert stack.pods() == stack.list("services") == []


def test_companions_that_were_written_but_never_recorded_are_imported(stack):
    def declared(hosts):
        return cluster(group("g", slice_dns=True, num_of_hosts=hosts, env={"T": {"config_secret": "t"}}))

    stack.pulumi("config", "set", "--secret", "t", "hunter2")
    stack.up(declared(1))
    stack.delete("rayclusters", "c")
    eventually(lambda: not stack.pods())
    forget(
        stack,
        *(f"kubernetes:{kind}" for kind in ("ray.io/v1:RayCluster", "core/v1:Service", "core/v1:Secret")),
    )

    assert "2 imported" in stack.up()
    stack.assert_settled()
    state = stack.pulumi("stack", "export")
    assert "hunter2" not in state
    assert base64.b64encode(b"hunter2").decode() not in state

    stack.up(declared(2))
    assert "ray.io/replica-host-index" in stack.api.get(stack.path("services", "c-g-0-0"))["spec"]["selector"]
    stack.assert_settled()


def test_a_program_that_outlives_its_cli_stops_rolling(stack):
    stack.up(config())
    running = stack.start_up(config(NEW_IMAGE))
    eventually(lambda: any("deletionTimestamp" in pod["metadata"] for pod in stack.pods()))
    left_behind = descendants(running.pid)
    try:
        kill([running.pid])
        eventually(lambda: sum(pod.ready and pod.image == NEW_IMAGE for pod in stack.pods()) == 2)
        time.sleep(3)  # Enough for it to take the next slice down, if it were going to.
        assert sum(pod.ready and pod.image == IMAGE for pod in stack.pods("g")) == 4
    finally:
        kill(left_behind)


def test_ctrl_c(stack):
    stack.up(config())
    running = stack.start_up(config("example.com/never-ready:1", wait={"timeout_seconds": 3000}))
    eventually(lambda: "example.com/never-ready:1" in images(stack))
    for _ in range(2):
        os.killpg(running.pid, signal.SIGINT)
        time.sleep(0.5)
    stack.finish(running, fails=True)
    survivors = {pod.uid for pod in stack.pods() if pod.ready}
    assert len(survivors) == 6

    stack.unlock()
    stack.up(config())
    assert survivors < stack.uids()
    stack.assert_converged()


@pytest.mark.parametrize("process", ["operator", "apiserver"])
def test_a_rollout_outlasts_a_restart(stack, sandbox, process):
    stack.up(config())
    untouched = stack.uids("head", "other")
    running = stack.start_up(config(NEW_IMAGE, wait={"timeout_seconds": 180}))
    eventually(lambda: NEW_IMAGE in images(stack))
    sandbox.restart(process)
    stack.finish(running)
    assert images(stack) == [NEW_IMAGE] * 6
    assert stack.uids("head", "other") == untouched
    stack.assert_converged()


def test_a_rollout_outlasts_429_5xx_and_expired_watches(stack, sandbox):
    replies = {
        True: itertools.cycle([None, 410, None, 503]),
        False: itertools.cycle([429, None, 500, None, None, 503, None]),
    }
    with Proxy(sandbox, stack.directory / "kubeconfig") as proxy:
        stack.env["KUBECONFIG"] = str(proxy.kubeconfig)
        stack.up(config())
        proxy.spoil = lambda _, path, agent: (
            next(replies["watch=true" in path]) if agent == "pulumi-kuberay" else None
        )
        with stack.watching() as history:
            stack.up(config(NEW_IMAGE))
        assert proxy.spoiled.keys() == {410, 429, 500, 503}
        assert min(ready_slices(pods, "g", 2) for pods in history) == 2
        assert images(stack) == [NEW_IMAGE] * 6

        # The provider's own write fails, after the gate has let it through.
        proxy.spoil = lambda method, path, agent: (
            500 if method == "PATCH" and agent != "pulumi-kuberay" else None
        )
        stack.up(config(), fails=True)
        proxy.spoil = lambda *_: None
        assert "6 pods restart" in stack.up()
    assert images(stack) == [IMAGE] * 6


def test_a_cluster_deleted_by_hand_asks_for_a_refresh(stack):
    stack.up(cluster(group("g")))
    stack.delete("rayclusters", "c")
    eventually(lambda: not stack.pods())
    assert "pulumi up --refresh" in stack.up(fails=True)
    assert "pulumi up --refresh" in stack.up(cluster(group("g", replicas=2)), fails=True)
    stack.up(None, "--refresh")
    stack.assert_converged()
    stack.assert_settled()


def test_a_destroy_that_hangs_names_the_finalizer(stack):
    stack.up(cluster(wait={"timeout_seconds": 5}))
    stack.patch("rayclusters", "c", {"metadata": {"finalizers": ["example.com/hold"]}})
    assert "example.com/hold" in stack.destroy(fails=True)
    assert "example.com/hold" in stack.up(fails=True)
    stack.patch("rayclusters", "c", {"metadata": {"finalizers": None}})
    stack.destroy()
    assert stack.list("rayclusters") == []


def test_a_new_provider_for_the_same_server_at_another_address_changes_nothing(stack, sandbox):
    stack.program("""
import os
import pulumi
import pulumi_kubernetes as k8s
from pulumi_kuberay import RayCluster

provider = k8s.Provider("k8s", kubeconfig=open(os.environ["KUBECONFIG"]).read())
RayCluster.from_config("c", opts=pulumi.ResourceOptions(provider=provider))
""")
    stack.up(config())
    before = stack.uids(), {service["metadata"]["uid"] for service in stack.list("services")}
    with Proxy(sandbox, stack.directory / "kubeconfig") as proxy:
        stack.env["KUBECONFIG"] = str(proxy.kubeconfig)
        assert "the next one goes through" in stack.preview()
        stack.up(fails=True)
        stack.up()
        assert (stack.uids(), {service["metadata"]["uid"] for service in stack.list("services")}) == before
        stack.assert_converged()
        stack.assert_settled()


def test_a_move_that_fails_leaves_the_cluster_and_its_counts(stack):
    home = stack.namespace
    base = cluster(group("g", min_replicas=0, max_replicas=4), autoscaler=True, update={"allow": "all"})
    stack.up(base)
    stack.autoscale("g", 3)
    stack.await_pods("g", 3)
    uids = stack.uids()
    assert "namespace: typo does not exist" in stack.up(base | {"namespace": "typo"}, fails=True)

    # Only the gate runs, as if the CLI were killed right after it.
    moved = base | {"namespace": home, "name": "d"}
    assert "skipped a step" in stack.up(moved, "--target", "**::test-gate", fails=True)
    assert "no pod is touched" in stack.up(base | {"labels": {"edited": "yes"}, "update": {"allow": "none"}})
    assert (stack.uids(), stack.groups()["g"]["replicas"]) == (uids, 3)


def test_a_cluster_that_was_swapped_for_anothers_is_left_alone(stack, new_stack):
    stack.up(cluster(group("g")))
    stack.delete("rayclusters", "c")
    eventually(lambda: not stack.pods())
    new_stack(name="other").up(cluster(group("h"), namespace=stack.namespace))
    uids = stack.uids()
    assert "did not make it" in stack.up(cluster(group("g", image=NEW_IMAGE)), fails=True)
    assert stack.uids() == uids
