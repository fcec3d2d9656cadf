"""Which object an update is about, and which objects Pulumi deletes in it.

An object is its server and its uid. Pulumi deletes by name whatever its state no longer needs, so both are
worked out from the state, before anything is written.
"""

import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from ..faults import KubeRayError
from ..k8s.client import Client
from ..k8s.informer import Source
from ..objects import Json, Object, namespaced_name, uid_of
from ..plan.replacement import Replacement, moved
from . import adoption
from .connection import ProviderIdentity
from .observation import Observation, displaced_by
from .snapshots import read_custom
from .state import LastApplied, Owner, Records, in_stack_of, name_of, records_of, stack_of

# A component that is made inside an `apply` joins the program late.
_SECONDS_FOR_LATE_COMPONENTS = 2
_SECONDS_TO_JOIN_A_PREVIEW = 60
_IF_IT_STAYS = (
    ". If that resource stays and depends on this one, add this one first, and the dependency later"
)
_PROVIDER_IS_REPLACED = (
    "Pulumi replaces the provider, which still reaches the same object, and would replace that too. It is "
    "kept from doing so: this update ends with an error about `import`, and the next one goes through."
)


@dataclass(frozen=True)
class Predecessor:
    """An object that Pulumi deletes in this update."""

    why: Replacement
    object: Json
    """As it was last declared or recorded."""
    is_within_reach: bool = True
    """It is on the server that we read."""
    advice: str | None = None
    component: str | None = None
    """The URN of the component that it goes with, which may yet join the program."""


@dataclass(frozen=True)
class Identity:
    records: Records
    adopts: bool = False
    replaced: Predecessor | None = None
    """This component's own object, which goes before the new one is made."""
    leaving: Sequence[Predecessor] = ()
    """Objects that go once everything else is green."""
    notes: Sequence[str] = ()

    @property
    def outlives_its_provider(self) -> bool:
        """A preview shows the object as replaced, which the update keeps the engine from doing."""
        return _PROVIDER_IS_REPLACED in self.notes


def identify(seen: Observation, before: LastApplied | None) -> Identity:
    """Raises unless the object is ours to touch. `before` is the gate's record, under any alias."""
    request, api, live = seen.request, seen.connection.api, seen.live
    former = [owner.urn for owner in (before.owner, before.found_owner) if owner] if before else []
    urns = _urns_of(seen, before)
    records = records_of(request.program.state, *urns)
    if api is None:
        return Identity(records, replaced=_assumed_predecessor(seen, before) if before else None)

    identity = _with_recorded_object(seen, api, Identity(records))
    is_ours = live is not None and _is_ours(seen, live, records, before, {*urns, *former})
    if not is_ours:
        adoption.check_unclaimed(seen)
    if live:
        adoption.check_not_held(seen, live, urns)
        if not is_ours:
            adoption.check_adoption(seen, api, live, records)
        if identity.replaced:
            raise KubeRayError(adoption.has_another_object(seen, identity.replaced.object))
    leaving = [*_left_by_a_failed_run(seen, api, records), *_renamed_without_alias(seen, api, records)]
    return replace(
        identity,
        records=_with_runs_of_others(seen, records),
        adopts=live is not None and not is_ours,
        leaving=leaving,
    )


def has_joined(seen: Observation, urn: str | None) -> bool:
    """Whether a component that seemed to leave the program has turned out to stay."""
    request = seen.request
    return urn is not None and urn not in (each.urn for each in request.program.leaving(request.member))


def joins_in_time(seen: Observation, urn: str) -> bool:
    """Under a provider, give a component that seems to leave the time that its dependencies may take.

    One that is still missing then counts as leaving, since nothing can stop its delete once we are done.
    """
    request = seen.request
    seconds = request.kind.policy(request.spec, request.environ).timeout_seconds
    seconds = min(seconds, _SECONDS_TO_JOIN_A_PREVIEW) if request.is_preview else seconds
    report, deadline = request.console.progress(), time.monotonic() + seconds
    while request.program.is_served and not has_joined(seen, urn) and time.monotonic() < deadline:
        report(f"waiting up to {seconds} s to see whether the program still has {name_of(urn)}")
        time.sleep(0.5)
    return has_joined(seen, urn)


