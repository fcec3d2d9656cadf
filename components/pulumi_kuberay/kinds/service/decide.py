"""Decides how an edit reaches a RayService: in place, through a second cluster, or through an outage."""

import json
from collections.abc import Iterator, Sequence
from functools import partial

from ...manifest.additions import without_additions
from ...manifest.normalise import normalise
from ...manifest.raycluster import head_of, is_autoscaled, worker_specs_of
from ...manifest.revision import PREFIX, REVISION, digest
from ...objects import UNKNOWN, Json, Object, annotations_of, copied, dig, namespaced_name
from ...observed.snapshot import Snapshot
from ...plan.changes import Change, Plan
from ...plan.field_diff import differences
from ...plan.policy import Policy
from ...versions import parse_version
from ..workload.decide import (
    WorkloadDecision,
    cluster_differences,
    extent,
    forbidden,
    new_cluster,
    old_cluster,
    own_differences,
    starting,
    stopping,
    with_whole_lists,
)
from ..workload.render import as_text, cluster_of
from ..workload.snapshot import WorkloadSnapshot
from .importer import service_keys
from .in_place import resized, service_patch
from .matching import COUNTS, REPLACES, can_become, contains, is_made_from, predecessor
from .progress import final_timeout
from .render import (
    INCREMENTAL,
    SECOND_CLUSTER,
    SERVE_CONTROLLER,
    SERVE_OPTIONS,
    applications_of,
    controller_digest,
    proxy_options,
    serve_config_of,
    serve_service_name,
    strategy_of,
)
from .serve_edits import ServeEdit, by_name, serve_edits, summary

ACTIVE = f"{PREFIX}active"
"""On a RayService in an upgrade, what its active cluster keeps: a hash of the Serve config, and the ports."""

_MOST_NOTES = 8
_OPERATOR_VERSION = "ray.io/kuberay-version"


def decide_service(
    declared: Json,
    observed: WorkloadSnapshot | None,
    policy: Policy,
    *,
    previous: Json | None = None,
    replaced: str | None = None,
) -> WorkloadDecision:
    """`previous` was declared last time. `replaced` says why the observed service has to go."""
    name = namespaced_name(declared)
    if observed is None or replaced:
        return _from_scratch(declared, observed, policy, replaced)

    live, active = observed.cr, observed.active
    # A cluster that lacks only what was derived for it stays, and its successor gets that.
    if active and _keeps_cluster(bare := _without_additions(declared), live, active):
        declared = bare
    keeps = active is not None and _keeps_cluster(declared, live, active)
    given = _given_to_active(observed)
    write = _to_write(declared, observed, given, keeps=keeps)
    is_written = _is_written(write, live)
    edits = _serve_edits(live, declared, given, keeps=keeps) if active else []
    notes = [*_first_few(list(map(str, edits or ()))), *_notes(declared, observed, previous)]
    is_outage, is_certain = False, UNKNOWN not in str(declared["spec"]["rayClusterConfig"])
    if declared["spec"].get("suspend"):
        changes = [change for cluster in observed.clusters.values() for change in old_cluster(cluster)]
        plan = Plan(name, "suspend", changes, notes, headline="the service is suspended, and every pod stops")
        return WorkloadDecision(plan, write, is_written=is_written)
    if active is None:
        changes = new_cluster(_cluster(write), observed.pending.cr if observed.pending else None)
        headline = f"the service starts, with {extent(changes)}"
    elif keeps:
        changes = list(_resizing(active, _cluster(write)))
        untouched = "" if observed.pending_name or any(c.pods for c in changes) else "no pod is touched"
        serve = "Serve may restart any replica" if edits is None else summary(edits)
        headline = "; ".join(filter(None, ["in place", serve, untouched]))
        if observed.pending_name:
            notes.append(_revert_note(observed, active))
    else:
        is_outage = strategy_of(write) == "None"
        starts = new_cluster(_cluster(write), active.cr)
        stops = old_cluster(active, "first" if is_outage else "after the switch")
        changes = [*stops, *starts] if is_outage else [*starts, *stops]
        headline = ("" if is_certain else "perhaps ") + _upgrade_headline(write, starts, stops)

    is_same = is_written and keeps and not changes and not notes
    plan = Plan(
        name, "same" if is_same else "update", changes, notes, headline="no change" if is_same else headline
    )
    refusal = next(_impossible(declared, observed, given, keeps=keeps), None)
    if refusal is None and is_certain:
        refusal = forbidden(changes, policy, is_outage=is_outage)
    return WorkloadDecision(plan, write, refusal, is_written, keeps_cluster=keeps)


