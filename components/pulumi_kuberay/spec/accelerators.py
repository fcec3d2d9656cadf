"""The `accelerator` and `capacity` keys. The facts behind them are in the catalog."""

import re
from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Annotated, Any, ClassVar, Literal, Self, Unpack

from pydantic import (
    ConfigDict,
    Field,
    GetJsonSchemaHandler,
    ValidationError,
    ValidatorFunctionWrapHandler,
    WrapValidator,
    field_validator,
    model_validator,
)
from pydantic.json_schema import JsonSchemaValue
from pydantic_core import CoreSchema

from ..accelerators import CapacityType, Hardware, Placement, Platform, chips, tpu
from ..accelerators.chip_request import AnyModelRequest, ChipRequest
from ..accelerators.hardware import ray_labels, ray_resources
from ..accelerators.names import Entry, either, find
from ..faults import NO_VALUE, Fault, suggest
from ..versions import Version
from . import kubernetes as k8s
from .base import Model, error_at, refuse, refuse_all
from .values import LabelKey, Labels, LabelValue, PositiveCount, Text

if TYPE_CHECKING:
    from .. import keywords

_TOPOLOGY_KEY = "A node label. The hosts of each slice are kept on nodes that share one value of it."
_ANY_MODEL = " Default: any, with no node selector and no accelerator type."


def _require_kind(schema: dict[str, Any]) -> None:
    """In Python the class says the kind; a mapping must say it itself."""
    schema["required"] = ["kind", *schema.get("required", ())]


def _kind_of(model: str) -> str | None:
    if chip := find(model, chips.CHIPS):
        return chip.vendor.kind
    return "tpu" if find(model, tpu.GENERATIONS) else None


def _entry(model: str, entries: Sequence[Entry], kind: str) -> Entry:
    if (entry := find(model, entries)) is None:
        if other := _kind_of(model):
            refuse(model, f"is not of kind {kind}", f"use kind: {other}")
        fix = suggest(model, (known.name for known in entries))
        refuse(model, f"is not a known {kind} model", f"{fix} (kind: custom describes any other chip)")
    return entry


class _Accelerator(Model):
    model_config = ConfigDict(json_schema_extra=_require_kind)

    @property
    def needs_platform(self) -> bool:
        """Whether the platform decides which nodes have it."""
        return True


class Tpu(_Accelerator):
    """A Google TPU slice. Its topology fixes the chips per host and the number of hosts."""

    kind: Literal["tpu"] = Field(default="tpu", description="Google TPU.")
    model: Text = Field(
        description=f"The generation: {either(g.name for g in tpu.GENERATIONS)}.",
        examples=[g.name for g in tpu.GENERATIONS],
    )
    topology: Text = Field(
        description="The chips of one slice, such as 4x4 (v5e, v6e) or 2x2x4 (the others)."
    )
    chips_per_host: PositiveCount | None = Field(
        default=None, description="Only 2x4 has a choice: one host of 8 chips (the default), or two of 4."
    )
    multislice: bool = Field(default=False, description="Run one job across all the group's slices.")
    placement_policy: LabelValue | None = Field(
        default=None, description="The Compute Engine workload policy of the pools, which multi-host 7x has."
    )

    if TYPE_CHECKING:

        def __init__(self, **keys: Unpack[keywords.TpuKeys]) -> None: ...

    @field_validator("model")
    @classmethod
    def _read_model(cls, name: str) -> str:
        return _entry(name, tpu.GENERATIONS, "tpu").name

    @field_validator("topology")
    @classmethod
    def _read_topology(cls, text: str) -> str:
        return tpu.topology_of(_shape(text))

    @model_validator(mode="after")
    def _check(self) -> Self:
        refuse_all(self, self._request().faults())
        return self

    def hardware(
        self, *, platform: Platform, ray_version: Version | None, hosts: int | None, autoscaled: bool
    ) -> Hardware:
        """What one host is in this context. What does not suit the context is in its `faults`."""
        return self._request().hardware(
            platform=platform, ray_version=ray_version, hosts=hosts, autoscaled=autoscaled
        )

    def _request(self) -> tpu.TpuRequest:
        generation, shape = _entry(self.model, tpu.GENERATIONS, "tpu"), _shape(self.topology)
        return tpu.TpuRequest(generation, shape, self.chips_per_host, self.multislice, self.placement_policy)


def _shape(topology: str) -> tpu.Shape:
    if (shape := tpu.parse_topology(topology)) is None:
        refuse(topology, "is not a topology", "write its sides, such as 4x4 or 2x2x4")
    return shape


