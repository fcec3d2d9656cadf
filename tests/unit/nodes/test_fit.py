"""Yes, no and cannot tell. tests/e2e/test_fit.py holds the same function against the real scheduler."""

import pytest

from pulumi_kuberay.manifest.raycluster import HOST_INDEX, REPLICA_NAME
from pulumi_kuberay.nodes import Demand, Inventory, Node, Queue, Starts, fit
from pulumi_kuberay.nodes.resources import requests_of
from tests.support.nodes import (
    GPU,
    container,
    expression,
    fit_of,
    node,
    node_pool,
    pod,
    requiring,
    slice_affinity,
    taint,
)

MODEL, NAME = "cloud.google.com/gke-accelerator", "karpenter.k8s.aws/instance-gpu-name"
CLASS = "cloud.google.com/compute-class"
H100S = [node(f"h{i}", {MODEL: "nvidia-h100-80gb", NAME: "h100"}, gpu=8) for i in range(8)]


def host(key="rack", *, exclusive=False, name="new", **spec):
    labels = {REPLICA_NAME: name, HOST_INDEX: "0"}
    return pod(gpu=4, labels=labels, affinity=slice_affinity(key, exclusive=exclusive), **spec)


def racks(*sizes):
    return [node(f"r{r}-{i}", {"rack": f"r{r}"}, gpu=4) for r, size in enumerate(sizes) for i in range(size)]


def test_a_pod_takes_its_sidecars_its_largest_init_container_and_its_overhead():
    sidecar = container("proxy", cpu=1) | {"restartPolicy": "Always"}
    spec = pod(2, initContainers=[sidecar, container("fetch", cpu=4)], overhead={"cpu": "250m"})["spec"]
    assert requests_of(spec) == {"cpu": 5250, "pods": 1000}
    assert requests_of(spec | {"resources": {"requests": {"cpu": "8"}}})["cpu"] == 8250


@pytest.mark.parametrize(
    ("new", "nodes", "why"),
    [
        (
            pod(nodeSelector={MODEL: "nvidia-b200"}),
            H100S,
            f"no node has nvidia-b200; 8 have nvidia-h100-80gb (label {MODEL})",
        ),
        (
            pod(nodeSelector={"tema": "ml"}),
            [node("a", {"team": "ml"})],
            "no node has the label tema; did you mean team?",
        ),
        (
            pod(nodeSelector={"a": "1", "b": "2"}),
            [node("x", {"a": "1", "b": "1"}), node("y", {"a": "2", "b": "2"})],
            "no node that matches otherwise has 2; 1 has 1 (label b)",
        ),
        (pod(), [node("a", taints=[taint("spot", "true")])], "untolerated taint, such as spot=true"),
        (
            pod(gpu=16),
            H100S,
            f"a pod asks for 16 of {GPU}, and no node that matches has more than 8 of {GPU}",
        ),
        (host("block"), racks(4), "no node that matches has the label block"),
        (host(), racks(2, 3), "a slice has 4 hosts, and the nodes with one value of rack hold at most 3"),
    ],
)
def test_without_a_node_it_cannot_tell_and_names_the_nearest_miss(new, nodes, why):
    answer = fit_of(new, nodes, hosts=4 if new["metadata"]["labels"] else 1)
    assert (answer.answer, answer.lacks_nodes) == ("cannot tell", True)
    assert why in answer.why


def test_too_few_nodes_are_a_miss():
    assert fit_of(pod(gpu=8), H100S, slices=20).why == "the nodes that match hold at most 8 of 20 pods"


def test_room_that_others_hold_is_no_miss_and_no_yes():
    answer = fit_of(pod(gpu=8), H100S[:1], [pod(gpu=1, nodeName="h0")])
    assert (answer.answer, answer.lacks_nodes) == ("cannot tell", False)
    assert fit_of(pod(gpu=8), H100S[:1], old=[[pod(gpu=1, nodeName="h0")]]).answer == "yes"


@pytest.mark.parametrize("state", [{"ready": False}, {"cordoned": True}])
def test_a_closed_node_has_no_room(state):
    assert "ready and uncordoned" in fit_of(pod(), [node("a", **state)]).why


