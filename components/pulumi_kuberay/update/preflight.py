"""Asks the API server, before any pod stops, whether it will accept the write and the successors."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field

from ..k8s.client import Client
from ..k8s.errors import ApiError, ForbiddenError, NotServedError
from ..kinds.cluster.decide import Decision
from ..manifest.raycluster import GroupSpec, group_specs_of, head_of
from ..manifest.revision import FIELD_MANAGER
from ..manifest.types import Declared
from ..objects import UNKNOWN, Json, Object, copied
from ..plan import Plan, kueue
from ..plan.managed_fields import hand_over, write_as_patch
from ..plan.preflight import KINDS, Problem, outgrows_quota, references, trial_pod
from .writes import for_each

# What the API server's own admission plugins say of an object that a pod names, and that does not exist.
_MISSING = re.compile(r'serviceaccount ".*" not found|no PriorityClass with name|RuntimeClass ".*" not found')
# Refusals that the operator would get too, whatever the running template gets.
_OF_ANY_CALLER = re.compile(r"violates PodSecurity|failed quota|usage per (Container|Pod)")
_NO_DRY_RUN = "does not support dry run"


@dataclass
class Findings:
    denial: str | None = None
    """Why the write would be refused."""
    lacks_namespace: bool = False
    problems: list[Problem] = field(default_factory=list)
    forbidden: set[str] = field(default_factory=set)
    """The verbs, each with its resource, for lack of which a check was skipped."""

    @property
    def skipped(self) -> str | None:
        if not self.forbidden:
            return None
        return f"Some checks were skipped, because RBAC does not grant {', '.join(sorted(self.forbidden))}."


def check_write(
    api: Client, plural: str, resource: Object, *, exists: bool, live: Object | None = None
) -> Findings:
    """Dry-run the provider's request, for an object of any kind. With `live`, also what it will remove."""
    findings = Findings()
    if UNKNOWN in str(resource):
        return findings
    try:
        if exists:
            if live and hand_over(live):
                api.try_patch(plural, resource["metadata"]["name"], write_as_patch(live, resource))
            else:
                api.try_apply(plural, dict(resource), FIELD_MANAGER)
        else:
            api.try_create(plural, dict(resource))
    except ForbiddenError as error:
        findings.forbidden.add(f"{error.verb} on {error.plural}")
    except ApiError as error:
        if error.is_passing and _NO_DRY_RUN not in error.detail and not _lacks_field(error):
            raise
        findings.lacks_namespace = error.status == 404 and not exists
        # A name that is taken belongs to the object that is being replaced.
        if not findings.lacks_namespace and error.status != 409 and _NO_DRY_RUN not in error.detail:
            findings.denial = _denial(resource["kind"], error)
    return findings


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


def check_decision(api: Client, decision: Decision, metadata: Json | None = None) -> Findings:
    """Dry-run the write of a RayCluster. `metadata` is what the program's transforms have made of its own."""
    desired, live = copied(decision.desired), decision.observed.cr if decision.observed else None
    desired["metadata"] |= metadata or {}
    if decision.deactivate:
        # As it will be by then. Kueue allows some edits only in that state.
        desired["spec"]["suspend"] = True
    return check_write(api, "rayclusters", desired, exists=live is not None, live=live)


def preflight(
    api: Client, declared: Declared, decision: Decision, *, writes: bool, is_final: bool = True
) -> Findings:
    """Unless the object `is_final`, a transform may still add the label that a policy asks for."""
    findings = check_decision(api, decision) if writes else Findings()
    if not is_final:
        findings.denial = None
    live = decision.observed.cr if decision.observed else None
    check_successors(api, declared, decision.plan, live, findings)
    return findings


def check_successors(
    api: Client, declared: Object, plan: Plan, live: Object | None, findings: Findings
) -> None:
    """Add why the pods that a plan starts could not, unless the write itself is refused."""
    if not findings.denial:
        findings.problems += _Successors(api, declared, plan, live, findings).problems()


class _Successors:
    def __init__(
        self, api: Client, declared: Object, plan: Plan, live: Object | None, findings: Findings
    ) -> None:
        self._api, self._declared, self._live, self._findings = api, declared, live, findings
        starting = {change.group for change in plan.changes if change.starts}
        self._groups = [
            g for g in group_specs_of(declared) if g.name in starting and UNKNOWN not in str(g.spec)
        ]

    def problems(self) -> Iterator[Problem]:
        needs = {group.name: references(self._declared, group) for group in self._groups}
        needs["queue"] = set(kueue.references(self._declared)) if self._groups else set()
        wanted = sorted({each for each in set().union(*needs.values()) if UNKNOWN not in each[1]})
        missing = {
            each
            for each, is_missing in zip(wanted, for_each(wanted, self._is_missing), strict=True)
            if is_missing
        }
        for group, needed in needs.items():
            for plural, name in sorted(needed & missing):
                yield Problem(group, f"the {KINDS[plural]} {name} does not exist")
        yield from filter(None, for_each(self._groups, self._try_pod))

    def _is_missing(self, reference: tuple[str, str]) -> bool:
        plural, name = reference
        try:
            return not self._api.exists(plural, name)
        except ForbiddenError:
            self._findings.forbidden.add(f"get on {plural}")
        except NotServedError:
            return True
        return False

    def _try_pod(self, group: GroupSpec) -> Problem | None:
        if self._findings.lacks_namespace:
            account = group.pod.get("serviceAccountName", "default")
            is_made = account in ("default", self._declared["metadata"]["name"])
            return None if is_made else Problem(group.name, f"the ServiceAccount {account} does not exist")
        if (error := self._refusal(self._declared, group)) is None:
            return None
        why = f"the API server refuses its pods: {error.detail}"
        if outgrows_quota(error.detail):
            return Problem(group.name, f"one pod is larger than the whole quota: {error.detail}")
        if _MISSING.search(error.detail):
            # A new namespace gets its default ServiceAccount a moment after it is made.
            return None if 'serviceaccount "default"' in error.detail else Problem(group.name, why)
        is_certain = error.is_passing or bool(_OF_ANY_CALLER.search(error.detail))
        return Problem(group.name, why, False, is_certain or not self._refuses_what_runs(group, error))

    def _refuses_what_runs(self, group: GroupSpec, error: ApiError) -> bool:
        """Our pod lacks what the operator adds, and we are not the operator.

        If a policy says the same of a template that runs today, it may be objecting only to that.
        """
        if self._live is None:
            return False
        old = next((g for g in group_specs_of(self._live) if g.name == group.name), head_of(self._live))
        control = self._refusal(self._live, old)
        return control is not None and control.detail == error.detail

    def _refusal(self, cr: Object, group: GroupSpec) -> ApiError | None:
        if "create on pods" in self._findings.forbidden:
            return None
        try:
            self._api.try_create("pods", trial_pod(cr, group))
        except ForbiddenError:
            self._findings.forbidden.add("create on pods")
        except ApiError as error:
            # The old pods may be what fills a quota.
            may_fit = "exceeded quota" in error.detail and not outgrows_quota(error.detail)
            return None if may_fit or _NO_DRY_RUN in error.detail else error
        return None