class _CatalogChip(_Accelerator):
    """So many chips of a model in the catalog."""

    never_blank = ("model",)
    vendor: ClassVar[chips.Vendor]

    kind: str
    model: Text | None
    count: PositiveCount | None = Field(
        default=None, description="Chips per pod. Default: 1, or the whole host where hosts have one size."
    )
    topology_key: LabelKey | None = Field(default=None, description=_TOPOLOGY_KEY)

    @field_validator("model")
    @classmethod
    def _read_model(cls, name: str | None) -> str | None:
        return None if name is None else cls._chip(name).name

    @model_validator(mode="after")
    def _check(self) -> Self:
        refuse_all(self, self._request().faults())
        return self

    def hardware(
        self, *, platform: Platform, ray_version: Version | None, hosts: int | None, autoscaled: bool
    ) -> Hardware:
        """What one host is in this context. What does not suit the context is in its `faults`."""
        return self._request().hardware(platform=platform, ray_version=ray_version, hosts=hosts)

    @property
    def needs_platform(self) -> bool:
        return self.model is not None

    @classmethod
    def _chip(cls, name: str) -> chips.Chip:
        return _entry(name, chips.chips_of(cls.vendor), cls.vendor.kind)

    def _request(self, mig: str | None = None) -> ChipRequest | AnyModelRequest:
        if self.model is None:
            return AnyModelRequest(chips.ANY_MODEL[self.vendor], self.count or 1, mig, self.topology_key)
        return ChipRequest(self._chip(self.model), self.count, mig, self.topology_key)


def _models_of(vendor: chips.Vendor) -> list[str]:
    return [chip.name for chip in chips.chips_of(vendor)]


def _one_of(vendor: chips.Vendor) -> str:
    return f"{either(_models_of(vendor))}, in any letter case."


class NvidiaGpu(_CatalogChip):
    """NVIDIA GPUs, whole or as MIG partitions."""

    vendor = chips.NVIDIA

    kind: Literal["nvidia"] = Field(default="nvidia", description="NVIDIA GPU.")
    model: Text | None = Field(
        default=None, description=_one_of(chips.NVIDIA) + _ANY_MODEL, examples=_models_of(chips.NVIDIA)
    )
    mig: Text | None = Field(
        default=None,
        description="A MIG profile, such as 1g.10gb. `count` then counts partitions, by default 1.",
    )

    if TYPE_CHECKING:

        def __init__(self, **keys: Unpack[keywords.NvidiaGpuKeys]) -> None: ...

    @field_validator("mig")
    @classmethod
    def _read_mig(cls, profile: str | None) -> str | None:
        return profile and profile.lower()

    def _request(self, mig: str | None = None) -> ChipRequest | AnyModelRequest:
        return super()._request(self.mig)


class AmdGpu(_CatalogChip):
    """AMD Instinct GPUs. Ray publishes no image for them."""

    vendor = chips.AMD

    kind: Literal["amd"] = Field(default="amd", description="AMD Instinct GPU.")
    model: Text | None = Field(
        default=None, description=_one_of(chips.AMD) + _ANY_MODEL, examples=_models_of(chips.AMD)
    )

    if TYPE_CHECKING:

        def __init__(self, **keys: Unpack[keywords.AmdGpuKeys]) -> None: ...


class Neuron(_CatalogChip):
    """AWS Inferentia or Trainium chips; Ray counts their cores. Ray publishes no image for them."""

    vendor = chips.NEURON

    kind: Literal["neuron"] = Field(default="neuron", description="AWS Inferentia or Trainium.")
    model: Text = Field(description=_one_of(chips.NEURON), examples=_models_of(chips.NEURON))

    if TYPE_CHECKING:

        def __init__(self, **keys: Unpack[keywords.NeuronKeys]) -> None: ...


class Gaudi(_CatalogChip):
    """Intel Gaudi cards. Ray publishes no image for them."""

    vendor = chips.GAUDI

    kind: Literal["gaudi"] = Field(default="gaudi", description="Intel Gaudi.")
    model: Text = Field(description=_one_of(chips.GAUDI), examples=_models_of(chips.GAUDI))

    if TYPE_CHECKING:

        def __init__(self, **keys: Unpack[keywords.GaudiKeys]) -> None: ...