def test_in_turn_each_successor_needs_room_before_the_next_pod_stops():
    old = [[pod(2, nodeName="a")] for _ in range(4)]
    assert fit_of(pod(4), [node("a")], old=old, slices=2).answer == "yes"
    assert fit_of(pod(4), [node("a")], old=old, slices=2, together=False).answer == "cannot tell"


@pytest.mark.parametrize(
    ("sizes", "slices", "together", "answer"),
    [
        ((4, 4), 2, False, "yes"),
        ((4, 3), 1, False, "cannot tell"),  # The first pod may choose the rack of 3.
        ((6, 4), 2, False, "cannot tell"),
        ((8,), 2, True, "yes"),
        ((4, 4), 2, True, "cannot tell"),  # Both first pods may choose one rack.
    ],
)
def test_a_domain_in_which_a_slice_could_get_stuck_is_a_doubt(sizes, slices, together, answer):
    assert fit_of(host(), racks(*sizes), hosts=4, slices=slices, together=together).answer == answer


def test_a_slice_that_takes_a_whole_domain_needs_one_without_another_slice():
    other = host(name="other", nodeName="r0-0")
    new = host(exclusive=True)
    assert fit_of(new, racks(4), [other], hosts=2).answer == "cannot tell"
    assert fit_of(new, racks(4), old=[[other]], hosts=2).answer == "yes"
    assert fit_of(new, racks(4), hosts=2, slices=2).answer == "cannot tell"
    assert (
        fit_of(host(), racks(4), [host(exclusive=True, name="other", nodeName="r0-0")], hosts=2).answer
        != "yes"
    )


def test_what_it_cannot_judge_holds_only_where_the_predecessor_had_it_too():
    claims = {"resourceClaims": [{"name": "channel"}]}
    answer = fit_of(pod(2, **claims), [node("a")], old=[[pod(1, nodeName="a")]])
    assert (answer.answer, answer.why) == ("cannot tell", "we cannot judge their resourceClaims")
    old = [[pod(1, nodeName="a", **claims)]]
    assert fit_of(pod(2, **claims), [node("a")], old=old).answer == "yes"
    assert fit_of(pod(12, **claims), [node("a"), node("b", cpu=16)], old=old).answer == "cannot tell"


def test_a_yes_says_where_the_pods_could_go():
    assert [each.node for each in fit_of(host(), racks(2, 2), hosts=2).pods] == ["r0-0", "r0-1"]


@pytest.mark.parametrize(
    ("inventory", "right"), [(Inventory(), "nodes"), (Inventory([Node.of(node("a"))]), "the pods")]
)
def test_what_may_not_be_read_is_no_miss(inventory, right):
    answer = fit(Starts(Demand.of(pod()), 1), inventory)
    assert (answer.answer, answer.lacks_nodes) == ("cannot tell", False)
    assert f"RBAC does not grant list on {right}" in answer.why


B200 = pod(gpu=8, nodeSelector={NAME: "b200"})


@pytest.mark.parametrize(
    ("new", "pool", "why"),
    [
        (B200, node_pool("p", expression(NAME, "In", "h100")), f"p rules out that value of {NAME}"),
        (B200, node_pool("p", expression(NAME, "DoesNotExist")), "rules out"),
        (B200, node_pool("p", taints=[taint("team", "a")]), "p has the taint team=a"),
        (B200, node_pool("p", limits={GPU: 4}), f"p has a limit of 4 of {GPU}"),
        (
            pod(nodeSelector={NAME: "h100", "tema": "a"}),
            node_pool("p", labels={"team": "a"}),
            "p does not set tema",
        ),
        (pod(nodeSelector={"karpenter.sh/nodepool": "q"}), node_pool("p"), "rules out"),
        (
            host("topology.k8s.aws/network-node-layer-3", nodeSelector={NAME: "b200"}),
            node_pool("p"),
            "p does not set topology.k8s.aws/network-node-layer-3",
        ),
    ],
)
def test_it_is_no_when_only_karpenter_could_help_and_every_pool_objects(new, pool, why):
    answer = fit_of(new, H100S, node_pools=[pool], node_claims=[])
    assert answer.answer == "no"
    assert why in answer.why


