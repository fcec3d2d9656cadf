"""Asks the API server, before any pod stops, whether it will accept the write and the successors.

Each check reads a `Trial` and adds to the `Findings`. A new one goes into `_CHECKS`.
"""

import re
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from itertools import chain

from ..faults import KubeRayError, nearest
from ..k8s.client import Client
from ..k8s.errors import ApiError, ForbiddenError, NotServedError
from ..manifest.raycluster import GroupSpec, group_specs_of, head_of
from ..manifest.revision import FIELD_MANAGER
from ..objects import UNKNOWN, Json, Object, dig
from ..observed.pods import Pod
from ..plan import Plan, kueue
from ..plan.managed_fields import hand_over, write_as_patch
from ..plan.preflight import (
    KINDS,
    Problem,
    other_ray,
    outgrows_quota,
    references,
    refusal,
    trial_pod,
    warning,
)
from ..plan.successors import Succession
from .node_checks import check_budgets, check_fit, check_pools
from .writes import for_each

# Another resource of the program, with no depends_on, may be creating at this moment what is missing.
_SECONDS_FOR_WHAT_IS_MISSING = 3
# What the API server's own admission plugins say of an object that a pod names, and that does not exist.
_MISSING = re.compile(r'serviceaccount ".*" not found|no PriorityClass with name|RuntimeClass ".*" not found')
# Refusals that the operator would get too, whatever the running template gets.
_OF_ANY_CALLER = re.compile(r"violates PodSecurity|failed quota|usage per (Container|Pod)")
_NO_DRY_RUN = "does not support dry run"


@dataclass(frozen=True)
class Trial:
    """An update, as far as the checks need to know it."""

    api: Client
    plural: str
    declared: Json
    plan: Plan
    cluster: Object | None = None
    """The RayCluster whose pods the plan starts."""
    write: Json | None = None
    """None if the update writes nothing."""
    live: Object | None = None
    """The object that the write changes. None if the write makes a new one."""
    running: Object | None = None
    """The RayCluster as it is now."""
    old_cluster: Object | None = None
    """The same, or the one that a replacement deletes first."""
    pods: Sequence[Pod] = ()
    """Its pods."""
    stops: Sequence[Pod] = ()
    successions: Sequence[Succession] = ()
    waits: bool = True
    services: Sequence[str] = ()
    companions: Sequence[Json] = ()
    refuses: bool = False
    """Running pods stop, so successors that could not start are a refusal, and no mere warning."""
    is_preview: bool = False
    may_get_nodes: bool = False
    """The component has `depends_on`, where the program may make a pool that a preview does not see."""
    is_final: bool = True
    """False if a transform may still add the label that a policy asks for."""
    why_unproved: str | None = None
    more_checks: Sequence["Check"] = ()

    @cached_property
    def starting(self) -> list[GroupSpec]:
        """The groups that start pods, as far as their templates are known."""
        names = {change.group for change in self.plan.changes if change.starts}
        names |= {each.group for each in self.successions}  # An interrupted surge may have made the last.
        groups = group_specs_of(self.cluster) if self.cluster else []
        return [group for group in groups if group.name in names and UNKNOWN not in str(group.spec)]


@dataclass
class Findings:
    denial: str | None = None
    """Why the write would be refused."""
    lacks_namespace: bool = False
    problems: list[Problem] = field(default_factory=list)
    forbidden: set[str] = field(default_factory=set)
    """The verbs, each with its resource, for lack of which a check was skipped."""
    notes: list[str] = field(default_factory=list)
    """For the plan."""
    warnings: list[str] = field(default_factory=list)
    admitted: dict[str, Json] = field(default_factory=dict)
    """By group, the trial pod as admission has left it."""
    misses: dict[str, str] = field(default_factory=dict)
    """By group, why today's nodes may not take the new pods."""
    successor_first: set[str] = field(default_factory=set)
    """The groups in which a new slice has to be ready before an old one stops."""

    @property
    def skipped(self) -> str | None:
        if not self.forbidden:
            return None
        return f"Some checks were skipped, because RBAC does not grant {', '.join(sorted(self.forbidden))}."


Check = Callable[[Trial, Findings], None]


def patient_preflight(trial: Trial) -> Findings:
    findings = preflight(trial)
    if trial.refuses and not trial.is_preview and any(each.may_be_created for each in findings.problems):
        time.sleep(_SECONDS_FOR_WHAT_IS_MISSING)
        findings = preflight(trial)
    return findings


