"""The transforms and hooks of a RayCluster. Each reads, has `decide` tell the update, and acts."""

import os
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any, cast

from pulumi import ResourceHookArgs, ResourceTransformArgs, ResourceTransformResult

from ..faults import KubeRayError
from ..k8s.client import Client
from ..kinds.cluster.decide import Decision
from ..kinds.cluster.kind import Updater, look
from ..manifest.raycluster import worker_specs_of
from ..manifest.types import Declared, Live
from ..objects import Object, dig, namespaced_name
from ..observed.checkpoint import Checkpoint
from ..observed.groups import Survey
from ..observed.snapshot import Snapshot
from ..plan import Plan, Policy, drift
from ..plan.notes import left_stale
from ..plan.ownership import ADOPTION_NOTE
from ..plan.transforms import rewritten
from ..rollout.diagnosis import tally
from ..rollout.rolling import next_step
from ..rollout.step import Step
from ..spec import ClusterSpec
from ..update.preflight import check_decision, preflight
from ..update.snapshots import observe
from . import sdk_compat
from .engine import Progress, in_thread, show_plan
from .inputs import with_integers
from .origin import Origin, Predecessor
from .provider import CR_TYPE
from .run import SECONDS_OF_OUTAGE_TO_OUTLAST, Run, Start


@dataclass(frozen=True)
class _Update:
    """What the gate has let through."""

    origin: Origin
    updater: Updater
    decision: Decision


