"""The package's schema, from the models' JSON Schema. scripts/generate_docs.py stores it as schema.json.

It gives types and descriptions, and no rule or default: the models apply those. Go has no unions, and types
one as "anything", so a union is kept only where its choices differ in shape.
"""

import ast
import inspect
from collections.abc import Iterator, Sequence
from itertools import pairwise
from types import NoneType, UnionType
from typing import Any, get_args, get_origin, get_type_hints, is_typeddict

from pydantic.json_schema import models_json_schema

from ..component.base import Component
from ..spec.base import camel_case
from ..spec.layers import EXTENDS
from ..update.state import COMPONENTS
from .resources import RESOURCES, output_types
from .spelling import respell

Schema = dict[str, Any]

_ANY = {"$ref": "pulumi.json#/Any"}
_SCALARS = {str: "string", int: "integer", float: "number", bool: "boolean"}
# A type that is no model is named after its model and key, unless it is here. Users' code holds these names.
_NAMES = {
    "accelerator": "Accelerator",
    "env": "EnvSource",
    "redis_username": "EnvSource",
    "redis_password": "EnvSource",
    "dns_policy": "DnsPolicy",
    "image_pull_policy": "ImagePullPolicy",
    "platform": "Platform",
    "restart_policy": "RestartPolicy",
    "strategy": "UpdateStrategy",
    "when_busy": "WhenBusy",
}
# Where the models' own words describe what only Python can write.
_DESCRIPTIONS = {"worker_groups": "The groups."}
_EXTENDS = {
    "type": "array",
    "items": {"type": "string"},
    "description": "Keys of the stack config, which are merged in this order under the other inputs.",
}


def package_schema() -> Schema:
    types = _Types()
    resources = {token: types.resource(each) for token, each in RESOURCES.items()}
    return {
        "name": "kuberay",
        "displayName": "KubeRay",
        "description": "KubeRay's RayCluster, RayJob and RayService, with true previews and safe rollouts.",
        "license": "Apache-2.0",
        "meta": {"supportPack": True},
        # Without these names, an SDK's would depend on the URL from which the package was added.
        "language": {
            "go": {
                "importBasePath": "example.com/pulumi-kuberay/sdk/go/kuberay",
                "respectSchemaVersion": True,
            },
            "nodejs": {"packageName": "pulumi-kuberay", "respectSchemaVersion": True},
        },
        "resources": resources,
        "types": dict(sorted(types.declared.items())),
    }


