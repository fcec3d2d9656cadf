"""Write docs/stack.schema.json, and the keys in docs/reference/configuration.md, from the models.

It also writes the constructors' types and the Pulumi package's schema.
Run it after changing a model: `.venv/bin/python scripts/generate_docs.py`.
"""

import json
import runpy
from collections.abc import Iterator
from pathlib import Path

from pulumi_kuberay.kinds.schema import Schema, cluster_schema, stack_schema
from pulumi_kuberay.package.schema import package_schema
from pulumi_kuberay.spec.groups import PodDefaults, RayPod

DOCS = Path(__file__).resolve().parents[1] / "docs"
PACKAGE = DOCS.parent / "components/pulumi_kuberay"
MARKER = "<!-- scripts/generate_docs.py writes the rest of this page from the models. -->\n"
_TYPES = {"string": "text", "integer": "whole number", "number": "number", "boolean": "boolean"}


def generate() -> dict[Path, str]:
    page = DOCS / "reference/configuration.md"
    head, _ = page.read_text(encoding="utf-8").split(MARKER)
    return {
        page: head + MARKER + "".join(_reference()),
        DOCS / "stack.schema.json": json.dumps(stack_schema(), indent=1) + "\n",
        PACKAGE / "package/schema.json": json.dumps(package_schema(), indent=1) + "\n",
        PACKAGE / "keywords.pyi": runpy.run_path(str(Path(__file__).with_name("keywords.py")))["stub"](),
    }


def _reference() -> Iterator[str]:
    models = {name: model.get("anyOf", [{}])[-1] | model for name, model in cluster_schema()["$defs"].items()}
    every_pod = list(PodDefaults.model_fields)
    each_pod = [key for key in RayPod.model_fields if key not in every_pod]

    def own(name: str, shared: list[str], more: str = "") -> str:
        model = models[name]
        keys = [key for key in model["properties"] if key not in shared]
        return _section(name, " ".join(model["description"].split()) + more, model, keys)

    both = " It also takes the keys for [every pod](#every-pod) and for [head and group](#head-and-group)."
    yield own("ClusterSpec", every_pod, " It also takes the keys for [every pod](#every-pod).")
    yield _section("Every pod", "On the cluster, the head or a group.", models["Head"], every_pod)
    yield _section("Head and group", "On the head or a group.", models["Head"], each_pod)
    yield from (own(name, every_pod + each_pod, both) for name in ("Head", "WorkerGroup"))
    yield from (own(name, []) for name in models if name not in ("ClusterSpec", "Head", "WorkerGroup"))


def _section(title: str, summary: str, model: Schema, keys: list[str]) -> str:
    alternatives = [rule["anyOf"][0] for rule in model.get("allOf", ())]
    required = {key for rule in (model, *alternatives) for key in rule.get("required", ())}
    lines = [f"\n## {title}\n\n{summary}\n", "| Key | Value | Meaning |", "|---|---|---|"]
    for key in keys:
        field = model["properties"][key]
        meaning = field["description"].replace("|", r"\|") + _note(field, key in required)
        lines.append(f"| `{key}` | {_value(field)} | {meaning} |")
    return "\n".join(lines) + "\n"


def _note(field: Schema, required: bool) -> str:
    if required:
        return " Required."
    if field.get("default") in (None, [], {}) or "default" in field["description"].lower():
        return ""
    return " Default: `{}`.".format(json.dumps(field["default"]).strip('"'))


def _value(schema: Schema) -> str:
    match schema:
        case {"$ref": str(pointer)}:
            name = pointer.rpartition("/")[2]
            return f"[{name}](#{name.lower()})"
        case {"anyOf": [{"const": word}, *_]}:
            return f"`{word}`"
        case {"anyOf": choices}:
            kinds = [_value(choice) for choice in choices if choice.get("type") != "null"]
            # Wherever any text is taken, a whole number is too.
            any_text = {"type": "string"} in choices
            return ", ".join(kind for kind in kinds if kind != _TYPES["integer"] or not any_text)
        case {"enum": words}:
            return ", ".join(f"`{word}`" for word in words)
        case {"type": "array"}:
            return f"list of {_value(schema['items'])}"
        case {"type": "object", "additionalProperties": dict(values)} if values:
            return f"mapping to {_value(values)}"
        case {"type": "object"}:
            return "mapping"
        case {"type": [str(kind), *_] | str(kind)}:
            return _TYPES[kind]
    return "any"


if __name__ == "__main__":
    for path, text in generate().items():
        path.write_text(text, encoding="utf-8")
