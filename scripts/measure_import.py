"""Count the manifests in some folders that `import` expresses with typed keys alone.

    .venv/bin/python scripts/measure_import.py FOLDER...

Each RayCluster counts once, as does the cluster inside each RayJob and RayService. It is typed if its config
has neither `pod_template` nor `raw_spec`, and if the saved config renders every value of the source again,
in the same place. Only what a note of the import names as left out may be missing.
Each RayJob and RayService also counts as a whole, by the same rule.
"""

import re
import sys
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import yaml

from pulumi_kuberay import SpecError
from pulumi_kuberay.files import dump, read_documents
from pulumi_kuberay.importer import import_cluster
from pulumi_kuberay.kinds.importer import import_workload
from pulumi_kuberay.manifest import render
from pulumi_kuberay.manifest.revision import is_stamp

Json = dict[str, Any]

_INNER = {"RayJob": "rayClusterSpec", "RayService": "rayClusterConfig"}
_GROUP_DEFAULTS = {"replicas": 0, "minReplicas": 0, "maxReplicas": 2**31 - 1, "numOfHosts": 1}
_TEXTS = {"runtimeEnvYAML", "serveConfigV2", "entrypointResources"}
_IMPLIED = ("submissionMode",)  # The default one is not rendered.
_CHIPS = ("gpu", "tpu", "neuron", "gaudi", "npu", "mig-")


def clusters(path: Path) -> Iterator[Json]:
    for document in read_documents(str(path)):
        if not isinstance(document, dict):
            continue
        if document.get("kind") == "RayCluster":
            yield document
        elif spec := document.get("spec", {}).get(_INNER.get(document.get("kind", ""))):
            yield {
                "apiVersion": "ray.io/v1",
                "kind": "RayCluster",
                "metadata": {"name": "inner"},
                "spec": spec,
            }


def values(value: Any, path: tuple[str, ...] = ()) -> dict[tuple[str, ...], str]:
    """Every scalar by its path, without our stamps, and with the counts that the API server would fill in."""
    if isinstance(value, dict) and "groupName" in value:
        value = _GROUP_DEFAULTS | value
    if isinstance(value, dict | list):
        items = value.items() if isinstance(value, dict) else enumerate(value)
        return {at: text for key, inner in items for at, text in values(inner, (*path, str(key))).items()}
    value = int(value) if isinstance(value, float) and value.is_integer() else value
    return {} if value is None or is_stamp(path[-1]) else {path: str(value)}


def has_chips(group: Json) -> bool:
    limits = (group["template"]["spec"]["containers"][0].get("resources") or {}).get("limits") or {}
    return any(str(amount) != "0" and any(chip in name for chip in _CHIPS) for name, amount in limits.items())


def outcome(source: Json, counts: Counter[str]) -> str:
    imported = import_cluster([source])
    config, groups = imported.config, source["spec"].get("workerGroupSpecs") or ()
    counts["accelerator groups"] += sum(map(has_chips, groups))
    counts["recognised"] += sum("accelerator" in group for group in config.get("worker_groups", ()))
    counts["with a model"] += sum(
        "model" in g.get("accelerator", ()) for g in config.get("worker_groups", ())
    )
    try:
        cr = render(yaml.safe_load(dump(config)), "ray").cr
    except SpecError as error:
        return f"invalid: {error.faults[0]}"
    left_out = {note.path.rpartition(".")[2] for note in imported.notes if "left out" in note.problem}
    changed = values(source["spec"]).items() ^ values(cr["spec"]).items()
    if lost := sorted(".".join(path) for path, _ in changed if left_out.isdisjoint(path)):
        return f"changed: {lost[0]}"
    pods = [config.get("head", {}), *config.get("worker_groups", ())]
    patches = [
        patch for patch in (config.get("raw_spec"), *(pod.get("pod_template") for pod in pods)) if patch
    ]
    return f"patched: {str(patches)[:200]}" if patches else "typed"


def workload_outcome(source: Json) -> str:
    def fields(spec: Json) -> dict[tuple[str, ...], str]:
        texts = {key: yaml.safe_load(spec[key]) for key in spec.keys() & _TEXTS}
        return values({key: value for key, value in (spec | texts).items() if value and key not in _IMPLIED})

    imported = import_workload(source)
    try:
        cr = imported.kind.render(yaml.safe_load(dump(imported.config)), "ray", None).cr
    except SpecError as error:
        return f"invalid: {error.faults[0]}"
    noted = {
        note.path.rpartition(".")[2] for note in imported.notes if re.search("left out|decoded", note.problem)
    }
    noted |= {"runtimeEnvYAML"} if "runtimeEnv" in noted else set()
    changed = fields(source["spec"]).items() ^ fields(cr["spec"]).items()
    if lost := sorted(".".join(path) for path, _ in changed if noted.isdisjoint(path)):
        return f"changed: {lost[0]}"
    patches = [".".join(path) for path in values(imported.config) if {"raw_spec", "pod_template"} & set(path)]
    return f"patched: {patches[0]}" if patches else "typed"


def main(folders: list[str]) -> None:
    for folder in folders:
        counts: Counter[str] = Counter()
        for path in sorted(Path(folder).glob("*.yaml")):
            try:
                results = [outcome(source, counts) for source in clusters(path)]
                for each in read_documents(str(path)):
                    if isinstance(each, dict) and (kind := each.get("kind")) in _INNER:
                        whole = workload_outcome(each)
                        counts.update([f"{kind}s", f"{kind}s {whole.partition(':')[0]}"])
                        if whole != "typed":
                            print(f"  {path.name}: the {kind} is {whole}")
            except SpecError as error:
                results = [f"refused: {error.faults[0]}"]
            for result in results:
                counts.update(["clusters", result.partition(":")[0]])
                if result != "typed":
                    print(f"  {path.name}: {result}")
        print(f"{folder}: {', '.join(f'{count} {what}' for what, count in counts.items())}")


if __name__ == "__main__":
    main(sys.argv[1:])
