"""Finds the object to import among whatever a file holds."""

from collections.abc import Iterable, Iterator, Sequence
from typing import NoReturn

from ..faults import NO_VALUE, Fault, SpecError, suggest
from ..files.other_files import CONVERT_HELM_VALUES
from ..objects import Json, copied, dig
from ..spec.limits import TOO_DEEP, is_too_deep

_HELM_VALUES = {"head", "worker", "additionalWorkerGroups", "common", "nameOverride", "image", "ray-cluster"}
_STACK_KEYS = {"config", "worker_groups", "workers", "ray_version", "defaults"}


def find_object(
    documents: Iterable[object], name: str | None, kinds: Sequence[str] = ("RayCluster",)
) -> tuple[Json, list[object]]:
    """The object of the first of `kinds` that has one, and everything else. `name` is [NAMESPACE/]NAME."""
    documents = list(documents)
    if any(map(is_too_deep, documents)):
        _refuse(NO_VALUE, f"the manifest {TOO_DEEP[0]}", TOO_DEEP[1])
    objects = list(_flatten(map(copied, documents)))
    found: list[Json] = [each for each in objects if isinstance(each, dict) and each.get("kind") in kinds]
    if not found:
        _refuse_without(kinds, objects)
    named = [each for each in found if name in (None, dig(each, "metadata", "name"), address(each))]
    if not named:
        _refuse(name, f"is no {found[0]['kind']} of this input", suggest(str(name), map(address, found)))
    kind = min((each["kind"] for each in named), key=kinds.index)
    chosen = [each for each in named if each["kind"] == kind]
    if len(chosen) > 1:
        addresses = dict.fromkeys(map(address, chosen))
        fix = "pick one with --name" if len(addresses) > 1 else "keep one of them"
        _refuse(NO_VALUE, f"there are {len(chosen)} {kind}s ({', '.join(addresses)})", fix)
    return chosen[0], [each for each in objects if each is not chosen[0]]


def address(resource: object) -> str:
    parts = (dig(resource, "metadata", key) for key in ("namespace", "name"))
    return "/".join(str(part) for part in parts if part)


def _flatten(documents: Iterable[object]) -> Iterator[object]:
    for document in documents:
        kind = dig(document, "kind")
        items = dig(document, "items") if str(kind).endswith("List") else document
        if isinstance(items, list):
            yield from _flatten(items)
        elif document is not None:
            yield document
        if kind == "AppWrapper":
            yield from _unwrap(document)


def _unwrap(wrapper: object) -> Iterator[object]:
    """Takes CodeFlare's objects out of an AppWrapper, in its present form or in the older one."""
    for *path, key in (("components", "template"), ("resources", "GenericItems", "generictemplate")):
        if isinstance(parts := dig(wrapper, "spec", *path), list):
            yield from _flatten(part.pop(key, None) for part in parts if isinstance(part, dict))


def _refuse_without(wanted: Sequence[str], objects: list[object]) -> NoReturn:
    kinds = sorted({str(kind) for each in objects if (kind := dig(each, "kind"))})
    keys = {key for each in objects if isinstance(each, dict) for key in each}
    if not kinds and keys & _STACK_KEYS:
        _refuse(NO_VALUE, "this is a stack file already", "give it to `validate` or `render`")
    if not kinds and keys & _HELM_VALUES:
        _refuse(NO_VALUE, "these are Helm values, not a manifest", CONVERT_HELM_VALUES)
    problem = f"there is no {' or '.join(wanted)}" + (f", only {', '.join(kinds)}" if kinds else "")
    if {"RayJob", "RayService"} & set(kinds):
        _refuse(NO_VALUE, problem, "`pulumi-kuberay import` takes a RayJob or RayService too")
    _refuse(NO_VALUE, problem, f"give its manifest, as from `kubectl get {wanted[0].lower()} NAME -o yaml`")


def _refuse(value: object, problem: str, fix: str) -> NoReturn:
    raise SpecError([Fault("", value, problem, fix)])
