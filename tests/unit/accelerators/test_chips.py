"""GPUs, Neuron, Gaudi and custom chips on each platform, and capacity."""

import hashlib
from pathlib import Path

import pytest

from pulumi_kuberay.accelerators import capacity_placement, catalog_table
from pulumi_kuberay.accelerators.chip_request import ChipRequest
from pulumi_kuberay.accelerators.chips import CHIPS
from pulumi_kuberay.accelerators.platforms import PLATFORMS, machines_on
from pulumi_kuberay.spec import AmdGpu, CustomAccelerator, Gaudi, Neuron, NvidiaGpu
from tests.support.configs import one, pod_of

INSTANCE_TYPE = "node.kubernetes.io/instance-type"
AUTO_NEURON = "eks.amazonaws.com/instance-accelerator-name"
GKE = "cloud.google.com/gke-accelerator"
H100 = NvidiaGpu(model="H100", count=8)
GB200 = NvidiaGpu(model="GB200")
MIG = NvidiaGpu(model="A100-80GB", mig="1g.10gb")
TRAINIUM = Neuron(model="trn1", count=16)
MI300X = AmdGpu(model="MI300X")


def hardware(accelerator, platform="gke", ray=(2, 61, 0), hosts=None):
    return accelerator.hardware(platform=platform, ray_version=ray, hosts=hosts, autoscaled=True)


def taints(placement):
    assert all(each["effect"] == "NoSchedule" for each in placement.tolerations)
    assert all((each["operator"] == "Equal") == ("value" in each) for each in placement.tolerations)
    return " ".join("=".join(filter(None, (t["key"], t.get("value")))) for t in placement.tolerations)


@pytest.mark.parametrize(
    ("accelerator", "platform", "selector", "tolerated"),
    [
        (H100, "gke", {GKE: "nvidia-h100-80gb"}, "nvidia.com/gpu"),
        (H100, "eks", {INSTANCE_TYPE: "p5.48xlarge"}, "nvidia.com/gpu"),
        (H100, "eks-karpenter", {"karpenter.k8s.aws/instance-gpu-name": "h100"}, "nvidia.com/gpu"),
        (H100, "eks-auto", {"eks.amazonaws.com/instance-gpu-name": "h100"}, "nvidia.com/gpu"),
        (H100, "aks", {INSTANCE_TYPE: "Standard_ND96isr_H100_v5"}, "nvidia.com/gpu sku=gpu"),
        (NvidiaGpu(model="B200"), "generic", {"nvidia.com/gpu.product": "NVIDIA-B200"}, "nvidia.com/gpu"),
        (
            NvidiaGpu(model="A100-80GB"),
            "eks-karpenter",
            {"karpenter.k8s.aws/instance-gpu-name": "a100", "karpenter.k8s.aws/instance-gpu-memory": "81920"},
            "nvidia.com/gpu",
        ),
        (
            MIG,
            "gke",
            {GKE: "nvidia-a100-80gb", "cloud.google.com/gke-gpu-partition-size": "1g.10gb"},
            "nvidia.com/gpu",
        ),
        (GB200, "gke", {GKE: "nvidia-gb200"}, "nvidia.com/gpu kubernetes.io/arch=arm64"),
        (GB200, "eks-auto", {INSTANCE_TYPE: "p6e-gb200.36xlarge"}, "nvidia.com/gpu kubernetes.io/arch=arm64"),
        (MI300X, "aks", {INSTANCE_TYPE: "Standard_ND96isr_MI300X_v5"}, "amd.com/gpu sku=gpu"),
        (MI300X, "generic", {"amd.com/gpu.device-id": "74a1"}, "amd.com/gpu"),
        (
            TRAINIUM,
            "eks-karpenter",
            {"karpenter.k8s.aws/instance-accelerator-name": "trainium"},
            "aws.amazon.com/neuron",
        ),
        (Neuron(model="trn2"), "eks-auto", {AUTO_NEURON: "trainium2"}, "aws.amazon.com/neuron"),
        (
            NvidiaGpu(model="A10", count=2),
            "aks",
            {INSTANCE_TYPE: "Standard_NV72ads_A10_v5"},
            "nvidia.com/gpu sku=gpu",
        ),
        (Neuron(model="trn2"), "generic", {INSTANCE_TYPE: "trn2.48xlarge"}, "aws.amazon.com/neuron"),
    ],
)
def test_each_platform_is_asked_in_its_own_labels(accelerator, platform, selector, tolerated):
    host = hardware(accelerator, platform)
    assert (host.placement.node_selector, host.placement.node_affinity) == (selector, ())
    assert taints(host.placement) == tolerated
    assert host.faults == ()


