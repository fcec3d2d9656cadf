"""Ordinary edits, judged by pod uids."""

import json
import time

import pytest

from tests.e2e.harness import (
    IMAGE,
    NEW_IMAGE,
    REVISION,
    UNCHECKED,
    cluster,
    eventually,
    group,
    planned,
    ready_slices,
)

SLOW = {"sandbox/ready-delay": "1s"}


@pytest.mark.ci
def test_a_new_image_rolls_one_group_within_max_unavailable(stack):
    def config(image):
        slices = group("slices", replicas=3, num_of_hosts=2, image=image, pod_annotations=SLOW)
        pods = group("pods", replicas=4, image=image, pod_annotations=SLOW, update={"max_unavailable": "50%"})
        return cluster(slices, pods, group("other"))

    stack.up(config(IMAGE))
    untouched, old = stack.uids("head", "other"), stack.uids("slices", "pods")
    plan = stack.preview(config(NEW_IMAGE))
    assert "10 pods restart" in plan
    assert "3 slices of 2 hosts, one slice at a time  image: ray:2.61.0 -> ray:2.61.0-cpu" in plan

    with stack.watching() as history:
        stack.up()
    down = [(3 - ready_slices(pods, "slices", 2), 4 - ready_slices(pods, "pods", 1)) for pods in history]
    assert tuple(map(max, zip(*down, strict=True))) == (1, 2)
    assert any(slices and pods for slices, pods in down), "groups roll side by side"
    assert stack.uids("head", "other") == untouched
    assert not stack.uids() & old
    stack.assert_converged()
    stack.assert_settled()


def test_removing_reordering_and_renaming_go_by_name(stack):
    a, b, c = group("a", replicas=2), group("b", memory="300Mi"), group("c", memory="400Mi")
    stack.up(cluster(a, b, c))
    untouched = stack.uids("head", "b", "c")

    stack.configure(cluster(c, a, b))
    stack.assert_settled()

    assert "- a  remove  2 pods" in stack.up(cluster(c, b))
    assert stack.uids() == untouched
    assert list(stack.groups()) == ["b", "c"]

    output = stack.up(cluster(c | {"name": "d"}, b))
    assert "renamed from c" in output
    assert planned(output) == {"restart": 0, "stop": 1, "start": 1}
    assert sorted(pod.group for pod in stack.pods()) == ["b", "d", "head"]


def test_a_change_of_hosts_leaves_only_slices_of_the_new_size(stack):
    stack.up(cluster(group("g", replicas=2, num_of_hosts=4), group("other")))
    untouched = stack.uids("head", "other")
    for hosts in (2, 3, 1, 2):
        old = stack.uids("g")
        stack.up(cluster(group("g", replicas=2, num_of_hosts=hosts), group("other")))
        assert stack.slice_sizes("g") == [hosts, hosts]
        assert not stack.uids() & old
        stack.assert_converged()
    assert stack.uids("head", "other") == untouched


def test_slices_are_whole_named_and_removed_from_the_highest_index(stack):
    def config(replicas):
        return cluster(
            group("g", replicas=replicas, num_of_hosts=3, slice_dns=True), group("one", replicas=replicas)
        )

    def assert_named(replicas):
        pods = stack.pods("g")
        assert sorted((pod.index, pod.host) for pod in pods) == [
            (i, h) for i in range(replicas) for h in range(3)
        ]
        selectors = {
            service["metadata"]["name"]: service["spec"]["selector"] for service in stack.list("services")
        }
        assert sum(name.startswith("c-g-") for name in selectors) == replicas * 3
        for pod in pods:
            name = pod.env["SLICE_HOSTNAMES"].replace("$(SLICE_INDEX)", str(pod.index)).split(",")[pod.host]
            assert [
                other.name for other in stack.pods() if selectors[name].items() <= other.labels.items()
            ] == [pod.name]

    stack.up(config(4))
    assert_named(4)

    victim = next(pod for pod in stack.pods("g") if (pod.index, pod.host) == (1, 2))
    others = {pod.uid for pod in stack.pods() if pod.slice != victim.slice}
    before = stack.uids()
    stack.delete("pods", victim.name)
    eventually(lambda: stack.uids() & before == others)
    stack.await_pods("g", 12)
    assert_named(4)

    lowest = {pod.uid for pod in stack.pods() if pod.group == "head" or pod.index < 2}
    assert planned(stack.up(config(2))) == {"restart": 0, "stop": 8, "start": 0}
    assert stack.uids() == lowest
    assert_named(2)
    stack.assert_settled("--refresh")


