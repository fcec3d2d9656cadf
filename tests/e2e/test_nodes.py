"""No pod stops for a successor that cannot run. Pools are named as in sandbox/data/pools.yaml."""

import uuid

import pytest

from pulumi_kuberay.manifest.eviction import DO_NOT_EVICT
from tests.e2e.harness import NEW_IMAGE, cluster, end, eventually, group, planned, ready_slices

HASTY = {"wait": {"timeout_seconds": 4}}
NO_SUCH_IMAGE = "example.com/no-such-image:1"
ALLOWED = {"update": {"allow": "all"}}


def counts(stack):
    return {name: (g["replicas"], g["minReplicas"], g["maxReplicas"]) for name, g in stack.groups().items()}


def leftovers(stack):
    jobs = stack.api.get(f"/apis/batch/v1/namespaces/{stack.namespace}/jobs")["items"]
    return jobs + [pod for pod in stack.list("pods") if "ray.io/group" not in pod["metadata"]["labels"]]


@pytest.mark.ci
def test_a_model_that_no_node_has_costs_no_pod_however_often_it_is_tried(stack):
    def config(model, **keys):
        gpus = group("gpu", replicas=2, accelerator={"kind": "nvidia", "model": model, "count": 8})
        return cluster(gpus, platform="gke", **keys)

    stack.up(config("H100"))
    before, uids = counts(stack), stack.uids()
    for _ in range(2):
        output = stack.up(config("B200", **HASTY), fails=True)
        assert "1 extra pod (8 x B200) first" in output
        assert output.count("no node has nvidia-b200; 8 have nvidia-h100-80gb") >= 2, "the plan and the error"
        assert counts(stack) == before
        eventually(lambda: stack.uids() == uids)

    # Two nodes have H200s, so that is a yes, and needs no extra pod.
    assert "extra" not in stack.up(config("H200"))
    stack.assert_converged()


def test_the_first_successor_is_ready_before_a_slice_stops_and_the_rest_roll(stack, sandbox):
    own = {"pool": uuid.uuid4().hex}
    stack.up(cluster(group("g", replicas=3, num_of_hosts=2)))
    uids = stack.uids()
    with stack.watching() as history:
        running = stack.start_up(cluster(group("g", replicas=3, num_of_hosts=2, node_selector=own)))
        eventually(lambda: len(stack.pods("g")) == 8 or running.poll() is not None)
        assert uids < stack.running()
        nodes = sandbox.add_nodes(1, own)
        stack.finish(running)
    for pods in history:
        new = [pod for pod in pods if pod.uid not in uids]
        assert ready_slices(pods, "g", 2) >= (2 if ready_slices(new, "g", 2) else 3)
    assert {pod["spec"]["nodeName"] for pod in stack.pods("g")} == set(nodes)
    stack.assert_converged()
    stack.assert_settled()


def test_a_topology_that_no_pool_has_is_refused_at_preview(stack):
    def config(topology):
        tpu = {"kind": "tpu", "model": "v6e", "topology": topology}
        return cluster(group("tpu", replicas=2, accelerator=tpu), platform="gke")

    stack.up(config("4x4"))
    with stack.untouched():
        output = stack.preview(config("8x8"), fails=True)
        assert "no node has 8x8" in output
        assert "as soon as num_of_hosts changes" in output
        stack.up(fails=True)
    assert "no node has 8x8" in stack.preview(env={"PULUMI_KUBERAY_PREFLIGHT": "warn"})


def test_an_image_is_pulled_before_the_head_stops_and_nothing_is_left(stack, sandbox):
    stack.up(cluster(group("g", replicas=2), **ALLOWED))
    with stack.untouched():
        for keys in ({}, {"name": "d"}):
            output = stack.up(
                cluster(group("g", replicas=2), image=NO_SUCH_IMAGE, **ALLOWED, **keys), fails=True
            )
            assert f"cannot pull the image {NO_SUCH_IMAGE}" in output
            eventually(lambda: not leftovers(stack), 10)

        sandbox.stop("kwok")  # So that the pull lasts.
        try:
            running = stack.start_up(cluster(group("g", replicas=2), image=NEW_IMAGE, **ALLOWED))
            pod = eventually(lambda: next((e for e in leftovers(stack) if "containers" in e["spec"]), None))
            end(running)
        finally:
            sandbox.start("kwok")
        assert pod["spec"]["nodeName"] == stack.pods("head")[0]["spec"]["nodeName"]
        assert set(pod["spec"]["containers"][0]["resources"]["requests"].values()) == {"0"}
        eventually(lambda: not leftovers(stack))
    stack.unlock()
    assert planned(stack.up())["restart"] == 3
    stack.assert_converged()


def test_a_missing_key_a_secret_named_like_ours_and_another_ray_are_refused(stack):
    stack.apply("Secret", "hub", stringData={"token": "hunter2"})
    stack.apply("ConfigMap", "settings", data={"level": "hunter3"})
    from_map = {"value_from": {"configMapKeyRef": {"name": "settings", "key": "levl"}}}
    edits = {
        "a": {"env": {"A": {"secret": "hub", "key": "tokn"}, "B": from_map}},
        "b": {"env": {"A": {"secret": "c-env-mine", "key": "k"}}},
        "c": {"image": "rayproject/ray:2.60.0"},
    }
    stack.up(cluster(*map(group, edits)))
    with stack.untouched():
        output = stack.up(cluster(*(group(name, **keys) for name, keys in edits.items())), fails=True)
    assert "a: the Secret hub has no key tokn; did you mean token?" in output
    assert "a: the ConfigMap settings has no key levl" in output
    assert "b: the Secret c-env-mine does not exist" in output
    assert "c: its image has Ray 2.60.0, and cannot join a head with 2.61.0" in output
    assert "hunter" not in output


def test_evictable_changes_in_place_and_a_budget_is_named_for_a_restart(stack):
    def protected():
        return {DO_NOT_EVICT.items() <= pod["metadata"]["annotations"].items() for pod in stack.pods("g")}

    stack.up(cluster(group("g", num_of_hosts=2, evictable=True)))
    uids = stack.uids()
    assert protected() == {False}
    assert "evictable: true -> false" in stack.up(
        cluster(group("g", num_of_hosts=2), update={"allow": "none"})
    )
    assert (protected(), stack.uids()) == ({True}, uids)
    stack.assert_settled()

    metadata = {"name": "trainers", "namespace": stack.namespace}
    spec = {"minAvailable": 2, "selector": {"matchLabels": {"ray.io/group": "g"}}}
    stack.api.apply(
        {"apiVersion": "policy/v1", "kind": "PodDisruptionBudget", "metadata": metadata, "spec": spec}
    )
    assert "PodDisruptionBudget trainers" in stack.preview(
        cluster(group("g", num_of_hosts=2, env={"A": "b"}))
    )

    # KubeRay's own strategy would answer the new template by stopping every pod.
    recreate = {"raw_spec": {"upgradeStrategy": {"type": "Recreate"}}, **ALLOWED}
    stack.up(cluster(group("g", num_of_hosts=2), **recreate))
    uids = stack.uids()
    stack.up(cluster(group("g", num_of_hosts=2, evictable=True), **recreate))
    assert (protected(), stack.uids()) == ({False}, uids)
