"""A runtime env or a Serve config: a document that Ray reads, and that KubeRay only hands on.

A spec keeps it as plain data, exactly as it was written, because a job's run and a service's cluster depend
on its hash. The models describe it as Ray 2.61 does. They check that data, and are a typed way to write it.
"""

import math
from collections.abc import Callable, Iterator, Mapping
from functools import cache
from typing import TYPE_CHECKING, Annotated, Any, ClassVar, Self, TypeAlias, TypeGuard, TypeVar

from pydantic import (
    AfterValidator,
    ConfigDict,
    Field,
    ModelWrapValidatorHandler,
    PlainValidator,
    TypeAdapter,
    WrapValidator,
    model_validator,
)

from ...faults import NO_VALUE, Fault
from ...objects import UNKNOWN, Json
from ...spec.base import Location, Model, path_of, refuse, refuse_all
from ...spec.values import InPython, is_output, read_text, text_problem

T = TypeVar("T")


def is_late(value: object) -> bool:
    """Whether a value is an Output, or stands for one."""
    return is_output(value) or (isinstance(value, str) and UNKNOWN in value)


if TYPE_CHECKING:
    from pulumi import Output

    Late: TypeAlias = T | Output[T]
else:
    Late = Annotated[
        T,
        WrapValidator(lambda value, read: value if is_late(value) else read(value)),
        InPython("Output[Any]"),
    ]


def key(description: str) -> Any:
    """A field that may be left out. Ray then uses its own default, or what the user's code says."""
    return Field(default=None, description=description)


class RayModel(Model):
    """A part of a document. Its keys are spelt as in Ray, and one that we do not know passes through."""

    model_config = ConfigDict(extra="allow", protected_namespaces=())

    place: ClassVar[str] = ""
    """Where its keys belong, for one that is written at another level."""
    is_closed: ClassVar[bool] = False
    """Ray refuses a key that it does not know here. Elsewhere it ignores it."""
    other_words: ClassVar[Mapping[str, str]] = {}
    """Keys of earlier releases or other tools, with the key that does their job."""

    @model_validator(mode="wrap")
    @classmethod
    def _read_keys(cls, data: Any, handler: ModelWrapValidatorHandler[Any]) -> Any:
        if isinstance(data, Mapping):
            blank = [name for name in cls.never_blank if data.get(name, "") is None]
            refuse_all(
                cls, (Fault(name, NO_VALUE, "is empty", "give a value, or remove the key") for name in blank)
            )
        return handler(data)

    @model_validator(mode="after")
    def _keys_agree(self) -> Self:
        refuse_all(self, self._conflicts())
        return self

    def _conflicts(self) -> Iterator[Fault]:
        """What Ray refuses although each key is valid alone."""
        yield from ()

    def doubts(self) -> Iterator[Fault]:
        """Warnings about what probably fails, and errors that another release of Ray may not share."""
        yield from ()

    def parts(self) -> Mapping[str, object]:
        """What may hold further models, by key."""
        return {name: getattr(self, name) for name in type(self).model_fields}


def is_known(value: object, kind: type[T]) -> TypeGuard[T]:
    return isinstance(value, kind) and not is_late(value)


def is_number(value: object) -> TypeGuard[float]:
    return isinstance(value, int | float)


def is_null(model: RayModel, name: str) -> bool:
    """Whether a key is there with no value, which to Ray is not always the same as a key that is left out."""
    return name in model.model_fields_set and getattr(model, name) is None


def known_items(values: object, kind: type[T]) -> list[T]:
    """The items of a list, without those that are not known yet."""
    return [each for each in values if is_known(each, kind)] if isinstance(values, list | tuple) else []


def either(described: Any, shapes: Mapping[Any, Any], fix: str) -> PlainValidator:
    """Reads a value as the type that `shapes` has for its class. A union would report every type's faults."""
    adapter: Callable[[Any], TypeAdapter[Any]] = cache(lambda shape: TypeAdapter(shapes[shape]))

    def read(value: object) -> object:
        shape = next((shape for shape in shapes if isinstance(value, shape)), None)
        if shape is None:
            refuse(NO_VALUE if isinstance(value, Mapping | list) else value, "is not valid here", fix)
        return adapter(shape).validate_python(value)

    return PlainValidator(read, json_schema_input_type=described)


def must(holds: Callable[[Any], object], problem: str, fix: str) -> AfterValidator:
    return AfterValidator(lambda value: value if holds(value) else refuse(value, problem, fix))


Amount = Annotated[float, Field(ge=0, allow_inf_nan=False)]
Positive = Annotated[float, must(lambda number: number > 0, "is too small", "use more than 0")]
Whole = Annotated[int, Field(ge=0)]
AtLeastOne = Annotated[int, Field(ge=1)]


def document_of(model: type[RayModel]) -> PlainValidator:
    """Reads a key of a spec that takes this model or a mapping, and keeps it as plain data."""

    def read(value: object) -> Json:
        if not isinstance(value, Mapping | model):
            shown = NO_VALUE if isinstance(value, list | tuple) or is_output(value) else value
            refuse(shown, "is not a mapping", "write key: value pairs, of which any value may be an Output")
        return as_plain(value)

    return PlainValidator(read, json_schema_input_type=model)


def as_plain(document: Mapping[str, Any] | RayModel) -> Json:
    """A document as JSON has it, but for Outputs. It is stored in the object, so it holds no secret."""
    faults: list[Fault] = []
    plain: Any = _plain(document, (), faults)
    refuse_all(document, faults)
    return dict(plain)


def variable_problem(value: object) -> tuple[object, str, str] | None:
    """Why something cannot be the value of a variable. Ray wants text."""
    return _SECRET if isinstance(value, Model | Mapping) else text_problem(value)


_SECRET = (
    NO_VALUE,
    "refers to a secret, which Ray cannot read from here",
    "put it in the cluster's env, which jobs and replicas inherit",
)


def _plain(value: object, location: Location, faults: list[Fault]) -> object:
    def refuse_here(shown: object, problem: str, fix: str) -> None:
        faults.append(Fault(path_of(location, None), shown, problem, fix))

    if is_output(value):
        return value
    if isinstance(value, RayModel):
        value = _as_written(value)
    if location[:-1] == ("env_vars",) or location[-3:-1] == ("runtime_env", "env_vars"):
        if (problem := variable_problem(value)) is None:
            return read_text(value)
        refuse_here(*problem)
    elif isinstance(value, Model) or (isinstance(value, Mapping) and "config_secret" in value):
        refuse_here(*_SECRET)
    elif isinstance(value, Mapping):
        return {str(name): _plain(inner, (*location, str(name)), faults) for name, inner in value.items()}
    elif isinstance(value, list | tuple):
        return [_plain(inner, (*location, place), faults) for place, inner in enumerate(value)]
    elif isinstance(value, float) and math.isfinite(value):
        return int(value) if value.is_integer() else value  # Pulumi and YAML disagree on whether 1 is 1.0.
    elif not isinstance(value, str | int | None):
        refuse_here(NO_VALUE, "has no form in JSON", "give text, a number, a list or a mapping")
    return value


def _as_written(model: RayModel) -> Json:
    """None leaves a key out, unless the key has another default, as `route_prefix` has."""
    defaults = {name: field.default for name, field in type(model).model_fields.items()}
    given = ((name, value) for name, value in model if name in model.model_fields_set)
    return {name: value for name, value in given if value is not None or defaults.get(name) is not None}
