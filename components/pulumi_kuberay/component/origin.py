"""Where an update starts from: our own object, one to adopt, or an older one that makes way."""

import time
from dataclasses import dataclass, replace

from ..faults import KubeRayError
from ..manifest.revision import PREFIX
from ..objects import Json, Object, annotations_of, namespaced_name
from ..plan import ownership
from ..plan.ownership import Claim, Record
from ..plan.replacement import moved, replacement
from ..plan.restarts import FullRestart
from ..update.snapshots import read_custom
from .connection import Connection
from .program import Member, Program
from .provider import Route
from .state import LastApplied, in_stack_of, is_component, recorded_objects, resource_name_of

ROUTE = f"{PREFIX}route"
# A component that is made inside an `apply` joins the program late.
_SECONDS_FOR_LATE_COMPONENTS = 2


@dataclass(frozen=True)
class Predecessor:
    """An object that Pulumi deletes in this update."""

    why: FullRestart
    object: Json
    """As it was last declared or recorded."""
    is_within_reach: bool
    """It is on the server that we read."""
    advice: str | None = None
    """Set if it is another resource's, which only looks like this one under an older name."""


@dataclass(frozen=True)
class Origin:
    last_applied: Json | None = None
    adopts: bool = False
    may_import: bool = True
    """False if the state has the object under an older URN, from which an alias has to move it."""
    predecessor: Predecessor | None = None
    recreates: bool = False
    """Pulumi is about to delete the very object that we see, and to make it again."""
    note: str | None = None

    @property
    def is_replaced(self) -> bool:
        """Whether Pulumi replaces this component's own resource."""
        return self.predecessor is not None and self.predecessor.advice is None


@dataclass(frozen=True)
class Lookup:
    """Finds a component's origin, or raises if the object is not its to touch."""

    program: Program
    member: Member
    connection: Connection
    now: LastApplied
    live: Object | None
    adopt: bool

    def origin(self, before: LastApplied | None) -> Origin:
        claim, live = self._claim(before), self.live
        is_ours = live is not None and ownership.is_ours(claim, live)
        if not is_ours:
            self._check_unclaimed()
        if live:
            ownership.check_not_deleted(claim.kind, live)
        if live and not is_ours:
            ownership.check_adoption(claim, live, is_in_another_stack=self._is_in_another_stack(claim, live))
        holder = claim.holder(live) if live else None
        origin = Origin(
            before.declared if before and not moved(before.declared, self.now.declared) else None,
            adopts=live is not None and not is_ours,
            may_import=holder is None or holder.owner == claim.owner,
        )
        if predecessor := self._replaced(claim, before) if before else None:
            is_moved = moved(predecessor.object, self.now.declared) is not None
            name = f"{claim.kind} {namespaced_name(predecessor.object)}"
            if is_moved and before and before.is_retained and self.member.is_retained:
                return replace(
                    origin, note=f"retain_on_delete leaves the {name} running, outside this stack."
                )
            if is_moved and self.member.is_retained:
                note = f"If an earlier update had retain_on_delete, the {name} keeps running instead."
                origin = replace(origin, note=note)
            return replace(origin, predecessor=predecessor, recreates=is_ours and not is_moved)
        return replace(origin, predecessor=self._renamed_without_alias(claim))

    def _claim(self, before: LastApplied | None) -> Claim:
        """The state is read only if the live object does not already carry our URN under the same name."""
        now, live = self.now, self.live
        # `pulumi stack rename` rewrites the URNs of the state, but not those that we stored.
        former = {now.owner, before.owner, in_stack_of(now.owner, before.owner)} if before else None
        doubt, server = self.connection.doubt, self.connection.api.server if self.connection.api else None
        claim = Claim(self.member.kind, now.owner, self.adopt, former, doubt=doubt, server=server)
        is_marked_ours = live is not None and ownership.owner_of(live) == now.owner
        if self.connection.api is None or (
            before and is_marked_ours and not moved(before.declared, now.declared)
        ):
            return claim
        if (recorded := recorded_objects(claim.kind)) is not None:
            claim = replace(claim, records=[self._record(*each) for each in recorded.items()])
        if before and former and before.found_owner and live and claim.holder(live):
            claim = replace(claim, former_owners={*former, before.found_owner})
        return claim

    def _record(self, owner: str, outputs: Json) -> Record:
        names = resource_name_of(owner), outputs["metadata"]["name"]
        others = (m for m in self.program.members if m is not self.member and m.kind == self.member.kind)
        is_declared = any(m.resource_name == names[0] or m.object_name == names[1] for m in others)
        return Record(owner, outputs, is_declared or not is_component(owner))

    def _check_unclaimed(self) -> None:
        first = self.program.claims.get(claim_key(self.member, self.connection), self.now.owner)
        if first != self.now.owner:
            raise KubeRayError(
                ownership.claimed_twice(f"{self.member.kind} {namespaced_name(self.now.declared)}", first)
            )

    def _is_in_another_stack(self, claim: Claim, live: Object) -> bool:
        """As far as can be known: another backend's stacks are out of reach."""
        owner = ownership.owner_of(live)
        if not (claim.adopt and owner) or owner.split("::")[:2] == claim.owner.split("::")[:2]:
            return False
        recorded = recorded_objects(claim.kind, beside=owner) or {}
        return any(each["metadata"]["uid"] == live["metadata"]["uid"] for each in recorded.values())

    def _replaced(self, claim: Claim, before: LastApplied) -> Predecessor | None:
        """The gate runs ahead of the write, so the state's own record tells best where the object is."""
        now, connection = self.now, self.connection
        old = dict(claim.record.object) if claim.record else before.declared
        if connection.route is None and connection.error is None:
            why = "its provider is new, or has settings that are not known until the update"
            return Predecessor(replacement(why, certain=False), old, is_within_reach=False)
        is_same_server = not now.route.replaces(before.route)
        if move := moved(old, now.declared):
            is_known_to_move = connection.namespace and (claim.record or claim.records is None)
            return Predecessor(move, old, is_same_server) if is_known_to_move else None
        # The live object has the route too, which matters if a run ended between the gate and the write.
        noted = Route.parse(annotations_of(self.live or {}).get(ROUTE))
        if not is_same_server or now.route.replaces(noted):
            return Predecessor(
                replacement("its provider changes"), old, is_within_reach=self.live is not None
            )
        return None

    def _renamed_without_alias(self, claim: Claim) -> Predecessor | None:
        if (api := self.connection.api) is None or not (candidates := ownership.predecessors(claim)):
            return None
        time.sleep(_SECONDS_FOR_LATE_COMPONENTS)
        for record in candidates:
            place = record.object["metadata"]
            found = read_custom(api.within(place["namespace"]), f"{claim.kind.lower()}s", place["name"])
            is_there = found is not None and found["metadata"]["uid"] == record.uid
            if is_there and not self._record(record.owner, dict(record.object)).is_declared:
                why = replacement(f"{namespaced_name(record.object)} leaves the program as this one joins it")
                return Predecessor(why, dict(record.object), True, ownership.looks_renamed(claim, record))
        return None


def claim_key(member: Member, connection: Connection) -> tuple[str, ...]:
    if connection.api is None:
        return (str(id(member)),)
    return connection.api.server, member.kind, connection.api.namespace, member.object_name