@pytest.mark.ci
def test_a_bad_revision_stops_after_one_slice_and_a_revert_touches_only_that(stack):
    good = cluster(group("g", replicas=3, num_of_hosts=2), group("single"))
    stack.up(good)
    before = stack.uids()

    bad = {"image": "example.com/no-such-image:1"}
    for _ in range(2):  # Trying again takes no further slice down.
        output = stack.up(
            cluster(group("g", replicas=3, num_of_hosts=2, **bad), group("single", **bad)),
            fails=True,
            env=UNCHECKED,
        )
        assert "cannot pull the image" in output
        assert ready_slices(stack.pods(), "g", 2) == 2
    survivors = stack.uids() & before
    assert len(survivors) == 5

    assert planned(stack.up(good)) == {"restart": 3, "stop": 0, "start": 0}
    assert survivors < stack.uids()
    stack.assert_converged()


def test_a_revert_waits_for_the_pod_that_is_missing(stack):
    """With nothing stale and nothing orphaned, 0 of 1 workers is still not green."""
    good = cluster(group("g"), wait={"timeout_seconds": 4})
    stack.up(good)
    metadata = {"name": "one", "namespace": stack.namespace}
    stack.api.apply(
        {"apiVersion": "v1", "kind": "ResourceQuota", "metadata": metadata, "spec": {"hard": {"pods": "1"}}}
    )
    eventually(lambda: stack.list("resourcequotas")[0].get("status"))
    stack.up(good | {"worker_groups": [group("g", image=NEW_IMAGE)]}, fails=True)

    assert "g: 0/1 ready; 1 pod not created" in stack.up(good, fails=True)
    stack.delete("resourcequotas", "one")
    stack.up(cluster(group("g")))
    stack.assert_converged()


def test_recreate_manual_multislice_and_the_restart_token(stack):
    tpu = {"kind": "tpu", "model": "v6e", "topology": "2x4", "chips_per_host": 4, "multislice": True}

    def config(token, slices=2):
        groups = [
            group(s, replicas=2, update={"strategy": s}, restart_token=token, pod_annotations=SLOW)
            for s in ("recreate", "manual")
        ]
        return cluster(
            *groups, group("job", accelerator=tpu, replicas=slices, pod_annotations=SLOW), platform="gke"
        )

    stack.up(config("1"))
    untouched, old = stack.uids("head", "manual"), stack.uids("recreate", "job")
    with stack.watching() as history:
        output = stack.up(config("2", slices=3))

    assert "manual: 2 pods left stale" in output
    assert stack.uids("head", "manual") == untouched
    assert not stack.uids() & old
    assert min(ready_slices(pods, "recreate", 1) for pods in history) == 0
    old_job = [{pod.slice for pod in pods if pod.group == "job" and pod.uid in old} for pods in history]
    rebuilt = [
        {
            pod.slice
            for pod in pods
            if pod.group == "job" and pod.uid not in old and pod.ready and pod.index < 2
        }
        for pods in history
    ]
    assert not any(before and after for before, after in zip(old_job, rebuilt, strict=True))
    assert {each["name"]: each["stale"] for each in stack.status()["groups"]}["manual"] == 2
    assert "manual: 2 pods left stale" in stack.preview(None, "--expect-no-changes")


@pytest.mark.ci
def test_the_guard_refuses_before_anything_is_written(stack):
    base = cluster(group("a", replicas=2), group("b"), update={"allow": "none"})
    stack.up(base)
    before = stack.uids(), stack.cr()["metadata"]["generation"], len(stack.list("services"))

    edits = [
        {"worker_groups": [group("a", replicas=2, image=NEW_IMAGE, slice_dns=True), group("b")]},
        {"worker_groups": [group("a", replicas=1), group("b")]},
        {"worker_groups": [group("b")]},
        {"name": "renamed", "update": {"allow": ["head", "b"]}},
    ]
    for edit in edits:
        assert "PULUMI_KUBERAY_ALLOW=a" in stack.up(base | edit, fails=True)
    assert "set update.allow: all" in stack.preview(base | {"env": {"A": "b"}, "update": {}}, fails=True)
    stack.configure(base)
    assert (stack.uids(), stack.cr()["metadata"]["generation"], len(stack.list("services"))) == before
    assert len(stack.list("rayclusters")) == 1

    stack.up(base | edits[2], env={"PULUMI_KUBERAY_ALLOW": "a"})
    assert sorted(pod.group for pod in stack.pods()) == ["b", "head"]


