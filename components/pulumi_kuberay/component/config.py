"""Reads a cluster, a job or a service, with its layers, from the config of the running stack."""

import asyncio
import json
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NoReturn
from weakref import WeakKeyDictionary

import pulumi

from ..faults import NO_VALUE, Fault, SpecError
from ..files.config import StackConfig, split_key
from ..files.delivered import as_written, read_config
from ..files.layers import Layer, Merged
from ..files.workloads import resolve_workload
from ..kinds.config_keys import MisspeltKey, misspelt_keys
from ..kinds.registry import CLUSTER, KINDS
from ..spec.layers import EXTENDS
from . import sdk_compat
from .state import this_program

_SECONDS_BETWEEN_LOOKS = 0.05


@dataclass
class _Reading:
    """What `from_config` has read in one program."""

    misspelt: Sequence[MisspeltKey]
    task: "asyncio.Task[Any] | None"
    """The one that runs the program."""
    keys: set[str] = field(default_factory=set)
    kinds: Counter[str] = field(default_factory=Counter)
    """How many components of each kind it has made."""


# One process can run many programs: the Automation API's, or tests on mocks.
_readings: WeakKeyDictionary[pulumi.Resource, _Reading] = WeakKeyDictionary()


def read_layers(key: str, overrides: Mapping[str, Any] | None = None, *, kind: str = CLUSTER.key) -> Merged:
    """The config under `key`, over the layers that it extends and under `overrides`."""
    files = _config_files()
    reading = _this_reading(files)
    reading.kinds[kind] += 1

    def read(name: str) -> Layer | None:
        reading.keys.add(files.short_key(name))
        return _read_layer(files, name)

    top = read(key) or _refuse_unset(files, key)
    if not isinstance(overrides, Mapping | None):
        _refuse("overrides", "is not a mapping", "give a dict of the keys to change")
    tops = [top, Layer("overrides", overrides)] if overrides else [top]
    return resolve_workload(tops, read, files.mappings)


async def refuse_misspelt_keys() -> None:
    """Refuse a near miss of `cluster`, `job` or `service` that the program turns out not to use.

    Each component waits for this before it registers a child, so nothing is written or deleted.
    """
    root = pulumi.runtime.get_root_resource()
    reading = _readings.get(root) if root else None
    if reading is None or not reading.misspelt:
        return
    # An invoke runs this loop from within the program, whose later lines may still read the key.
    while reading.task and getattr(reading.task.get_coro(), "cr_running", False):
        await asyncio.sleep(_SECONDS_BETWEEN_LOOKS)
    # A component that `from_config` did not make may have its spec from that key.
    in_code = Counter(KINDS[member.kind].key for member in this_program().members) - reading.kinds
    unused = [each for each in reading.misspelt if each.key not in reading.keys and each.meant not in in_code]
    if unused:
        raise SpecError(each.fault(f'pass key="{each.key}" to from_config') for each in unused)


def _this_reading(files: StackConfig) -> _Reading:
    root = pulumi.runtime.get_root_resource()
    if root and root in _readings:
        return _readings[root]
    reading = _Reading(
        misspelt_keys(files, sdk_compat.all_config()), asyncio.current_task(asyncio.get_event_loop())
    )
    return _readings.setdefault(root, reading) if root else reading


def with_layers(inputs: Mapping[str, Any]) -> Merged:
    """The inputs of one of the package's resources, over any layers that they extend."""
    top, cluster = Layer("inputs", inputs), inputs.get("cluster")
    if EXTENDS not in inputs and not (isinstance(cluster, Mapping) and EXTENDS in cluster):
        return Merged(inputs, [top])
    files = _config_files()
    return resolve_workload([top], lambda name: _read_layer(files, name), files.mappings)


def _config_files() -> StackConfig:
    # With `main:` a program runs below its project, and older language hosts do not say where that is.
    folder = Path(pulumi.get_root_directory() or ".")
    return read_config(folder, pulumi.get_project(), pulumi.get_stack())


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
    for each in (each for each in _this_reading(files).misspelt if each.meant == name):
        _refuse(key, f"is not set, but {each.key} is", f'rename that key to {name}, or pass key="{each.key}"')
    _refuse(key, "is not set", "add it to the stack's config")


def _full(key: str) -> str:
    return key if ":" in key else f"{pulumi.get_project()}:{key}"


def _refuse(key: str, problem: str, fix: str) -> NoReturn:
    raise SpecError([Fault(key, NO_VALUE, problem, fix)])
