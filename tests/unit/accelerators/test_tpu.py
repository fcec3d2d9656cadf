"""TPU shapes, against literal expectations and against the table of Google's xpk."""

import csv
import itertools
from pathlib import Path

import pytest

from pulumi_kuberay.accelerators.tpu import GENERATIONS
from pulumi_kuberay.spec import Tpu

XPK_SHAPES = Path(__file__).parents[4] / "shared/data/tpu_shapes.csv"


def hardware(model, topology, platform="gke", ray=(2, 61, 0), hosts=None, autoscaled=False, **options):
    tpu = Tpu(model=model, topology=topology, **options)
    return tpu.hardware(platform=platform, ray_version=ray, hosts=hosts, autoscaled=autoscaled)


@pytest.fixture(scope="module")
def xpk_rows():
    if not XPK_SHAPES.exists():
        pytest.skip(f"xpk's table of TPU shapes is not part of the checkout, and {XPK_SHAPES} is absent")
    with XPK_SHAPES.open(newline="") as file:
        return [row for row in csv.DictReader(file) if row["generation"] != "7"]


def test_every_shape_of_xpk_comes_out_the_same(xpk_rows):
    assert {row["generation"] for row in xpk_rows} == {"v4", "v5e", "v5p", "v6e", "7x"}
    for row in xpk_rows:
        choice = {"chips_per_host": 4} if row["topology"] == "2x4" else {}
        host = hardware(row["generation"], row["topology"], **choice)
        selector = host.placement.node_selector
        assert (host.count, host.hosts) == (int(row["chips_per_host"]), int(row["hosts"])), row
        assert selector["cloud.google.com/gke-tpu-accelerator"] == row["gke_accelerator"], row
        assert selector["cloud.google.com/gke-tpu-topology"] == row["topology"], row
        # Ray reads Google's `tpu7x-16` as `v7x-16`.
        assert host.env["TPU_ACCELERATOR_TYPE"].replace("tpu", "v") == row["ray_pod_type"], row
        assert all(fault.warning for fault in host.faults), row


@pytest.mark.parametrize("generation", [g for g in GENERATIONS if g.cubes], ids=lambda g: g.name)
def test_no_3d_shape_is_accepted_that_xpk_lacks(generation, xpk_rows):
    listed = {row["topology"] for row in xpk_rows if row["generation"] == generation.name}
    sides = [1, 2, 3, 6, 10, *range(4, 65, 4), 128, 256, 260]
    accepted = {"x".join(map(str, s)) for s in itertools.product(sides, repeat=3) if generation.has(s)}
    assert accepted - listed == set()


@pytest.mark.parametrize(
    ("model", "topology", "chips", "hosts", "pod_type", "cpu", "memory"),
    [
        ("v4", "2x2x1", 4, 1, "v4-8", "192", "323Gi"),
        ("v4", "8x4x4", 4, 32, "v4-256", "192", "323Gi"),
        ("v5e", "1x1", 1, 1, "v5litepod-1", "19", "36Gi"),
        ("v5e", "2x2", 4, 1, "v5litepod-4", "89", "151Gi"),
        ("v5e", "2x4", 8, 1, "v5litepod-8", "179", "305Gi"),
        ("v5p", "2x2x4", 4, 4, "v5p-32", "166", "356Gi"),
        ("v6e", "1x1", 1, 1, "v6e-1", "35", "138Gi"),
        ("v6e", "2x4", 8, 1, "v6e-8", "144", "1150Gi"),
        ("v6e", "16x16", 4, 64, "v6e-256", "144", "574Gi"),
        ("7x", "1x1x1", 1, 1, "tpu7x-2", "44", "196Gi"),
        ("7x", "4x4x4", 4, 16, "tpu7x-128", "179", "766Gi"),
    ],
)
def test_a_topology_fixes_the_host(model, topology, chips, hosts, pod_type, cpu, memory):
    host = hardware(model, topology)
    assert (host.count, host.hosts, host.domain_hosts) == (chips, hosts, hosts)
    assert (host.cpu, host.memory) == (cpu, memory)
    assert host.env == {"TPU_ACCELERATOR_TYPE": pod_type, "TPU_TOPOLOGY": topology}


def test_a_slice_declares_its_chips_and_type_but_not_the_head_resource():
    host = hardware("v5e", "4x4")
    assert host.ray_resources == {"TPU": 4, "accelerator_type:TPU-V5LITEPOD": 1}
    assert host.ray_labels == {"ray.io/accelerator-type": "TPU-V5LITEPOD"}
    assert host.placement.tolerations == (
        {"key": "google.com/tpu", "operator": "Exists", "effect": "NoSchedule"},
    )
    assert (host.label, host.resource, host.tpu) == ("TPU v5e 4x4", "google.com/tpu", "v5e")
    assert (host.domain_key, host.image_suffix, host.faults) == ("cloud.google.com/gke-nodepool", "", ())


@pytest.mark.parametrize(
    ("topology", "options", "extra"),
    [
        ("4x4", {}, {}),
        ("2x4", {}, {"cloud.google.com/gke-accelerator-count": "8"}),
        ("2x4", {"chips_per_host": 4}, {"cloud.google.com/gke-accelerator-count": "4"}),
        ("4x4", {"placement_policy": "near"}, {"cloud.google.com/placement-policy-name": "near"}),
    ],
)
def test_selectors(topology, options, extra):
    assert hardware("v6e", topology, **options).placement.node_selector == {
        "cloud.google.com/gke-tpu-accelerator": "tpu-v6e-slice",
        "cloud.google.com/gke-tpu-topology": topology,
        **extra,
    }


@pytest.mark.parametrize(
    ("model", "topology", "context", "warning", "words"),
    [
        (
            "v6e",
            "4x4",
            {"hosts": 2},
            False,
            "num_of_hosts: 2 contradicts TPU v6e 4x4 with 4 chips per host; use 4",
        ),
        ("v6e", "2x4", {"hosts": 2}, False, "for 2, set accelerator.chips_per_host: 4"),
        ("v6e", "4x4", {"platform": "eks"}, False, 'accelerator.kind: "tpu" is not offered on eks'),
        ("v6e", "4x4", {"platform": "generic"}, True, "selects nodes by GKE's labels"),
        ("v5e", "4x4", {"autoscaled": True, "ray": (2, 55, 1)}, False, "use Ray 2.56.1 or later"),
        ("7x", "2x2x2", {"autoscaled": True, "ray": (2, 56, 0)}, False, "use Ray 2.56.1 or later"),
        ("v5p", "4x4x32", {}, True, "Ray's slice_placement_group refuses"),
        ("v4", "8x16x16", {}, True, "Ray's slice_placement_group refuses"),
        ("7x", "1x1x1", {}, True, "Ray's slice_placement_group refuses"),
    ],
)
def test_what_does_not_suit_the_context_is_reported(model, topology, context, warning, words):
    (fault,) = hardware(model, topology, **context).faults
    assert words in str(fault)
    assert fault.warning == warning


@pytest.mark.parametrize(
    ("model", "context"),
    [
        ("v5e", {"hosts": 4}),
        ("v5e", {"ray": (2, 55, 1)}),
        ("v5e", {"autoscaled": True, "ray": (2, 56, 1)}),
        ("v5e", {"autoscaled": True, "ray": None}),
        ("v6e", {"autoscaled": True, "ray": (2, 55, 1)}),
    ],
)
def test_what_suits_the_context_is_not(model, context):
    assert hardware(model, "4x4", **context).faults == ()