def require_preflight(
    trial: Trial, findings: Findings, info: Callable[[str], None], warn: Callable[[str], None]
) -> None:
    """Raise if the update could not be finished, and warn of what only may go wrong."""
    if findings.skipped:
        info(findings.skipped)
    for line in findings.warnings:
        warn(line)
    refusals = [findings.denial] if findings.denial else []
    if findings.lacks_namespace and not any(each["kind"] == "Namespace" for each in trial.companions):
        missing = (
            f"namespace: {trial.api.namespace} does not exist. Correct it, "
            "write create_namespace: true, or put the resource that makes it in depends_on"
        )
        if trial.is_preview:
            warn(f"Unless another resource makes it first: {missing}")
        else:
            refusals += filter(None, [missing, trial.why_unproved])
    fatal = [
        each
        for each in findings.problems
        if trial.refuses and each.is_certain and not (trial.is_preview and each.may_be_created)
    ]
    for problem in (each for each in findings.problems if each not in fatal):
        warn(warning(problem))
    if refusals := [*refusals, *([refusal(fatal)] if fatal else [])]:
        raise KubeRayError(".\n".join(refusals))


def preflight(trial: Trial) -> Findings:
    findings = Findings()
    for check in (*_CHECKS, *trial.more_checks):
        if not findings.denial:
            check(trial, findings)
    return findings


def denial_of_write(trial: Trial, metadata: object) -> str | None:
    """Why the write would be refused, with the labels and annotations that transforms have left on it."""
    parts = {key: dig(metadata, key) or {} for key in ("labels", "annotations")}
    findings = Findings()
    if trial.write and all(isinstance(each, Mapping) for each in parts.values()):
        known = {
            key: {name: value for name, value in part.items() if isinstance(value, str)}
            for key, part in parts.items()
        }
        write = trial.write | {"metadata": trial.write["metadata"] | known}
        _check_write(replace(trial, write=write, is_final=True), findings)
    return findings.denial


def _check_write(trial: Trial, findings: Findings) -> None:
    """Dry-run the provider's request."""
    api, write, live = trial.api, trial.write, trial.live
    if write is None or UNKNOWN in str(write):
        return
    try:
        if live is None:
            api.try_create(trial.plural, write)
        elif hand_over(live):
            api.try_patch(trial.plural, write["metadata"]["name"], write_as_patch(live, write))
        else:
            api.try_apply(trial.plural, write, FIELD_MANAGER)
    except ForbiddenError as error:
        findings.forbidden.add(f"{error.verb} on {error.plural}")
    except ApiError as error:
        if error.is_passing and _NO_DRY_RUN not in error.detail and not _lacks_field(error):
            raise
        findings.lacks_namespace = error.status == 404 and live is None
        # A name that is taken belongs to the object that is being replaced.
        is_denied = not findings.lacks_namespace and error.status != 409 and _NO_DRY_RUN not in error.detail
        if is_denied and trial.is_final:
            findings.denial = _denial(write["kind"], error)


def _lacks_field(error: ApiError) -> bool:
    return "unknown field" in error.detail or "field not declared in schema" in error.detail


def _denial(kind: str, error: ApiError) -> str:
    if not _lacks_field(error):
        return f"the API server would refuse the {kind}: {error.detail or error}"
    fields = error.detail.partition("strict decoding error: ")[2] or error.detail
    return (
        f"the installed {kind} CRD lacks what this cluster needs: {fields}. Upgrade the CRD "
        "(`helm upgrade` leaves CRDs as they are), or set kuberay.version to the installed version"
    )


def _check_services(trial: Trial, findings: Findings) -> None:
    """KubeRay would point a Service of the same name at this object's cluster, whoever made it."""
    for name in () if trial.live else trial.services:
        owner = dig(trial.api.get("services", name), "metadata", "ownerReferences", 0)
        if owner and (owner["kind"], owner["name"]) != (
            trial.declared["kind"],
            trial.declared["metadata"]["name"],
        ):
            findings.denial = (
                f"name: the {owner['kind']} {owner['name']} has the Service {name}; choose another"
            )


