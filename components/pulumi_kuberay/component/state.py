"""What we keep in a stack's state, and what we read from it."""

import json
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import pulumi

from ..faults import KubeRayError
from ..objects import Json, dig, present
from . import sdk_compat
from .inputs import with_integers
from .provider import Route

_FORMAT = 1
COMPONENTS = "kuberay:index:"


@dataclass(frozen=True)
class LastApplied:
    """The gate's input. It is in users' state, so every later release has to read it."""

    owner: str
    """The component's URN, which the live object carries too."""
    route: Route
    declared: Json
    found_owner: str | None = None
    """Another URN that the live object carried then. It stays there if that run ended before its write."""
    is_retained: bool = False

    def encode(self) -> Json:
        # One string costs the engine far less than a tree of as many leaves.
        declared = json.dumps(self.declared, separators=(",", ":"), sort_keys=True)
        always = {"format": _FORMAT, "owner": self.owner, "route": str(self.route), "declared": declared}
        return always | present(found_owner=self.found_owner, retained=self.is_retained or None)

    @classmethod
    def decode(cls, value: Mapping[str, Any] | None) -> "LastApplied | None":
        if not value:
            return None
        if value["format"] > _FORMAT:
            raise KubeRayError("this stack was last updated by a newer pulumi-kuberay; upgrade the package")
        route, declared = Route.parse(value["route"]), json.loads(value["declared"])
        return cls(value["owner"], route, declared, value.get("found_owner"), value.get("retained", False))


def recorded_objects(kind: str, beside: str | None = None) -> dict[str, Json] | None:
    """The objects of a kind in this stack's state, or in the stack of the URN `beside`; None if unreadable.

    Each stands under the URN of its component, or under its own if it is a plain resource. This loads and
    decrypts the whole state, so a run that changes nothing does not call it.
    """
    own_type = f"kubernetes:ray.io/v1:{kind}"
    found = sdk_compat.stack_outputs(_stack(beside), lambda urn: urn.split("::")[2].endswith(own_type))
    if found is None:
        return None
    child = f"{COMPONENTS}{kind}${own_type}::"
    return {
        urn.replace(child, f"{COMPONENTS}{kind}::", 1): with_integers(outputs)
        for urn, outputs in found.items()
        # A plain resource without a spec among its inputs is only read, and never deleted.
        if dig(outputs, "metadata", "uid") and (child in urn or dig(outputs, "__inputs", "spec"))
    }


def recorded_server(owner: str) -> str | None:
    """The server on which this component's object was last proved to be."""
    scope, _, name = owner.rpartition("::")
    rollout = f"{scope}$pulumi:index:Stash::{name}-rollout"
    server: str | None = dig(
        sdk_compat.stack_outputs(_stack(None), rollout.__eq__), rollout, "input", "server"
    )
    return server


def recorded_jobs() -> dict[str, Json] | None:
    """The outputs of every RayJob component in this stack's state, and of its Stashes; None if unreadable."""
    own = f"{COMPONENTS}RayJob"
    return sdk_compat.stack_outputs(
        _stack(None), lambda urn: urn.split("::")[2].endswith((own, f"{own}$pulumi:index:Stash"))
    )


def is_component(urn: str) -> bool:
    return urn.split("::")[2].rpartition("$")[2].startswith(COMPONENTS)


def resource_name_of(urn: str) -> str:
    return urn.split("::", 3)[-1]


def in_stack_of(other: str, urn: str) -> str:
    """`urn` with the stack and the project of `other`."""
    return "::".join([*other.split("::")[:2], urn.split("::", 2)[-1]])


def name_under_alias(kind: str, resource_name: str, aliases: Sequence[object]) -> str | None:
    """The object's name, if it took it from a name that the resource had before. An alias keeps that name."""
    names = {
        resource_name_of(each) if isinstance(each, str) else each.name
        for each in aliases
        if isinstance(each, str | pulumi.Alias)
    }
    former = {name for name in names if isinstance(name, str)} - {resource_name}
    recorded = list(_recorded_names(kind)) if former else []
    for wanted in ({resource_name}, former):
        for owner, name in recorded:
            if owner in wanted:
                return name if name in former else None
    return None


def _recorded_names(kind: str) -> Iterator[tuple[str, str]]:
    """Each component's name, and its object's. A Stash still has that of a RayJob that has gone."""
    for owner, outputs in (recorded_objects(kind) or {}).items():
        if is_component(owner):
            yield resource_name_of(owner), outputs["metadata"]["name"]
    for urn, outputs in (recorded_jobs() or {}).items() if kind == "RayJob" else ():
        if urn.endswith("-started") and (job := dig(outputs, "input", "job")):
            yield resource_name_of(urn).removesuffix("-started"), job.rpartition("/")[2]


def _stack(urn: str | None) -> str:
    stack, project = pulumi.get_stack(), pulumi.get_project()
    if urn:
        stack, project = urn.removeprefix("urn:pulumi:").split("::")[:2] if "::" in urn else (urn, project)
    # A self-managed backend has one organization, and its older layout takes no qualified name.
    is_plain = project == pulumi.get_project() and pulumi.get_organization() == "organization"
    return stack if is_plain else f"{pulumi.get_organization()}/{project}/{stack}"


def is_recorded(urn: str) -> bool:
    return bool(sdk_compat.stack_outputs(_stack(None), urn.__eq__))