def _from_scratch(
    declared: Json, old: WorkloadSnapshot | None, policy: Policy, replaced: str | None
) -> WorkloadDecision:
    starts = [] if declared["spec"].get("suspend") else new_cluster(_cluster(declared))
    if old is None:
        headline = f"the service starts, with {extent(starts)}"
        return WorkloadDecision(
            Plan(namespaced_name(declared), "create", starts, headline=headline), declared
        )
    stops = [change for cluster in old.clusters.values() for change in old_cluster(cluster, "first")]
    headline = f"an outage: it stops {extent(stops)}, and a new RayService starts with {extent(starts)}"
    plan = Plan(namespaced_name(declared), "replace", [*stops, *starts], [replaced or ""], headline=headline)
    return WorkloadDecision(plan, declared, forbidden(stops, policy, is_outage=True), replaces=True)


def _without_additions(service: Json) -> Json:
    cluster = without_additions(_cluster(service))
    return service | {"spec": service["spec"] | {"rayClusterConfig": cluster["spec"]}}


def _keeps_cluster(declared: Json, live: Json, active: Snapshot) -> bool:
    wanted, has = _cluster(declared), head_of(active.cr).annotations
    wants = head_of(wanted).annotations
    if not can_become(active.cr, wanted) or _controller_of(active.cr, live) != wants[SERVE_CONTROLLER]:
        return False
    if REVISION in has:
        is_alike = has.get(SERVE_OPTIONS) == wants.get(SERVE_OPTIONS)
    else:
        is_alike = proxy_options(serve_config_of(live)) == proxy_options(serve_config_of(declared))
    # Where the cluster does not say how Serve started, the live config does, until an upgrade begins.
    return is_alike and (SERVE_CONTROLLER in has or not _is_upgrading(live, wanted, active))


def _controller_of(cluster: Object, live: Json) -> str:
    return head_of(cluster).annotations.get(SERVE_CONTROLLER) or controller_digest(serve_config_of(live))


def _is_upgrading(live: Json, wanted: Json, active: Snapshot | None) -> bool:
    """Whether the live RayService asks for the wanted cluster already, in place of the active one."""
    asked = _cluster(live)
    was, now = (
        (head_of(each).annotations.get(SERVE_OPTIONS), _controller_of(each, live)) for each in (asked, wanted)
    )
    succeeds = active is None or (predecessor(asked) or "").startswith(f"{active.cr['metadata']['name']}/")
    return succeeds and was == now and can_become(asked, wanted)


def _revert_note(observed: WorkloadSnapshot, active: Snapshot) -> str:
    upgrade = f"The upgrade to {observed.pending_name}"
    if strategy_of(observed.cr) != INCREMENTAL:
        return f"{upgrade} is called off, and that cluster is deleted."
    if (parse_version(annotations_of(active.cr).get(_OPERATOR_VERSION)) or (1, 6, 0)) < (1, 6, 0):
        return f"{upgrade} cannot be called off: KubeRay 1.5 moves the traffic to a third cluster."
    return f"{upgrade} is rolled back: traffic and capacity return in steps, and then that cluster goes."


