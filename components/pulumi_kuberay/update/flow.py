"""One update of any kind, from top to bottom."""

import contextlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Protocol, TypeVar

from ..faults import KubeRayError
from ..manifest.pools import PLURALS
from ..manifest.revision import FOR_THE_PROVIDER, PREFIX, digest
from ..objects import UNKNOWN, Json, annotations_of, dig, namespaced_name, present, uid_of
from ..plan import Plan
from .kind import Kind
from .observation import Observation, displaced_by, observe
from .phases import Approval, approve, converge, decide_again, prepare, trial_of
from .preflight import denial_of_write
from .request import Request
from .state import OWNER, OWNER_ID, PROVIDER, SUCCEEDS, LastApplied
from .writes import for_each

T = TypeVar("T")

# Differs from one write to the next, so that the provider writes even where its state has nothing new.
_OVERWRITES = f"{PREFIX}overwrites-generation"


@dataclass(frozen=True)
class Write:
    """What the provider is to do with the object."""

    inputs: Json
    is_ignored: bool = False
    """The object stays as it is. The state may hold older counts, which must be neither shown nor sent."""
    import_id: str | None = None
    """Without effect once the object is in the state. It also makes the engine refuse to replace it."""
    deletes_first: bool = False
    is_forced: bool = False
    """Once a refused run has recorded a new provider, the engine sees no reason of its own to replace."""


@dataclass(frozen=True)
class Companion:
    manifest: Json
    import_id: str | None = None


class Engine(Protocol):
    """Registers a component's children, each after the one before, and returns once that is done.

    The engine calls a hook only if it is about to write that child. So it calls none under `destroy` and
    `refresh`, or for a child that `--target` leaves out, and the method then returns None.
    """

    def gate(self, record: Json, hook: Callable[[Json | None], T] | None) -> T | None:
        """The hook gets the record of last time. Without a hook, that record stays."""

    def companions(self, companions: Sequence[Companion], *, are_approved: bool) -> None: ...

    def write(self, write: Write, review: Callable[[Json], None], hook: Callable[[str | None], None]) -> Json:
        """`review` gets what the program's transforms have left. Returns the provider's metadata."""

    def started(self, record: Json, *, is_new: bool) -> None: ...

    def rollout(self, record: Json, hook: Callable[[], T] | None) -> T | None: ...


def update(request: Request, engine: Engine) -> Json | None:
    """Returns the component's outputs, or None if it has never been deployed and this run leaves it so."""
    kind = request.kind
    seen = observe(request)
    request.console.expect(Plan(namespaced_name(seen.declared), "same", []))
    if seen.unchanged:
        engine.gate(seen.records.gate, None)
        return _leave_as_it_is(seen, engine)
    approval = engine.gate(seen.as_applied.encode(), lambda before: approve(seen, LastApplied.decode(before)))
    if approval is None:
        return _leave_as_it_is(seen, engine)
    if approval.decision.desired is None:
        return _leave_as_it_is(
            replace(seen, records=approval.identity.records, unchanged=approval.decision.plan), engine
        )

    # The old object's pods still need the companions that bear its name, until it has gone.
    first = [
        each for each in request.companions if each["kind"] == "Namespace" or not approval.identity.replaced
    ]
    _register_companions(approval, engine, first)
    approval = decide_again(approval)
    write = _write_of(approval)
    uid = engine.write(write, partial(_review, seen, approval, write), partial(prepare, approval)).get("uid")
    _register_companions(approval, engine, [each for each in request.companions if each not in first])

    record = _record(seen, uid)
    if kind.runs_once:
        engine.started(record, is_new=True)
    snapshot = engine.rollout(record, partial(converge, approval, uid))
    return _outputs(kind, seen.declared, snapshot, approval.decision if request.is_preview else None)


def declare(kind: Kind[Any, Any], cr: Json, companions: Sequence[Json], engine: Engine) -> Json:
    """For mocks, and for a provider that only renders YAML: register what is declared, and read nothing."""
    engine.gate({}, None)
    engine.companions([Companion(each) for each in companions], are_approved=True)
    metadata = engine.write(Write(cr), lambda _: None, lambda _: None)
    if kind.runs_once:
        engine.started({}, is_new=False)
    engine.rollout({}, None)
    namespace = cr["metadata"].get("namespace") or metadata.get("namespace") or "default"
    return _outputs(kind, cr | {"metadata": cr["metadata"] | {"namespace": namespace}}, None, None)


