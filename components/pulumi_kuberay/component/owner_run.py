"""What the transforms and hooks of a RayJob and of a RayService share. Each reads, decides, and acts."""

import os
from abc import abstractmethod
from dataclasses import replace
from functools import cached_property
from typing import Generic, TypeVar

from pulumi import ResourceHookArgs, ResourceTransformArgs, ResourceTransformResult

from ..faults import KubeRayError
from ..k8s.client import Client
from ..kinds.job.render import selected_cluster
from ..kinds.job.spec import JobSpec
from ..kinds.registry import KINDS
from ..kinds.service.spec import ServiceSpec
from ..kinds.workload.converge import Watch, observe_workload
from ..kinds.workload.decide import WorkloadDecision, beside_the_old, policy_of
from ..kinds.workload.progress import WaitStatus
from ..kinds.workload.render import CLUSTER_FIELDS, cluster_of
from ..kinds.workload.snapshot import WorkloadSnapshot
from ..objects import Json, dig, namespaced_name
from ..plan import Plan, Policy
from ..plan.managed_fields import hand_over
from ..plan.replacement import replacement
from ..plan.transforms import rewritten
from ..update.preflight import Findings, check_successors, check_write
from ..update.writes import edit_custom
from . import sdk_compat
from .engine import Progress, in_thread, show_plan
from .inputs import with_integers
from .origin import Origin, Predecessor
from .run import SECONDS_OF_OUTAGE_TO_OUTLAST, Run, Start

S = TypeVar("S", bound=JobSpec | ServiceSpec)


