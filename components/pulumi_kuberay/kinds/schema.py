"""The JSON Schema of the config, for editors: the models' own, widened to every spelling that they read."""

import re
from collections.abc import Callable
from typing import Any

from pydantic.json_schema import GenerateJsonSchema, models_json_schema

from ..spec.base import Model, camel_case
from ..spec.cluster import ClusterSpec
from ..spec.groups import WorkerGroup
from ..spec.layers import EXTENDS
from .job.spec import JobSpec
from .service.spec import ServiceSpec

Schema = dict[str, Any]

_DIALECT = GenerateJsonSchema.schema_dialect
_STACK_KEYS = ("config", "encryptionsalt", "encryptedkey", "secretsprovider", "environment")
# Any project's `cluster`, but not the provider's, which names a cluster in the kubeconfig.
_CLUSTER_KEY = r"^(?!kubernetes:)([^:]+:(config:)?)?cluster$"
_WORKLOAD_KEYS: dict[str, type[Model]] = {
    r"^([^:]+:(config:)?)?job$": JobSpec,
    r"^([^:]+:(config:)?)?service$": ServiceSpec,
}
_LAYER = "Layer"
_LAYER_KEYS = (EXTENDS, "ray_version", "rayVersion", "worker_groups", "workerGroups", "head", "autoscaler")
_JOB_KEYS, _SERVICE_KEYS = ("entrypoint", "on_cluster", "onCluster"), ("serve_config", "serveConfig")


def cluster_schema() -> Schema:
    """The schema of the `cluster` mapping."""
    return {"$schema": _DIALECT, "title": "pulumi-kuberay cluster", **_cluster(), "$defs": _definitions()}


def stack_schema() -> Schema:
    """The schema of a stack file, of a project file with layers, or of the bare mapping."""
    as_json = {"type": "string", "pattern": r"^\s*\{"}
    # A layer's key can have any name, so its own keys must tell it from the program's other config.
    cluster_layer = {"if": _has_any(*_LAYER_KEYS), "then": _cluster(_LAYER)}
    layer = _by_kind(_ref(JobSpec, _LAYER), _ref(ServiceSpec, _LAYER), cluster_layer)
    cluster = _whole(ClusterSpec)

    def config(wrap: Callable[[Schema], Schema]) -> Schema:
        keys = {_CLUSTER_KEY: wrap({"anyOf": [cluster, as_json]})}
        for pattern, model in _WORKLOAD_KEYS.items():
            is_ours = _has_any("cluster", EXTENDS, *_JOB_KEYS, *_SERVICE_KEYS)
            keys[pattern] = wrap({"if": is_ours, "then": _whole(model), "else": layer})
        return {"type": ["object", "null"], "patternProperties": keys, "additionalProperties": wrap(layer)}

    def declared(value: Schema) -> Schema:
        return {"properties": {"value": value, "default": value}}

    stack = {
        "properties": dict.fromkeys(_STACK_KEYS, True) | {"config": config(lambda value: value)},
        "additionalProperties": False,
    }
    definitions = _definitions()
    return {
        "$schema": _DIALECT,
        "title": "pulumi-kuberay stack",
        "type": "object",
        "if": {"required": ["runtime"]},
        "then": {"properties": {"config": config(declared)}},
        "else": {
            "if": {"anyOf": [{"required": [key]} for key in _STACK_KEYS]},
            "then": stack,
            "else": _by_kind(_whole(JobSpec), _whole(ServiceSpec), cluster),
        },
        "$defs": definitions | _layer_definitions(definitions),
    }


def _cluster(suffix: str = "") -> Schema:
    return _ref(ClusterSpec, suffix)


def _ref(model: type[Model], suffix: str = "") -> Schema:
    return {"$ref": f"#/$defs/{model.__name__}{suffix}"}


def _whole(model: type[Model]) -> Schema:
    """What extends other keys, or has a cluster that does, need not be complete."""
    extends: Schema = {"required": [EXTENDS]}
    if model is not ClusterSpec:
        extends = {"anyOf": [extends, {"required": ["cluster"], "properties": {"cluster": extends}}]}
    return {"if": extends, "then": _ref(model, _LAYER), "else": _ref(model)}


def _has_any(*keys: str) -> Schema:
    return {"type": "object", "anyOf": [{"required": [key]} for key in keys]}


def _by_kind(job: Schema, service: Schema, other: Schema) -> Schema:
    rest = {"if": _has_any(*_SERVICE_KEYS), "then": service, "else": other}
    return {"if": _has_any(*_JOB_KEYS), "then": job, "else": rest}


