"""What the components of all three kinds have in common."""

import asyncio
import os
from collections.abc import Awaitable, Mapping
from functools import partial
from typing import Any, ClassVar, Self

import pulumi
from pulumi import Output

from ..faults import KubeRayError, SpecError, program_error
from ..files.layers import located
from ..kinds.registry import AnyKind
from ..objects import UNKNOWN, Json
from ..update import flow
from ..update.connection import connect
from ..update.request import Member, Request
from ..update.state import COMPONENTS, Records, records_of
from . import sdk_compat
from .children import Children
from .config import read_layers, refuse_misspelt_keys
from .console import PulumiConsole
from .hooks import Hooks
from .inputs import Resolved, as_outputs, for_engine, resolve
from .provider import read_settings
from .state import kept_name, this_program
from .threads import in_thread


class Component(pulumi.ComponentResource):
    """A subclass names its kind, and annotates the outputs that the kind gives."""

    _KIND: ClassVar[AnyKind]

    def __init__(self, resource_name: str, spec: Any, opts: pulumi.ResourceOptions | None = None) -> None:
        kind, given = self._KIND, opts or pulumi.ResourceOptions()
        name = spec.get("name") if isinstance(spec, Mapping) else getattr(spec, "name", None)
        kept = kept_name(kind.name, resource_name, given.aliases or ()) if name is None else None
        try:
            draft = kind.render(spec, kept or resource_name, None)
            deferred = as_outputs(draft.source, pulumi.Config())
        except SpecError as error:
            raise program_error(error.faults) from None
        sdk_compat.require_stash()
        super().__init__(COMPONENTS + kind.name, resource_name, None, opts)
        if kept:
            pulumi.log.warn(
                f"Only its alias keeps the {kind.key}'s name. Write name: {kept} before you remove it.", self
            )

        self._program, object_name = this_program(), draft.cr["metadata"]["name"]
        self._member = Member(
            resource_name,
            kind.name,
            object_name,
            bool(given.retain_on_delete),
            sdk_compat.is_protected(self),
            bool(given.depends_on),
        )
        self._program.members.append(self._member)
        self._console = PulumiConsole(self._program, self._member, kind.key)
        self._hooks = Hooks(self._program, resource_name, self._console)
        self._children = Children(self, resource_name, kind, self._hooks, given.depends_on)
        deployed = asyncio.ensure_future(self._deploy(resolve(draft, deferred, self, resource_name)))
        self._failure: Exception | None = None
        self._ending: Output[None] = Output.from_input(self._fail_the_program_if_need_be(deployed))
        for output in self._output_names():
            setattr(self, output, self._output(deployed, output))
        self.register_outputs(self.outputs)

    @classmethod
    def from_config(
        cls,
        resource_name: str,
        key: str | None = None,
        opts: pulumi.ResourceOptions | None = None,
        *,
        overrides: Mapping[str, Any] | None = None,
    ) -> Self:
        """What the stack config describes under `key`: by default `cluster`, `job` or `service`.

        `key` may be `project:key`. `overrides` is a last layer over the config, and may hold Outputs.
        """
        try:
            merged = read_layers(key or cls._KIND.key, overrides, kind=cls._KIND.key)
            with located(merged.locate):
                return cls(resource_name, merged.value, opts)
        except SpecError as error:
            raise program_error(error.faults) from None

    @property
    def outputs(self) -> dict[str, Output[Any]]:
        """Every output by its name, ready for `pulumi.export`."""
        return {name: getattr(self, name) for name in self._output_names()}

    @classmethod
    def _output_names(cls) -> list[str]:
        return list(next(each for each in cls.__mro__ if "_KIND" in vars(each)).__annotations__)

    def _output(self, deployed: Awaitable[Json | None], name: str) -> Output[Any]:
        async def value() -> Any:
            outputs = await deployed
            return for_engine(UNKNOWN if outputs is None else outputs.get(name))

        # The rollout's URN resolves once all is green, and makes whatever uses the output depend on that.
        return self._children.last.urn.apply(lambda _: Output.from_input(value()))

    async def _deploy(self, resolving: Awaitable[Resolved]) -> Json | None:
        """Returns the outputs. A failure is kept for the end of the program."""
        children, hooks, name = self._children, self._hooks, self._member.resource_name
        try:
            outputs = await self._run_flow(resolving)
            if children.was_skipped and not pulumi.runtime.is_dry_run() and self._has_something_to_lose():
                self._failure = pulumi.RunError(
                    f"Pulumi skipped a step of {name}, so this run deletes nothing"
                )
            return outputs
        except Exception as error:
            await children.fail(error)
            if not sdk_compat.has_engine():
                self._failure = program_error(error.faults) if isinstance(error, SpecError) else error
                return None
            # With the object registered, a refusal need not fail `destroy` or `refresh`, which call no hook.
            if hooks.has_run or not (children.has_object and isinstance(error, KubeRayError)):
                self._failure = pulumi.RunError(f"{name} failed, so this run deletes nothing")
                self._console.fail(error, is_refusal=True)
            return dict(self._recorded().outputs) or None

    async def _run_flow(self, resolving: Awaitable[Resolved]) -> Json | None:
        """It starts once the inputs, the provider and whatever the component depends on are there."""
        # gRPC crashes if a refused spec ends the program while the server for the hook is still starting.
        await sdk_compat.hook_registered(self._hooks.hook)
        self._console.urn = await self.urn.future() or ""
        self._children.resolved = resolved = await resolving
        await refuse_misspelt_keys()
        rendered, settings, program = resolved.rendered, await read_settings(self), self._program
        program.secrets.update(resolved.secrets.values(), sdk_compat.config_secrets())
        for warning in dict.fromkeys(map(str, rendered.warnings)):
            self._console.warn(warning)
        if settings.render_yaml_to_directory or not sdk_compat.has_engine():
            return await in_thread(flow.declare, self._KIND, rendered.cr, resolved.companions, self._children)
        sdk_compat.shorten_shutdown_errors()
        namespace = rendered.cr["metadata"].get("namespace")
        request = Request(
            self._KIND,
            rendered.spec,
            rendered.cr,
            resolved.companions,
            self._console.urn,
            self._member,
            program,
            await in_thread(connect, namespace, settings, is_inline=program.is_inline),
            self._console,
            os.environ,
            pulumi.runtime.is_dry_run(),
            partial(sdk_compat.may_be_transformed, self),
        )
        return await in_thread(flow.update, request, self._children)

    def _has_something_to_lose(self) -> bool:
        """Whether the state has this component, or one of which it may be the new name."""
        try:
            return any(each.gate for each in self._program.leaving(self._member))
        except KubeRayError:
            return True

    def _recorded(self) -> Records:
        try:
            return records_of(self._program.state, self._console.urn)
        except KubeRayError:
            return Records(self._console.urn)

    async def _fail_the_program_if_need_be(self, deployed: Awaitable[object]) -> None:
        """Under `--continue-on-error` the engine would go on to delete what the refused update replaces.

        That may be a Secret that the pods still read, or the cluster itself. It deletes nothing if the
        program fails, and the SDK lets every other resource finish before it looks at this.
        """
        await deployed
        if self._failure:
            raise self._failure
