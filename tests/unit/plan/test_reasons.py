"""A plan gives one reason for one edit, in the keys of the config."""

import pytest

from pulumi_kuberay.kinds.workload.decide import cluster_differences
from pulumi_kuberay.manifest import render
from pulumi_kuberay.testing import plan
from tests.support.configs import GB200, H100, TPU, one

B200, L4 = H100 | {"model": "B200"}, {"kind": "nvidia", "model": "L4"}
ANY = {"kind": "nvidia", "count": 2}
SLICES = {"accelerator": TPU, "replicas": 2}
MULTISLICE = {"accelerator": TPU | {"multislice": True}, "replicas": 2}


def gke(cluster=None, **keys):
    return one({"platform": "gke"} | (cluster or {}), **keys)


def reasons(old, new, group="g"):
    return [
        reason
        for change in plan(old, new).changes
        if (change.group, change.action) == (group, "restart")
        for reason in change.reasons
    ]


@pytest.mark.parametrize("platform", ["gke", "eks", "eks-karpenter", "eks-auto", "generic"])
def test_a_new_model_is_one_reason_on_each_platform(platform):
    old, new = (one({"platform": platform}, accelerator=each) for each in (H100, B200))
    assert reasons(old, new) == ["accelerator: H100 -> B200"]


@pytest.mark.parametrize(
    ("old", "new", "reason"),
    [
        ({"accelerator": L4}, {"accelerator": H100}, "accelerator: 1 x L4 -> 8 x H100"),
        ({}, {"accelerator": H100}, "accelerator: unset -> 8 x H100"),
        ({"accelerator": TPU}, {}, "accelerator: v6e 4x4 -> unset"),
        ({"accelerator": H100}, {"accelerator": H100 | {"count": 4}}, "accelerator.count: 8 -> 4"),
        (
            {"accelerator": TPU},
            {"accelerator": TPU | {"topology": "8x8"}},
            "accelerator.topology: 4x4 -> 8x8",
        ),
        ({"accelerator": TPU}, {"accelerator": TPU | {"model": "v5e"}}, "accelerator: v6e 4x4 -> v5e 4x4"),
        (SLICES, MULTISLICE, "accelerator.multislice: unset -> true"),
        (MULTISLICE, MULTISLICE | {"replicas": 3}, "replicas: 2 -> 3"),
        (SLICES, SLICES | {"slice_dns": True}, "slice_dns: false -> true"),
        ({}, {"num_of_hosts": 2}, "num_of_hosts: 1 -> 2"),
        ({"accelerator": GB200}, {"accelerator": GB200, "num_of_hosts": 18}, "num_of_hosts: 1 -> 18"),
        ({}, {"capacity": "spot"}, "capacity: unset -> spot"),
        ({"accelerator": ANY}, {"accelerator": ANY, "capacity": "spot"}, "capacity: unset -> spot"),
        (
            {"accelerator": H100, "capacity": "spot"},
            {"accelerator": H100, "capacity": {"type": "reservation", "name": "block"}},
            "capacity: spot -> reservation block",
        ),
        ({}, {"update": {"drain_seconds": 600}}, "update.drain_seconds: unset -> 600"),
        ({}, {"ray_resources": {"disk": 2}}, "ray_resources.disk: unset -> 2"),
        ({"ray_resources": {"disk": 1}}, {"ray_resources": {"disk": 2}}, "ray_resources.disk: 1 -> 2"),
    ],
)
def test_an_edit_of_a_group_is_named_by_its_key(old, new, reason):
    assert "; ".join(reasons(gke(**old), gke(**new))) == reason


@pytest.mark.parametrize("group", ["head", "g"])
@pytest.mark.parametrize(
    ("old", "new", "reason"),
    [
        ({"ray_version": "2.60.0"}, {}, "ray_version: 2.60.0 -> 2.61.0"),
        ({}, {"python_version": "3.12"}, "python_version: unset -> 3.12"),
        ({}, {"auth": "disabled"}, "auth.mode: token -> disabled"),
        (
            {"ray_version": None, "image": "example.com/ray:2.60.0"},
            {"ray_version": None, "image": "example.com/ray:2.61.0"},
            "image: ray:2.60.0 -> ray:2.61.0",
        ),
    ],
)
def test_an_edit_of_the_cluster_is_said_once_for_each_group(old, new, reason, group):
    found = reasons(gke(old, accelerator=H100), gke(new, accelerator=H100), group)
    assert [each for each in found if each != "follows the head"] == [reason]


def test_a_ray_version_is_no_reason_for_a_group_that_keeps_its_own_image():
    old, new = (
        gke({"ray_version": v}, image="example.com/mine:1", cpu=c) for v, c in [("2.60.0", 1), ("2.61.0", 2)]
    )
    assert reasons(old, new) == ["cpu: 1 -> 2", "follows the head"]


def test_a_new_platform_is_one_reason():
    assert reasons(gke(accelerator=H100), one({"platform": "eks-karpenter"}, accelerator=H100)) == [
        "platform: gke -> eks-karpenter"
    ]


@pytest.mark.parametrize(("platform", "pool"), [("gke", True), ("eks-karpenter", {"node_class": "gpu"})])
def test_a_node_pool_is_a_reason_only_where_nothing_else_moves_it(platform, pool):
    cluster = {"platform": platform, "namespace": "ml"}
    h100, b200 = (one(cluster, accelerator=each, node_pool=pool) for each in (H100, B200))
    assert reasons(h100, b200) == ["accelerator: H100 -> B200"]
    assert reasons(one(cluster, accelerator=H100), h100) == ["node_pool: added"]


OWN = {
    "cpu": 8,
    "tolerations": [{"key": "team", "operator": "Exists"}],
    "node_selector": {"zone": "a"},
    "ray_resources": {"disk": 1},
    "env": {"A": "1"},
    "volumes": [{"name": "v", "emptyDir": {}}],
}


@pytest.mark.parametrize(
    ("edit", "others"),
    [
        ({}, []),
        ({"cpu": 9}, ["cpu: 8 -> 9"]),
        ({"tolerations": []}, ["tolerations: changed"]),
        ({"node_selector": {"zone": "b"}}, ["node_selector.zone: a -> b"]),
        ({"ray_resources": {"disk": 2}}, ["ray_resources.disk: 1 -> 2"]),
        ({"env": {"A": "2"}}, ["env.A: 1 -> 2"]),
        ({"image": "example.com/mine:1"}, ["image: rayproject/ray:2.61.0-cu128 -> example.com/mine:1"]),
    ],
)
def test_new_hardware_hides_no_other_edit(edit, others):
    found = reasons(gke(accelerator=H100, **OWN), gke(accelerator=B200, **OWN | edit))
    assert found == ["accelerator: H100 -> B200", *others]


def test_the_cluster_of_a_job_or_a_service_has_the_same_reasons():
    old, new = (
        render(gke({"ray_version": v}, accelerator=a), "c").cr
        for v, a in [("2.60.0", H100), ("2.61.0", B200)]
    )
    assert cluster_differences(old, new) == {
        "head": ["ray_version: 2.60.0 -> 2.61.0"],
        "g": ["ray_version: 2.60.0 -> 2.61.0", "accelerator: H100 -> B200"],
    }