def _to_write(declared: Json, observed: WorkloadSnapshot, given: Json, *, keeps: bool) -> Json:
    """Where a cluster is to stay, its config is written as it was, so that KubeRay's hash cannot move."""
    cr: Json = copied(declared)
    live, active, wanted = observed.cr, observed.active, _cluster(cr)
    asked = _cluster(live)
    if keeps and active:
        is_its_source = predecessor(asked) == predecessor(active.cr) and can_become(asked, wanted)
        _copy_spelling(wanted, asked if is_its_source else active.cr)
        _name_the_excess(wanted, active)
    elif _is_upgrading(live, wanted, active):
        _copy_spelling(wanted, asked)
    else:
        # Unique, so that KubeRay makes a cluster even for a change that its hash overlooks.
        name = active.cr["metadata"]["name"] if active else "none"
        head_of(wanted).annotations[REPLACES] = f"{name}/{live['metadata'].get('generation', 1)}"
    if not keeps:
        cr["spec"]["upgradeStrategy"] = SECOND_CLUSTER | cr["spec"].get("upgradeStrategy", {})
        if given:
            cr["metadata"]["annotations"][ACTIVE] = json.dumps(given, sort_keys=True)
    if active and is_autoscaled(wanted):
        # A second cluster has to bear the same load, and an appended group resets the first one's counts.
        counts = {group.name: group.replicas for group in worker_specs_of(active.cr)}
        for group in worker_specs_of(wanted):
            group.spec["replicas"] = group.clamp(counts.get(group.name, group.replicas))
    if serve_config_of(live) == serve_config_of(declared) != {}:
        cr["spec"]["serveConfigV2"] = live["spec"]["serveConfigV2"]
    if live["spec"].get("suspend"):
        cr["spec"].setdefault("suspend", False)
    return cr


def _copy_spelling(wanted: Json, source: Object) -> None:
    """Give `wanted` the spelling and the order of groups of `source`, keeping its counts and new groups."""
    own = {group.name: group.spec for group in worker_specs_of(wanted)}
    groups = []
    for group in worker_specs_of(source):
        counts = {key: value for key, value in own.pop(group.name).items() if key in COUNTS}
        groups.append({key: value for key, value in group.spec.items() if key != "scaleStrategy"} | counts)
    spec = dict(source["spec"])
    if groups or own:
        spec["workerGroupSpecs"] = [*groups, *own.values()]
    wanted["spec"].clear()
    wanted["spec"].update(copied(spec))


def _name_the_excess(wanted: Json, active: Snapshot) -> None:
    """For a further group KubeRay copies the whole spec, which must then say what a smaller group loses."""
    groups = worker_specs_of(wanted)
    if len(groups) > len(worker_specs_of(active.cr)):
        for group, smaller in zip(groups, resized(active, wanted)[0] or (), strict=False):
            if names := dig(smaller, "scaleStrategy", "workersToDelete"):
                group.spec["scaleStrategy"] = {"workersToDelete": names}


def _is_written(write: Json, live: Json) -> bool:
    revision = annotations_of(write)[REVISION]
    if revision == UNKNOWN or annotations_of(live).get(REVISION) != revision:
        return False
    wanted: Json = copied(write)
    for group in worker_specs_of(_cluster(wanted)) if is_autoscaled(_cluster(wanted)) else ():
        del group.spec["replicas"]
    return can_become(_cluster(live), _cluster(write)) and contains(
        normalise(live["spec"]), normalise(wanted["spec"])
    )


def _resizing(active: Snapshot, wanted: Json) -> Iterator[Change]:
    old = {group.name: group for group in worker_specs_of(active.cr)}
    reasons, excess = cluster_differences(active.cr, wanted), resized(active, wanted)[1]
    for group in worker_specs_of(wanted):
        was = old.get(group.name)
        why = [each for each in reasons[group.name] if each.partition(":")[0].endswith("replicas")]
        if was is None:
            yield starting(group, group.replicas)
        elif pods := [pod for pod in excess if pod.group == group.name]:
            yield stopping(group, pods, "scale", why)
        elif group.replicas > was.replicas:
            yield starting(group, group.replicas - was.replicas, "scale", why)
        elif why:
            yield Change(group.name, "configure", why)