def prove(seen: Observation, records: Records, uid: str | None, live: Object | None) -> Json:
    """The live object, if it is the very one that Pulumi has."""
    if live is not None and uid_of(live) == uid:
        return dict(live)
    connection, recorded = seen.connection, records.rollout.get("server")
    name = f"{seen.request.kind.name} {namespaced_name(live or records.object or seen.declared)}"
    found = f"has another of that name (uid {uid_of(live)})" if live else "has none"
    is_elsewhere = recorded and not connection.is_server_of(records.rollout)
    theirs = f"was last seen at {recorded}" if is_elsewhere else "is on the provider's server"
    fix = connection.why_unproved or "If that is the wrong server, correct the kubeconfig"
    refresh = "`pulumi refresh`, and then `pulumi up`" if is_elsewhere else "`pulumi up --refresh`"
    raise KubeRayError(
        f"the {name} that Pulumi knows (uid {uid}) {theirs}, and {connection.api and connection.api.server} "
        f"{found}, so no pod was touched. {fix}. If it was deleted by hand, run {refresh}"
    )


def _urns_of(seen: Observation, before: LastApplied | None) -> list[str]:
    """Where the state may have this component's children, which an alias moves one by one."""
    request = seen.request
    if before is None:
        return [request.urn]
    # `pulumi stack rename` rewrites the URNs of the state, but not those that we stored.
    found = before.found_owner and in_stack_of(request.urn, before.found_owner.urn)
    half_moved = (
        each.urn for each in request.program.leaving(request.member) if each.urn == found and not each.gate
    )
    return [request.urn, in_stack_of(request.urn, before.owner.urn), *half_moved]


def _is_ours(
    seen: Observation, live: Object, records: Records, before: LastApplied | None, urns: set[str]
) -> bool:
    owner, is_recorded = Owner.of(live), records.uid == uid_of(live)
    if owner is None:
        return False
    if before is None:  # A rename was taken back, which had moved the gate and not yet the object.
        return is_recorded and owner.urn in urns and owner.id in ("", seen.owner_id)
    if is_recorded and owner == before.found_owner:
        return True
    if owner.id:
        return owner.id == before.owner.id
    # An earlier release wrote it. That run may have been killed before Pulumi recorded the object.
    was_being_made = not (before.owner.id or records.object or moved(before.declared, live))
    return owner.urn in urns and (is_recorded or was_being_made)


def _with_recorded_object(seen: Observation, api: Client, identity: Identity) -> Identity:
    """What becomes of the object that the state has for this component."""
    records, connection, kind = identity.records, seen.connection, seen.request.kind
    if not records.object:
        return identity
    move = moved(records.object, seen.declared)
    found = _find(api, kind.plural, records.object) if move else seen.live
    is_found = uid_of(found or {}) == records.uid
    is_same_server = _is_same_server(seen, records)
    if is_found and not move:
        is_replaced_now = seen.provider.replaces(ProviderIdentity.parse(records.gate.get("route")))
        return replace(identity, notes=[_PROVIDER_IS_REPLACED] if is_replaced_now else [])
    is_out_of_reach = not is_found and _is_on_a_former_server(seen, records)
    if not (is_found or is_out_of_reach) and (
        connection.why_unproved or is_same_server is False or (move and found)
    ):
        prove(seen, records, records.uid, found)
    if not (move or is_out_of_reach):
        return identity  # It may have been deleted by hand. Whether `--refresh` has seen that shows later.
    if records.is_retained and (move or not seen.live):
        note = (
            f"retain_on_delete leaves the {kind.name} {namespaced_name(records.object)} running, "
            "outside this stack."
        )
        replaced = None if move else Predecessor(Replacement("its provider changes"), {})
        return replace(identity, notes=[note], replaced=replaced)
    why = move or Replacement("its provider changes")
    return replace(identity, replaced=Predecessor(why, dict(records.object), not is_out_of_reach))


