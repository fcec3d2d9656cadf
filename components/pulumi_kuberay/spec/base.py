"""The base of every model, and the translation between pydantic's errors and our faults."""

import re
from collections.abc import Iterable, Mapping, Sequence
from functools import lru_cache
from typing import TYPE_CHECKING, Any, ClassVar, NoReturn

from pydantic import (
    BaseModel,
    ConfigDict,
    ModelWrapValidatorHandler,
    SerializerFunctionWrapHandler,
    ValidationError,
    model_serializer,
    model_validator,
)
from pydantic_core import ErrorDetails, InitErrorDetails, PydanticCustomError

from ..faults import MOST_FAULTS, NO_VALUE, Fault, SpecError, program_error, suggest
from . import hints
from .limits import Excess, first_excess

Location = tuple[str | int, ...]
_MOST_HINTS = 10


class Model(BaseModel):
    """A frozen model that refuses unknown keys. Keys are snake_case, and may be written in camelCase."""

    # Building on first use keeps the models that a program never touches out of its start-up time.
    model_config = ConfigDict(frozen=True, extra="forbid", hide_input_in_errors=True, defer_build=True)

    never_blank: ClassVar[tuple[str, ...]] = ()
    """Keys that a mapping may not set to null, since that would turn something off by accident."""

    if not TYPE_CHECKING:  # Type checkers read each model's own constructor, from `keywords.pyi`.

        def __init__(self, /, **data: Any) -> None:
            data = {k: v for k, v in data.items() if v is not None or snake_case(k) not in self.never_blank}
            try:
                super().__init__(**data)
            except ValidationError as error:
                faults = (fault_of(detail, data).under(self._own_path(data)) for detail in error.errors())
                raise program_error(faults) from None

        # Without this mark, pydantic would read nested mappings through the constructor too.
        __init__.__pydantic_base_init__ = True

    @model_serializer(mode="wrap")
    def _dump_no_blanks(self, handler: SerializerFunctionWrapHandler) -> Any:
        """Leaves out the nulls of `never_blank` keys, so that a dump can be read again."""
        return {k: v for k, v in handler(self).items() if v is not None or k not in self.never_blank}

    @classmethod
    def _own_path(cls, data: Mapping[str, Any]) -> str:
        """The path in front of a constructor's faults. It stands in for a traceback, which is not shown."""
        return cls.__name__

    @model_validator(mode="wrap")
    @classmethod
    def _read_keys(cls, data: Any, handler: ModelWrapValidatorHandler[Any]) -> Any:
        if not isinstance(data, Mapping):
            return handler(data)
        if excess := first_excess(data):
            refuse_all(cls.model_construct(), [limit_fault(excess, data)])
        known: dict[str, Any] = {}
        errors: list[InitErrorDetails] = []
        fields = cls.model_fields
        for key, value in data.items():
            name = key if key in fields else snake_case(str(key))
            if name not in fields:
                # The value stays out of the message: under a misspelt key it may be a password.
                fix = _hint(name, cls) if len(errors) < _MOST_HINTS else f"see {hints.REFERENCE}"
                errors.append(error_at((str(key),), NO_VALUE, "unknown key", fix))
            elif name in known:
                errors.append(error_at((key,), NO_VALUE, f"{name} is given in two spellings", "keep one"))
            elif value is None and name in cls.never_blank:
                errors.append(error_at((name,), NO_VALUE, "is empty", "give a value, or remove the key"))
            else:
                known[name] = value
        try:
            model = handler(known)
        except ValidationError as error:
            errors += map(_restate, error.errors()[: MOST_FAULTS + 1])
        if errors:
            raise ValidationError.from_exception_data(
                cls.__name__, errors[: MOST_FAULTS + 1], hide_input=True
            )
        return model


def require_within_limits(*parts: object) -> None:
    """Refuse input that is too large or too deep, before anything else walks it."""
    if excess := first_excess(*parts):
        raise SpecError([limit_fault(excess, parts[0])])


def limit_fault(excess: Excess, data: object) -> Fault:
    return Fault(path_of(excess.location, data), NO_VALUE, excess.problem, excess.fix)


