"""Real Karpenter, whose kwok provider launches the machines of sandbox/data/instance_types.yaml."""

import json
import time

import pytest

from pulumi_kuberay.files import read_stack
from sandbox import Sandbox
from tests.e2e.harness import CHECKOUT, cluster, eventually, group, ready_slices

pytestmark = pytest.mark.xdist_group("karpenter")

API = "/apis/karpenter.sh/v1"
POOL, MACHINE = "karpenter.sh/nodepool", "node.kubernetes.io/instance-type"
ZONE = "topology.kubernetes.io/zone"
ON_KARPENTER = {"platform": "eks-karpenter"}


@pytest.fixture(scope="module")
def box(tmp_path_factory):
    with Sandbox(tmp_path_factory.mktemp("karpenter"), karpenter=True, audit=True) as started:
        yield started


@pytest.fixture
def stack(box, new_stack):
    made = new_stack(box)
    yield made
    made.clean_up()
    for pool in listed(box, "nodepools"):
        box.api.request("DELETE", f"{API}/nodepools/{pool['metadata']['name']}")
    eventually(lambda: not launched(box), 120)


def listed(box, plural):
    return box.api.get(f"{API}/{plural}")["items"]


def launched(box):
    """The labels of Karpenter's nodes, by name."""
    nodes = box.api.get(f"/api/v1/nodes?labelSelector={POOL}")["items"]
    return {node["metadata"]["name"]: node["metadata"]["labels"] for node in nodes}


def labels_under(box, pods, key):
    nodes = launched(box)
    return {nodes[pod["spec"]["nodeName"]][key] for pod in pods}


def evicted(box, stack):
    with box.audit_log.open() as log:
        targets = [json.loads(line)["objectRef"] for line in log if '"subresource":"eviction"' in line]
    return {each["name"] for each in targets if each["namespace"] == stack.namespace}


def apply_pool(box, name, *requirements, **disruption):
    """One that a platform team might share."""
    node_class = {"group": "karpenter.k8s.aws", "kind": "EC2NodeClass", "name": "default"}
    needs = [{"key": key, "operator": "In", "values": values} for key, *values in requirements]
    spec = {"template": {"spec": {"nodeClassRef": node_class, "requirements": needs}}}
    spec |= {"disruption": disruption} if disruption else {}
    box.api.apply(
        {"apiVersion": "karpenter.sh/v1", "kind": "NodePool", "metadata": {"name": name}, "spec": spec}
    )

    def is_ready():
        conditions = box.api.get(f"{API}/nodepools/{name}").get("status", {}).get("conditions", ())
        return any((each["type"], each["status"]) == ("Ready", "True") for each in conditions)

    eventually(is_ready)


@pytest.mark.ci
def test_a_pool_comes_with_its_group_follows_its_hardware_and_goes_with_it(box, stack):
    def config(model, maximum, **keys):
        gpus = {"kind": "nvidia", "model": model, "count": 8}
        own = {"min_replicas": 2, "max_replicas": maximum, "node_pool": {"node_class": "default"}}
        return cluster(group("g", accelerator=gpus, **own, **keys), autoscaler=True, **ON_KARPENTER)

    assert launched(box) == {}
    stack.up(config("H100", 2))
    (old,) = labels_under(box, stack.pods("g"), POOL)
    assert labels_under(box, stack.pods("g"), MACHINE) == {"p5.48xlarge"}

    nodes, uids = launched(box), stack.uids()
    stack.up(config("H100", 4))
    (pool,) = listed(box, "nodepools")
    assert pool["spec"]["limits"] == {"nodes": "5", "nvidia.com/gpu": "40"}
    hashes = {
        each["metadata"]["annotations"]["karpenter.sh/nodepool-hash"]
        for each in (pool, *listed(box, "nodeclaims"))
    }
    assert len(hashes) == 1
    assert "Drifted" not in str([claim["status"] for claim in listed(box, "nodeclaims")])
    assert (launched(box).keys(), stack.uids()) == (nodes.keys(), uids)

    with stack.untouched():
        assert f"the pool {old}" in stack.preview(
            config("H200", 4, update={"strategy": "manual"}), fails=True
        )
    with stack.watching() as history:
        output = stack.up(config("H200", 4))
    assert "1 extra pod (8 x H200) first" in output
    assert f"The node pool {old} goes" in output
    assert min(ready_slices(pods, "g", 1) for pods in history) >= 1
    assert labels_under(box, stack.pods("g"), MACHINE) == {"p5e.48xlarge"}
    assert {each["metadata"]["name"] for each in listed(box, "nodepools")} == labels_under(
        box, stack.pods("g"), POOL
    )
    assert not nodes.keys() & launched(box).keys()
    stack.assert_settled()

    stack.destroy()
    assert (listed(box, "nodepools"), launched(box)) == ([], {})
    assert evicted(box, stack) == set()


def test_a_slice_outlives_the_consolidation_that_takes_an_evictable_one(box, stack):
    eager = {"consolidateAfter": "0s", "budgets": [{"nodes": "100%"}]}
    names = ("kept", "evictable")
    for name in names:
        apply_pool(box, name, (MACHINE, "m6i.32xlarge"), ("karpenter.sh/capacity-type", "on-demand"), **eager)
    kept, control = (group(name, num_of_hosts=2, node_selector={POOL: name}) for name in names)
    stack.up(cluster(kept, control | {"evictable": True}))
    uids, others = stack.uids("kept"), {pod.name for pod in stack.pods("evictable")}

    for name in names:  # Now a cheaper machine would do.
        apply_pool(
            box,
            name,
            (MACHINE, "m6i.32xlarge", "m6i.4xlarge"),
            ("karpenter.sh/capacity-type", "on-demand"),
            **eager,
        )
    eventually(lambda: evicted(box, stack) & others, 180)
    time.sleep(30)  # Karpenter takes one node at a time, and validates each step for 15 seconds.
    assert stack.uids("kept") == uids
    assert labels_under(box, stack.pods("kept"), MACHINE) == {"m6i.32xlarge"}


@pytest.mark.parametrize("name", ["gpu-h100", "trainium", "node-pool"])
def test_a_shipped_stack_gets_its_nodes(box, stack, name):
    apply_pool(box, "general", ("karpenter.sh/capacity-type", "on-demand"))
    shipped = read_stack(str(CHECKOUT / f"stacks/Pulumi.{name}.yaml")).cluster
    stack.up(shipped | {"namespace": stack.namespace, "wait": {"timeout_seconds": 90}})
    stack.assert_converged()
    workers = [pod for pod in stack.pods() if pod.group != "head"]
    for each in {pod.slice for pod in workers}:
        assert len(labels_under(box, [pod for pod in workers if pod.slice == each], ZONE)) == 1


def test_what_no_pool_can_give_is_refused_at_preview_or_fails_at_once(box, stack):
    def config(model, **keys):
        gpus = group("g", accelerator={"kind": "nvidia", "model": model}, **keys)
        return cluster(gpus, wait={"timeout_seconds": 3000}, **ON_KARPENTER)

    apply_pool(box, "l4", ("karpenter.k8s.aws/instance-gpu-name", "l4"))
    output = stack.up(config("L4", node_selector={"tema": "ml"}), fails=True)
    assert "l4 does not set tema" in output
    assert "no node will come (karpenter: incompatible requirements" in output

    assert "a node is on its way" in stack.up(config("L4"))
    with stack.untouched():
        output = stack.preview(config("H200"), fails=True)
    assert "no node has h200; 1 has l4" in output
    assert "no NodePool can add one" in output
