"""Registers the component's children. Their names are in users' state: a new name is a replacement."""

import asyncio
from collections.abc import Awaitable, Callable
from typing import Any, TypeVar

import pulumi
import pulumi_kubernetes as kubernetes
from pulumi import (
    ResourceHookBinding,
    ResourceOptions,
    ResourceTransformArgs,
    ResourceTransformResult,
)

from ..kinds.registry import AnyRendered
from ..kinds.workload.decide import policy_of
from ..manifest import Rendered
from ..objects import UNKNOWN, Json, dig
from ..plan import Policy
from .hooks import Hooks, Method
from .inputs import Resolved, for_engine
from .program import Member

T = TypeVar("T")
Transform = Callable[[ResourceTransformArgs], Awaitable[ResourceTransformResult | None]]

# A host's Service has no endpoint until its pod exists, which may be never.
_NO_WAIT = {"pulumi.com/skipAwait": "true"}


class Children:
    """gate -> companions and the object itself -> rollout."""

    def __init__(self, member: Member, draft: AnyRendered, hooks: Hooks, depends_on: Any) -> None:
        self._component, self._name, self._hooks = member.resource, member.resource_name, hooks
        self._draft, self._gate = draft, self._register_gate(depends_on)
        makes_namespace = any(each["kind"] == "Namespace" for each in draft.companions)
        self._first = [self._gate, *([self._namespace()] if makes_namespace else [])]
        drafts = enumerate(draft.companions)
        companions = [self._companion(place, each) for place, each in drafts if each["kind"] != "Namespace"]
        self.cr_metadata, self._before_rollout = self._register_object([*self._first, *companions])
        self.rollout = self._register_rollout()
        ending: Awaitable[Any] = hooks.fail_the_program_if_refused(self.rollout)
        pulumi.Output.from_input(ending)

    def _later(self, pick: Callable[[Resolved], T]) -> Awaitable[T]:
        """An input that is no Output, so that one unknown leaf does not make all of it unknown."""

        async def value() -> T:
            return pick(await self._hooks.resolved())

        return asyncio.ensure_future(value())

    def _register_gate(self, depends_on: Any) -> pulumi.Resource:
        # A component's dependencies do not reach its children, which have to be deleted before them too.
        inputs: Any = pulumi.Output.from_input(self._later(lambda resolved: list(resolved.dependencies)))
        hook = self._hooks.before_writes("plan", lambda run: run.open_gate)
        own = self._stash_options(lambda run: run.gate_input, hook, inputs)
        opts = ResourceOptions.merge(ResourceOptions(depends_on=depends_on), own)
        return pulumi.Stash(f"{self._name}-gate", input={}, opts=opts)

    def _register_rollout(self) -> pulumi.CustomResource:
        uid = self.cr_metadata.apply(lambda metadata: dig(metadata, "uid") or "")
        hook = self._hooks.before_writes("rollout", lambda run: run.roll_out)
        opts = self._stash_options(lambda run: run.rollout_input, hook, self._before_rollout)
        return pulumi.Stash(f"{self._name}-rollout", input={"uid": uid}, opts=opts)

    def _stash_options(
        self, transform: Method, hooks: ResourceHookBinding, depends_on: Any
    ) -> ResourceOptions:
        return ResourceOptions(
            parent=self._component,
            depends_on=depends_on,
            hooks=hooks,
            transforms=[self._hooks.through_run(transform)],
        )

    def _register_object(self, after: list[pulumi.Resource]) -> tuple[pulumi.Output[Json], pulumi.Resource]:
        """The object's metadata, and what the rollout follows."""
        cr = self._cr(after)
        return cr.metadata, cr  # type: ignore[attr-defined]

    def _cr(self, after: list[pulumi.Resource]) -> pulumi.CustomResource:
        draft = self._draft
        policy = Policy.of(draft.spec, {}) if isinstance(draft, Rendered) else policy_of(draft.spec, {})
        timeout = policy.stop_timeout_seconds
        opts = ResourceOptions(
            parent=self._component,
            depends_on=pulumi.Output.from_input(
                self._later(lambda resolved: after + self._secrets(resolved))
            ),
            transforms=[self._hooks.through_run(lambda run: run.object_input)],
            hooks=self._hooks.before_writes("write", lambda run: run.before_write),
            custom_timeouts=pulumi.CustomTimeouts(delete=f"{timeout}s"),
        )
        return kubernetes.apiextensions.CustomResource(
            self._name,
            api_version="ray.io/v1",
            kind=draft.cr["kind"],
            metadata=self._later(lambda resolved: for_engine(resolved.rendered.cr["metadata"])),
            spec=self._later(lambda resolved: for_engine(resolved.rendered.cr["spec"])),
            opts=opts,
        )

    def _namespace(self) -> pulumi.Resource:
        opts = ResourceOptions(
            parent=self._component,
            depends_on=self._gate,
            retain_on_delete=True,
            # It may exist already, and then what is on it is someone else's.
            ignore_changes=["metadata.labels", "metadata.annotations", "spec"],
            transforms=[
                self._hooks.through_run(lambda run: lambda args: run.namespace_input(args, made.urn))
            ],
        )
        metadata = self._later(lambda resolved: for_engine(resolved.rendered.companions[0]["metadata"]))
        made: pulumi.Resource = kubernetes.core.v1.Namespace(
            f"{self._name}-namespace", metadata=metadata, opts=opts
        )
        return made

    def _companion(self, place: int, draft: Json) -> pulumi.Resource:
        kind, own_name = draft["kind"], draft["metadata"]["name"]
        extra = {"annotations": _NO_WAIT} if kind == "Service" else {}
        metadata = self._later(
            lambda resolved: for_engine(resolved.rendered.companions[place]["metadata"] | extra)
        )
        name, opts = f"{self._name}-{own_name}", self._companion_options(f"{kind.lower()}s")
        if kind == "Service":
            return kubernetes.core.v1.Service(name, metadata=metadata, spec=draft["spec"], opts=opts)
        return kubernetes.apiextensions.CustomResource(
            name, draft["apiVersion"], kind, draft["spec"], metadata, opts
        )

    def _secrets(self, resolved: Resolved) -> list[pulumi.Resource]:
        # With the version in the name, an old Secret outlasts the rollout, and a revert finds it.
        # The name also fixes the content, which an import records in another form.
        fixed = ResourceOptions(ignore_changes=["stringData", "data", "type"])
        return [
            kubernetes.core.v1.Secret(
                f"{self._name}-env-{'unknown' if version == UNKNOWN else version}",
                metadata=for_engine(secret["metadata"]),
                string_data=secret["string_data"],
                opts=ResourceOptions.merge(self._companion_options("secrets"), fixed),
            )
            for version, secret in resolved.secret_objects().items()
        ]

    def _companion_options(self, plural: str) -> ResourceOptions:
        # They come and go with ordinary edits, which `protect` is not meant to stop.
        return ResourceOptions(
            parent=self._component,
            depends_on=self._first,
            protect=False,
            delete_before_replace=True,
            transforms=[self._companion_transform(plural)],
        )

    def _companion_transform(self, plural: str) -> Transform:
        return self._hooks.through_run(lambda run: lambda args: run.companion_input(args, plural))
