"""The phases after `observe`. Each takes the result of the one before, and raises to refuse the update."""

import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

from ..faults import KubeRayError
from ..k8s.client import Client
from ..objects import Json, namespaced_name
from ..observed.readiness import UNSCHEDULABLE
from ..plan import Plan
from ..plan.image_pull import pulls
from ..plan.nodes import pool_notes, protection_notes, protections
from .approval import (
    Approval,
    decide_all,
    once_the_others_have_joined,
    still_leaving,
    trial_of,
    when_idle,
    with_findings,
)
from .identity import identify, prove
from .image_pull import require_images
from .kind import AnySnapshot, Context
from .observation import Observation, past_of
from .operator import require_operator
from .preflight import patient_preflight, require_preflight
from .snapshots import read_custom
from .state import LastApplied, Owner
from .writes import protect_pods

_SECONDS_OF_OUTAGE_TO_OUTLAST = 120


def approve(seen: Observation, before: LastApplied | None) -> Approval:
    """Identity, the plan, the guard, the work and preflight. It writes nothing."""
    request, api, console = seen.request, seen.connection.api, seen.request.console
    if seen.connection.error and not request.is_preview:
        raise seen.connection.error
    if seen.connection.error:
        console.warn(f"The plan assumes that the cluster runs as last declared: {seen.connection.error}")
    identity = identify(seen, before)
    approval = decide_all(seen, identity, past_of(seen, identity.records, before))
    approval = once_the_others_have_joined(approval)
    if api and not approval.decision.refusal:
        approval = with_findings(approval, patient_preflight(trial_of(approval, api)))

    plan = _plan_of(approval)
    console.show(plan)
    _refuse_if_need_be(approval)
    if api:
        require_preflight(trial_of(approval, api), approval.findings, console.info, console.warn)
    console.save(plan)
    if api and not request.is_preview:
        api.retry_seconds = min(_SECONDS_OF_OUTAGE_TO_OUTLAST, approval.guard.policy.timeout_seconds)
    return approval


def decide_again(approval: Approval) -> Approval:
    """A new snapshot, just before the write: a job may have started, and the autoscaler does not wait."""
    seen, api = approval.seen, approval.seen.connection.api
    if seen.request.is_preview or api is None:
        return approval
    cluster = seen.request.kind.cluster_of(seen.declared)
    if cluster and approval.decision.stops_everything and not seen.connection.why_unproved:
        require_operator(api, cluster, seen.request.console.progress())
    _require_images(approval, api)
    approval = replace(approval, own=when_idle(approval, approval.own))
    _refuse_if_need_be(approval)
    return approval


def prepare(approval: Approval, recorded_uid: str | None) -> None:
    """The engine has accepted the write, a saved plan and policies included, and makes it next.

    `recorded_uid` is that of the object which the provider updates or has just imported. A create has none.
    """
    seen, api = approval.seen, approval.seen.connection.api
    if api is None or (seen.request.is_preview and approval.identity.outlives_its_provider):
        return
    if recorded_uid:
        prove(seen, approval.identity.records, recorded_uid, seen.live)
    elif not approval.decision.replaces and (live := _read(seen, api)):
        owner = Owner.of(live)
        raise KubeRayError(
            f"Pulumi is about to create the {seen.name}, which exists by now and belongs to "
            f"{owner.urn if owner else 'no stack'}. If that is this resource under an older name, "
            "keep its alias"
        )
    if not seen.request.is_preview and approval.writes and approval.identity.replaced is None:
        seen.request.kind.prepare(_context(approval, api))


def converge(approval: Approval, uid: str | None) -> AnySnapshot | None:
    """Roll out, or wait. `uid` is that of the provider's object. Returns what runs in the end."""
    seen, api, records = approval.seen, approval.seen.connection.api, approval.identity.records
    if api is None or seen.request.is_preview:
        if api and not approval.writes:
            prove(seen, records, uid, seen.live)
        return seen.snapshot
    live = prove(seen, records, uid, _read(seen, api))
    if (owner := Owner.of(live)) != seen.owner:
        raise KubeRayError(
            f"{owner and owner.urn} wrote the {seen.name} at the same time, "
            "and either stack would delete it. "
            f"To leave it there, run `pulumi state delete --target-dependents '{seen.request.urn}'`"
        )
    protect_pods(api, protections(seen.request.kind.cluster_of(seen.declared), approval.own.staying))
    with _naming_the_misses(approval.findings.misses):
        snapshot, status = seen.request.kind.converge(_context(approval, api), live)
    # Pulumi deletes these next, and the rollout may have taken long.
    leaving = tuple(when_idle(approval, each) for each in still_leaving(approval))
    if refusal := next(filter(None, (each.decision.refusal for each in leaving)), None):
        raise KubeRayError(f"the {seen.name} is ready, but the one that it replaces runs on: {refusal}")
    seen.request.console.status(status)
    result: AnySnapshot | None = snapshot
    return result


