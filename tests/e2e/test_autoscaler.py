"""Life beside an autoscaler, whose patches these tests send themselves."""

import pytest

from tests.e2e.harness import NEW_IMAGE, UNCHECKED, cluster, end, eventually, group, planned, ready_slices


def elastic(name, **keys):
    return group(name, **{"min_replicas": 0, "max_replicas": 5} | keys)


def autoscaled(*groups, **keys):
    return cluster(*groups, autoscaler=True, **keys)


def counts(stack):
    return {name: each["replicas"] for name, each in stack.groups().items()}


@pytest.mark.ci
def test_its_counts_survive_every_edit_and_never_show_as_a_diff(stack):
    a, b, c = elastic("a"), elastic("b", num_of_hosts=2), elastic("c", replicas=1)
    stack.up(autoscaled(a, b, c))
    for name, replicas, pods in (("a", 1, 1), ("b", 3, 6), ("c", 4, 4)):
        stack.autoscale(name, replicas)
        stack.await_pods(name, pods)
    untouched = stack.uids("head", "b", "c")
    stack.assert_settled()
    stack.up(None, "--refresh", "--expect-no-changes")
    stack.assert_settled()

    stack.up(autoscaled(a, b, c, annotations={"edited": "yes"}))
    assert counts(stack) == {"a": 1, "b": 3, "c": 4}

    output = stack.up(autoscaled(elastic("new"), c | {"replicas": 2}, b))
    assert "replicas: 2 is only the first count of an autoscaled group, which stays at 4" in output
    assert list(counts(stack).items()) == [("b", 3), ("c", 4), ("new", 0)]
    assert stack.uids() == untouched

    lowest = {pod.uid for pod in stack.pods() if pod.group == "head" or pod.index < 2}
    output = stack.up(
        autoscaled(b | {"max_replicas": 2}, c | {"max_replicas": 2}, elastic("new", min_replicas=1))
    )
    assert planned(output) == {"restart": 0, "stop": 4, "start": 1}
    assert stack.uids("head", "b", "c") == lowest
    stack.assert_converged()
    stack.assert_settled("--refresh")


def test_its_pending_deletions_survive_an_edit(stack, sandbox):
    stack.up(autoscaled(elastic("g", min_replicas=1, replicas=3)))
    stack.await_pods("g", 3)
    victim = stack.pods("g")[0]
    sandbox.stop("operator")
    try:
        stack.autoscale("g", 2, delete=[victim.name])
        stack.up(autoscaled(elastic("g", min_replicas=1, replicas=3), labels={"edited": "yes"}))
        assert stack.groups()["g"]["scaleStrategy"]["workersToDelete"] == [victim.name]
    finally:
        sandbox.start("operator")
    stack.await_pods("g", 2)
    assert victim.uid not in stack.uids()


def test_new_capacity_is_not_awaited_but_a_replacement_is_unless_withdrawn(stack):
    nowhere = {"node_selector": {"no": "node"}}
    stack.up(autoscaled(elastic("g"), elastic("pending", replicas=2, **nowhere)))
    assert not any(pod.ready for pod in stack.pods("pending"))
    stack.assert_settled()
    stack.autoscale("g", 2)
    stack.await_pods("g", 2)

    hasty = autoscaled(elastic("g", **nowhere), wait={"timeout_seconds": 3})
    for _ in range(2):  # The second run knows that the pending pod is a replacement.
        assert "unschedulable" in stack.up(hasty, fails=True, env=UNCHECKED)
        assert ready_slices(stack.pods(), "g", 1) == 1

    running = stack.start_up(autoscaled(elastic("g", **nowhere)), env=UNCHECKED)
    stack.autoscale("g", 0, delete=[pod.name for pod in stack.pods("g")])
    stack.finish(running)
    assert stack.pods("g") == []


def test_a_bad_image_never_takes_a_whole_group_down(stack):
    stack.up(autoscaled(elastic("g", replicas=3)))
    stack.await_pods("g", 3)
    for _ in range(3):
        assert "cannot pull" in stack.up(
            autoscaled(elastic("g", image="example.com/no-such-image:1")), fails=True, env=UNCHECKED
        )
    assert ready_slices(stack.pods(), "g", 1) == 2
    stack.up(autoscaled(elastic("g", image=NEW_IMAGE)))
    assert [(pod.image, pod.ready) for pod in stack.pods("g")] == [(NEW_IMAGE, True)] * 3


def test_a_group_is_empty_before_it_leaves_and_an_interrupted_emptying_is_undone(stack):
    both = autoscaled(elastic("goes", pod_annotations={"sandbox/delete-delay": "4s"}), elastic("stays"))
    stack.up(both)
    stack.autoscale("goes", 3)
    stack.await_pods("goes", 3)

    running = stack.start_up(autoscaled(elastic("stays")))
    eventually(lambda: stack.groups()["goes"]["maxReplicas"] == 0)
    end(running)
    stack.unlock()
    stack.up(both)
    assert (stack.groups()["goes"]["maxReplicas"], counts(stack)) == (5, {"goes": 3, "stays": 0})
    stack.await_pods("goes", 3)

    running = stack.start_up(autoscaled(elastic("stays")))
    eventually(lambda: "goes" not in stack.groups())
    assert stack.pods("goes") == []
    stack.finish(running)


def test_counts_that_cannot_be_read_are_never_reset(stack, sandbox):
    stack.up(autoscaled(elastic("g")))
    stack.autoscale("g", 2)
    stack.run(
        "kubectl",
        "-n",
        stack.namespace,
        "create",
        "role",
        "r",
        "--verb=create,patch",
        "--resource=rayclusters",
    )
    stack.run("kubectl", "-n", stack.namespace, "create", "rolebinding", "b", "--role=r", "--user=carol")

    blind = {"KUBECONFIG": str(sandbox.kubeconfig_for("carol"))}
    assert "to get rayclusters" in stack.up(
        autoscaled(elastic("g"), labels={"a": "b"}), fails=True, env=blind
    )
    assert counts(stack) == {"g": 2}
