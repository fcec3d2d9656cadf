"""How the `accelerator` and `capacity` keys are read, and what a mistake in them is told."""

import pytest
from pydantic import ValidationError

from pulumi_kuberay.spec import AmdGpu, Capacity, CustomAccelerator, Gaudi, Neuron, NvidiaGpu, Tpu
from pulumi_kuberay.spec.accelerators import Accelerator
from pulumi_kuberay.spec.base import Model, fault_of

KINDS = (Tpu, NvidiaGpu, AmdGpu, Neuron, Gaudi, CustomAccelerator)


class Group(Model):
    accelerator: Accelerator | None = None
    capacity: Capacity | None = None


def faults(**keys):
    with pytest.raises(ValidationError) as refusal:
        Group.model_validate(keys)
    return "\n".join(str(fault_of(detail)) for detail in refusal.value.errors())


def tpu(model="v6e", topology="4x4", **more):
    return {"kind": "tpu", "model": model, "topology": topology, **more}


def nvidia(model="H100", **more):
    return {"kind": "nvidia", "model": model, **more}


def custom(resource="example.com/npu", ray_resource="NPU"):
    return {"kind": "custom", "resource": resource, "ray_resource": ray_resource}


@pytest.mark.parametrize(
    ("written", "read"),
    [
        (tpu("Trillium", "4X4"), Tpu(model="v6e", topology="4x4")),
        (tpu("TPU-V5LITEPOD", "2 x 4", chipsPerHost="4"), Tpu(model="v5e", topology="2x4", chips_per_host=4)),
        (tpu("tpu7x", "2x2x1"), Tpu(model="7x", topology="2x2x1")),
        (nvidia("nvidia-tesla-t4", count="4"), NvidiaGpu(model="T4", count=4)),
        (nvidia("a100_80g", mig="1G.10GB"), NvidiaGpu(model="A100-80GB", mig="1g.10gb")),
        (nvidia("RTX Pro 6000"), NvidiaGpu(model="RTX-PRO-6000")),
        ({"kind": "AMD", "model": "AMD-Instinct-MI300X-OAM"}, AmdGpu(model="MI300X")),
        ({"kind": "neuron", "model": "inf2"}, Neuron(model="Inferentia2")),
        ({"kind": "gaudi", "model": "gaudi 3"}, Gaudi(model="Gaudi3")),
        (custom(), CustomAccelerator(resource="example.com/npu", ray_resource="NPU")),
    ],
)
def test_any_spelling_is_stored_as_one(written, read):
    group = Group.model_validate({"accelerator": written})
    assert group.accelerator == read
    assert Group(accelerator=read) == group == Group.model_validate(group.model_dump())


@pytest.mark.parametrize(
    ("accelerator", "told"),
    [
        ("H100", ': "H100" is not a mapping; write one, such as {kind: nvidia, model: H100}'),
        ({}, ".kind: is required; use one of tpu, nvidia, amd, neuron, gaudi, custom"),
        ({"model": "v5p"}, ".kind: is required; use kind: tpu"),
        ({"kind": "gpu", "model": "h100"}, '.kind: "gpu" is not a kind of accelerator; use kind: nvidia'),
        ({"kind": "nvdia"}, '.kind: "nvdia" is not a kind of accelerator; did you mean nvidia?'),
        ({"kind": ["tpu"]}, '.kind: ["tpu"] is not a kind of accelerator'),
        ({"kind": "tpu", "model": "v6e"}, ".topology: is required"),
        (nvidia("H10"), '.model: "H10" is not a known nvidia model; did you mean H100?'),
        (nvidia("MI300X"), '.model: "MI300X" is not of kind nvidia; use kind: amd'),
        (nvidia(cuont=8), ".cuont: unknown key; did you mean count?"),
        (nvidia(count=3), ".count: 3 is not a whole or an even share of any H100 host; use 1, 2, 4 or 8"),
        (
            nvidia(count=16),
            ".count: 16 is not a whole or an even share of any H100 host; use 1, 2, 4 or 8; the",
        ),
        (nvidia(count=0), ".count: 0 is too small"),
        (nvidia(count=True), ".count: true is not a whole number"),
        (nvidia(mig="1g.5gb"), '.mig: "1g.5gb" is not a MIG profile of H100; use 1g.10gb, 1g.20gb, 2g.20gb'),
        (nvidia(mig=""), '.mig: "" is not a MIG profile of H100'),
        (
            nvidia(mig="7g.80gb", count=9),
            ".count: 9 is not a whole or an even share of any H100 7g.80gb host",
        ),
        (nvidia("L4", mig="1g.5gb"), '.mig: "1g.5gb" is set, but L4 has no MIG profiles'),
        (tpu("v6e-16"), '.model: "v6e-16" is not a known tpu model; did you mean v6e?'),
        (tpu(topology="2x8"), '.topology: "2x8" is not a TPU v6e shape; use 4x4, 2x4 or 2x2'),
        (tpu(topology="2x2x4"), '.topology: "2x2x4" is not a TPU v6e shape; use 4x4, '),
        (tpu("v5p", "8x4x4"), '.topology: "8x4x4" is not a TPU v5p shape; use 4x4x8, '),
        (tpu("v5p", "4x4"), '.topology: "4x4" is not a TPU v5p shape; use 2x2x4, '),
        (tpu("v5p", "0x0x0"), '.topology: "0x0x0" is not a TPU v5p shape; use 2x2x1, '),
        (tpu(topology=16), '.topology: "16" is not a TPU v6e shape; use 4x4, '),
        (tpu(topology="big"), '.topology: "big" is not a topology; write its sides'),
        (tpu(chips_per_host=8), ".chips_per_host: 8 is not a host of TPU v6e 4x4; use 4"),
        (tpu(topology="2x2", multislice=True), ".multislice: true joins multi-host slices"),
        (custom(resource="npu"), '.resource: "npu" is not an extended resource'),
        (custom(ray_resource="my npu"), '.ray_resource: "my npu" is not a Ray resource name'),
        (custom(ray_resource="CPU"), '.ray_resource: "CPU" is not an accelerator'),
    ],
)
def test_a_mistake_is_told_its_path_value_and_fix(accelerator, told):
    (line,) = faults(accelerator=accelerator).splitlines()
    assert line.startswith(f"accelerator{told}")


def test_a_bare_word_is_the_type_of_capacity():
    assert Group.model_validate({"capacity": "spot"}).capacity == Capacity(type="spot")


@pytest.mark.parametrize(
    ("capacity", "told"),
    [
        ("ondemand", 'capacity.type: "ondemand" is not a valid choice; did you mean on-demand?'),
        (
            {"type": "spot", "name": "block"},
            'capacity.name: "block" names a reservation, but the type is spot',
        ),
    ],
)
def test_a_mistake_in_capacity(capacity, told):
    assert faults(capacity=capacity).startswith(told)


@pytest.mark.parametrize("kind", KINDS)
def test_the_schema_describes_each_kind(kind):
    schema = Group.model_json_schema()
    assert {"$ref": f"#/$defs/{kind.__name__}"} in schema["properties"]["accelerator"]["anyOf"]
    described = schema["$defs"][kind.__name__]
    assert "kind" in described["required"]
    assert all(field["description"] for field in described["properties"].values())