def _require_images(approval: Approval, api: Client) -> None:
    trial, policy, console = trial_of(approval, api), approval.guard.policy, approval.seen.request.console
    if trial.refuses and trial.cluster and trial.old_cluster:
        name, new = (
            trial.declared["metadata"]["name"],
            pulls(trial.cluster, trial.old_cluster, trial.pods, trial.successions),
        )
        for line in require_images(api, name, new, policy.timeout_seconds, console.progress()):
            console.info(line)


@contextmanager
def _naming_the_misses(misses: Mapping[str, str]) -> Iterator[None]:
    """The scheduler only counts the nodes that fail each test. Preflight knew what they have instead."""
    try:
        yield
    except KubeRayError as error:
        if not misses or UNSCHEDULABLE not in str(error):
            raise
        reasons, *advice = re.split(r"\n(?! )", str(error))
        lines = (f"  {group}, before the update: {why}" for group, why in misses.items())
        raise KubeRayError("\n".join([reasons, *lines, *advice])) from error


def _plan_of(approval: Approval) -> Plan:
    seen, identity, plan = approval.seen, approval.identity, approval.decision.plan
    changes, notes, warnings = [*plan.changes], [*plan.notes, *identity.notes], [*plan.warnings]
    kind, own = seen.request.kind, approval.own
    old, new = kind.cluster_of(own.snapshot.cr) if own.snapshot else None, kind.cluster_of(seen.declared)
    notes += [*approval.findings.notes, *pool_notes(old, new, own.pods), *protection_notes(new, own.staying)]
    for each in approval.leaving:
        if each.snapshot and each.predecessor:
            name = namespaced_name(each.snapshot.cr)
            changes += (
                replace(change, action="remove", reasons=[f"of {name}, last"], starts=0, pace="")
                for change in each.decision.plan.changes
                if change.stops
            )
            notes.append(
                f"{each.predecessor.why.note(seen.request.kind.name)}. Pulumi deletes the old one last."
            )
    if identity.adopts:
        notes.append(f"The {seen.request.kind.name} is adopted. Its pods stay unless they are listed here.")
    if identity.adopts and seen.connection.api and seen.connection.why_unproved:
        # If the provider finds nothing to import, the engine ends the run before any hook can say why.
        warnings.append(f"It was found at {seen.connection.api.server}. {seen.connection.why_unproved}")
    return replace(plan, changes=changes, notes=notes, warnings=warnings)


def _refuse_if_need_be(approval: Approval) -> None:
    request, sentences = approval.seen.request, []
    if request.member.is_protected and approval.decision.replaces and approval.decision.is_certain:
        sentences.append(f"protect forbids replacing the {approval.seen.name}; remove that option first")
    for each in (approval.own, *approval.leaving):
        old, refusal = each.predecessor, each.decision.refusal
        if refusal and old and not old.why.certain:
            request.console.warn(f"The update may be refused: {refusal}")
        elif refusal:
            sentences += filter(None, [refusal, old.advice if old else None])
    if sentences:
        raise KubeRayError(".\n".join(sentences))


def _context(approval: Approval, api: Client) -> Context[Any, Any]:
    request, own = approval.seen.request, approval.own
    snapshot = None if own.predecessor else own.snapshot
    report = request.console.progress()
    return Context(
        api,
        approval.seen.declared,
        request.spec,
        snapshot,
        own.decision,
        approval.writes,
        approval.guard,
        report,
        request.console.info,
        tuple(request.program.secrets),
    )


def _read(seen: Observation, api: Client) -> Json | None:
    return read_custom(api, seen.request.kind.plural, seen.request.member.object_name)
