"""From a pod back to its accelerator."""

import pytest
from pydantic import TypeAdapter

from pulumi_kuberay.accelerators import chip_name, count_chips, recognise
from pulumi_kuberay.accelerators.chips import CHIPS, GAUDI
from pulumi_kuberay.accelerators.platforms import PLATFORMS
from pulumi_kuberay.spec.accelerators import Accelerator

GKE = "cloud.google.com/gke-accelerator"
V6E_2X4 = {
    "cloud.google.com/gke-tpu-accelerator": "tpu-v6e-slice",
    "cloud.google.com/gke-tpu-topology": "2x4",
}
ACCELERATOR = TypeAdapter(Accelerator)


@pytest.mark.parametrize(
    ("limits", "chips"),
    [
        ({"cpu": "4", "memory": "8Gi", "hugepages-2Mi": "1Gi", "ephemeral-storage": 1000}, ("", 0)),
        ({"vpc.amazonaws.com/efa": 32, "nvidia.com/gpu": "8"}, ("nvidia.com/gpu", 8)),
        ({"example.com/npu": 1, "google.com/tpu": 4.0}, ("google.com/tpu", 4)),
        ({"nvidia.com/gpu": 0, "nvidia.com/mig-1g.5gb": 2}, ("nvidia.com/mig-1g.5gb", 2)),
        ({"aws.amazon.com/neuroncore": 32}, ("aws.amazon.com/neuroncore", 32)),
        ({"rdma/hca": 1, "example.com/npu": 2}, ("example.com/npu", 2)),
        ({"z.io/chip": 1, "a.io/coprocessor": 2}, ("a.io/coprocessor", 2)),
        ({"nvidia.com/roce_gdr": 2, "nvidia.com/mlnxnics": 8, "networking.gke.io.networks/a.IP": 1}, ("", 0)),
        ({"nvidia.com/gpu": "many", "amd.com/gpu": None, "google.com/tpu": "inf"}, ("", 0)),
    ],
)
def test_count_chips(limits, chips):
    assert count_chips(limits) == chips


@pytest.mark.parametrize(
    ("resource", "selector", "ray_resources", "name"),
    [
        ("google.com/tpu", V6E_2X4, ["TPU"], "TPU"),
        ("nvidia.com/gpu", {GKE: "nvidia-a100-80gb"}, ["accelerator_type:A100"], "A100-80GB"),
        ("nvidia.com/gpu", {}, ["GPU", "accelerator_type:H100"], "H100"),
        ("nvidia.com/gpu", {}, ["GPU"], "GPU"),
        ("nvidia.com/mig-1g.5gb", {}, ["accelerator_type:A100"], "A100 1g.5gb"),
        ("amd.com/gpu", {}, ["accelerator_type:AMD-Instinct-MI300X-OAM"], "MI300X"),
        (
            "aws.amazon.com/neuron",
            {"karpenter.k8s.aws/instance-accelerator-name": "trainium"},
            [],
            "Trainium",
        ),
        ("aws.amazon.com/neuron", {}, ["accelerator_type:aws-neuron-core"], "Neuron"),
        ("example.com/npu", {}, ["accelerator_type:N1"], "N1"),
        ("example.com/npu", {}, [], "example.com/npu"),
    ],
)
def test_chip_name(resource, selector, ray_resources, name):
    assert chip_name(resource, selector, ray_resources) == name


def pod_of(accelerator, platform):
    host = ACCELERATOR.validate_python(accelerator).hardware(
        platform=platform, ray_version=None, hosts=None, autoscaled=False
    )
    pod = {host.resource: host.count}, host.placement.node_selector, host.placement.node_affinity
    return (*pod, list(host.ray_resources)) if not host.faults else None


@pytest.mark.parametrize(
    "chip", [chip for chip in CHIPS if chip.vendor is not GAUDI], ids=lambda chip: chip.name
)
def test_what_is_recognised_gives_the_same_pod_again(chip):
    variants = [{}, *({"mig": profile} for profile in chip.mig_profiles[:1])]
    declared = [{"kind": chip.vendor.kind, "model": chip.name, **variant} for variant in variants]
    # On generic, an H100-MEGA is just an H100.
    platforms = ["gke"] if chip.name == "H100-MEGA" else PLATFORMS
    pods = list(filter(None, (pod_of(each, platform) for each in declared for platform in platforms)))
    assert pods
    for pod in pods:
        accelerator, platform = recognise(*pod, 1)
        assert accelerator["model"] == chip.name
        assert pod_of(accelerator, platform) == pod


@pytest.mark.parametrize(
    ("limits", "selector", "ray_resources", "hosts", "recognised"),
    [
        (
            {"google.com/tpu": "8"},
            V6E_2X4,
            [],
            1,
            ({"kind": "tpu", "model": "v6e", "topology": "2x4"}, "gke"),
        ),
        (
            {"google.com/tpu": 4},
            V6E_2X4,
            [],
            2,
            ({"kind": "tpu", "model": "v6e", "topology": "2x4", "chips_per_host": 4}, "gke"),
        ),
        (
            {"nvidia.com/gpu": 2},
            {},
            ["accelerator_type:L4"],
            1,
            ({"kind": "nvidia", "model": "L4", "count": 2}, None),
        ),
        ({"google.com/tpu": 4}, V6E_2X4, [], 1, None),
        ({"google.com/tpu": 4}, {}, [], 1, None),
        ({"nvidia.com/gpu": 1}, {}, [], 1, None),
        ({"nvidia.com/gpu": 1}, {}, ["accelerator_type:A100"], 1, None),
        ({"nvidia.com/gpu": 3}, {GKE: "nvidia-l4"}, [], 1, None),
        ({"nvidia.com/gpu": 4}, {GKE: "nvidia-gb200"}, [], 19, None),
        ({"nvidia.com/gpu": 8}, {"karpenter.k8s.aws/instance-gpu-name": "a100"}, [], 1, None),
        ({"nvidia.com/mig-1g.5gb": 1}, {GKE: "nvidia-tesla-a100"}, [], 1, None),
        ({"habana.ai/gaudi": 8}, {}, ["accelerator_type:Intel-GAUDI"], 1, None),
        ({"cpu": 1}, {GKE: "nvidia-l4"}, [], 1, None),
    ],
)
def test_recognise_answers_only_when_sure(limits, selector, ray_resources, hosts, recognised):
    assert recognise(limits, selector, (), ray_resources, hosts) == recognised
