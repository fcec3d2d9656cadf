"""CPU, memory and extended resources."""

from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING, Annotated, Any, Self, Unpack

from pydantic import AfterValidator, Field, PlainValidator, model_validator

from ..faults import NO_VALUE, Fault
from ..quantity import parse_quantity, quantity_problem
from .base import Model, refuse, refuse_all
from .values import LabelKey, Respelt

if TYPE_CHECKING:
    from .. import keywords


def _read_amount(value: object) -> str:
    if isinstance(value, bool) or not isinstance(value, str | int | float):
        refuse(
            value if isinstance(value, bool) else NO_VALUE, "is not an amount", "write one, as in 2 or 4Gi"
        )
    if isinstance(value, Respelt) and parse_quantity(value.text) != value:
        refuse(value.text, f"was read as the number {int(value)}", "write it in plain digits")
    return str(int(value) if isinstance(value, float) and value.is_integer() else value)


Amount = Annotated[str | int | float, PlainValidator(_read_amount, json_schema_input_type=str | float)]


class Size(Model):
    """A request and a limit that differ. Either may be left out."""

    request: Amount | None = Field(default=None, description="What the scheduler reserves.")
    limit: Amount | None = Field(
        default=None, description="What the pod may use, and what Ray takes it to have."
    )

    if TYPE_CHECKING:

        def __init__(self, **keys: Unpack[keywords.SizeKeys]) -> None: ...

    @model_validator(mode="after")
    def _in_order(self) -> Self:
        if self.request is None and self.limit is None:
            refuse(NO_VALUE, "is empty", "give a request, a limit or both")
        request, limit = parse_quantity(self.request), parse_quantity(self.limit)
        if request is not None and limit is not None and request > limit:
            refuse(
                self.request, f"is a request above its limit of {self.limit}", "lower it or raise the limit"
            )
        return self


def _size_of(resource: str) -> PlainValidator:
    def read(value: object) -> Size | str:
        if isinstance(value, Mapping | Size):
            size = Size.model_validate(value)
            refuse_all(size, _faults(resource, size, ""))
            return size
        amount = _read_amount(value)
        if problem := quantity_problem(resource, amount):
            refuse(value, *problem)
        return amount

    return PlainValidator(read, json_schema_input_type=str | float | Size)


def _faults(resource: str, size: object, path: str) -> Iterator[Fault]:
    if isinstance(size, Size):
        for side, amount in size:
            yield from _faults(resource, amount, f"{path}.{side}" if path else side)
    elif size is not None and (problem := quantity_problem(resource, size)):
        yield Fault(path, size, *problem)


def _read_resource_name(name: str) -> str:
    if name in ("cpu", "memory"):
        refuse(name, "is not an extended resource", f"use the key {name} beside extended_resources")
    if "/" not in name and name != "ephemeral-storage" and not name.startswith("hugepages-"):
        refuse(name, "is not an extended resource", "name it with its domain, as in nvidia.com/gpu")
    return name


def _read_amount_or_size(value: object) -> Size | str:
    return Size.model_validate(value) if isinstance(value, Mapping | Size) else _read_amount(value)


def _read_extended(sizes: Mapping[str, object]) -> Mapping[str, object]:
    refuse_all(sizes, (fault for name, size in sizes.items() for fault in _faults(name, size, name)))
    return sizes


def _read_shm_size(value: object) -> str:
    amount = _read_amount(value)
    if problem := quantity_problem("memory", amount):
        refuse(value, *problem)
    return amount


if TYPE_CHECKING:
    Cpu = str | int | float | Size | Mapping[str, Any]
    Memory = Cpu
    _Extended = Cpu
else:
    Cpu = Annotated[Any, _size_of("cpu")]
    Memory = Annotated[Any, _size_of("memory")]
    _Extended = Annotated[
        Any, PlainValidator(_read_amount_or_size, json_schema_input_type=str | float | Size)
    ]

ShmSize = Annotated[str | int, PlainValidator(_read_shm_size, json_schema_input_type=str | int)]
ExtendedResources = Annotated[
    Mapping[Annotated[LabelKey, AfterValidator(_read_resource_name)], _Extended],
    AfterValidator(_read_extended),
]
