"""The text of pulumi_kuberay/keywords.pyi, which `generate_docs.py` writes.

A field's annotation says what reading it gives. Its constructor takes more: shorthands, mappings, Outputs and
pulumi-kubernetes's classes. This derives that from the models' JSON Schema and their `InPython` notes.
"""

import json
from collections.abc import Iterator
from typing import Any

from pydantic.json_schema import GenerateJsonSchema, JsonSchemaValue, models_json_schema

from pulumi_kuberay.kinds.registry import KINDS
from pulumi_kuberay.spec.base import Model

Schema = dict[str, Any]

_HEAD = '''\
"""What the constructor of each model takes. scripts/generate_docs.py writes this file from the models."""

from collections.abc import Mapping, Sequence
from typing import Any, Literal, Required, TypedDict

from pulumi import Output
from pulumi_kubernetes.core import v1 as core

from pulumi_kuberay import RayCluster
'''
_SCALARS = {"string": "str", "integer": "int", "number": "float", "boolean": "bool", "null": "None"}


class _WithPythonTypes(GenerateJsonSchema):
    def generate_inner(self, schema: Any) -> JsonSchemaValue:
        noted = schema.get("metadata", {}).get("python")
        return super().generate_inner(schema) | ({"python": noted} if noted else {})


def _definitions() -> Schema:
    roots: Any = [(kind.model, "validation") for kind in KINDS.values()]
    definitions: Schema = models_json_schema(roots, schema_generator=_WithPythonTypes)[1]["$defs"]
    return definitions


def models() -> dict[str, type[Model]]:
    """Every model that a spec can hold, by name."""
    found, used = [Model], _definitions()
    for model in found:
        found += model.__subclasses__()
    return {model.__name__: model for model in found if model.__name__ in used}


def stub() -> str:
    return "".join(_Stub().lines())


class _Stub:
    def __init__(self) -> None:
        self._models, self._definitions = dict(sorted(models().items())), _definitions()

    def lines(self) -> Iterator[str]:
        yield _HEAD
        yield from (f"from {model.__module__} import {name}\n" for name, model in self._models.items())
        for name, model in self._models.items():
            (mapping,) = (each for each in self._forms(name) if "properties" in each)
            yield f"\nclass {name}Keys(TypedDict, total=False):\n"
            for key, field in mapping["properties"].items():
                accepted = self._union(field)
                is_required = model.model_fields[key].is_required()
                yield f"    {key}: {f'Required[{accepted}]' if is_required else accepted}\n"
                yield f'    """{json.dumps(field["description"], ensure_ascii=False)[1:-1]}"""\n'

    def _forms(self, name: str) -> list[Schema]:
        """A model's mapping, and any shorthand that the model itself reads."""
        forms: list[Schema] = self._definitions[name].get("anyOf", [self._definitions[name]])
        return forms

    def _union(self, schema: Schema) -> str:
        return " | ".join(sorted(dict.fromkeys(self._types(schema)), key="None".__eq__))

    def _types(self, schema: Schema) -> Iterator[str]:
        # Beside `str`, these restrict nothing, and an editor offers them.
        yield from [_literal(schema["examples"])] if "examples" in schema else ()
        match schema:
            case {"$ref": str(pointer)} if (name := pointer.rpartition("/")[2]) in self._models:
                shorthands = [each for each in self._forms(name) if "properties" not in each]
                yield from (each for shorthand in shorthands for each in self._types(shorthand))
                # A variable that holds a dict has lost its keys, so only `Mapping` lets it in.
                yield from (name, f"{name}Keys", "Mapping[str, Any]")
            case {"$ref": str(pointer)}:
                yield from self._types(self._definitions[pointer.rpartition("/")[2]])
            case {"anyOf": choices} | {"oneOf": choices}:
                yield from (each for choice in choices for each in self._types(choice))
            case {"const": word}:
                yield _literal([word])
            case {"enum": words}:
                yield _literal(words)
            case {"type": "array"}:
                yield f"Sequence[{self._union(schema.get('items', {}))}]"
            case {"type": "object", "additionalProperties": dict(values)}:
                yield f"Mapping[str, {self._union(values)}]"
            case {"type": "object"}:
                yield "Mapping[str, Any]"
            case {"type": str(kind)}:
                yield _SCALARS[kind]
            case _:
                yield "Any"
        yield from schema.get("python", ())


def _literal(words: list[object]) -> str:
    return f"Literal[{', '.join(map(repr, words))}]"