@pytest.mark.parametrize(
    ("accelerator", "platform", "key", "values"),
    [
        (H100, "generic", "nvidia.com/gpu.product", "NVIDIA-H100-80GB-HBM3 NVIDIA-H100-NVL NVIDIA-H100-PCIe"),
        (NvidiaGpu(model="L4", count=4), "eks", INSTANCE_TYPE, "g6.12xlarge g6.24xlarge g6.48xlarge"),
        (TRAINIUM, "eks", INSTANCE_TYPE, "trn1.32xlarge trn1n.32xlarge"),
    ],
)
def test_several_label_values_become_node_affinity(accelerator, platform, key, values):
    placement = hardware(accelerator, platform).placement
    assert placement.node_selector == {}
    assert placement.node_affinity == ({"key": key, "operator": "In", "values": values.split()},)


@pytest.mark.parametrize(
    ("accelerator", "platform", "limit", "ray_resource", "ray_type", "size"),
    [
        (NvidiaGpu(model="L4"), "gke", ("nvidia.com/gpu", 1), {"GPU": 1}, "L4", ("3", "10Gi")),
        (H100, "gke", ("nvidia.com/gpu", 8), {"GPU": 8}, "H100", ("166", "1495Gi")),
        (H100, "aks", ("nvidia.com/gpu", 8), {"GPU": 8}, "H100", ("76", "1518Gi")),
        (NvidiaGpu(model="H200"), "eks", ("nvidia.com/gpu", 8), {"GPU": 8}, "H200", ("153", "1636Gi")),
        (GB200, "gke", ("nvidia.com/gpu", 4), {"GPU": 4}, "GB200", ("112", "705Gi")),
        (MIG, "gke", ("nvidia.com/gpu", 1), {"GPU": 1}, "A100", ("1", "19Gi")),
        (MIG, "generic", ("nvidia.com/mig-1g.10gb", 1), {"GPU": 1}, "A100", ("1", "16Gi")),
        (MI300X, "aks", ("amd.com/gpu", 8), {"GPU": 8}, "AMD-Instinct-MI300X-OAM", ("76", "1478Gi")),
        (
            TRAINIUM,
            "eks",
            ("aws.amazon.com/neuron", 16),
            {"neuron_cores": 32},
            "aws-neuron-core",
            ("102", "407Gi"),
        ),
        (
            Gaudi(model="gaudi3"),
            "generic",
            ("habana.ai/gaudi", 8),
            {"HPU": 8},
            "Intel-GAUDI",
            ("76", "612Gi"),
        ),
    ],
)
def test_a_host_declares_all_that_scaling_from_zero_needs(
    accelerator, platform, limit, ray_resource, ray_type, size
):
    host = hardware(accelerator, platform)
    assert (host.resource, host.count) == limit
    assert host.ray_resources == {**ray_resource, f"accelerator_type:{ray_type}": 1}
    assert host.ray_labels == {"ray.io/accelerator-type": ray_type}
    assert (host.cpu, host.memory) == size


@pytest.mark.parametrize("chip", CHIPS, ids=lambda chip: chip.name)
def test_default_sizes_let_pods_use_every_chip_of_a_machine(chip):
    for platform in PLATFORMS:
        for machine in machines_on(platform, chip):
            for count in (1, machine.chips):
                host = ChipRequest(chip, count).hardware(platform=platform, ray_version=None, hosts=None)
                pods = machine.chips // count
                assert pods * int(host.cpu) <= machine.cpus - 1
                assert pods * int(host.memory.removesuffix("Gi")) <= machine.memory_gib * 0.8 - 2


# These end up in pod revisions. Add a line for a new chip; to change a line is to restart users' pods.
PINNED = {
    "T4": "1a1b06c0",
    "L4": "d6ab1801",
    "A10": "4ea9a0d6",
    "A10G": "6edb8c41",
    "L40S": "c332c5db",
    "A100": "ce2c56f4",
    "A100-80GB": "6ad0579d",
    "H100": "e2f5c9c7",
    "H100-MEGA": "6b0c5b41",
    "H200": "f3b52d24",
    "RTX-PRO-6000": "549823c0",
    "B200": "4b840092",
    "GB200": "9c352bc4",
    "GB300": "a3d87c91",
    "MI210": "e55d042d",
    "MI250": "0c8c9266",
    "MI250X": "6a5715ea",
    "MI300X": "2c074b99",
    "MI325X": "750e281a",
    "MI350X": "69a2caf0",
    "MI355X": "6e2e928e",
    "Inferentia": "68e01cc6",
    "Inferentia2": "acad8474",
    "Trainium": "f10c4841",
    "Trainium2": "e81f6e9f",
    "Gaudi2": "25f6e9af",
    "Gaudi3": "25f6e9af",
    "V100": "8d99bd1f",
    "H20": "78119a31",
    "B300": "fcf52abb",
    "Trainium2-Ultra": "d8ed1d00",
    "Trainium3": "0f6f3d1d",
}


