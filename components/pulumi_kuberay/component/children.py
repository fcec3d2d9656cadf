"""Registers the component's children. Their names are in users' state: a new name is a replacement."""

import asyncio
import uuid
from collections.abc import Awaitable, Callable
from typing import TYPE_CHECKING, Any, TypeVar

import pulumi
import pulumi_kubernetes as kubernetes
from pulumi import (
    ResourceHook,
    ResourceHookArgs,
    ResourceOptions,
    ResourceTransformArgs,
    ResourceTransformResult,
)

from ..manifest import Rendered
from ..manifest.objects import Json, dig
from ..plan import Policy
from ..spec.values import UNKNOWN
from .values import Resolved, for_engine

if TYPE_CHECKING:
    from .run import Run

T = TypeVar("T")
Transform = Callable[[ResourceTransformArgs], Awaitable[ResourceTransformResult | None]]

# A host's Service has no endpoint until its pod exists, which may be never.
_NO_WAIT = {"pulumi.com/skipAwait": "true"}


class Children:
    """gate -> companions and the RayCluster -> rollout."""

    def __init__(
        self,
        component: pulumi.Resource,
        name: str,
        draft: Rendered,
        resolving: Awaitable[Resolved],
        depends_on: Any,
    ) -> None:
        self._component, self._name, self._resolving = component, name, resolving
        self._run: asyncio.Future[Run | None] | None = None
        inputs = self._later(lambda resolved: list(resolved.dependencies))
        self._gate = pulumi.Stash(
            f"{name}-gate",
            input={},
            opts=ResourceOptions.merge(
                ResourceOptions(depends_on=depends_on),
                self._stash_options(
                    lambda run: run.gate_input,
                    self._hook("gate", lambda run: run.open_gate, previews=True),
                    pulumi.Output.from_input(inputs),
                ),
            ),
        )
        namespaces = [self._namespace() for _ in range(draft.spec.create_namespace)]
        self._first = [self._gate, *namespaces]
        companions = [
            self._companion(place, c) for place, c in enumerate(draft.companions) if c["kind"] != "Namespace"
        ]
        self.cr = self._cr(draft, [*self._first, *companions])
        self.rollout = pulumi.Stash(
            f"{name}-rollout",
            input={"uid": self.cr.metadata.apply(lambda metadata: dig(metadata, "uid"))},  # type: ignore[attr-defined]
            opts=self._stash_options(
                lambda run: run.rollout_input, self._hook("rollout", lambda run: run.roll), self.cr
            ),
        )

    def _later(self, pick: Callable[[Resolved], T]) -> Awaitable[T]:
        """An input that is no Output, so that one unknown leaf does not make all of it unknown."""

        async def value() -> T:
            return pick(await self._resolving)

        return asyncio.ensure_future(value())

    def _stash_options(
        self, transform: Callable[["Run"], Any], hook: ResourceHook, depends_on: Any
    ) -> ResourceOptions:
        hooks = pulumi.ResourceHookBinding(before_create=[hook], before_update=[hook])
        return ResourceOptions(
            parent=self._component,
            depends_on=depends_on,
            hooks=hooks,
            transforms=[self._through_run(transform)],
        )

    def _cr(self, draft: Rendered, after: list[pulumi.Resource]) -> pulumi.CustomResource:
        timeout = Policy.of(draft.spec, {}).timeout_seconds
        opts = ResourceOptions(
            parent=self._component,
            depends_on=pulumi.Output.from_input(
                self._later(lambda resolved: after + self._secrets(resolved))
            ),
            transforms=[self._through_run(lambda run: run.cr_input)],
            hooks=pulumi.ResourceHookBinding(
                before_update=[self._hook("cr", lambda run: run.check_cr_exists, previews=True)]
            ),
            custom_timeouts=pulumi.CustomTimeouts(delete=f"{timeout}s"),
        )
        return kubernetes.apiextensions.CustomResource(
            self._name,
            api_version="ray.io/v1",
            kind="RayCluster",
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
            transforms=[self._companion_transform("namespaces")],
        )
        metadata = self._later(lambda resolved: for_engine(resolved.rendered.companions[0]["metadata"]))
        return kubernetes.core.v1.Namespace(f"{self._name}-namespace", metadata=metadata, opts=opts)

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
        # The version is in the name, so that an old Secret stays until its readers have gone, and a revert finds it.
        return [
            kubernetes.core.v1.Secret(
                f"{self._name}-env-{'unknown' if version == UNKNOWN else version}",
                metadata=for_engine(secret["metadata"]),
                string_data=secret["string_data"],
                opts=self._companion_options("secrets"),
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
        return self._through_run(lambda run: lambda args: run.companion_input(args, plural))

    def _hook(self, role: str, method: Callable[["Run"], Any], *, previews: bool = False) -> ResourceHook:
        # Hook names are stack-wide, and no part of any diff.
        name = f"{self._name}-{role}-{uuid.uuid4().hex[:8]}"
        return ResourceHook(name, self._through_run(method), pulumi.ResourceHookOptions(on_dry_run=previews))

    def _through_run(
        self, method: Callable[["Run"], Any]
    ) -> Callable[[ResourceTransformArgs | ResourceHookArgs], Any]:
        """A callback that starts the run on first use. Under mocks there is none, and so no API call."""

        async def callback(args: ResourceTransformArgs | ResourceHookArgs) -> Any:
            if self._run is None:
                from .run import Run

                self._run = asyncio.ensure_future(Run.start(self._component, self._resolving))
            if (run := await self._run) is None:
                return None
            result = method(run)(args)
            return await result if isinstance(result, Awaitable) else result

        return callback