def _check_references(trial: Trial, findings: Findings) -> None:
    """The objects that the new pods refer to exist, with the keys that they read."""
    if not (trial.cluster and trial.starting):
        return
    needs = {group.name: references(trial.cluster, group) for group in trial.starting}
    needs["queue"] = {each: set() for each in kueue.references(trial.cluster)}
    ours = {("secrets", each["metadata"]["name"]) for each in trial.companions if each["kind"] == "Secret"}
    wanted = sorted({each for needed in needs.values() for each in needed if UNKNOWN not in each[1]} - ours)
    keyed = {each for needed in needs.values() for each, keys in needed.items() if keys}

    def look_up(reference: tuple[str, str]) -> list[tuple[tuple[str, str], set[str] | None]]:
        try:
            return [(reference, _keys_of(trial.api, *reference, are_read=reference in keyed))]
        except ForbiddenError:
            findings.forbidden.add(f"get on {reference[0]}")
            return []

    found = dict(chain.from_iterable(for_each(wanted, look_up)))
    for group, needed in needs.items():
        for plural, name in sorted(needed.keys() & found.keys()):
            if (keys := found[plural, name]) is None:
                findings.problems.append(Problem(group, f"the {KINDS[plural]} {name} does not exist"))
                continue
            for key in sorted(needed[plural, name] - keys):
                hint = f"; did you mean {meant}?" if (meant := nearest(key, keys)) else ""
                findings.problems.append(Problem(group, f"the {KINDS[plural]} {name} has no key {key}{hint}"))


def _keys_of(api: Client, plural: str, name: str, *, are_read: bool) -> set[str] | None:
    """None if the object does not exist. No API gives the keys without the values, which go no further."""
    try:
        if not are_read:
            return set() if api.exists(plural, name) else None
        found = api.get(plural, name)
    except NotServedError:
        return None
    return (
        None if found is None else {key for part in ("data", "binaryData") for key in found.get(part) or ()}
    )


def _check_ray(trial: Trial, findings: Findings) -> None:
    """Where no pod stops, the warning from rendering has said it already."""
    if trial.cluster and trial.refuses:
        findings.problems += filter(None, (other_ray(trial.cluster, g, trial.pods) for g in trial.starting))


def _check_pods(trial: Trial, findings: Findings) -> None:
    """The API server accepts one pod of each group."""
    findings.problems += filter(None, for_each(trial.starting, partial(_try_pod, trial, findings)))


def _try_pod(trial: Trial, findings: Findings, group: GroupSpec) -> Problem | None:
    def refusal_of(cluster: Object | None, group: GroupSpec) -> ApiError | None:
        try:
            if cluster and "create on pods" not in findings.forbidden:
                admitted = trial.api.try_create("pods", trial_pod(cluster, group))
                if cluster is trial.cluster:
                    findings.admitted[group.name] = admitted
        except ForbiddenError:
            findings.forbidden.add("create on pods")
        except ApiError as error:
            # The old pods may be what fills a quota.
            may_fit = "exceeded quota" in error.detail and not outgrows_quota(error.detail)
            return None if may_fit or _NO_DRY_RUN in error.detail else error
        return None

    if findings.lacks_namespace:
        account = group.pod.get("serviceAccountName", "default")
        is_made = account in ("default", trial.declared["metadata"]["name"])
        return None if is_made else Problem(group.name, f"the ServiceAccount {account} does not exist")
    if (error := refusal_of(trial.cluster, group)) is None:
        return None
    why = f"the API server refuses its pods: {error.detail}"
    if outgrows_quota(error.detail):
        return Problem(group.name, f"one pod is larger than the whole quota: {error.detail}")
    if _MISSING.search(error.detail):
        # A new namespace gets its default ServiceAccount a moment after it is made.
        return None if 'serviceaccount "default"' in error.detail else Problem(group.name, why)
    if error.is_passing or _OF_ANY_CALLER.search(error.detail) or trial.running is None:
        return Problem(group.name, why, may_be_created=False)
    # Our pod lacks what the operator adds, and we are not the operator. If a policy says the same of a
    # template that runs today, it may be objecting only to that.
    old = next((g for g in group_specs_of(trial.running) if g.name == group.name), head_of(trial.running))
    control = refusal_of(trial.running, old)
    return Problem(group.name, why, False, is_certain=control is None or control.detail != error.detail)


_CHECKS: Sequence[Check] = (
    _check_write,
    _check_services,
    _check_references,
    _check_ray,
    _check_pods,
    check_pools,
    check_fit,
    check_budgets,
)
