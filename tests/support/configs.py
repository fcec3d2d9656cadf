"""Short ways to write a config, and to see what becomes of it."""

import pytest

from pulumi_kuberay import SpecError
from pulumi_kuberay.manifest import render
from pulumi_kuberay.testing import rendered

TPU = {"kind": "tpu", "model": "v6e", "topology": "4x4"}
GB200 = {"kind": "nvidia", "model": "GB200", "count": 4}
H100 = {"kind": "nvidia", "model": "H100", "count": 8}


def config(*groups, **keys):
    return (
        {"name": "train", "ray_version": "2.61.0"}
        | ({"worker_groups": list(groups)} if groups else {})
        | keys
    )


def one(cluster=None, **keys):
    """A config of one group, `g`."""
    return config({"name": "g", **keys}, **(cluster or {}))


def group_of(data):
    return rendered(data).groups["g"]


def pod_of(data):
    return group_of(data)["template"]["spec"]


def env_of(data, group="g"):
    return {
        e["name"]: e.get("value", e.get("valueFrom")) for e in rendered(data).container(group).get("env", ())
    }


def errors(data):
    with pytest.raises(SpecError) as refusal:
        render(data, "ray")
    return [str(fault) for fault in refusal.value.faults]


def warnings(data):
    return [str(fault) for fault in render(data, "ray").warnings]
