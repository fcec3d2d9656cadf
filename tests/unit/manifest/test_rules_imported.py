"""Rules that differ under `defaults: false`."""

import pytest

from pulumi_kuberay.importer import import_cluster
from pulumi_kuberay.manifest import render
from tests.support.configs import TPU, errors, one, warnings

L4 = {"kind": "nvidia", "model": "L4"}


@pytest.mark.parametrize(
    ("accelerator", "edit", "expected"),
    [
        (L4, {"model": "T4"}, 'model: "T4" contradicts the pod, which asks for L4'),
        (L4 | {"model": "T4"}, {"model": "H100", "count": 8}, "which asks for T4"),
        (L4, {"kind": "amd", "model": "MI300X"}, "which asks for L4"),
        (TPU, {"model": "v5e"}, 'model: "v5e" contradicts the pod, which asks for tpu-v6e-slice'),
        (TPU | {"topology": "2x2"}, {"topology": "2x4"}, 'topology: "2x4" contradicts the pod'),
    ],
)
def test_an_accelerator_that_the_pod_does_not_ask_for(accelerator, edit, expected):
    data = import_cluster(render(one({"platform": "gke"}, accelerator=accelerator), "ray").objects).config
    render(data, "ray")
    data["worker_groups"][0]["accelerator"] |= edit
    (fault,) = errors(data)
    assert fault.startswith("worker_groups[g].accelerator.")
    assert expected in fault


def test_a_pod_that_shows_no_model_contradicts_none():
    pool = {"node_selector": {"pool": "gpu"}}
    assert warnings(one({"defaults": False}, accelerator=L4, **pool)) == []
    sibling = {"accelerator": L4 | {"model": "H100-MEGA"}, "ray_resources": {"accelerator_type:H100": 1}}
    assert warnings(one({"defaults": False}, **sibling, **pool)) == []


@pytest.mark.parametrize("field", [{"minReplicas": 3}, {"idleTimeoutSeconds": 5}])
def test_the_rules_of_kuberay_1_6_only_warn_before_it(field):
    def on(version, *, defaults):
        raw = {"workerGroupSpecs": [{"groupName": "g", **field}]}
        return one({"kuberay": {"version": version}, "defaults": defaults, "raw_spec": raw})

    assert warnings(on("1.5.1", defaults=False)) == errors(on("1.6.0", defaults=False))
    assert errors(on("1.5.1", defaults=True))
