"""What lives in users' clusters and state. If one of these fails, an upgrade would restart their pods."""

import json

import pytest

from pulumi_kuberay.component.gate import Stored
from pulumi_kuberay.component.provider import Route
from pulumi_kuberay.faults import KubeRayError
from pulumi_kuberay.plan.unfinished import Unfinished
from pulumi_kuberay.files import read_stack
from pulumi_kuberay.manifest import render
from pulumi_kuberay.manifest.objects import annotations_of, sections_of
from tests.docs import CHECKOUT

REVISION = "pulumi-kuberay/revision"
STAMPS = {}


def stamps_of(name):
    cr = render(read_stack(str(CHECKOUT / f"stacks/Pulumi.{name}.yaml"), "cluster").cluster, name).cr
    own = {section.name: section.annotations[REVISION] for section in sections_of(cr)}
    return annotations_of(cr)[REVISION], own


def test_the_shipped_stacks_keep_their_stamps():
    names = [file.stem.removeprefix("Pulumi.") for file in CHECKOUT.glob("stacks/Pulumi.*.yaml")]
    assert {name: stamps_of(name) for name in names} == STAMPS


def test_the_gate_reads_and_writes_format_1():
    stored = {"format": 1.0, "owner": "urn", "route": "text:abc:", "declared": '{"spec":{"suspend":true}}'}
    assert Stored.decode(stored) == Stored("urn", Route("text", "abc"), {"spec": {"suspend": True}})
    assert Stored.decode(stored).encode() == stored
    with pytest.raises(KubeRayError, match="upgrade the package"):
        Stored.decode(stored | {"format": 2.0})


def test_unfinished_work_is_read_whole():
    noted = {
        "rewrite": True,
        "emptied": {"a": 2},
        "awaited": {"b": 3},
        "workers_follow": True,
        "service": {"uid": "digest"},
        "ingress": True,
        "workload": "uid",
    }
    cr = {"metadata": {"annotations": {"pulumi-kuberay/unfinished": json.dumps(noted)}}}
    assert json.loads(Unfinished.of(cr).annotation) == noted
