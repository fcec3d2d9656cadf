"""One update of any kind, from top to bottom."""

from collections.abc import Sequence
from functools import partial
from typing import Any

from ..faults import KubeRayError
from ..objects import UNKNOWN, Json, namespaced_name, present
from ..plan import Plan
from .approval import Approval, trial_of
from .engine import Companion, Engine, Write, register_companions, write_of
from .kind import Kind
from .observation import Observation, observe
from .phases import approve, converge, decide_again, prepare
from .preflight import denial_of_write
from .request import Request
from .state import LastApplied, Records


def update(request: Request, engine: Engine) -> Json | None:
    """Returns the component's outputs, or None if it has never been deployed and this run leaves it so."""
    seen = observe(request)
    request.console.expect(Plan(namespaced_name(seen.declared), "same", []))
    if seen.unchanged:
        engine.gate(seen.records.gate, None)
        return _change_nothing(seen, engine, seen.records, seen.unchanged)

    approval = engine.gate(seen.as_applied.encode(), lambda before: approve(seen, LastApplied.decode(before)))
    if approval is None:
        return _refuse_any_write(seen, engine)
    if approval.decision.desired is None:
        return _change_nothing(seen, engine, approval.identity.records, approval.decision.plan)

    # Until a replaced object has gone, its pods need the companions that bear its name.
    is_replaced = approval.identity.replaced is not None
    later = [each for each in request.companions if is_replaced and each["kind"] != "Namespace"]
    register_companions(
        seen, engine, [each for each in request.companions if each not in later], imports=True
    )
    approval = decide_again(approval)
    write = write_of(approval)
    written = engine.write(write, partial(_review, seen, approval, write), partial(prepare, approval))
    register_companions(seen, engine, later)

    record = _record(seen, written)
    if request.kind.runs_once:
        engine.started(record, is_new=True)
    snapshot = engine.rollout(record, partial(converge, approval, written.get("uid")))
    return _outputs(request.kind, seen.declared, snapshot, approval.decision if request.is_preview else None)


def declare(kind: Kind[Any, Any], cr: Json, companions: Sequence[Json], engine: Engine) -> Json:
    """For mocks, and for a provider that only renders YAML: register what is declared, and read nothing."""
    engine.gate({}, None)
    engine.companions([Companion(each) for each in companions])
    metadata = engine.write(Write(cr), lambda _: None, lambda _: None)
    if kind.runs_once:
        engine.started({}, is_new=False)
    engine.rollout({}, None)
    namespace = cr["metadata"].get("namespace") or metadata.get("namespace") or "default"
    return _outputs(kind, cr | {"metadata": cr["metadata"] | {"namespace": namespace}}, None, None)


def _change_nothing(seen: Observation, engine: Engine, records: Records, plan: Plan) -> Json | None:
    """Register every child as it is, since Pulumi deletes one that is left out."""
    request = seen.request
    register_companions(seen, engine, request.companions, ignores=True)
    if seen.live:  # To register a RayJob that has gone would be to run it again.
        write = Write(request.cr, is_ignored=True, import_id=namespaced_name(seen.declared))
        engine.write(write, partial(_review, seen, None, write), lambda _: None)
    if request.kind.runs_once:
        engine.started(records.started, is_new=False)
    request.console.save(plan)
    for warning in plan.warnings:
        request.console.warn(warning)
    engine.rollout(records.rollout, None)
    return _outputs(request.kind, seen.declared, seen.snapshot, None) if seen.live else dict(records.outputs)


def _refuse_any_write(seen: Observation, engine: Engine) -> Json | None:
    """The engine has passed the gate by: this is a `destroy` or a `refresh`, or `--target` leaves it out."""
    request = seen.request

    def refuse(*_: object) -> None:
        raise KubeRayError(
            f"this would change the {seen.name} with no plan and no guard; "
            "target the component instead, with --target-dependents"
        )

    register_companions(seen, engine, request.companions, ignores=True)
    engine.write(Write(request.cr), lambda _: None, refuse)
    if request.kind.runs_once:
        engine.started(seen.records.started, is_new=False)
    engine.rollout(seen.records.rollout, refuse)
    return dict(seen.records.outputs) or None


def _review(seen: Observation, approval: Approval | None, write: Write, received: Json) -> None:
    """Raise unless what the program's transforms have made of the object can be written."""
    api, spec = seen.connection.api, received.get("spec")
    if isinstance(spec, dict) and (refusal := seen.request.kind.rewritten(write.inputs, spec)):
        raise KubeRayError(refusal)
    if api and approval and (denial := denial_of_write(trial_of(approval, api), received.get("metadata"))):
        raise KubeRayError(denial)


def _outputs(kind: Kind[Any, Any], declared: Json, snapshot: Any, pending: Any) -> Json:
    place = {"namespace": UNKNOWN} | declared["metadata"]
    own = kind.outputs(declared | {"metadata": place}, snapshot, pending)
    return {"name": place["name"], "namespace": place["namespace"], **own}


def _record(seen: Observation, written: Json) -> Json:
    """For the Stashes after the write. The rollout's takes it only once the object is proved and green."""
    connection, request = seen.connection, seen.request
    where = present(
        uid=written.get("uid"), server=connection.address, server_digest=connection.address_digest
    )
    return (
        where
        | {"route": str(seen.provider), "retained": request.member.is_retained}
        | request.kind.record(seen.declared, written)
    )