class OwnerRun(Run, Generic[S]):
    def __init__(self, start: Start, spec: S) -> None:
        """Take the one look at the live object that every run starts with."""
        connection, self._of = start.connection, KINDS[start.member.kind]
        self.observed: WorkloadSnapshot | None = None
        """As it was last seen, which in the end is as the update has left it."""
        try:
            if connection.api:
                self.observed = observe_workload(connection.api, self._of, start.member.object_name)
        except KubeRayError as error:
            connection = connection.failed(error)
        super().__init__(
            replace(start, connection=connection, live=self.observed.cr if self.observed else None)
        )
        self._spec: S = spec
        self._declared = self._now.declared
        self._found: Origin | None = None
        self._decision: WorkloadDecision | None = None
        self._late_error: KubeRayError | None = None

    @abstractmethod
    def _decide(
        self, observed: WorkloadSnapshot | None, policy: Policy, previous: Json | None, replaced: str | None
    ) -> WorkloadDecision: ...

    @abstractmethod
    def _look(self, api: Client, cr: Json) -> tuple[WorkloadSnapshot, WaitStatus]:
        """One round of the wait."""

    @abstractmethod
    def _prepare(self, api: Client, observed: WorkloadSnapshot, decision: WorkloadDecision) -> None:
        """What has to be done to the live object just before the write."""

    @property
    def _adopts(self) -> bool:
        return False

    @property
    def is_changing(self) -> bool:
        """Whether a preview cannot know what the update will leave."""
        return self._is_preview and self._has_work

    @property
    def _origin(self) -> Origin | None:
        return self._found

    @property
    def _has_late_refusal(self) -> bool:
        return self._late_error is not None

    @cached_property
    def _at_first_sight(self) -> WorkloadDecision:
        return self._decide(self.observed, policy_of(self._spec, {}), None, None)

    @property
    def _is_in_sync(self) -> bool:
        return self._at_first_sight.write is None

    @cached_property
    def _policy(self) -> Policy:
        pods = self.observed.pods if self.observed else ()
        return policy_of(self._spec, os.environ).knowing(pod.group for pod in pods)

    # The gate

    def gate_input(self, args: ResourceTransformArgs) -> ResourceTransformResult:
        if not self._has_work:
            try:
                self._save(self._at_first_sight.plan)
            except KubeRayError as error:
                self._late_error = error
        return super().gate_input(args)

    async def open_gate(self, args: ResourceHookArgs) -> None:
        if self._has_work:
            await in_thread(self._open_gate, args)

    def _open_gate(self, args: ResourceHookArgs) -> None:
        plan = Plan(namespaced_name(self._declared), "same", [])
        try:
            origin = self._find_origin(args, adopt=self._adopts)
            decision = self._decide_from(origin, self.observed)
            adoption = [f"The {self._kind} is adopted."] if origin.adopts else []
            plan = replace(
                decision.plan, notes=[*decision.plan.notes, *adoption, *filter(None, [origin.note])]
            )
            show_plan(plan, self._urn)
            old = origin.predecessor
            if decision.refusal and (old is None or old.why.certain):
                advice = old.advice if old else None
                raise KubeRayError(". ".join(filter(None, [decision.refusal, advice, "Nothing was written"])))
            if decision.refusal:
                self._warn(f"The update may be refused: {decision.refusal}")
            if self._api and self._writes and decision.desired:
                self._preflight(self._api, decision, decision.desired)
        except KubeRayError as error:
            self._save(plan, str(error))
            raise
        self._save(plan)
        if decision.replaces and origin.predecessor is None:
            why = replacement("it runs again", certain=decision.is_certain)
            origin = replace(origin, predecessor=Predecessor(why, self._declared, True), recreates=True)
        if self._api and not self._is_preview:
            self._api.retry_seconds = min(SECONDS_OF_OUTAGE_TO_OUTLAST, self._policy.timeout_seconds)
        self._found, self._decision = origin, decision

    def _decide_from(self, origin: Origin, observed: WorkloadSnapshot | None) -> WorkloadDecision:
        previous = origin.last_applied
        if self._api is None and previous:
            observed = WorkloadSnapshot.assumed(previous)
        if old := origin.predecessor:
            place = old.object["metadata"]
            if self._api and old.is_within_reach:
                leaving = observe_workload(self._api.within(place["namespace"]), self._of, place["name"])
            else:
                leaving = WorkloadSnapshot.assumed({"kind": self._kind, **old.object})
            note = old.why.note.partition(": the whole")[0].replace("The cluster", f"The {self._kind}")
            of_the_old = self._decide(leaving, self._policy, None, f"{note}.")
            if origin.recreates or (observed is None and origin.is_replaced):
                return of_the_old
            own = self._decide(observed, self._policy, None, None)
            if observed is None:
                return replace(of_the_old, plan=beside_the_old(own.plan, of_the_old.plan, f"{note}."))
            # One is adopted as the other goes.
            return replace(own, refusal=of_the_old.refusal or own.refusal)
        return self._decide(observed, self._policy, previous, None)

    def _preflight(self, api: Client, decision: WorkloadDecision, write: Json) -> None:
        live = None if decision.replaces else self._live
        # Until the hand-over, a dry run of a write that removes a group would keep the operator's part of it.
        is_apply = live is not None and not (self._kind == "RayService" and hand_over(live))

        def check() -> Findings:
            findings = check_write(
                api, self._of.plural, write, exists=is_apply, live=live if is_apply else None
            )
            # A replacement deletes the old object before the write is tried, so there the denial stands.
            if sdk_compat.may_be_transformed(self._start.member.resource) and not (refuses and live is None):
                findings.denial = None  # A transform may still add the label that a policy asks for.
            if cluster := cluster_of(self._declared):
                check_successors(api, cluster, decision.plan, self._live and cluster_of(self._live), findings)
            findings.denial = findings.denial or self._obstacle(api)
            return findings

        is_lost = decision.replaces or any(change.running for change in decision.plan.changes)
        refuses = is_lost and not self._policy.preflight_only_warns
        creates_namespace = self._spec.create_namespace or bool(
            self._spec.cluster and self._spec.cluster.create_namespace
        )
        self._heed_preflight(check, refuses=refuses, creates_namespace=creates_namespace)

    def _obstacle(self, api: Client) -> str | None:
        """KubeRay would point a head Service of the same name at this object's cluster, whoever made it."""
        name = self._start.member.object_name
        if self._live or selected_cluster(self._declared) == name:
            return None
        owner = dig(api.get("services", f"{name}-head-svc"), "metadata", "ownerReferences", 0)
        if owner is None or owner["kind"] == self._kind:
            return None
        return f"name: the {owner['kind']} {owner['name']} has the Service {name}-head-svc; choose another"

    def _save(self, plan: Plan, *refusals: str) -> None:
        self._save_plan(plan, refusals, suffix=f".{self._of.key}")

    # The object

    async def object_input(self, args: ResourceTransformArgs) -> ResourceTransformResult:
        self._check_transforms(self._declared, args.props)
        if self._writes and self._decision and not self._is_preview:
            await in_thread(self._decide_again)
        if not self._writes or self._late_error:
            return self._object_input(args, None)
        if self._decision is None:
            return self._object_input(args, self._declared)
        if self._api is None:
            return self._object_input(args, self._decision.write and self._declared)
        return self._object_input(args, self._decision.desired)

    def _decide_again(self) -> None:
        """The gate may have taken a while. A job may have started, and the autoscaler does not wait."""
        if not (self._api and self._found and self._decision and self.observed):
            return
        try:
            observed = observe_workload(self._api, self._of, self._start.member.object_name)
            if observed is None or observed.uid != self.observed.uid:
                raise KubeRayError(
                    f"the {self._kind} was deleted during the update; run `pulumi up --refresh`"
                )
            why = "It is replaced." if self._decision.replaces else None
            decision = self._decide(observed, self._policy, self._found.last_applied, why)
            if decision.refusal:
                raise KubeRayError(decision.refusal)
            self.observed, self._decision = observed, decision
        except KubeRayError as error:
            # Pulumi would delete the old object before any hook could object.
            self._late_error, self._found = error, Origin()

    async def before_write(self, args: ResourceHookArgs) -> None:
        await in_thread(self._before_write, args)

    def _before_write(self, args: ResourceHookArgs) -> None:
        if self._api and self._decision and self._decision.desired and self._writes:
            self._check_transforms(self._decision.desired, args.new_inputs)
        if self._late_error:
            raise self._late_error
        self._check_write(args)
        if self._is_preview or not (self._api and self._writes and self._decision and self.observed):
            return
        self._prepare(self._api, self.observed, self._decision)
        if not self._decision.replaces:
            edit_custom(self._api, self._of.plural, self.observed.cr, hand_over)

    def _check_transforms(self, sent: Json, received: object) -> None:
        """A cluster that differs from the declared one would be replaced by every `up`."""
        cluster, spec = cluster_of(sent), dig(received, "spec", CLUSTER_FIELDS[self._kind])
        if cluster and isinstance(spec, dict) and spec != cluster["spec"]:
            refusal = rewritten(cluster, with_integers(spec))
            if refusal and not self._late_error:
                self._late_error = KubeRayError(refusal.replace("RayCluster", self._kind))

    # The rollout

    async def roll_out(self, args: ResourceHookArgs) -> None:
        await in_thread(self._roll_out, args)

    def _roll_out(self, args: ResourceHookArgs) -> None:
        if self._late_error:
            raise self._late_error
        if (api := self._api) is None or (live := self._proved(api, args)) is None:
            return
        watch = Watch(api, self._of, self._declared, live["metadata"]["uid"], Progress(self._urn))
        self.observed, wait_status = watch.until_done(
            lambda cr: self._look(api, cr), self._policy.timeout_seconds
        )
        sdk_compat.log("INFO", wait_status.status, self._urn, ephemeral=True)
