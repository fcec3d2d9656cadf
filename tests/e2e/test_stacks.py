"""The shipped stacks under the real scheduler. Pools are named as in sandbox/data/pools.yaml."""

import json
from collections import defaultdict

import pytest

from pulumi_kuberay.files import read_stack
from tests.e2e.harness import CHECKOUT

TPU_POOL = "cloud.google.com/gke-nodepool"
ZONE = "topology.kubernetes.io/zone"

# For each group: its pods, the pools that they may be in, and the label of a slice's domain.
EXPECTED = {
    "cpu": {"general": (3, {"cpu"}, None), "highmem": (1, {"cpu"}, None)},
    "gpu-l4": {"l4": (2, {"gke-l4-spot"}, None)},
    "gpu-h100": {"h100": (4, {"karpenter-h100"}, ZONE)},
    "gpu-mig": {"mig": (7, {"gke-a100-mig"}, None)},
    "gpu-gb200": {"rack": (36, {"gke-gb200"}, "nvidia.com/gpu.clique")},
    "tpu-v5p": {"tpu": (8, {"tpu-v5p-2x2x4"}, TPU_POOL)},
    "tpu-v6e": {"tpu": (8, {"tpu-v6e-4x4", "tpu-v6e-4x4-reserved"}, TPU_POOL)},
    "amd-mi300x": {"mi300x": (2, {"aks-mi300x"}, None)},
    "trainium": {"trn1": (4, {"karpenter-trn1"}, ZONE)},
    "gaudi": {"gaudi": (2, {"generic-gaudi"}, None)},
    "prod": {
        "cpu": (2, {"cpu"}, None),
        "serve": (2, {"gke-l4-spot"}, None),
        "h100": (0, set(), None),
        "tpu": (4, {"tpu-v5p-2x2x2"}, TPU_POOL),
    },
}


@pytest.fixture(scope="module")
def labels_at(sandbox):
    """The labels of the node that a pod runs on."""
    nodes = {node["metadata"]["name"]: node for node in sandbox.api.get("/api/v1/nodes")["items"]}
    return lambda pod: nodes[pod["spec"]["nodeName"]]["metadata"]["labels"]


def pools_of(pods, labels_at):
    return {labels_at(pod)["sandbox/pool"] for pod in pods}


def assert_two_whole_slices_apart(pods, labels_at, domain_key):
    slices = defaultdict(list)
    for pod in pods:
        slices[pod.slice].append(pod)
    assert [sorted(pod.host for pod in hosts) for hosts in slices.values()] == [
        list(range(len(pods) // 2))
    ] * 2
    first, second = ({labels_at(pod)[domain_key] for pod in hosts} for hosts in slices.values())
    assert len(first) == len(second) == 1
    assert first != second


@pytest.mark.parametrize(
    "name", [pytest.param(name, marks=pytest.mark.ci) if name == "prod" else name for name in EXPECTED]
)
def test_a_stack_lands_on_its_hardware(name, new_stack, labels_at):
    stack = new_stack(name=name)
    shipped = read_stack(str(CHECKOUT / f"stacks/Pulumi.{name}.yaml")).cluster
    stack.up(shipped | {"wait": {"timeout_seconds": 90}})

    stack.assert_converged()
    assert stack.groups().keys() == EXPECTED[name].keys()
    assert pools_of(stack.pods("head"), labels_at) == {"cpu"}
    for group, (count, pools, domain_key) in EXPECTED[name].items():
        pods = stack.pods(group)
        assert len(pods) == count
        assert pools_of(pods, labels_at) <= pools
        if domain_key:
            assert_two_whole_slices_apart(pods, labels_at, domain_key)


def test_one_accelerator_finds_its_nodes_on_every_platform(stack, labels_at):
    h100 = {"kind": "nvidia", "model": "H100", "count": 8}
    # Every EC2 node has its instance type, whoever launched it.
    pools = {
        "gke": {"gke-h100"},
        "eks": {"eks-h100", "karpenter-h100", "eks-auto-h100"},
        "eks-karpenter": {"karpenter-h100"},
        "eks-auto": {"eks-auto-h100"},
        "aks": {"aks-h100"},
        "generic": {"generic-h100"},
    }
    for platform in pools:
        config = {
            "name": platform,
            "namespace": stack.namespace,
            "ray_version": "2.61.0",
            "platform": platform,
            "workers": {"name": platform, "accelerator": h100, "replicas": 2},
        }
        file = stack.directory / f"{platform}.json"
        file.write_text(json.dumps(config))
        stack.run("kubectl", "apply", "-f", "-", text=stack.cli("render", str(file)))

    for platform, expected in pools.items():
        stack.await_pods(platform, 2)
        assert pools_of(stack.pods(platform), labels_at) <= expected