class ClusterRun(Run):
    def __init__(self, start: Start, spec: ClusterSpec, observed: Snapshot | None) -> None:
        super().__init__(start)
        self._spec, self._observed, self._declared = spec, observed, cast(Declared, self._now.declared)
        self._shown: Plan | None = None
        self._update: _Update | None = None
        self._late_error: KubeRayError | None = None
        """What a transform found, and the next hook has to raise."""

    @classmethod
    def begin(cls, start: Start, spec: ClusterSpec) -> "ClusterRun":
        """Take the one look at the live cluster that every run starts with."""
        connection, observed = start.connection, None
        try:
            observed = look(connection.api, cast(Declared, start.rendered)) if connection.api else None
        except KubeRayError as error:
            connection = connection.failed(error)
        run = cls(
            replace(start, connection=connection, live=observed.cr if observed else None), spec, observed
        )
        if sdk_compat.has_other_transforms() and not run._writes:
            sdk_compat.add_last_transform(run._last_transform)
        return run

    @property
    def _origin(self) -> Origin | None:
        return self._update.origin if self._update else None

    @property
    def _is_in_sync(self) -> bool:
        return self._observed is not None and drift.is_in_sync(self._declared, self._observed)

    @property
    def _is_settled(self) -> bool:
        if self._observed is None or Checkpoint.of(self._observed.cr).annotation:
            return False
        return self._first_step.done and not drift.pods_to_stamp(self._observed, self._declared)

    @cached_property
    def _first_step(self) -> Step:
        return next_step(cast(Snapshot, self._observed), Policy.of(self._spec, {}), Checkpoint())

    @cached_property
    def _is_final(self) -> bool:
        """Whether the gate sees the object as it will be written. If not, the write's hook dry-runs it."""
        return not sdk_compat.may_be_transformed(self._start.member.resource)

    @property
    def _has_late_refusal(self) -> bool:
        return self._late_error is not None

    # The gate

    def gate_input(self, args: ResourceTransformArgs) -> ResourceTransformResult:
        if not self._has_work:
            self._report_stale(self._first_step.state)
            try:
                self._save_plan(Plan(namespaced_name(self._declared), "same", []))
            except KubeRayError as error:
                self._late_error = error
        return super().gate_input(args)

    async def open_gate(self, args: ResourceHookArgs) -> None:
        if self._has_work:
            self._update = await in_thread(self._open_gate, args)

    def _open_gate(self, args: ResourceHookArgs) -> _Update:
        try:
            origin = self._find_origin(args, adopt=self._spec.adopt)
            return self._plan(origin)
        except KubeRayError as error:
            self._save_refusal(error)
            raise

    def _plan(self, origin: Origin) -> _Update:
        last_applied = cast(Declared | None, origin.last_applied)
        observed = None if origin.recreates else self._observed
        if self._api is None and last_applied and not origin.predecessor:
            observed = Snapshot.assumed(last_applied)
        policy = self._policy(observed)
        updater = Updater(self._api, self._declared, last_applied, policy)
        decision = updater.decide(observed)
        leaving = self._leaving(origin.predecessor) if origin.predecessor else None
        decisions = [leaving[1], *([decision] if observed else [])] if leaving else [decision]

        notes = [*filter(None, [ADOPTION_NOTE if origin.adopts else None, origin.note])]
        self._shown = plan = replace(decisions[0].plan, notes=[*decisions[0].plan.notes, *notes])
        for shown in (plan, *(other.plan for other in decisions[1:])):
            show_plan(shown, self._urn)
        if refusals := [refusal for each in decisions for refusal in each.refusals]:
            advice = origin.predecessor.advice if origin.predecessor else None
            raise KubeRayError(". ".join(filter(None, [*refusals, advice, "Nothing was written"])))
        if at_risk := plan.refusal(policy, certain=False):
            self._warn(f"The update may be refused: {at_risk}")
        if self._api:
            self._preflight(self._api, decision, policy, stops_pods=any(each.stops for each in decisions))
        self._save_plan(plan)

        if self._api and not self._is_preview:
            self._api.retry_seconds = min(SECONDS_OF_OUTAGE_TO_OUTLAST, policy.timeout_seconds)
            for each, decided in [*([leaving] if leaving else []), (updater, decision)]:
                each.permit_write(each.when_idle(decided, Progress(self._urn)))
        return _Update(origin, updater, decision)

    def _save_refusal(self, error: KubeRayError) -> None:
        self._save_plan(self._shown or Plan(namespaced_name(self._declared), "same", []), [str(error)])

    def _policy(self, observed: Snapshot | None) -> Policy:
        groups = (
            [*(g.name for g in worker_specs_of(observed.cr)), *(p.group for p in observed.pods)]
            if observed
            else []
        )
        return Policy.of(self._spec, os.environ).knowing(groups)

    def _leaving(self, old: Predecessor) -> tuple[Updater, Decision] | None:
        """The decision about the cluster that makes way; None if it has gone already."""
        place = old.object["metadata"]
        api = self._api.within(place["namespace"]) if self._api and old.is_within_reach else None
        observed = observe(api, place["name"]) if api else None
        is_another = self._connection.doubt and (observed and observed.uid) != place.get("uid")
        if api is None or is_another:
            api, observed = None, Snapshot.assumed(cast(Declared, old.object))
        if observed is None:
            return None
        updater = Updater(api, self._declared, None, self._policy(observed), old.why)
        return updater, updater.decide(observed)

    def _preflight(self, api: Client, decision: Decision, policy: Policy, *, stops_pods: bool) -> None:
        refuses = stops_pods and not policy.preflight_only_warns
        # A replacement deletes the old cluster before the write's hook could object.
        is_final = self._is_final or (refuses and decision.observed is None)
        check = partial(preflight, api, self._declared, decision, writes=self._writes, is_final=is_final)
        self._heed_preflight(check, refuses=refuses, creates_namespace=self._spec.create_namespace)

    def _report_stale(self, state: Survey) -> None:
        for group in (group for group in state.groups.values() if group.stale):
            self._warn(left_stale(group))

    # The RayCluster

    async def object_input(self, args: ResourceTransformArgs) -> ResourceTransformResult:
        self._check_transforms(self._declared, args.props)
        update = self._update
        if not self._writes or (
            self._api is None and self._is_preview and not self._expects_write_without_cluster
        ):
            return self._object_input(args, None)
        if update and not self._is_preview:
            update = self._update = await in_thread(self._decide_again, update)
        return self._object_input(args, update.decision.desired if update and self._api else self._declared)

    @property
    def _expects_write_without_cluster(self) -> bool:
        """Whether a preview that cannot read the cluster expects a write."""
        return self._update is not None and self._update.decision.plan.cluster != "same"

    def _decide_again(self, update: _Update) -> _Update:
        """The gate may have taken a while, and the autoscaler does not wait."""
        try:
            decision = update.updater.decide_again(update.decision)
            return replace(update, decision=update.updater.when_idle(decision, Progress(self._urn)))
        except KubeRayError as error:
            self._late_error = error
            return update

    async def before_write(self, args: ResourceHookArgs) -> None:
        await in_thread(self._before_write, args)

    def _before_write(self, args: ResourceHookArgs) -> None:
        try:
            self._check_write(args)
            if self._writes and self._update and self._api:
                self._check_transforms(self._update.decision.desired, args.new_inputs)
            if self._late_error:
                raise self._late_error
            if self._writes and self._update and self._api and not self._is_final:
                self._check_transformed_write(self._api, self._update.decision, args.new_inputs)
            if self._writes and self._update and self._api and not self._is_preview:
                self._update.updater.permit_write(self._update.decision)
                self._update.updater.prepare(self._api, self._update.decision, Progress(self._urn))
        except KubeRayError as error:
            self._save_refusal(error)
            raise

    def _check_transformed_write(self, api: Client, decision: Decision, inputs: Any) -> None:
        metadata = {key: dig(inputs, "metadata", key) or {} for key in ("labels", "annotations")}
        is_known = all(
            isinstance(part, dict) and all(isinstance(value, str) for value in part.values())
            for part in metadata.values()
        )
        if is_known and (denial := check_decision(api, decision, metadata).denial):
            raise KubeRayError(f"{denial}. No pod was touched")

    def _last_transform(self, args: ResourceTransformArgs) -> None:
        """No hook runs for an unchanged resource, so this is how we see the program's transforms."""
        is_ours = args.type_ == CR_TYPE and args.name == self._start.member.resource_name
        if is_ours and args.opts.import_ == namespaced_name(self._declared):
            self._check_transforms(self._declared, args.props)

    def _check_transforms(self, sent: Object, received: Any) -> None:
        if isinstance(spec := dig(received, "spec"), dict) and spec != sent["spec"]:
            refusal = rewritten(sent, with_integers(spec))
            self._late_error = self._late_error or (KubeRayError(refusal) if refusal else None)

    async def _companion(self, plural: str, name: object) -> Object | None:
        if self._writes or plural != "services" or self._observed is None:
            return await super()._companion(plural, name)
        return next(
            (each for each in self._observed.other_services if each["metadata"]["name"] == name), None
        )

    # The rollout

    async def roll_out(self, args: ResourceHookArgs) -> None:
        await in_thread(self._roll_out, args)

    def _roll_out(self, args: ResourceHookArgs) -> None:
        if self._late_error:
            raise self._late_error
        if self._api is None or (live := self._proved(self._api, args)) is None or self._update is None:
            return
        updater, decision = self._update.updater, self._update.decision
        step = updater.roll_out(
            self._api, cast(Live, live), decision, Progress(self._urn), was_written=self._writes
        )
        self._report_stale(step.state)
        summary = "; ".join(f"{group.name} {tally(group)}" for group in step.state.groups.values())
        sdk_compat.log("INFO", summary, self._urn, ephemeral=True)
