"""What lives in users' clusters and state. If one of these fails, an upgrade would restart their pods."""

import json

import pytest

from pulumi_kuberay.faults import KubeRayError
from pulumi_kuberay.files import read_stack
from pulumi_kuberay.kinds.service.decide import ACTIVE
from pulumi_kuberay.manifest import render
from pulumi_kuberay.manifest.kueue import DECLARED
from pulumi_kuberay.manifest.raycluster import group_specs_of
from pulumi_kuberay.objects import annotations_of
from pulumi_kuberay.observed.checkpoint import Checkpoint, surge_of
from pulumi_kuberay.plan.drift import ADMITTED
from pulumi_kuberay.update.connection import ProviderIdentity, ProviderSettings
from pulumi_kuberay.update.state import OWNER, OWNER_ID, PROVIDER, SUCCEEDS, LastApplied, Owner
from tests.support.docs import CHECKOUT

REVISION = "pulumi-kuberay/revision"
STAMPS = {
    "amd-mi300x": ("a46294a3421b", {"head": "7973d4-ce45168843bf", "mi300x": "44f126584d7b"}),
    "cpu": (
        "0a83dc975630",
        {"head": "7973d4-ce45168843bf", "general": "543aca5ece39", "highmem": "457455378452"},
    ),
    "dev": (
        "14c5663fca25",
        {"head": "7973d4-fecb40cd90e7", "cpu": "b841654d2380", "gpu": "b7545a7db6f2", "tpu": "0cfb9c8c5ec0"},
    ),
    "gaudi": ("6afaae83c206", {"head": "7973d4-ce45168843bf", "gaudi": "a5246c78c240"}),
    "gpu-gb200": ("c2a9d8ecd72e", {"head": "7973d4-ce45168843bf", "rack": "0cdf2ec1ceef"}),
    "gpu-h100": ("73f3879bbdec", {"head": "7973d4-ce45168843bf", "h100": "ee554b883658"}),
    "gpu-l4": ("71637953ffd5", {"head": "7973d4-1a1b63b98d2a", "l4": "2408be0d13a1"}),
    "gpu-mig": ("4a6521f5578e", {"head": "7973d4-ce45168843bf", "mig": "3540780e673a"}),
    "node-pool": ("f34300a7c5b5", {"head": "7973d4-1a1b63b98d2a", "h100": "b9e71896d34b"}),
    "prod": (
        "18a3855c82f5",
        {
            "head": "7973d4-66fb497b02d0",
            "cpu": "9838b2457b0a",
            "serve": "2408be0d13a1",
            "h100": "fb1227bc05ae",
            "tpu": "7898e662f165",
        },
    ),
    "small": (
        "1ed90128d9e4",
        {"head": "0b1d61-3b3e67c15f1b", "cpu-workers": "85abb4c3fc2b", "gpu-workers": "e03795dac936"},
    ),
    "tpu-v5p": ("f2728b181cce", {"head": "7973d4-ce45168843bf", "tpu": "c5ef9aa68824"}),
    "tpu-v6e": ("8a029fe9ea28", {"head": "7973d4-ce45168843bf", "tpu": "a5b1083ede7f"}),
    "trainium": ("95aec9642293", {"head": "7973d4-ce45168843bf", "trn1": "fc9010c42cd9"}),
}


def stamps_of(name):
    config = json.dumps(read_stack(str(CHECKOUT / f"stacks/Pulumi.{name}.yaml"), "cluster").cluster)
    # The two stacks for Karpenter were released with another key, and copies of them must keep their stamps.
    released = config.replace("topology.kubernetes.io/zone", "topology.k8s.aws/network-node-layer-3")
    cr = render(json.loads(released), name).cr
    own = {section.name: section.annotations[REVISION] for section in group_specs_of(cr)}
    return annotations_of(cr)[REVISION], own


def test_the_shipped_stacks_keep_their_stamps():
    names = [file.stem.removeprefix("Pulumi.") for file in CHECKOUT.glob("stacks/Pulumi.*.yaml")]
    assert {name: stamps_of(name) for name in names if name not in ("job", "service")} == STAMPS


def test_the_gate_reads_and_writes_format_1():
    stored = {"format": 1.0, "owner": "urn", "route": "text:abc:", "declared": '{"spec":{"suspend":true}}'}
    assert LastApplied.decode(stored) == LastApplied(
        Owner("urn"), ProviderIdentity("text", "abc"), {"spec": {"suspend": True}}
    )
    assert LastApplied.decode(stored).encode() == stored
    with pytest.raises(KubeRayError, match="upgrade the package"):
        LastApplied.decode(stored | {"format": 2.0})


def test_the_owner_and_the_route_are_noted_as_before():
    assert tuple(f"pulumi-kuberay/{key}" for key in ("owner", "owner-id", "route", "declared-placement")) == (
        OWNER,
        OWNER_ID,
        PROVIDER,
        DECLARED,
    )
    assert SUCCEEDS == "pulumi-kuberay/succeeds"
    settings = ProviderSettings(kubeconfig="config", context="prod", cluster_identifier="one")
    assert (
        str(ProviderIdentity.of(settings, "config", {"server": "https://example.com"}))
        == "9213c8efae22:39a8c46e7d36:49e9fcfb5617"
    )


def test_unfinished_work_is_read_whole():
    noted = {
        "rewrite": True,
        "emptied": {"a": 2},
        "awaited": {"b": 3},
        "workers_follow": True,
        "service": {"uid": "digest"},
        "ingress": True,
        "workload": "uid",
        "moved": ["c"],
    }
    cr = {"metadata": {"annotations": {"pulumi-kuberay/unfinished": json.dumps(noted)}}}
    assert json.loads(Checkpoint.of(cr).annotation) == noted


def test_the_optional_parts_of_format_1_and_the_later_annotations():
    stored = {
        "format": 1,
        "owner": "urn",
        "route": "::",
        "declared": "{}",
        "found_owner": "old",
        "retained": True,
    }
    assert LastApplied.decode(stored) == LastApplied(
        Owner("urn"), ProviderIdentity(), {}, Owner("old"), is_retained=True
    )
    assert LastApplied.decode(stored).encode() == stored
    assert surge_of({"metadata": {"annotations": {"pulumi-kuberay/surge": '{"g": 2}'}}}) == {"g": 2}
    assert (ADMITTED, ACTIVE) == ("pulumi-kuberay/admitted", "pulumi-kuberay/active")