@pytest.mark.parametrize(
    ("new", "more"),
    [
        (B200, {}),  # Karpenter is not there, or may not be read.
        (B200, {"node_pools": [], "node_claims": None}),
        (B200, {"node_pools": [], "node_claims": [{NAME: "b200"}]}),
        (
            B200,
            {
                "node_pools": [node_pool("p", expression("karpenter.k8s.aws/instance-family", "In", "p5"))],
                "node_claims": [],
            },
        ),
        (pod(gpu=16, nodeSelector={NAME: "h100"}), {"node_pools": [], "node_claims": []}),
        (pod(nodeSelector={MODEL: "nvidia-b200"}), {"node_pools": [], "node_claims": []}),
        (
            pod(affinity=requiring([expression(NAME, "In", "b200")], [expression("pool", "In", "b")])),
            {"node_pools": [], "node_claims": []},
        ),
        (pod(nodeSelector={CLASS: "Balanced"}), {"compute_classes": []}),
        (pod(nodeSelector={CLASS: "a"}), {"compute_classes": ["a"]}),
        (pod(nodeSelector={CLASS: "a"}), {}),
    ],
)
def test_any_way_left_for_a_node_to_come_is_no_no(new, more):
    assert fit_of(new, H100S, **more).answer == "cannot tell"


def test_a_pool_that_passes_is_named_and_no_lack():
    answer = fit_of(B200, H100S, node_pools=[node_pool("p", expression(NAME, "Exists"))], node_claims=[])
    assert not answer.lacks_nodes
    assert "the NodePool p may add nodes" in answer.why


def test_a_missing_compute_class_is_no():
    answer = fit_of(pod(nodeSelector={CLASS: "b"}), H100S, compute_classes=["a"])
    assert (answer.answer, answer.why.endswith("the ComputeClass b does not exist")) == ("no", True)


def queue(quota, labels=None, **spec):
    group = {"coveredResources": [GPU], "flavors": [{"name": "f", "resources": [{"name": GPU, **quota}]}]}
    flavor = {"metadata": {"name": "f"}, "spec": {"nodeLabels": labels or {}}}
    return Queue({"metadata": {"name": "q"}, "spec": {"resourceGroups": [group], **spec}}, [flavor])


@pytest.mark.parametrize(
    ("admission", "answer"),
    [
        (queue({"nominalQuota": 16}), "yes"),
        (queue({"nominalQuota": 15}), "no"),
        (queue({"nominalQuota": 0}, cohortName="all"), "yes"),
        (queue({"nominalQuota": 8, "borrowingLimit": 7}, cohortName="all"), "no"),
        (queue({"nominalQuota": 16}, {NAME: "b200"}), "no"),
        (queue({"nominalQuota": 16}, {"pool": "that no node has"}), "cannot tell"),
    ],
)
def test_kueue_needs_a_flavor_with_the_quota(admission, answer):
    assert fit_of(pod(gpu=8, nodeSelector={NAME: "h100"}), H100S, slices=2, queue=admission).answer == answer


@pytest.mark.parametrize(
    ("new", "is_no_more"),
    [
        (pod(2, nodeSelector={"a": "1"}, tolerations=[{"key": "t"}]), True),
        (pod(1, tolerations=[{"key": "t"}, {"key": "u"}], volumes=[{"name": "data"}]), True),
        (pod(3, nodeSelector={"a": "1"}, tolerations=[{"key": "t"}]), False),
        (pod(2, 1, nodeSelector={"a": "1"}, tolerations=[{"key": "t"}]), False),
        (pod(2, nodeSelector={"a": "2"}, tolerations=[{"key": "t"}]), False),
        (pod(2, nodeSelector={"a": "1"}), False),
        (pod(2, tolerations=[{"key": "t"}], schedulerName="volcano"), False),
        (pod(2, tolerations=[{"key": "t"}], runtimeClassName="gvisor"), False),
    ],
)
def test_asking_for_no_more_in_the_same_place(new, is_no_more):
    old = pod(2, nodeSelector={"a": "1"}, tolerations=[{"key": "t"}])
    assert Demand.of(new).asks_no_more_than(Demand.of(old)) == is_no_more
