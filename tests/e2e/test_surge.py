"""`max_surge` and `drain_seconds` on the real operator."""

import pytest

from tests.e2e.harness import (
    IMAGE,
    NEW_IMAGE,
    UNCHECKED,
    cluster,
    end,
    eventually,
    group,
    planned,
    ready_slices,
)

SLOW = {"sandbox/ready-delay": "2s", "sandbox/delete-delay": "2s"}
SURGE = {"max_surge": 1}


def counts(stack):
    return {name: (g["minReplicas"], g["replicas"], g["maxReplicas"]) for name, g in stack.groups().items()}


def assert_surged(history, name, slices, hosts):
    """The group was never short of a slice and never had two to spare, and each successor was made once."""
    own = [[pod for pod in pods if pod.group == name] for pods in history]
    assert min(ready_slices(pods, name, hosts) for pods in own) == slices
    assert max(map(len, own)) == (slices + 1) * hosts
    assert len({pod.uid for pods in own for pod in pods}) == 2 * slices * hosts


@pytest.mark.ci
def test_a_successor_is_ready_before_its_slice_goes_and_a_bad_image_costs_no_pod(stack):
    def config(image):
        return cluster(
            group("fixed", replicas=2, image=image),
            group("elastic", min_replicas=1, max_replicas=3, image=image),
            group("slices", replicas=2, num_of_hosts=2, image=image),
            autoscaler=True,
            update=SURGE,
        )

    stack.up(config(IMAGE))
    stack.autoscale("elastic", 2)
    stack.await_pods("elastic", 2)
    before, uids, head = counts(stack), stack.uids(), stack.uids("head")

    assert "cannot pull the image" in stack.up(
        config("example.com/no-such-image:1"), fails=True, env=UNCHECKED
    )
    assert counts(stack) == before
    eventually(lambda: stack.uids() == uids)

    with stack.watching() as history:
        output = stack.up(config(NEW_IMAGE))
    assert planned(output) == {"restart": 8, "stop": 0, "start": 0}
    assert "1 extra slice first" in output
    for name, hosts in (("fixed", 1), ("elastic", 1), ("slices", 2)):
        assert_surged(history, name, 2, hosts)
    assert (counts(stack), stack.uids() & uids) == (before, head)
    stack.assert_converged()
    stack.assert_settled()


@pytest.mark.parametrize("autoscaler", [False, True], ids=["fixed", "autoscaled"])
def test_a_surge_that_is_killed_at_each_step_is_finished_by_the_next_up(stack, autoscaler):
    def config(image):
        size = {"min_replicas": 1, "max_replicas": 4} if autoscaler else {"replicas": 3}
        slices = group("g", num_of_hosts=2, image=image, pod_annotations=SLOW, **size)
        return cluster(slices, autoscaler=autoscaler, update=SURGE)

    def kill_at(replicas):
        process = stack.start_up(config(NEW_IMAGE))
        eventually(lambda: stack.groups()["g"]["replicas"] == replicas)
        end(process)
        stack.unlock()

    stack.up(config(IMAGE))
    if autoscaler:
        stack.autoscale("g", 3)
        stack.await_pods("g", 6)
    before, head = counts(stack), stack.uids("head")

    with stack.watching() as history:
        kill_at(4)  # The counts are raised.
        kill_at(3)  # They are lowered, and the first slice is named.
        kill_at(4)
        stack.await_pods("g", 8)  # The successor is ready, and no update is there to see it.
        stack.up()
    assert_surged(history, "g", 3, 2)
    assert (counts(stack), stack.uids("head")) == (before, head)
    stack.assert_converged()
    stack.assert_settled()


def test_time_spent_draining_is_no_lack_of_progress(stack):
    def config(image, timeout):
        slow = group("g", image=image, pod_annotations={"sandbox/delete-delay": "16s"})
        return cluster(slow, update={"drain_seconds": 60}, wait={"timeout_seconds": timeout})

    stack.up(config(IMAGE, 60))
    uids = stack.uids("g")
    stack.up(config(NEW_IMAGE, 8))
    assert not stack.uids("g") & uids
    stack.assert_converged()
