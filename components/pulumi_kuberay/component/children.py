"""Registers the component's children. Their names are in users' state: a new name is a replacement.

The flow runs in a thread of its own and calls these methods, each of which waits for the program's loop.
"""

import asyncio
import uuid
from collections.abc import Awaitable, Callable, Coroutine, Sequence
from typing import Any, TypeVar

import pulumi
import pulumi_kubernetes as kubernetes
from pulumi import ResourceOptions, ResourceTransformArgs, ResourceTransformResult

from ..faults import KubeRayError
from ..objects import Json, dig
from ..update.engine import Companion, Write
from ..update.kind import Kind
from . import sdk_compat
from .hooks import Hooks
from .inputs import Resolved, for_engine, with_integers
from .threads import in_thread

T = TypeVar("T")
R = TypeVar("R", bound=pulumi.Resource)

# A host's Service has no endpoint until its pod exists, which may be never.
_NO_WAIT = {"pulumi.com/skipAwait": "true"}


class Children:
    """gate -> companions -> the object -> started (a job's) -> rollout. A gate or a rollout is a Stash."""

    resolved: Resolved

    def __init__(
        self, component: pulumi.Resource, name: str, kind: Kind[Any, Any], hooks: Hooks, depends_on: Any
    ) -> None:
        self._component, self._name, self._kind, self._hooks = component, name, kind, hooks
        self._depends_on, self._loop = depends_on, asyncio.get_event_loop()
        self._registered: list[pulumi.Resource] = []
        self._first: list[pulumi.Resource] = []
        self.has_object = self._is_approved = self.was_skipped = False
        """`was_skipped` says that the engine has passed the update over, as it does if a dependency fails."""
        # Registered at once, since it is what `depends_on=[component]` waits for. It waits for the flow.
        self._turn: asyncio.Future[tuple[Any, ResourceOptions]] = self._loop.create_future()
        self.last = pulumi.Stash(
            f"{name}-rollout",
            input={},
            opts=ResourceOptions(
                parent=component,
                depends_on=pulumi.Output.from_input(self._before_rollout()),
                hooks=hooks.binding,
                transforms=[self._rollout_input],
            ),
        )

    def gate(self, record: Json, hook: Callable[[Json | None], T] | None) -> T | None:
        async def register() -> bool:
            # A component's dependencies do not reach its children, which have to be deleted before them too.
            given = ResourceOptions(depends_on=self._depends_on)
            own = ResourceOptions(depends_on=list(self.resolved.dependencies), hooks=self._hooks.binding)
            value, opts = _stash(record, is_new=hook is not None)
            opts = ResourceOptions.merge(ResourceOptions.merge(given, own), opts)
            gate = await self._add(lambda o: pulumi.Stash(f"{self._name}-gate", input=value, opts=o), opts)
            self._first.append(gate)
            # A skipped step has no id. After a failure it answers as a preview would, and under `destroy`
            # with what the state has.
            answered = dig(await gate.input.future(), "pending")
            return not await gate.id.is_known() and answered in (None, dig(value, "pending"))

        call = self._hooks.on("gate", hook and (lambda args: hook(dig(args.old_inputs, "input"))))
        is_skipped = self._wait(register())
        self._is_approved, self.was_skipped = call.has_run, bool(hook) and is_skipped
        return call.result()

    def companions(self, companions: Sequence[Companion]) -> None:
        async def register() -> None:
            namespaces = [each for each in companions if each.manifest["kind"] == "Namespace"]
            self._first += [await self._companion(each) for each in namespaces]
            await asyncio.gather(*(self._companion(each) for each in companions if each not in namespaces))

        self._wait(register())

    def write(self, write: Write, review: Callable[[Json], None], hook: Callable[[str | None], None]) -> Json:
        is_reviewed = sdk_compat.may_be_transformed(self._component)

        async def register() -> Json:
            if is_reviewed:
                sdk_compat.add_last_transform(self._last_transform(review))
            opts = ResourceOptions(
                depends_on=list(self._registered),
                hooks=self._hooks.binding,
                import_=write.import_id,
                ignore_changes=["metadata", "spec"] if write.is_ignored else None,
                delete_before_replace=write.deletes_first,
                replace_on_changes=["metadata"] if write.is_forced else None,
                # Pulumi has to forget an object that has gone. The Stashes after it carry the protection.
                protect=False if self._kind.runs_once else None,
                custom_timeouts=pulumi.CustomTimeouts(delete=f"{self._stop_timeout_seconds}s"),
                additional_secret_outputs=list(self._kind.secret_outputs),
            )
            # The engine fills an ignored spec in from the state, which is much quicker than sending it.
            spec = None if write.is_ignored and not is_reviewed else for_engine(write.inputs["spec"])
            cr = await self._add(
                lambda o: _custom(self._name, for_engine(write.inputs | {"spec": None}), spec, o), opts
            )
            return await cr.metadata.future(with_unknowns=True) or {}  # type: ignore[attr-defined]

        self._hooks.on("write", lambda args: hook(dig(args.old_outputs, "metadata", "uid")))
        metadata = self._wait(register())
        self.has_object = True
        self._hooks.raise_refusal()
        found = {key: dig(metadata, key) for key in ("uid", "namespace", "generation")}
        return {key: value for key, value in found.items() if isinstance(value, str | int | float)}

    def started(self, record: Json, *, is_new: bool) -> None:
        async def register() -> None:
            value, opts = _stash(record, is_new=is_new)
            opts.depends_on = list(self._registered)
            await self._add(lambda o: pulumi.Stash(f"{self._name}-started", input=value, opts=o), opts)

        self._wait(register())

    def rollout(self, record: Json, hook: Callable[[], T] | None) -> T | None:
        async def register() -> None:
            self._turn.set_result(_stash(record, is_new=hook is not None))
            await self.last.urn.future()

        call = self._hooks.on("rollout", hook and (lambda _: hook()))
        self._wait(register())
        self.was_skipped |= self._is_approved and bool(hook) and not call.has_run
        return call.result()

    async def fail(self, error: Exception) -> None:
        """Fail the rollout, if the flow has not come to it, so that nothing that depends on us starts."""
        if not self._turn.done():
            self._hooks.refusal = self._hooks.refusal or error
            self._turn.set_result(_stash({}, is_new=True))
            await self.last.urn.future()

    @property
    def _stop_timeout_seconds(self) -> int:
        return self._kind.policy(self.resolved.rendered.spec, {}).stop_timeout_seconds

    def _wait(self, work: Coroutine[Any, Any, T]) -> T:
        return asyncio.run_coroutine_threadsafe(work, self._loop).result()

    async def _add(self, make: Callable[[ResourceOptions], R], opts: ResourceOptions) -> R:
        opts.parent = self._component
        child = sdk_compat.hide_from_dependents(make(opts), self._component)
        await child.urn.future()
        self._registered.append(child)
        return child

    async def _companion(self, companion: Companion) -> pulumi.Resource:
        manifest, kind = for_engine(companion.manifest), companion.manifest["kind"]
        metadata, name = manifest["metadata"], self.resolved.resource_name_of(companion.manifest)
        # They come and go with ordinary edits, which `protect` is not meant to stop.
        opts = ResourceOptions(
            depends_on=list(self._first),
            import_=companion.import_id,
            protect=False,
            delete_before_replace=True,
        )

        def make(opts: ResourceOptions) -> pulumi.Resource:
            if kind == "Namespace":
                # It may exist already, and then what is on it is someone else's.
                opts.retain_on_delete, opts.ignore_changes = (
                    True,
                    ["metadata.labels", "metadata.annotations", "spec"],
                )
                return kubernetes.core.v1.Namespace(f"{self._name}-{name}", metadata=metadata, opts=opts)
            if kind == "Secret":
                # The name fixes the content, which an import records in another form.
                opts.ignore_changes, data = (
                    ["stringData", "data", "type"],
                    self.resolved.data_of(companion.manifest),
                )
                return kubernetes.core.v1.Secret(
                    f"{self._name}-{name}", metadata=metadata, data=data, opts=opts
                )
            if kind == "Service":
                # An import records the cluster IP, and the provider would replace the Service for losing it.
                opts.ignore_changes = ["spec"] if companion.import_id or companion.is_ignored else None
                unawaited = metadata | {"annotations": _NO_WAIT}
                return kubernetes.core.v1.Service(
                    f"{self._name}-{name}", metadata=unawaited, spec=manifest["spec"], opts=opts
                )
            return _custom(f"{self._name}-{name}", manifest, manifest["spec"], opts)

        return await self._add(make, opts)

    async def _before_rollout(self) -> list[pulumi.Resource]:
        await self._turn
        return list(self._registered)

    def _rollout_input(self, args: ResourceTransformArgs) -> ResourceTransformResult:
        value, opts = self._turn.result()
        args.opts.ignore_changes = opts.ignore_changes
        return ResourceTransformResult({"input": value}, args.opts)

    def _last_transform(
        self, review: Callable[[Json], None]
    ) -> Callable[[ResourceTransformArgs], Awaitable[Any]]:
        """It sees what the program's transforms have left, before the engine imports or deletes anything."""

        async def transform(args: ResourceTransformArgs) -> ResourceTransformResult | None:
            if (args.type_, args.name) != (self._kind.type, self._name) or not args.opts.parent:
                return None
            if await args.opts.parent.urn.future() != await self._component.urn.future():
                return None
            try:
                await in_thread(review, with_integers(dict(args.props)))
            except KubeRayError as error:
                # A transform cannot refuse. With these options, a hook comes before any step, and does.
                self._hooks.refusal, args.opts.import_, args.opts.delete_before_replace = error, None, False
                return ResourceTransformResult(args.props, args.opts)
            return None

        return transform


def _stash(record: Json, *, is_new: bool) -> tuple[Any, ResourceOptions]:
    """A Stash's hook runs only if its input changes, so a new record is never the same as the last."""
    if not is_new:
        return for_engine(record), ResourceOptions(ignore_changes=["input"])
    # Unknown at preview, so that a saved plan holds whatever the update puts there.
    value = pulumi.UNKNOWN if pulumi.runtime.is_dry_run() else record | {"pending": uuid.uuid4().hex}
    return value, ResourceOptions()


def _custom(name: str, manifest: Json, spec: Any, opts: ResourceOptions) -> pulumi.Resource:
    return kubernetes.apiextensions.CustomResource(
        name, manifest["apiVersion"], manifest["kind"], spec, manifest["metadata"], opts
    )
