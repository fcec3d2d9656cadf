"""Reads a cluster, a job or a service, with its layers, from the config of the running stack."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NoReturn

import pulumi

from ..faults import NO_VALUE, Fault, SpecError
from ..files.config import StackConfig, split_key
from ..files.delivered import as_written, read_config
from ..files.layers import Layer, Merged
from ..files.workloads import resolve_workload


def read_layers(key: str, overrides: Mapping[str, Any] | None = None) -> Merged:
    """The config under `key`, over the layers that it extends and under `overrides`."""
    # With `main:` a program runs below its project, and older language hosts do not say where that is.
    folder = Path(pulumi.get_root_directory() or ".")
    files = read_config(folder, pulumi.get_project(), pulumi.get_stack())
    top = _read_layer(files, key) or _refuse_unset(files, key)
    if not isinstance(overrides, Mapping | None):
        _refuse("overrides", "is not a mapping", "give a dict of the keys to change")
    tops = [top, Layer("overrides", overrides)] if overrides else [top]
    return resolve_workload(tops, lambda name: _read_layer(files, name), files.mappings)


def _read_layer(files: StackConfig, key: str) -> Layer | None:
    key = _full(key)
    text = pulumi.runtime.get_config(key)
    if text is None:
        return None
    try:
        received = json.loads(text)
    except ValueError:
        received = None
    # First the file, whose refusal of an encrypted value has the line.
    layer = as_written(received, files, key) if isinstance(received, dict) else None
    if pulumi.runtime.is_config_secret(key):
        problem = "holds an encrypted value, which would reach the RayCluster in plain text"
        _refuse(key, problem, "move it to a key of its own, and write {config_secret: KEY}")
    return layer or _refuse(key, "is not a mapping", "write key: value pairs")


def _refuse_unset(files: StackConfig, key: str) -> NoReturn:
    """A stack file that was copied or imported may have the key under another project's name."""
    key, name = _full(key), split_key(key)[1]
    for other in (*(entry.key for entry in files.entries if entry.name == name), f"kuberay:{name}"):
        if not other.startswith("kubernetes:") and pulumi.runtime.get_config(other) is not None:
            _refuse(key, f"is not set, but {other} is", f'rename that key to {key}, or pass key="{other}"')
    _refuse(key, "is not set", "add it to the stack's config")


def _full(key: str) -> str:
    return key if ":" in key else f"{pulumi.get_project()}:{key}"


def _refuse(key: str, problem: str, fix: str) -> NoReturn:
    raise SpecError([Fault(key, NO_VALUE, problem, fix)])