def test_repairs_are_planned_and_guarded_and_spare_what_is_not_ours(stack):
    guarded = cluster(group("g", replicas=2), group("h"), update={"allow": "none"})
    stack.up(guarded)
    stale, model = stack.pods("g")[0], stack.pods("h")[0]
    stack.patch("pods", stale.name, {"metadata": {"annotations": {REVISION: "old"}}})
    for name, owners in (("orphan", model["metadata"]["ownerReferences"]), ("foreign", [])):
        labels = model.labels | {"ray.io/group": name}
        metadata = {"name": name, "namespace": stack.namespace, "labels": labels, "ownerReferences": owners}
        spec = {"containers": [{"name": "ray", "image": IMAGE}]}
        stack.api.apply({"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": spec})
        stack.await_pods(name, 1)
    before = stack.uids()
    found = {each["name"]: (each["stale"], each["orphaned"]) for each in stack.status()["groups"]}
    assert found == {"head": (0, 0), "g": (1, 0), "h": (0, 0), "orphan": (0, 1), "foreign": (0, 1)}

    stack.pulumi("refresh", "--yes", "--skip-preview", "--run-program")
    for _ in range(2):
        output = stack.up(fails=True)
        assert planned(output) == {"restart": 1, "stop": 1, "start": 0}
        assert "PULUMI_KUBERAY_ALLOW=g,orphan" in output
    assert stack.uids() == before

    gone = {stale.uid, *stack.uids("orphan")}
    stack.up(env={"PULUMI_KUBERAY_ALLOW": "g,orphan"})
    assert before - stack.uids() == gone
    stack.assert_settled()


def test_an_edit_by_hand_is_undone_with_the_pods_that_it_made(stack):
    stack.up(cluster(group("g", replicas=2)))
    container = "/spec/workerGroupSpecs/0/template/spec/containers/0"
    edits = [
        {"op": "replace", "path": f"{container}/image", "value": NEW_IMAGE},
        {"op": "add", "path": f"{container}/env", "value": [{"name": "DEBUG", "value": "1"}]},
    ]
    stack.patch("rayclusters", "c", edits, manager="kubectl-edit")
    sound, replaced = stack.pods("g")
    stack.delete("pods", replaced.name)
    eventually(lambda: any(pod.image == NEW_IMAGE and pod.ready for pod in stack.pods("g")))

    assert planned(stack.up())["restart"] == 1
    assert {(pod.image, "DEBUG" in pod.env) for pod in stack.pods("g")} == {(IMAGE, False)}
    assert sound.uid in stack.uids()
    stack.assert_settled()


def test_a_field_that_was_added_or_removed_by_hand_is_undone_too(stack):
    stack.up(cluster(group("g", env={"A": "a", "B": "b"})))
    template = "/spec/workerGroupSpecs/0/template/spec"
    place = [
        entry["name"] for entry in stack.groups()["g"]["template"]["spec"]["containers"][0]["env"]
    ].index("A")
    for edit in (
        {"op": "add", "path": f"{template}/hostname", "value": "edited"},
        {"op": "remove", "path": f"{template}/containers/0/env/{place}"},
    ):
        stack.patch("rayclusters", "c", [edit], manager="kubectl-edit")
        time.sleep(1)  # The API server's timestamps count seconds.
        (old,) = stack.pods("g")
        stack.delete("pods", old.name)
        eventually(lambda old=old: [pod.ready and pod.uid != old.uid for pod in stack.pods("g")] == [True])

        assert planned(stack.up())["restart"] == 1
        (pod,) = stack.pods("g")
        assert (pod["spec"].get("hostname"), pod.env["A"]) == (None, "a")
    stack.assert_settled()


def test_more_and_smaller_pods_roll_on_nodes_that_are_full(stack, sandbox):
    own = {"example.com/full": stack.namespace}
    sandbox.add_nodes(2, own, taints=["full=yes:NoSchedule"], capacity={"cpu": 4})
    placed = {"node_selector": own, "tolerations": [{"key": "full", "operator": "Exists"}]}
    stack.up(cluster(group("g", replicas=2, cpu=4, **placed)))
    with stack.watching() as history:
        stack.up(cluster(group("g", replicas=4, cpu=2, **placed)))
    assert min(ready_slices(pods, "g", 1) for pods in history) == 1
    stack.assert_converged()


def test_targeting_the_raycluster_alone_cannot_pass_the_guard(stack):
    stack.up(cluster(group("g", replicas=3), update={"allow": "none"}))
    uids, target = stack.uids(), ("--target", "**kubernetes:ray.io/v1:RayCluster::test")
    for keys in ({}, {"name": "d"}):
        assert "no plan and no guard" in stack.up(cluster(group("g"), **keys), *target, fails=True)
    assert stack.uids() == uids