def _upgrade_headline(write: Json, starts: Sequence[Change], stops: Sequence[Change]) -> str:
    if strategy_of(write) == "None":
        return f"an outage: it stops {extent(stops)}, and then a new cluster starts with {extent(starts)}"
    if strategy_of(write) == INCREMENTAL:
        return "a second cluster, to which capacity and traffic shift in steps"
    return f"a second cluster, with an extra {extent(starts)} until the switch"


def _is_unknown(service: Object) -> bool:
    return UNKNOWN in service["spec"].get("serveConfigV2", "")


def _serve_edits(live: Json, declared: Json, given: Json, *, keeps: bool) -> list[ServeEdit] | None:
    """None if they cannot be told. On a new cluster, only what comes and goes is news."""
    running = given.get("serve_config")
    if _is_unknown(declared):
        return None
    if keeps and running != _serve_digest(live):
        return [] if running == _serve_digest(declared) else None
    ray = parse_version(_cluster(declared)["spec"].get("rayVersion"))
    edits = serve_edits(serve_config_of(live), serve_config_of(declared), ray)
    return [edit for edit in edits if keeps or edit.effect in ("added", "removed")]


def _first_few(notes: list[str]) -> list[str]:
    more = len(notes) - _MOST_NOTES
    return [*notes[:_MOST_NOTES], f"and {more} more in serve_config"] if more > 0 else notes


def _notes(declared: Json, observed: WorkloadSnapshot, previous: Json | None) -> list[str]:
    live = observed.cr
    notes = _first_few(list(differences(_serve_view(live), _serve_view(declared))))
    is_default = strategy_of(live) == strategy_of(declared) == SECOND_CLUSTER["type"]
    skipped = ("serveConfigV2", "rayClusterConfig", *(["upgradeStrategy"] if is_default else []))
    notes += own_differences(live, declared, previous, partial(service_keys, notes=[]), skipped)
    if service_patch(observed.serve_service, declared, live):
        notes.append(f"The Service {serve_service_name(declared)} is updated in place.")
    return notes


def _serve_view(service: Object) -> Json:
    """The Serve config, with applications and their deployments by name."""
    if _is_unknown(service):
        return {"serve_config": UNKNOWN}
    applications = {}
    for name, application in applications_of(service).items():
        named = by_name(application.get("deployments"))
        applications[name] = application | ({"deployments": named} if named else {})
    return {"serve_config": with_whole_lists({**serve_config_of(service), "applications": applications})}


def _impossible(declared: Json, observed: WorkloadSnapshot, given: Json, *, keeps: bool) -> Iterator[str]:
    live = observed.cr
    if timeout := final_timeout(live):
        yield f"the service {namespaced_name(live)} has timed out, which is final: {timeout}"
    if observed.active is None:
        return
    if serve_service_name(live) != serve_service_name(declared):
        yield "service.name: KubeRay would leave the old Service behind; keep its name"
    if keeps and not contains(given.get("ports", _ports(live)), _ports(declared)):
        yield "service.ports: KubeRay changes them only at a switch; set a new cluster.restart_token too"


def _given_to_active(observed: WorkloadSnapshot) -> Json:
    """Once an upgrade has begun, KubeRay hands the RayService's edits to the second cluster alone."""
    if observed.active is None:
        return {}
    if is_made_from(observed.active.cr, _cluster(observed.cr)):
        return {"serve_config": _serve_digest(observed.cr), "ports": _ports(observed.cr)}
    given: Json = json.loads(annotations_of(observed.cr).get(ACTIVE, "{}"))
    return given


def _serve_digest(service: Object) -> str:
    return digest(as_text(serve_config_of(service)))


def _ports(service: Object) -> object:
    return normalise(dig(service, "spec", "serveService", "spec", "ports") or [])


def _cluster(service: Object) -> Json:
    return cluster_of(service) or {}
