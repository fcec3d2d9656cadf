"""What the components of all three kinds have in common."""

import asyncio
from collections.abc import Awaitable, Callable, Mapping
from typing import TYPE_CHECKING, Any, ClassVar, Self, TypeVar

import pulumi
from pulumi import Output

from ..faults import SpecError, program_error
from ..files.layers import located
from ..kinds.registry import Kind
from ..objects import UNKNOWN, Json, dig
from .children import Children
from .config import read_layers
from .hooks import Hooks
from .inputs import Resolved, as_outputs, for_engine, resolve
from .program import Member
from .sdk_compat import require_stash
from .state import COMPONENTS, name_under_alias

if TYPE_CHECKING:
    from .run import Run, Start

T = TypeVar("T")


class Component(pulumi.ComponentResource):
    """A subclass annotates its outputs, sets them, and registers them."""

    _KIND: ClassVar[Kind]
    _CHILDREN: ClassVar[type[Children]] = Children

    def __init__(self, resource_name: str, spec: Any, opts: pulumi.ResourceOptions | None = None) -> None:
        kind, given = self._KIND, opts or pulumi.ResourceOptions()
        is_named = (
            spec.get("name") if isinstance(spec, Mapping) else getattr(spec, "name", None)
        ) is not None
        kept = None if is_named else name_under_alias(kind.name, resource_name, given.aliases or ())
        try:
            draft = kind.render(spec, kept or resource_name, None)
            outputs = as_outputs(draft.source, pulumi.Config())
        except SpecError as error:
            raise program_error(error.faults) from None
        require_stash()
        super().__init__(COMPONENTS + kind.name, resource_name, None, opts)

        self._resolving = asyncio.ensure_future(self._checked(resolve(draft, outputs, self, resource_name)))
        if kept:
            pulumi.log.warn(
                f"Only its alias keeps the {kind.key}'s name. Write name: {kept} before you remove it.", self
            )
        member = Member(
            self, resource_name, kind.name, draft.cr["metadata"]["name"], bool(given.retain_on_delete)
        )
        self._hooks = Hooks(member, self._resolving, self._begin)
        self._children = self._CHILDREN(member, draft, self._hooks, given.depends_on)
        self.name = self._output(lambda cr, _: str(cr["metadata"]["name"]))
        self.namespace = self._output(lambda _, namespace: namespace)

    @staticmethod
    def _begin(start: "Start", resolved: Resolved) -> "Run":
        raise NotImplementedError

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
            merged = read_layers(key or cls._KIND.key, overrides)
            with located(merged.locate):
                return cls(resource_name, merged.value, opts)
        except SpecError as error:
            raise program_error(error.faults) from None

    @property
    def outputs(self) -> dict[str, Output[Any]]:
        """Every output by its name, ready for `pulumi.export`."""
        own = next(each for each in type(self).__mro__ if "_KIND" in vars(each))
        return {name: getattr(self, name) for name in own.__annotations__}

    def _output(self, pick: Callable[[Json, str], T]) -> Output[T]:
        """An output that follows from the declared object and its namespace."""

        async def value() -> T:
            cr = (await self._resolving).rendered.cr
            known = cr["metadata"].get("namespace") or dig(
                await self._children.cr_metadata.future(with_unknowns=True), "namespace"
            )
            return pick(cr, known if isinstance(known, str) else await self._namespace_otherwise())

        return self._after_rollout(value)

    async def _namespace_otherwise(self) -> str:
        """The state has no object that could tell."""
        run = await self._hooks.run()
        return (run and run.namespace) or (UNKNOWN if pulumi.runtime.is_dry_run() else "default")

    def _live_output(self, pick: Callable[[Any], T]) -> Output[T | None]:
        """An output that the run has seen on the cluster. Mocks have no run."""

        async def value() -> T | None:
            run = await self._hooks.run()
            return pick(run) if run else None

        return self._after_rollout(value)

    def _after_rollout(self, value: Callable[[], Awaitable[T]]) -> Output[T]:
        async def for_the_engine() -> Any:
            return for_engine(await value())

        # The rollout's URN resolves once all is green, and makes whatever uses the output depend on that.
        return self._children.rollout.urn.apply(lambda _: Output.from_input(for_the_engine()))

    async def _checked(self, resolving: Awaitable[Resolved]) -> Resolved:
        try:
            resolved = await resolving
        except SpecError as error:
            raise program_error(error.faults) from None
        for warning in dict.fromkeys(map(str, resolved.rendered.warnings)):
            pulumi.log.warn(warning, self)
        return resolved
