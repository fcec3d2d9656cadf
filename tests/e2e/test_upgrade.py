"""A stack that a release deployed goes on under today's code. No pod restarts for that, and no job reruns."""

import pytest

from pulumi_kuberay.manifest.normalise import normalise
from tests.e2e.harness import IMAGE, NEW_IMAGE, cluster, elastic, end, eventually, group, planned
from tests.e2e.real_ray import ONE_AT_A_TIME, PATIENCE, WAIT, real_sandbox
from tests.e2e.release import COMMITS
from tests.e2e.test_real_services import answer, service
from tests.e2e.workloads import HEAD_ONLY, owner_stack

TWO_MORE_JOBS = """
kuberay.RayJob("gone", {on_it!r} | dict(entrypoint="true", wait={wait!r}))
kuberay.RayJob("running", {on_it!r} | dict(entrypoint="sleep 3600", wait={wait!r} | dict(until="running")))
"""


def companions(stack):
    return {each["metadata"]["uid"] for each in stack.list("services") + stack.list("secrets")}


@pytest.mark.ci
def test_a_released_stack_keeps_its_pods_and_its_next_edit_touches_one_group(stack, release):
    def config(image):
        slices = elastic("slices", min_replicas=1, max_replicas=2, num_of_hosts=2, slice_dns=True)
        reader = group("reader", env={"TOKEN": {"config_secret": "token"}})
        return cluster(slices, reader, group("edited", image=image), autoscaler=True, create_namespace=True)

    stack.pulumi("config", "set", "--secret", "token", "hunter2")
    with release.running(stack):
        stack.up(config(IMAGE))
    stack.autoscale("slices", 2)
    stack.await_pods("slices", 4)
    kept = stack.uids("head", "slices", "reader"), companions(stack)

    # The one change is that the slices' pods get the annotations that keep node autoscalers away.
    pods = stack.uids()
    assert "evictable becomes false on 4 pods, in place" in stack.up(None)
    assert stack.uids() == pods
    with stack.untouched():
        stack.assert_settled()
        stack.up(None, "--refresh", "--expect-no-changes")

    assert planned(stack.up(config(NEW_IMAGE))) == {"restart": 1, "stop": 0, "start": 0}
    assert (stack.uids("head", "slices", "reader"), companions(stack)) == kept
    stack.assert_converged()


def test_a_rollout_that_the_release_left_halfway_is_finished(stack, release):
    def config(image):
        slow = {"sandbox/ready-delay": "2s"}
        return cluster(group("g", replicas=3, num_of_hosts=2, image=image, pod_annotations=slow), group("h"))

    def renewed():
        return {pod.uid for pod in stack.pods("g") if pod.image == NEW_IMAGE}

    with release.running(stack):
        stack.up(config(IMAGE))
        running = stack.start_up(config(NEW_IMAGE))
        eventually(lambda: len(renewed()) == 2)
        end(running)
    stack.unlock()
    kept = stack.uids("head", "h") | renewed()

    assert planned(stack.up())["restart"] == 4
    assert kept < stack.uids()
    assert len(renewed()) == 6
    stack.assert_converged()
    stack.assert_settled()


def test_a_group_that_the_release_was_emptying_gets_its_count_back(stack, release):
    goes, stays = elastic("goes", pod_annotations={"sandbox/delete-delay": "4s"}), group("stays")
    with release.running(stack):
        stack.up(cluster(goes, stays, autoscaler=True))
        stack.autoscale("goes", 3)
        stack.await_pods("goes", 3)
        running = stack.start_up(cluster(stays, autoscaler=True))
        eventually(lambda: stack.groups()["goes"]["maxReplicas"] == 0)
        end(running)
    stack.unlock()
    kept = stack.uids("head", "stays")

    stack.up(cluster(goes, stays, autoscaler=True))
    stack.await_pods("goes", 3)
    assert stack.uids("head", "stays") == kept
    stack.assert_settled()


@ONE_AT_A_TIME
@pytest.mark.parametrize("release", COMMITS[1:], indirect=True)
def test_released_jobs_do_not_run_again_and_a_released_service_stays_up(release, tmp_path_factory, quick_env):
    def workloads():
        found = stack.list("rayjobs") + stack.list("rayservices")
        # The operator spells out empty fields, which the next write takes away again.
        return {
            each["metadata"]["name"]: (each["metadata"]["uid"], normalise(each["spec"])) for each in found
        }

    job = {"name": "ended", "entrypoint": "true", "cluster": HEAD_ONLY, "wait": WAIT}
    with real_sandbox(tmp_path_factory) as box, owner_stack(box, tmp_path_factory, quick_env) as stack:
        with release.running(stack):
            config = service() | {"job": job}
            del config["service"]["cluster_deletion_delay_seconds"]  # The release lacks that key.
            stack.up(config)
            on_it = {"namespace": stack.namespace, "on_cluster": stack.outputs()["service"]["active_cluster"]}
            program = (stack.directory / "__main__.py").read_text() + TWO_MORE_JOBS.format(
                on_it=on_it, wait=WAIT
            )
            stack.program(program)
            stack.up()
        stack.program(program)
        stack.delete("rayjobs", "gone")
        eventually(
            lambda: workloads().keys() == {"hello", "ended", "running"} and len(stack.pods()) == 1, PATIENCE
        )
        before = workloads()

        # The one write spells out KubeRay's default strategy, and Pulumi forgets the RayJob that has gone.
        pods = stack.uids()
        assert "hello: in place; no pod is touched" in stack.up()
        before["hello"][1]["upgradeStrategy"] = {"type": "NewCluster"}
        with stack.untouched():
            stack.assert_settled()
            stack.up(None, "--refresh", "--expect-no-changes")
        assert stack.uids() == pods
        assert workloads() == before
        assert stack.get("rayjobs", "running")["status"]["jobStatus"] == "RUNNING"
        assert (answer(stack), stack.restarts()) == ("Hello", 0)