@lru_cache
def _hint(key: str, model: type[Model]) -> str:
    models: list[type[Model]] = [Model]
    for each in models:
        models += each.__subclasses__()
    elsewhere = {each.__name__: each.model_fields for each in models if each.__name__ in hints.PLACES}
    return hints.hint(key, model.model_fields, elsewhere)


def snake_case(name: str) -> str:
    return re.sub(r"(?<=[a-z0-9])([A-Z])", r"_\1", name).lower()


def camel_case(name: str) -> str:
    return re.sub(r"(?<=[a-z0-9])_([a-z0-9])", lambda match: match[1].upper(), name)


def refuse(value: object, problem: str, fix: str) -> NoReturn:
    """Refuse a value from inside a validator."""
    raise _custom(value, problem, fix)


def refuse_all(model: object, faults: Iterable[Fault]) -> None:
    """Refuse a model or a mapping from inside its validator, if there are any faults."""
    errors = [error_at((fault.path,), fault.value, fault.problem, fault.fix) for fault in faults]
    if errors:
        raise ValidationError.from_exception_data(type(model).__name__, errors, hide_input=True)


def error_at(location: Location, value: object, problem: str, fix: str) -> InitErrorDetails:
    return {"type": _custom(value, problem, fix), "loc": location, "input": None}


def fault_of(detail: ErrorDetails, data: object = None) -> Fault:
    """One of pydantic's errors as a fault. With the input at hand, its path names the group."""
    return Fault(path_of(detail["loc"], data), *_explain(detail))


def path_of(location: Location, data: object) -> str:
    path = ""
    for step in location:
        data = child(data, step)
        if isinstance(step, int):
            name = child(data, "name")
            path += f"[{name if isinstance(name, str) and name else step}]"
        elif step != "[key]":
            path += f".{step}" if path else step
    return path


def child(data: object, step: str | int) -> object:
    """What a step of an error's location leads to in the raw input, if anything."""
    if isinstance(data, Mapping):
        if step in data:
            return data[step]
        return next((value for key, value in data.items() if step in (key, snake_case(str(key)))), None)
    if isinstance(data, Sequence) and isinstance(step, int) and step < len(data):
        return data[step]
    return getattr(data, step, None) if isinstance(data, BaseModel) and isinstance(step, str) else None


def _custom(value: object, problem: str, fix: str) -> PydanticCustomError:
    fault = Fault("", value, problem, fix)
    return PydanticCustomError("invalid", "{message}", {"fault": fault, "message": fault.message})


def _restate(detail: ErrorDetails) -> InitErrorDetails:
    return error_at(detail["loc"], *_explain(detail))


_EXPECTED = {
    "bool": ("true or false", "write one of the two"),
    "int": ("a whole number", "write one, such as 2"),
    "float": ("a number", "write one, such as 0.5"),
    "string": ("text", "quote it"),
    "dict": ("a mapping", "write key: value pairs"),
    "mapping": ("a mapping", "write key: value pairs"),
    "model": ("a mapping", "write key: value pairs"),
    "list": ("a list", "write it as [...]"),
    "tuple": ("a list", "write it as [...]"),
    "sequence": ("a list", "write it as [...]"),
    "is": ("a list", "write it as [...]"),
}


def _explain(detail: ErrorDetails) -> tuple[object, str, str]:
    kind, value, context = detail["type"], detail["input"], detail.get("ctx", {})
    if fault := context.get("fault"):
        return fault.value, fault.problem, fault.fix
    if kind == "missing":
        return NO_VALUE, "is required", "add it"
    if kind == "literal_error":
        return value, "is not a valid choice", suggest(str(value), re.findall("'(.*?)'", context["expected"]))
    if kind == "greater_than_equal":
        return value, "is too small", f"use {context['ge']} or more"
    if kind == "less_than_equal":
        return value, "is too large", f"use at most {context['le']}"
    if expected := _EXPECTED.get(kind.partition("_")[0]):
        # A collection in the wrong place may hold anything, a password included.
        shown = NO_VALUE if isinstance(value, Mapping | list | tuple) else value
        return shown, f"is not {expected[0]}", expected[1]
    return value, "is not valid", detail["msg"].removeprefix("Value error, ")
