"""The scalar types of the models: what each accepts from Python, from YAML and from `pulumi config set`."""

import re
import sys
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated, Any, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, GetCoreSchemaHandler, PlainValidator

from .. import names
from ..faults import NO_VALUE
from ..objects import UNKNOWN
from .base import refuse


class Respelt(int):
    """A whole number that a file spelt in a way that the number forgets, such as `007`."""

    text: str

    def __new__(cls, value: int, text: str = "") -> Self:
        number = super().__new__(cls, value)
        number.text = text
        return number


@dataclass(frozen=True)
class InPython:
    """Notes a type that only a Python program can give, for `keywords.pyi`. It is no part of JSON Schema."""

    type: str

    def __get_pydantic_core_schema__(self, source: Any, handler: GetCoreSchemaHandler) -> Any:
        schema = handler(source)
        noted = schema.get("metadata", {})
        return {**schema, "metadata": {**noted, "python": [*noted.get("python", ()), self.type]}}


TAKES_OUTPUT = InPython("Output[str | int | None]")


def is_output(value: object) -> bool:
    # Whoever holds an Output has imported Pulumi already; the offline commands never do.
    pulumi = sys.modules.get("pulumi")
    return pulumi is not None and isinstance(value, pulumi.Output)


def text_problem(value: object) -> tuple[object, str, str] | None:
    """Why a value cannot serve as text. A whole number can, since it has one spelling."""
    if isinstance(value, Respelt):
        return value.text, f"was read as the number {int(value)}", "quote it"
    if isinstance(value, bool | float):
        kind = "a boolean" if isinstance(value, bool) else "a number"
        return value, f"was read as {kind}, which loses how it was written", "quote it"
    if isinstance(value, str | int):
        return None
    if value is None:
        return NO_VALUE, "has no value", 'give one, or write ""'
    if is_output(value):
        return NO_VALUE, "cannot be an Output, since it shapes the plan", "give plain text"
    return NO_VALUE, "is not text", "give one value, in quotes"


def read_text(value: object) -> str:
    if problem := text_problem(value):
        refuse(*problem)
    return str.__str__(value) if isinstance(value, str) else str(value)


def checked(check: Callable[[str], names.Problem]) -> Callable[[object], str]:
    """A reader of text that `check` finds no problem with."""

    def read(value: object) -> str:
        text = read_text(value)
        if text != UNKNOWN and (problem := check(text)):
            refuse(text, *problem)
        return text

    return read


def _or_output(read: Callable[[object], str]) -> PlainValidator:
    return PlainValidator(
        lambda value: value if is_output(value) else read(value), json_schema_input_type=str | int
    )


def _word_problem(text: str) -> names.Problem:
    return None if text.split() == [text] else ("is empty or holds white space", "give one word")


def _flag_problem(text: str) -> names.Problem:
    is_flag = re.fullmatch(r"[a-z][a-z0-9-]*", text)
    return None if is_flag else ("is not a flag of ray start", "write it like node-ip-address")


def _read_number(value: object) -> object:
    if isinstance(value, bool):
        refuse(value, "is not a whole number", "write one, such as 2")
    if isinstance(value, Respelt) and value.text.startswith("0") and value.text != f"0{int(value)}":
        refuse(value.text, f"was read as the number {int(value)}", "drop the leading zero")
    return value


def _read_version(value: object) -> object:
    if isinstance(value, int | float):
        written = value.text if isinstance(value, Respelt) else value
        refuse(written, "was read as a number, so that 3.10 and 3.1 look the same", "quote it")
    return value


_read_object_name = checked(names.object_name_problem)

Count = Annotated[int, Field(ge=0, le=2**31 - 1), BeforeValidator(_read_number)]
PositiveCount = Annotated[int, Field(ge=1, le=2**31 - 1), BeforeValidator(_read_number)]
VersionText = Annotated[str, BeforeValidator(_read_version)]
Text = Annotated[str, PlainValidator(read_text, json_schema_input_type=str | int)]
Word = Annotated[str, PlainValidator(checked(_word_problem), json_schema_input_type=str | int)]
ObjectName = Annotated[str, PlainValidator(_read_object_name, json_schema_input_type=str | int)]
FlagName = Annotated[str, AfterValidator(checked(_flag_problem))]
LabelKey = Annotated[str, AfterValidator(checked(names.label_key_problem))]
LabelValue = Annotated[
    str, PlainValidator(checked(names.label_value_problem), json_schema_input_type=str | int)
]
Labels = Mapping[LabelKey, LabelValue]
Annotations = Mapping[LabelKey, Text]
PullPolicy = Literal["Always", "IfNotPresent", "Never"]

# Written as in Kubernetes. `manifest.fields` checks these against the declared version's CRD.
KubeObject = Mapping[str, Any]

if TYPE_CHECKING:
    from pulumi import Output

    LateWord = str | Output[str]
    LateName = str | Output[str]
    LateNamespace = str | Output[str]
else:
    LateWord = Annotated[Any, _or_output(checked(_word_problem)), TAKES_OUTPUT]
    LateName = Annotated[Any, _or_output(_read_object_name), TAKES_OUTPUT]
    LateNamespace = Annotated[Any, _or_output(checked(names.dns_label_problem)), TAKES_OUTPUT]