def _leave_as_it_is(seen: Observation, engine: Engine) -> Json | None:
    """For a run with nothing to do, and for one in which the engine has not opened the gate."""
    request, records, kind = seen.request, seen.records, seen.request.kind

    def refuse(*_: object) -> None:
        raise KubeRayError(
            f"this would change the {seen.name} with no plan and no guard; "
            "target the component instead, with --target-dependents"
        )

    engine.companions([Companion(each) for each in request.companions], are_approved=False)
    # To register a RayJob that has gone would be to run it again.
    if seen.live or not seen.unchanged:
        is_settled = seen.unchanged is not None
        write = Write(request.cr, is_settled, namespaced_name(seen.declared) if is_settled else None)
        engine.write(write, partial(_review, seen, None, write), (lambda _: None) if is_settled else refuse)
    if kind.runs_once:
        engine.started(records.started, is_new=False)
    if seen.unchanged:
        request.console.save(seen.unchanged)
        for warning in seen.unchanged.warnings:
            request.console.warn(warning)
    engine.rollout(records.rollout, None if seen.unchanged else refuse)
    if seen.unchanged and seen.snapshot:
        return _outputs(kind, seen.declared, seen.snapshot, None)
    return dict(records.outputs) or None


def _write_of(approval: Approval) -> Write:
    seen, replaced = approval.seen, approval.identity.replaced
    live = None if approval.replaces or approval.own.snapshot is None else approval.own.snapshot.cr
    # If the state has the object under an older URN, an alias has to move it from there.
    may_import = seen.live and live and (seen.records.object or not approval.identity.records.object)
    import_id = namespaced_name(seen.declared) if may_import else None
    if not approval.writes:
        return Write(seen.request.cr, True, import_id)
    desired = (seen.connection.api and approval.decision.desired) or seen.declared
    ours = {**FOR_THE_PROVIDER, OWNER: seen.owner.urn, OWNER_ID: seen.owner.id, PROVIDER: str(seen.provider)}
    records = approval.identity.records
    if keys := {each.key or "" for each in displaced_by(seen.request, records)} - {"", records.key}:
        ours[SUCCEEDS] = " ".join(sorted(keys))
    if seen.live and live:
        ours[_OVERWRITES] = digest([live["metadata"]["generation"], annotations_of(live).get(_OVERWRITES)])
    # The namespace is left to the provider, unless the spec names one.
    metadata = {key: value for key, value in desired["metadata"].items() if key != "namespace"}
    metadata |= present(
        namespace=seen.request.cr["metadata"].get("namespace"), annotations=annotations_of(desired) | ours
    )
    return Write(
        {**desired, "metadata": metadata},
        import_id=import_id,
        deletes_first=live is None,  # The new pods need the accelerators, and perhaps the name.
        is_forced=approval.replaces and (replaced is None or replaced.why.certain),
    )


def _review(seen: Observation, approval: Approval | None, write: Write, received: Json) -> None:
    """Raise unless what the program's transforms have made of the object can be written."""
    api, spec = seen.connection.api, received.get("spec")
    if isinstance(spec, dict) and (refusal := seen.request.kind.rewritten(write.inputs, spec)):
        raise KubeRayError(refusal)
    if api and approval and (denial := denial_of_write(trial_of(approval, api), received.get("metadata"))):
        raise KubeRayError(denial)


def _register_companions(approval: Approval, engine: Engine, manifests: Sequence[Json]) -> None:
    """What exists is imported, since from provider 4.29 it is an error to create it."""
    api, program = approval.seen.connection.api, approval.seen.request.program

    def companion(manifest: Json) -> Companion:
        is_replaced = approval.identity.replaced and manifest["kind"] != "Namespace"
        with contextlib.suppress(
            KubeRayError
        ):  # The provider says so itself if it cannot get through either.
            name = manifest["metadata"]["name"]
            plural = PLURALS.get(manifest["kind"]) or f"{manifest['kind'].lower()}s"
            live = api.get(plural, name) if api and not is_replaced else None
            if live and uid_of(live) and dig(live, "spec", "selector") == dig(manifest, "spec", "selector"):
                return Companion(manifest, namespaced_name(live))
        return Companion(manifest)

    for namespace in (each for each in manifests if each["kind"] == "Namespace"):
        # Of several components that ask for a namespace, the first creates it and the others import it.
        with program.namespace_locks[namespace["metadata"]["name"]]:
            engine.companions([companion(namespace)], are_approved=True)
    engine.companions(
        for_each([each for each in manifests if each["kind"] != "Namespace"], companion), are_approved=True
    )


def _outputs(kind: Kind[Any, Any], declared: Json, snapshot: Any, pending: Any) -> Json:
    place = {"namespace": UNKNOWN} | declared["metadata"]
    own = kind.outputs(declared | {"metadata": place}, snapshot, pending)
    return {"name": place["name"], "namespace": place["namespace"], **own}


def _record(seen: Observation, uid: str | None) -> Json:
    """For the Stashes after the write. The rollout's takes it only once the object is proved and green."""
    connection, request = seen.connection, seen.request
    where = present(uid=uid, server=connection.address, server_digest=connection.address_digest)
    return (
        where
        | {"route": str(seen.provider), "retained": request.member.is_retained}
        | request.kind.record(seen.declared)
    )