def _layer_definitions(definitions: Schema) -> Schema:
    layers = {name + _LAYER: _partial(model) for name, model in definitions.items()}
    for model in (ClusterSpec, JobSpec, ServiceSpec):
        layers[model.__name__ + _LAYER]["properties"][EXTENDS] = {
            "description": "The config keys to merge under this one, in order.",
            "type": ["string", "array"],
            "items": {"type": "string"},
        }
    return layers


def _partial(schema: Schema) -> Schema:
    """The schema as a layer has it: no key is required, and null removes any."""
    partial = {key: value for key, value in schema.items() if key not in ("required", "allOf", "default")}
    if "$ref" in schema:
        partial["$ref"] = re.sub(r"(?<=\$defs/)\w+", rf"\g<0>{_LAYER}", schema["$ref"])
    if "anyOf" in schema:
        partial["anyOf"] = [_partial(choice) for choice in schema["anyOf"]]
    if isinstance(schema.get("items"), dict):
        partial["items"] = _partial(schema["items"])
    for key in ("properties", "patternProperties"):
        if key in schema:
            partial[key] = {name: _or_null(_partial(field)) for name, field in schema[key].items()}
    if isinstance(schema.get("additionalProperties"), dict):
        partial["additionalProperties"] = _or_null(_partial(schema["additionalProperties"]))
    return partial


def _or_null(schema: Schema) -> Schema:
    null = {"type": "null"}
    if "/properties/" in schema.get("$ref", "") or null in schema.get("anyOf", ()):
        return schema
    described = {key: schema.pop(key) for key in ("description",) if key in schema}
    return described | {"anyOf": [*(schema["anyOf"] if schema.keys() == {"anyOf"} else [schema]), null]}


def _definitions() -> Schema:
    roots: list[type[Model]] = [ClusterSpec, JobSpec, ServiceSpec]
    models = models_json_schema([(model, "validation") for model in roots])[1]["$defs"]
    root = models[ClusterSpec.__name__]
    for owner in (ClusterSpec, WorkerGroup, JobSpec):
        for key in owner.never_blank:
            models[owner.__name__]["properties"][key]["anyOf"].remove({"type": "null"})
    groups = root["properties"]["worker_groups"]["anyOf"]
    groups.append({"type": "object", "additionalProperties": groups[0]["items"]})
    return {name: _widen(model, f"#/$defs/{name}") for name, model in models.items()}


def _widen(schema: Schema, pointer: str) -> Schema:
    wide = {key: value for key, value in schema.items() if key != "title" and value is not None}
    for key in ("items", "additionalProperties"):
        if isinstance(wide.get(key), dict):
            wide[key] = _widen(wide[key], f"{pointer}/{key}")
    if "anyOf" in wide:
        choices = wide["anyOf"]
        if not any(choice.get("type") == "string" and "enum" not in choice for choice in choices):
            choices = [_widen(choice, f"{pointer}/anyOf/{index}") for index, choice in enumerate(choices)]
        return wide | {"anyOf": choices}
    if "properties" in wide:
        return _with_camel_case(wide, pointer)
    # `pulumi config set` may store a number or a boolean as text, and to Pulumi `yes` is text.
    match wide:
        case {"type": "integer"}:
            return wide | {"type": ["integer", "string"], "pattern": r"^\d+$"}
        case {"type": "boolean"}:
            words = _any_case("true|false|yes|no|on|off")
            return wide | {"type": ["boolean", "string"], "pattern": words}
        case {"const": str(kind), **rest}:
            return rest | {"anyOf": [{"const": kind}, {"pattern": _any_case(kind)}]}
    return wide


def _with_camel_case(model: Schema, pointer: str) -> Schema:
    """As patterns, the camelCase keys are checked without being offered for completion."""
    fields = {key: f"{pointer}/properties/{key}" for key in model["properties"]}
    wide = model | {"properties": {key: _widen(model["properties"][key], at) for key, at in fields.items()}}
    if model.get("additionalProperties") is True:  # A part of Ray's own documents, spelt as Ray reads it.
        return wide
    if aliases := {f"^{camel_case(key)}$": {"$ref": at} for key, at in fields.items() if "_" in key}:
        wide["patternProperties"] = aliases
    if two_ways := [key for key in model.get("required", ()) if "_" in key]:
        wide["required"] = [key for key in model["required"] if key not in two_ways]
        wide["allOf"] = [
            {"anyOf": [{"required": [key]}, {"required": [camel_case(key)]}]} for key in two_ways
        ]
    return wide


def _any_case(words: str) -> str:
    """JSON Schema's patterns have no flag for this."""
    return "^({})$".format(re.sub("[a-z]", lambda match: f"[{match[0]}{match[0].upper()}]", words))
