"""What we keep in a stack's state and on a live object. Every later release has to read it."""

import json
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from ..faults import KubeRayError
from ..manifest.revision import PREFIX
from ..objects import Json, Object, annotations_of, dig, uid_of
from .connection import ProviderIdentity

COMPONENTS = "kuberay:index:"
STASH = "pulumi:index:Stash"
OWNER, OWNER_ID, PROVIDER = (f"{PREFIX}{key}" for key in ("owner", "owner-id", "route"))
SUCCEEDS = f"{PREFIX}succeeds"
"""The `key` of each component that was leaving the program when the object was written."""
_FORMAT = 1

Resources = Mapping[str, Object]
"""A stack's state: the outputs of each resource, by its URN."""


@dataclass(frozen=True)
class Owner:
    """One component of one stack in one backend."""

    urn: str
    id: str = ""
    """Random, since another backend may have the same URN. An object of an earlier release has none yet."""

    @classmethod
    def of(cls, live: Object) -> "Owner | None":
        noted = annotations_of(live)
        return cls(noted[OWNER], noted.get(OWNER_ID, "")) if OWNER in noted else None

    @property
    def name(self) -> str:
        """As `adopt_from` has it."""
        return "/".join(filter(None, [stack_of(self.urn), self.id]))


@dataclass(frozen=True)
class LastApplied:
    """The gate's input: the last update that was approved."""

    owner: Owner
    provider: ProviderIdentity
    declared: Json
    found_owner: Owner | None = None
    """Another owner that the live object had then. It stays there if that run ended before its write."""
    is_retained: bool = False
    server_digest: str | None = None

    def encode(self) -> Json:
        found = self.found_owner or Owner("")
        optional = {
            "owner_id": self.owner.id,
            "found_owner": found.urn,
            "found_owner_id": found.id,
            "retained": self.is_retained,
            "server_digest": self.server_digest,
        }
        return {
            "format": _FORMAT,
            "owner": self.owner.urn,
            "route": str(self.provider),
            # One string costs the engine far less than a tree of as many leaves.
            "declared": json.dumps(self.declared, separators=(",", ":"), sort_keys=True),
            **{key: value for key, value in optional.items() if value},
        }

    @classmethod
    def decode(cls, value: Mapping[str, Any] | None) -> "LastApplied | None":
        if not value:
            return None
        if value["format"] > _FORMAT:
            raise KubeRayError("this stack was last updated by a newer pulumi-kuberay; upgrade the package")
        return cls(
            Owner(value["owner"], value.get("owner_id", "")),
            ProviderIdentity.parse(value["route"]),
            json.loads(value["declared"]),
            Owner(value["found_owner"], value.get("found_owner_id", "")) if "found_owner" in value else None,
            value.get("retained", False),
            value.get("server_digest"),
        )


@dataclass(frozen=True)
class Records:
    """What the state has of one component. A child that it lacks is empty."""

    urn: str
    outputs: Object = field(default_factory=dict)
    gate: Json = field(default_factory=dict)
    object: Object = field(default_factory=dict)
    started: Json = field(default_factory=dict)
    rollout: Json = field(default_factory=dict)
    """Of the last update that was green."""

    @property
    def uid(self) -> str | None:
        return uid_of(self.object)

    @property
    def object_name(self) -> str | None:
        """A Stash still has the name of a RayJob that has gone."""
        return dig(self.object, "metadata", "name") or self.started.get("job", "").rpartition("/")[2] or None

    @property
    def key(self) -> str | None:
        """Unlike the URN, it outlasts an alias and a new name of the stack."""
        return self.gate.get("owner_id") or self.uid

    def succeeds(self, other: "Records") -> bool:
        return other.key in annotations_of(self.object).get(SUCCEEDS, "").split()

    @property
    def provider(self) -> ProviderIdentity:
        """The one that last wrote the object."""
        return ProviderIdentity.parse(annotations_of(self.object).get(PROVIDER))

    @property
    def is_retained(self) -> bool:
        """Pulumi does not say. An update that ended between the two Stashes may not have set the option."""
        return bool(self.gate.get("retained") and self.rollout.get("retained"))


def records_of(state: Resources, *urns: str) -> Records:
    """Each child's record from the first URN that has it, since an alias may have yet to move it."""

    def child(type_: str, suffix: str = "") -> Object:
        children = (f"{scope}${type_}::{name}{suffix}" for scope, name in map(_split, urns))
        return next((state[each] for each in children if each in state), {})

    gate, started, rollout = (
        child(STASH, f"-{role}").get("input") or {} for role in ("gate", "started", "rollout")
    )
    outputs = next(filter(None, (state.get(urn) for urn in urns)), {})
    recorded = child(object_type(type_of(urns[0]).removeprefix(COMPONENTS)))
    return Records(urns[0], outputs, gate, recorded if uid_of(recorded) else {}, started, rollout)


def components_in(state: Resources, kind: str) -> list[Records]:
    """A child can outlast its component in the state, so the children count too."""
    own = COMPONENTS + kind
    urns = (_component_of(urn, kind) for urn in state if own in urn.split("::")[2])
    return [records_of(state, urn) for urn in dict.fromkeys(urns) if type_of(urn) == own]


def holders_of(state: Resources, kind: str, uid: str | None) -> Iterator[str]:
    """The URN of each component or plain resource with which Pulumi would delete that very object."""
    for urn, outputs in state.items():
        if type_of(urn) == object_type(kind) and uid_of(outputs) == uid:
            holder = _component_of(urn, kind)
            # A plain resource without a spec among its inputs is only read, and never deleted.
            if holder != urn or dig(outputs, "__inputs", "spec"):
                yield holder


def name_under_alias(components: Sequence[Records], resource_name: str, former: set[str]) -> str | None:
    """The object's name, if it took it from a name that the resource had before. An alias keeps that name."""
    for wanted in ({resource_name}, former):
        for each in components:
            if name_of(each.urn) in wanted and each.object_name:
                return each.object_name if each.object_name in former else None
    return None


# URNs, which read urn:pulumi:STACK::PROJECT::PARENT_TYPE$TYPE::NAME


def object_type(kind: str) -> str:
    return f"kubernetes:ray.io/v1:{kind}"


def type_of(urn: str) -> str:
    return urn.split("::")[2].rpartition("$")[2]


def name_of(urn: str) -> str:
    return urn.split("::", 3)[-1]


def stack_of(urn: str) -> str:
    """As `project/stack`."""
    return "/".join(reversed(urn.removeprefix("urn:pulumi:").split("::")[:2]))


def in_stack_of(other: str, urn: str) -> str:
    """`urn` with the stack and the project of `other`."""
    return "::".join([*other.split("::")[:2], urn.split("::", 2)[-1]])


def _split(urn: str) -> tuple[str, str]:
    name = name_of(urn)
    return urn.removesuffix(f"::{name}"), name


def _component_of(urn: str, kind: str) -> str:
    """The component whose object or whose `started` Stash this is. Any other URN stays as it is."""
    scope, name = _split(urn)
    parent = scope.rpartition("$")[0]
    if parent.endswith(COMPONENTS + kind):
        if type_of(urn) == object_type(kind):
            return f"{parent}::{name}"
        if type_of(urn) == STASH and name.endswith("-started"):
            return f"{parent}::{name.removesuffix('-started')}"
    return urn