class CustomAccelerator(_Accelerator):
    """A chip that the catalog lacks, described in full. The group needs an image."""

    kind: Literal["custom"] = Field(default="custom", description="Any other chip.")
    resource: LabelKey = Field(description="The Kubernetes resource that its device plugin advertises.")
    count: PositiveCount = Field(default=1, description="Chips per pod.")
    ray_resource: Text = Field(description="The Ray resource that tasks ask for, such as GPU or NPU.")
    model: LabelValue | None = Field(
        default=None, description="Its name in plans, and Ray's accelerator type."
    )
    node_selector: Labels = Field(default_factory=dict, description="The labels of its nodes.")
    tolerations: Sequence[k8s.Toleration] = Field(
        default=(), description="For its nodes' taints, as in Kubernetes."
    )
    topology_key: LabelKey | None = Field(default=None, description=_TOPOLOGY_KEY)

    if TYPE_CHECKING:

        def __init__(self, **keys: Unpack[keywords.CustomAcceleratorKeys]) -> None: ...

    @model_validator(mode="after")
    def _check(self) -> Self:
        refuse_all(self, self._faults())
        return self

    def hardware(
        self, *, platform: Platform, ray_version: Version | None, hosts: int | None, autoscaled: bool
    ) -> Hardware:
        """What one host is, which for a custom chip no context changes."""
        return Hardware(
            label=self.model or self.resource,
            resource=self.resource,
            count=self.count,
            placement=Placement(dict(self.node_selector), tolerations=tuple(map(dict, self.tolerations))),
            ray_resources=ray_resources(self.ray_resource, self.count, self.model),
            ray_labels=ray_labels(self.model),
            domain_key=self.topology_key,
        )

    def _faults(self) -> Iterable[Fault]:
        if "/" not in self.resource or "kubernetes.io/" in self.resource:
            fix = "write it with the vendor's domain, such as example.com/npu"
            yield Fault("resource", self.resource, "is not an extended resource", fix)
        # The name ends up in a shell command that the operator does not escape.
        if not re.fullmatch(r"[\w.:/-]+", self.ray_resource, re.ASCII):
            fix = "use letters, digits and _ . : / -"
            yield Fault("ray_resource", self.ray_resource, "is not a Ray resource name", fix)
        elif self.ray_resource.lower() in ("cpu", "memory", "object_store_memory"):
            yield Fault("ray_resource", self.ray_resource, "is not an accelerator", "use a name such as NPU")


_KINDS: dict[str, type[_Accelerator]] = {
    "tpu": Tpu,
    "nvidia": NvidiaGpu,
    "amd": AmdGpu,
    "neuron": Neuron,
    "gaudi": Gaudi,
    "custom": CustomAccelerator,
}


def _read_accelerator(data: object, _: ValidatorFunctionWrapHandler) -> object:
    """Choose the class here: a union of pydantic's would put its tag into the path of every fault."""
    if isinstance(data, _Accelerator):
        return data
    if not isinstance(data, Mapping):
        shown = data if isinstance(data, str | int | float) else NO_VALUE
        refuse(shown, "is not a mapping", "write one, such as {kind: nvidia, model: H100}")
    kind = data.get("kind")
    if isinstance(kind, str) and kind.lower() in _KINDS:
        return _KINDS[kind.lower()].model_validate({**data, "kind": kind.lower()})
    implied = _kind_of(str(data.get("model")))
    fix = f"use kind: {implied}" if implied else suggest(str(kind or ""), _KINDS)
    value, problem = (NO_VALUE, "is required") if kind is None else (kind, "is not a kind of accelerator")
    raise ValidationError.from_exception_data("Accelerator", [error_at(("kind",), value, problem, fix)])


Accelerator = Annotated[
    Tpu | NvidiaGpu | AmdGpu | Neuron | Gaudi | CustomAccelerator, WrapValidator(_read_accelerator)
]


class Capacity(Model):
    """How a group's nodes are paid for. A bare word, such as `spot`, is the type."""

    type: CapacityType = Field(description="on-demand, spot, reservation or flex-start.")
    name: LabelValue | None = Field(default=None, description="The reservation's name, or on AWS its id.")

    if TYPE_CHECKING:

        def __init__(self, **keys: Unpack[keywords.CapacityKeys]) -> None: ...

    @model_validator(mode="before")
    @classmethod
    def _read_word(cls, data: object) -> object:
        return {"type": data} if isinstance(data, str) else data

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.name is not None and self.type != "reservation":
            problem = f"names a reservation, but the type is {self.type}"
            refuse_all(self, [Fault("name", self.name, problem, "remove it, or use type: reservation")])
        return self

    @classmethod
    def __get_pydantic_json_schema__(
        cls, schema: CoreSchema, handler: GetJsonSchemaHandler
    ) -> JsonSchemaValue:
        mapping = handler.resolve_ref_schema(handler(schema))
        return {"anyOf": [{"enum": mapping["properties"]["type"]["enum"]}, mapping]}