class _Types:
    def __init__(self) -> None:
        roots: Any = [(each._KIND.model, "validation") for each in RESOURCES.values()]
        self._models: Schema = models_json_schema(roots)[1]["$defs"]
        self._roots = {model.__name__ for model, _ in roots}
        self.declared: dict[str, Schema] = {}

    def resource(self, resource: type[Component]) -> Schema:
        """No input is required, since a layer that it extends may have it."""
        model = resource._KIND.model.__name__
        inputs = self._properties(model, self._models[model])
        if "onCluster" in inputs:
            inputs["onCluster"]["oneOf"].append({"$ref": f"#/resources/{COMPONENTS}RayCluster"})
        outputs = self._outputs(resource, output_types(resource))
        return outputs | {"isComponent": True, "inputProperties": inputs}

    # Inputs

    def _properties(self, name: str, model: Schema) -> Schema:
        properties = {
            camel_case(key): self._type(field, _NAMES.get(key) or name.removesuffix("Spec") + _title(key))
            | _described(_DESCRIPTIONS.get(key) or field.get("description"))
            for key, field in model["properties"].items()
        }
        return properties | ({EXTENDS: _EXTENDS} if name in self._roots else {})

    def _type(self, field: Schema, name: str) -> Schema:
        """`name` is for an enum, or for the one object that stands for several models."""
        choices = list(self._choices(field))
        models = [each for each in choices if "properties" in each]
        others = [each for each in choices if "properties" not in each]
        if len(choices) == 1 and (words := _words(choices[0])):
            return self._declare(name, {"type": "string", "enum": [{"value": word} for word in words]})
        # Wherever any text is taken, a whole number is too, as its digits.
        if choices == [{"type": "string"}, {"type": "integer"}]:
            return {"type": "string"}
        types = [self._plain(each, name) for each in others] + (
            [self._object(models, name)] if models else []
        )
        types = [each for place, each in enumerate(types) if each not in types[:place]]
        return types[0] if len(types) == 1 else dict(_ANY) if _ANY in types else {"oneOf": types}

    def _choices(self, field: Schema) -> Iterator[Schema]:
        if "$ref" in field:
            name = field["$ref"].rpartition("/")[2]
            for choice in self._choices(self._models[name]):
                # An open model is a document of Ray's, which keeps Ray's spelling and may have any key.
                is_open = choice.get("additionalProperties") is True
                yield (
                    {"type": "object"}
                    if is_open
                    else choice | {"title": name}
                    if "properties" in choice
                    else choice
                )
        elif choices := field.get("anyOf") or field.get("oneOf"):
            yield from (each for choice in choices for each in self._choices(choice))
        elif field.get("type") != "null":
            yield field

    def _plain(self, choice: Schema, name: str) -> Schema:
        match choice:
            case {"type": "array"}:
                return {"type": "array", "items": self._type(choice.get("items", {}), name)}
            case {"type": "object", "additionalProperties": dict(values)}:
                return {"type": "object", "additionalProperties": self._type(values, name)}
            case {"type": "object"}:
                return {"type": "object", "additionalProperties": _ANY}
            case {"type": str(scalar)}:
                return {"type": scalar}
        # In a union, Go would take an enum for the whole of it.
        return {"type": "string"} if _words(choice) else _ANY

    def _object(self, models: Sequence[Schema], name: str) -> Schema:
        model = models[0] if len(models) == 1 else _merged(models, name)
        name = model["title"]
        required = [] if name in self._roots else [camel_case(key) for key in model.get("required", ())]
        declared = {"type": "object", "properties": self._properties(name, model)}
        return self._declare(
            name,
            declared | _described(model.get("description")) | ({"required": required} if required else {}),
        )

    def _declare(self, name: str, declared: Schema) -> Schema:
        token = COMPONENTS + name
        if self.declared.setdefault(token, declared) != declared:
            raise ValueError(f"two types would be called {name}: name one of them in _NAMES, in {__file__}")
        return {"$ref": f"#/types/{token}"}

    # Outputs

    def _outputs(self, owner: type, annotations: dict[str, Any]) -> Schema:
        descriptions = _attribute_docstrings(owner)
        return _described(inspect.getdoc(owner)) | {
            "properties": {
                camel_case(name): self._output(each) | _described(descriptions.get(name))
                for name, each in annotations.items()
            },
            "required": [
                camel_case(name) for name, each in annotations.items() if NoneType not in get_args(each)
            ],
        }

    def _output(self, annotation: Any) -> Schema:
        origin, arguments = get_origin(annotation), get_args(annotation)
        if origin is UnionType:
            (only,) = set(arguments) - {NoneType}
            return self._output(only)
        if origin is dict:
            return {"type": "object", "additionalProperties": self._output(arguments[1])}
        if origin is list:
            return {"type": "array", "items": self._output(arguments[0])}
        if is_typeddict(annotation):
            fields = self._outputs(annotation, get_type_hints(annotation))
            return self._declare(annotation.__name__, {"type": "object"} | fields)
        return _ANY if annotation is Any else {"type": _SCALARS[annotation]}


def _merged(models: Sequence[Schema], name: str) -> Schema:
    """One object with the keys of all the models. The model that a value chooses refuses the others' keys."""
    properties = {}
    for key in dict.fromkeys(key for model in models for key in model["properties"]):
        fields = {_tag(model): model["properties"][key] for model in models if key in model["properties"]}
        tags = [field["const"] for field in fields.values() if "const" in field]
        by_text: dict[str, list[str]] = {}
        for tag, field in fields.items():
            by_text.setdefault(field["description"], []).append(tag)
        texts = (f"{', '.join(f'`{tag}`' for tag in each)}: {text}" for text, each in by_text.items())
        is_tagged = "kind" in models[0]["properties"]
        properties[key] = ({"enum": tags} if tags else next(iter(fields.values()))) | {
            "description": " ".join(texts if is_tagged else by_text)
        }
    required = [key for key in properties if all(key in model.get("required", ()) for model in models)]
    description = " ".join(["One of these.", *(model["description"] for model in models)])
    return {"title": name, "description": description, "properties": properties, "required": required}


def _tag(model: Schema) -> str:
    return str(model["properties"].get("kind", {}).get("const", model["title"]))


def _words(choice: Schema) -> list[str]:
    words = choice.get("enum") or ([choice["const"]] if "const" in choice else [])
    return words if all(isinstance(word, str) for word in words) else []


def _title(key: str) -> str:
    return key.title().replace("_", "")


def _described(text: str | None) -> Schema:
    return {"description": respell(" ".join(text.split()))} if text else {}


def _attribute_docstrings(owner: type) -> dict[str, str]:
    """Python keeps none of them at run time."""
    (definition,) = ast.parse(inspect.getsource(owner)).body
    assert isinstance(definition, ast.ClassDef)
    return {
        ast.unparse(attribute.target): ast.literal_eval(after.value)
        for attribute, after in pairwise(definition.body)
        if isinstance(attribute, ast.AnnAssign) and isinstance(after, ast.Expr)
    }