def _is_same_server(seen: Observation, records: Records) -> bool | None:
    is_green = records.rollout.get("uid") == records.uid
    return seen.connection.is_server_of(records.rollout if is_green else records.gate)


def _is_on_a_former_server(seen: Observation, records: Records) -> bool:
    """Pulumi keeps a provider that it has replaced, and deletes through that."""
    return seen.provider.replaces(records.provider) and not _is_same_server(seen, records)


def _assumed_predecessor(seen: Observation, before: LastApplied) -> Predecessor | None:
    """For a preview that cannot read the cluster."""
    connection = seen.connection
    if connection.provider is None and connection.error is None:
        cause = "its provider is new, or has settings that are not known until the update"
        why: Replacement | None = Replacement(cause, certain=False)
    elif connection.namespace and (why := moved(before.declared, seen.declared)):
        why = None if seen.records.is_retained else why
    else:
        why = Replacement("its provider changes") if seen.provider.replaces(before.provider) else None
    return Predecessor(why, before.declared, is_within_reach=False) if why else None


def _renamed_without_alias(seen: Observation, api: Client, records: Records) -> Iterator[Predecessor]:
    request = seen.request
    if not displaced_by(request, records):
        return
    time.sleep(_SECONDS_FOR_LATE_COMPONENTS)
    for other in displaced_by(request, records):
        advice = adoption.give_an_alias(request.urn, other.urn)
        advice += _IF_IT_STAYS if request.program.is_served else ""
        if _is_named_after_a_former_stack(other) and not joins_in_time(seen, other.urn):
            raise KubeRayError(
                f"{other.urn} is named after its stack, which was renamed, so Pulumi would delete its "
                f"{request.kind.name} and make {namespaced_name(seen.declared)} anew.\n{advice}"
            )
        before = LastApplied.decode(other.gate) if other.started and request.spec.name is None else None
        if (
            before
            and moved(before.declared, seen.declared)
            and request.kind.repeats(before.declared, seen.declared)
            and not joins_in_time(seen, other.urn)
        ):
            raise KubeRayError(
                f"{other.urn} leaves the program as this resource joins it, and the same job would run again "
                f"for its new name. If that is meant, write a name or a new rerun_token.\n{advice}"
            )
        if other.object and other.uid != records.uid and not other.is_retained:
            name, found = namespaced_name(other.object), _find(api, request.kind.plural, other.object)
            is_found = uid_of(found or {}) == other.uid
            if is_found or _is_on_a_former_server(seen, other):
                why = Replacement(f"{name} leaves the program as this one joins it")
                advice = f"Pulumi deletes {name} along with {other.urn}.\n{advice}"
                yield Predecessor(why, dict(other.object), is_found, advice, other.urn)


def _is_named_after_a_former_stack(records: Records) -> bool:
    was, now = (
        stack_of(urn).partition("/")[2] for urn in (records.gate.get("owner", records.urn), records.urn)
    )
    return name_of(records.urn) == was != now


def _left_by_a_failed_run(seen: Observation, api: Client, records: Records) -> Iterator[Predecessor]:
    """An earlier release could take another object over and fail, which leaves the old one's delete pending.

    Pulumi shows no pending delete. But then the last green update was of an object that still exists.
    """
    green, kind = records.rollout.get("uid"), seen.request.kind
    if records.object and green not in (None, records.uid) and "retained" not in records.rollout:
        for each in Source(kind.plural, {}).items(api):
            if uid_of(each) == green and not records.is_retained:
                yield Predecessor(
                    Replacement(f"a failed update left the delete of {namespaced_name(each)} pending"), each
                )


def _with_runs_of_others(seen: Observation, records: Records) -> Records:
    """A job that has run, and whose RayJob has gone, does not run again for a new resource name."""
    request = seen.request
    if request.kind.runs_once and not records.started:
        for other in request.program.leaving(request.member):
            if other.started.get("job") == namespaced_name(seen.declared):
                return replace(records, outputs=other.outputs, started=other.started, rollout=other.rollout)
    return records


def _find(api: Client, plural: str, recorded: Object) -> Json | None:
    return read_custom(api.within(recorded["metadata"]["namespace"]), plural, recorded["metadata"]["name"])
