"""What the flow asks of Pulumi's engine."""

import contextlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Protocol, TypeVar

from ..faults import KubeRayError
from ..manifest.pools import PLURALS
from ..manifest.revision import FOR_THE_PROVIDER, PREFIX, digest
from ..objects import Json, annotations_of, dig, namespaced_name, present
from .approval import Approval
from .observation import Observation, displaced_by
from .state import OWNER, OWNER_ID, PROVIDER, SUCCEEDS
from .writes import for_each

T = TypeVar("T")

# Differs from one write to the next, so that the provider writes even where its state has nothing new.
_OVERWRITES = f"{PREFIX}overwrites-generation"


@dataclass(frozen=True)
class Write:
    """What the provider is to do with the object."""

    inputs: Json
    is_ignored: bool = False
    """The object stays as it is. The state may hold older counts, which must be neither shown nor sent."""
    import_id: str | None = None
    """Without effect once the object is in the state. It also makes the engine refuse to replace it."""
    deletes_first: bool = False
    is_forced: bool = False
    """Once a refused run has recorded a new provider, the engine sees no reason of its own to replace."""


@dataclass(frozen=True)
class Companion:
    manifest: Json
    import_id: str | None = None
    is_ignored: bool = False


class Engine(Protocol):
    """Registers a component's children, each after the one before, and returns once that is done.

    The engine calls a hook only if it is about to write that child. So it calls none under `destroy` and
    `refresh`, or for a child that `--target` leaves out, and the method then returns None.
    """

    def gate(self, record: Json, hook: Callable[[Json | None], T] | None) -> T | None:
        """The hook gets the record of last time. Without a hook, that record stays."""

    def companions(self, companions: Sequence[Companion]) -> None: ...

    def write(self, write: Write, review: Callable[[Json], None], hook: Callable[[str | None], None]) -> Json:
        """`review` gets what the program's transforms have left. Returns the provider's metadata."""

    def started(self, record: Json, *, is_new: bool) -> None: ...

    def rollout(self, record: Json, hook: Callable[[], T] | None) -> T | None: ...


def write_of(approval: Approval) -> Write:
    seen, replaced = approval.seen, approval.identity.replaced
    live, records = approval.live, approval.identity.records
    # If the state has the object under an older URN, an alias has to move it from there.
    may_import = seen.live and live and (seen.records.object or not records.object)
    import_id = namespaced_name(seen.declared) if may_import else None
    if not approval.writes:
        return Write(seen.request.cr, True, import_id)
    desired = (seen.connection.api and approval.decision.desired) or seen.declared
    ours = {**FOR_THE_PROVIDER, OWNER: seen.owner.urn, OWNER_ID: seen.owner.id, PROVIDER: str(seen.provider)}
    if keys := {each.key or "" for each in displaced_by(seen.request, records)} - {"", records.key}:
        ours[SUCCEEDS] = " ".join(sorted(keys))
    if seen.live and live:
        ours[_OVERWRITES] = digest([live["metadata"]["generation"], annotations_of(live).get(_OVERWRITES)])
    # The namespace is left to the provider, unless the spec names one.
    metadata = {key: value for key, value in desired["metadata"].items() if key != "namespace"}
    metadata |= present(
        namespace=seen.request.cr["metadata"].get("namespace"), annotations=annotations_of(desired) | ours
    )
    # Pulumi would try to update a RayJob that has deleted itself.
    has_gone = seen.request.kind.runs_once and approval.past.object and seen.connection.api and not seen.live
    return Write(
        {**desired, "metadata": metadata},
        import_id=import_id,
        # The new pods need the accelerators, and perhaps the name. A retained object keeps both.
        deletes_first=live is None and not (records.is_retained and seen.live is None),
        is_forced=bool(has_gone) or (approval.replaces and (replaced is None or replaced.why.certain)),
    )


def register_companions(
    seen: Observation,
    engine: Engine,
    manifests: Sequence[Json],
    *,
    imports: bool = False,
    ignores: bool = False,
) -> None:
    """With `imports`, what exists is imported, since from provider 4.29 it is an error to create it.

    A namespace always is. Of several components that ask for one, the first creates it.
    """
    api = seen.connection.api

    def companion(manifest: Json) -> Companion:
        plural = PLURALS.get(manifest["kind"]) or f"{manifest['kind'].lower()}s"
        # The provider says so itself if it cannot get through either.
        with contextlib.suppress(KubeRayError):
            live = api.get(plural, manifest["metadata"]["name"]) if api else None
            if live and dig(live, "spec", "selector") == dig(manifest, "spec", "selector"):
                return Companion(manifest, namespaced_name(live))
        return Companion(manifest)

    others = [each for each in manifests if each["kind"] != "Namespace"]
    for namespace in (each for each in manifests if each["kind"] == "Namespace"):
        with seen.request.program.namespace_locks[namespace["metadata"]["name"]]:
            engine.companions([companion(namespace)])
    engine.companions(
        for_each(others, companion) if imports else [Companion(each, is_ignored=ignores) for each in others]
    )