@pytest.mark.parametrize("chip", CHIPS, ids=lambda chip: chip.name)
def test_what_a_chip_puts_into_pods_never_changes(chip):
    assert fingerprint(chip) == PINNED[chip.name]


def fingerprint(chip):
    requests = [ChipRequest(chip, count) for count in (None, *range(1, 17))]
    requests += [ChipRequest(chip, mig=profile) for profile in chip.mig_profiles + chip.mig_profiles_off_gke]
    hosts = [
        request.hardware(platform=platform, ray_version=(2, 61, 0), hosts=None)
        for request in requests
        if not any(request.faults())
        for platform in PLATFORMS
    ]
    in_pods = [
        (h.resource, h.count, h.cpu, h.memory, h.image_suffix, h.ray_resources, *vars(h.placement).values())
        for h in hosts
        if all(fault.warning for fault in h.faults)
    ]
    return hashlib.sha256(repr(in_pods).encode()).hexdigest()[:8]


@pytest.mark.parametrize(
    ("accelerator", "ray", "suffix"),
    [
        (H100, (2, 61, 0), "-cu128"),
        (H100, None, "-cu128"),
        (H100, (2, 41, 0), "-cu121"),
        (NvidiaGpu(model="B200"), (2, 41, 0), None),
        (GB200, (2, 61, 0), "-cu128-aarch64"),
        (NvidiaGpu(model="GB300"), (2, 61, 0), "-cu130-aarch64"),
        (NvidiaGpu(model="GB300"), (2, 52, 0), None),
        (MI300X, (2, 61, 0), None),
        (TRAINIUM, (2, 61, 0), None),
    ],
)
def test_the_image_has_a_cuda_that_the_chip_can_run(accelerator, ray, suffix):
    assert hardware(accelerator, "generic", ray).image_suffix == suffix


def test_a_rack_is_one_nvlink_domain():
    rack = hardware(GB200, hosts=18)
    assert (rack.domain_key, rack.domain_hosts, rack.max_hosts) == ("nvidia.com/gpu.clique", 18, 18)
    assert (rack.compute_domain, rack.faults) == (True, ())
    assert not hardware(GB200).compute_domain


@pytest.mark.parametrize("model", ["H100", "GB200"])
def test_a_topology_key_names_the_domain(model):
    assert hardware(NvidiaGpu(model=model, topology_key="a.io/block"), hosts=2).domain_key == "a.io/block"


@pytest.mark.parametrize(
    ("accelerator", "platform", "hosts", "warning", "words"),
    [
        (NvidiaGpu(model="A10G"), "gke", None, False, 'accelerator.model: "A10G" is not offered on gke'),
        (TRAINIUM, "aks", None, False, "platform eks, eks-karpenter, eks-auto or generic"),
        (NvidiaGpu(model="T4", count=8), "gke", None, False, "T4 host on gke; use 1, 2 or 4"),
        (
            NvidiaGpu(model="H100", mig="4g.40gb"),
            "gke",
            None,
            False,
            'accelerator.mig: "4g.40gb" is not offered',
        ),
        (
            GB200,
            "gke",
            19,
            False,
            "num_of_hosts: 19 is more than one GB200 NVLink domain holds; use at most 18",
        ),
        (NvidiaGpu(model="GB200", count=2), "gke", 2, False, "accelerator.count: 2 is part of a GB200 host"),
        (NvidiaGpu(model="GB200", mig="1g.23gb"), "gke", 2, False, 'accelerator.mig: "1g.23gb" is part of'),
        (GB200, "eks-karpenter", 2, True, "needs dynamic resource allocation"),
        (Gaudi(model="Gaudi2"), "generic", None, True, "has no known node label on generic"),
        (NvidiaGpu(model="GB300"), "eks", None, True, "has no known node label on eks"),
        (MIG, "eks-karpenter", None, True, "does not launch nodes for"),
        (Neuron(model="trn1", count=4), "eks", None, True, "Neuron scheduler extension"),
        (NvidiaGpu(model="L4", topology_key="zone"), "gke", None, True, "slices have one host"),
    ],
)
def test_what_does_not_suit_the_context_is_reported(accelerator, platform, hosts, warning, words):
    (fault,) = hardware(accelerator, platform, hosts=hosts).faults
    assert words in str(fault)
    assert fault.warning == warning


def test_a_custom_chip_is_taken_at_its_word():
    chip = CustomAccelerator(
        resource="example.com/npu",
        count=2,
        ray_resource="NPU",
        model="N1",
        node_selector={"example.com/model": "n1"},
        tolerations=[{"key": "npu", "operator": "Exists", "effect": "NoSchedule"}],
        topology_key="example.com/rack",
    )
    host = hardware(chip, "aks", hosts=4)
    assert (host.label, host.resource, host.count) == ("N1", "example.com/npu", 2)
    assert host.ray_resources == {"NPU": 2, "accelerator_type:N1": 1}
    assert (host.placement.node_selector, taints(host.placement)) == ({"example.com/model": "n1"}, "npu")
    assert (host.domain_key, host.image_suffix, host.cpu, host.faults) == ("example.com/rack", None, None, ())