def test_the_head_takes_every_worker_along_unless_fault_tolerance_is_on(stack):
    def config(token, **keys):
        head = cluster()["head"] | {"restart_token": token, "pod_annotations": {"sandbox/delete-delay": "1s"}}
        return cluster(group("g", replicas=2), head=head, update={"allow": "all"}, **keys)

    redis = {"fault_tolerance": {"redis_address": "redis:6379"}}
    stack.up(config("1", **redis))
    head, workers = stack.uids("head"), stack.uids("g")
    assert "workers outlive it" in stack.up(config("2", **redis))
    assert stack.uids("head") != head
    assert stack.uids("g") == workers

    stack.up(config("2"))
    assert not stack.cr()["metadata"].get("finalizers"), "it would make destroy hang"
    before = stack.uids()
    output = stack.up(config("3"))
    assert "every job ends" in output
    assert planned(output) == {"restart": 3, "stop": 0, "start": 0}
    assert not stack.uids() & before
    stack.assert_converged()


def test_a_changed_head_service_is_rebuilt_and_an_ingress_removed(stack):
    def ingresses():
        return stack.api.get(f"/apis/networking.k8s.io/v1/namespaces/{stack.namespace}/ingresses")["items"]

    stack.up(cluster(group("g"), raw_spec={"headGroupSpec": {"enableIngress": True}}))
    uids = stack.uids()
    assert len(ingresses()) == 1

    service = {"type": "NodePort", "annotations": {"team": "ml"}, "ports": [{"name": "extra", "port": 9000}]}
    assert "The head Service is rebuilt" in stack.up(
        cluster(group("g"), head=cluster()["head"] | {"service": service})
    )
    (live,) = stack.list("services")
    assert (live["spec"]["type"], live["metadata"]["annotations"]) == ("NodePort", {"team": "ml"})
    assert {port["port"] for port in live["spec"]["ports"]} >= {9000, 6379, 8265}
    assert (stack.uids(), ingresses()) == (uids, [])
    stack.assert_settled()


def test_suspend_is_its_own_permission_and_resume_needs_only_its_removal(stack):
    base = cluster(group("g", num_of_hosts=2), update={"allow": "none"})
    stack.up(base)
    assert "the whole cluster goes down" in stack.up(base | {"suspend": True})
    assert stack.pods() == []
    stack.assert_settled()
    assert planned(stack.up(base))["start"] == 3
    stack.assert_converged()


def test_a_new_name_replaces_the_cluster(stack):
    stack.up(cluster(group("g", num_of_hosts=2, slice_dns=True)))
    output = stack.up(cluster(group("g", num_of_hosts=2, slice_dns=True), name="d", update={"allow": "all"}))
    assert "its name changes from c to d" in output
    assert {pod.labels["ray.io/cluster"] for pod in stack.pods()} == {"d"}
    assert all(service["metadata"]["name"].startswith("d-") for service in stack.list("services"))
    stack.assert_converged()


def test_kuberays_own_recreate_strategy_is_planned_and_guarded(stack):
    base = cluster(group("g"), raw_spec={"upgradeStrategy": {"type": "Recreate"}})
    stack.up(base)
    before = stack.uids()
    stack.up(base | {"worker_groups": [group("g", replicas=2)]})
    assert before < stack.uids()

    more = base | {"worker_groups": [group("g", replicas=2), group("h")]}
    assert "KubeRay's Recreate strategy deletes every pod" in stack.up(more, fails=True)
    assert planned(stack.up(env={"PULUMI_KUBERAY_ALLOW": "head"})) == {"restart": 3, "stop": 0, "start": 1}
    assert not stack.uids() & before
    stack.assert_converged()


def test_a_preview_writes_nothing_and_has_the_plan_in_its_json(stack):
    stack.up(cluster(group("a"), group("b"), autoscaler=True))
    before = stack.cr()["metadata"]["generation"], stack.cr()["metadata"]["annotations"], stack.uids()
    output = stack.preview(cluster(group("b", image=NEW_IMAGE), autoscaler=True), "--json")
    text = "".join(each["message"] for each in json.loads(output)["diagnostics"])
    assert planned(text) == {"restart": 1, "stop": 1, "start": 0}
    assert (
        stack.cr()["metadata"]["generation"],
        stack.cr()["metadata"]["annotations"],
        stack.uids(),
    ) == before


def test_a_label_that_was_edited_by_hand_is_put_back(stack):
    stack.up(cluster(labels={"team": "a"}))
    stack.up(cluster(labels={"team": "b"}))
    stack.patch("rayclusters", "c", {"metadata": {"labels": {"team": "edited"}}})
    stack.up()
    assert stack.cr()["metadata"]["labels"]["team"] == "b"
    stack.assert_settled()
