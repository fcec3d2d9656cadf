"""The first phase: one snapshot, and this stack's records of the object. It never writes or raises."""

import secrets
from dataclasses import dataclass, replace

from ..faults import KubeRayError
from ..objects import UNKNOWN, Json, Object, annotations_of, namespaced_name, present
from ..plan import Plan
from ..plan.nodes import protections
from ..plan.replacement import moved
from .connection import Connection, ProviderIdentity
from .kind import AnySnapshot, Past
from .request import Request
from .state import PROVIDER, LastApplied, Owner, Records, holders_of, records_of


@dataclass(frozen=True)
class Observation:
    request: Request
    connection: Connection
    declared: Json
    """With the provider's namespace, if the spec names none."""
    snapshot: AnySnapshot | None
    records: Records
    unchanged: Plan | None = None
    """The plan, if the run has nothing to do."""
    owner_id: str = ""

    @property
    def live(self) -> Object | None:
        return self.snapshot.cr if self.snapshot else None

    @property
    def name(self) -> str:
        return f"{self.request.kind.name} {namespaced_name(self.declared)}"

    @property
    def owner(self) -> Owner:
        return Owner(self.request.urn, self.owner_id)

    @property
    def provider(self) -> ProviderIdentity:
        return self.connection.provider or ProviderIdentity()

    @property
    def as_applied(self) -> LastApplied:
        """What the gate records if it lets this update through."""
        found = Owner.of(self.live or {})
        return LastApplied(
            self.owner,
            self.provider,
            self.declared,
            None if found == self.owner else found,
            self.request.member.is_retained,
            self.connection.address_digest,
        )

    @property
    def claims(self) -> list[tuple[str, ...]]:
        """The objects that no other component may need: our own, and the Services named after it."""
        kind, api, name = self.request.kind, self.connection.api, self.declared["metadata"]["name"]
        names = [(kind.name, name), *(("Service", each) for each in kind.services_of(self.declared))]
        return [(api.server, api.namespace, *each) for each in names] if api else []

    def is_marked(self, owner: Owner) -> bool:
        """Whether the live object names this owner, and this provider."""
        noted = ProviderIdentity.parse(annotations_of(self.live or {}).get(PROVIDER))
        return Owner.of(self.live or {}) == owner and not self.provider.differs_from(noted)


def observe(request: Request) -> Observation:
    kind, connection, snapshot = request.kind, request.connection, None
    declared = request.cr | {"metadata": request.cr["metadata"] | present(namespace=connection.namespace)}
    try:
        if connection.api:
            snapshot = kind.snapshot(connection.api, request.member.object_name, request.cr)
    except KubeRayError as error:
        connection = connection.failed(error)
    try:
        records = records_of(request.program.state, request.urn)
    except KubeRayError:  # `approve` refuses for it, and `destroy` goes on.
        return Observation(request, connection, declared, snapshot, Records(request.urn))

    seen = Observation(
        request, connection, declared, snapshot, records, None, _owner_id(request, records, snapshot)
    )
    for claim in seen.claims:
        request.program.claims.setdefault(claim, request.urn)
    if not _is_as_recorded(seen) or (snapshot and protections(kind.cluster_of(declared), snapshot.own_pods)):
        return seen
    return replace(
        seen, unchanged=kind.plan_if_settled(request.spec, declared, snapshot, past_of(seen, records, None))
    )


def _owner_id(request: Request, records: Records, snapshot: AnySnapshot | None) -> str:
    """The id stays under an alias, which has yet to move the gate."""
    if own := records.gate.get("owner_id"):
        return str(own)
    found = Owner.of(snapshot.cr) if snapshot else None
    if found and any(
        each.gate.get("owner_id") == found.id for each in request.program.leaving(request.member)
    ):
        return found.id
    return UNKNOWN if request.is_preview else secrets.token_hex(6)


def _is_as_recorded(seen: Observation) -> bool:
    """Whether the state, the program and the live object agree on whose it is, and the last update ended."""
    request, records, live = seen.request, seen.records, seen.live
    is_retained = request.member.is_retained
    if seen.connection.api is None or records.gate.get("owner") != request.urn:
        return False
    if displaced_by(request, records):
        return False
    if live is None:
        # Pulumi deletes by name what its state still has, and the gate has to be sure that nothing is there.
        return not records.object
    return (
        records.uid == records.rollout.get("uid") == live["metadata"]["uid"]
        and "deletionTimestamp" not in live["metadata"]
        and seen.is_marked(Owner(request.urn, records.gate.get("owner_id", "")))
        and (records.is_retained, records.gate.get("retained", False)) == (is_retained, is_retained)
        and list(holders_of(request.program.state, request.kind.name, records.uid)) == [request.urn]
    )


def displaced_by(request: Request, records: Records) -> list[Records]:
    """The components that leave the program, and of which this one may be the new name, or the old one.

    That is any, until its first green update. Later it is only the other half of a rename that never ended.
    """

    def is_other_half(other: Records) -> bool:
        has_our_object = not records.object and bool(other.object) and other.uid == records.rollout.get("uid")
        return has_our_object or records.succeeds(other) or other.succeeds(records)

    return [
        other
        for other in request.program.leaving(request.member)
        if other.urn != request.urn and (not records.rollout or is_other_half(other))
    ]


def past_of(seen: Observation, records: Records, before: LastApplied | None) -> Past:
    """What is about another name, or about the server of a provider that was replaced, is left out."""

    def is_elsewhere(provider: ProviderIdentity, record: Json) -> bool:
        return seen.provider.replaces(provider) and seen.connection.is_server_of(record) is False

    def if_here(record: Json) -> Json:
        return {} if is_elsewhere(ProviderIdentity.parse(record.get("route")), record) else record

    # An earlier release did not always record the server. Then a run counts as made, but not as green.
    green = records.rollout
    is_doubtful = seen.provider.replaces(
        ProviderIdentity.parse(green.get("route"))
    ) and not seen.connection.is_server_of(green)
    is_same = (
        records.object
        and not is_elsewhere(records.provider, records.started)
        and not moved(records.object, seen.declared)
    )
    return Past(
        before.declared if before and not moved(before.declared, seen.declared) else None,
        records.object if is_same else {},
        if_here(records.started),
        {} if is_doubtful else green,
    )