@pytest.mark.parametrize(
    ("platform", "capacity", "name", "selector", "tolerated"),
    [
        ("gke", "on-demand", None, "", ""),
        ("gke", "spot", None, "cloud.google.com/gke-spot=true", "cloud.google.com/gke-spot=true"),
        (
            "gke",
            "flex-start",
            None,
            "cloud.google.com/gke-flex-start=true",
            "cloud.google.com/gke-flex-start=true",
        ),
        (
            "gke",
            "reservation",
            "block",
            "cloud.google.com/reservation-affinity=specific cloud.google.com/reservation-name=block",
            "",
        ),
        ("eks", "on-demand", None, "eks.amazonaws.com/capacityType=ON_DEMAND", ""),
        ("eks", "spot", None, "eks.amazonaws.com/capacityType=SPOT", ""),
        ("eks", "reservation", None, "eks.amazonaws.com/capacityType=CAPACITY_BLOCK", ""),
        ("eks-karpenter", "spot", None, "karpenter.sh/capacity-type=spot", ""),
        ("eks-karpenter", "reservation", None, "karpenter.sh/capacity-type=reserved", ""),
        (
            "eks-karpenter",
            "reservation",
            "cr-1",
            "karpenter.sh/capacity-type=reserved karpenter.k8s.aws/capacity-reservation-id=cr-1",
            "",
        ),
        (
            "eks-auto",
            "reservation",
            "cr-1",
            "karpenter.sh/capacity-type=reserved eks.amazonaws.com/capacity-reservation-id=cr-1",
            "",
        ),
        (
            "aks",
            "spot",
            None,
            "kubernetes.azure.com/scalesetpriority=spot",
            "kubernetes.azure.com/scalesetpriority=spot",
        ),
    ],
)
def test_capacity(platform, capacity, name, selector, tolerated):
    placement, faults = capacity_placement(platform, capacity, name)
    assert placement.node_selector == dict(pair.split("=") for pair in selector.split())
    assert (taints(placement), faults) == (tolerated, ())


@pytest.mark.parametrize(
    ("platform", "capacity", "name", "words"),
    [
        ("gke", "reservation", None, "capacity.name: is required on gke"),
        ("eks", "reservation", "cr-1", 'capacity.name: "cr-1" has no node label on eks'),
        ("eks-karpenter", "flex-start", None, "use on-demand, spot or reservation"),
        ("aks", "reservation", "block", 'capacity.type: "reservation" has no node label on aks'),
        ("generic", "spot", None, "select the pool with node_selector"),
    ],
)
def test_capacity_without_a_label_is_refused(platform, capacity, name, words):
    placement, (fault,) = capacity_placement(platform, capacity, name)
    assert words in str(fault)
    assert not fault.warning
    assert placement.node_selector == {}


def test_the_docs_hold_the_catalog():
    page = (Path(__file__).parents[3] / "docs/reference/accelerators.md").read_text()
    assert f"\n\n{catalog_table()}\n\n" in page, "paste in what `pulumi-kuberay accelerators` prints"


@pytest.mark.parametrize(
    ("platform", "kind", "model", "selector"),
    [
        ("eks", "nvidia", "L4", {INSTANCE_TYPE: "gr6.4xlarge"}),
        ("eks", "nvidia", "H100", {INSTANCE_TYPE: "ml.p5.48xlarge"}),
        ("aks", "amd", "MI300X", {INSTANCE_TYPE: "Standard_ND96is_MI300X_v5"}),
        ("generic", "amd", "MI300X", {"amd.com/gpu.device-id": "74b5"}),
    ],
)
def test_a_node_selector_reaches_the_nodes_that_the_catalog_does_not(platform, kind, model, selector):
    accelerator = {"kind": kind, "model": model}
    pod = pod_of(one({"platform": platform}, image="i", accelerator=accelerator, node_selector=selector))
    assert pod["nodeSelector"] == selector
    assert "affinity" not in pod


def test_neuron_on_auto_mode_can_be_selected_by_instance_type_instead():
    data = one(
        {"platform": "eks-auto"},
        accelerator={"kind": "neuron", "model": "trn2"},
        image="neuron:1",
        node_selector={INSTANCE_TYPE: "trn2.48xlarge"},
        pod_template={"spec": {"nodeSelector": {AUTO_NEURON: None}}},
    )
    assert pod_of(data)["nodeSelector"] == {INSTANCE_TYPE: "trn2.48xlarge"}
