"""One run of Pulumi over one component: what the transforms and hooks of every kind have in common.

Transforms run in every operation, `refresh` and `destroy` included, so they only read and never raise.
Hooks run when a resource is about to be written. Mocks run neither.
"""

import contextlib
import time
import uuid
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import pulumi
from pulumi import ResourceHookArgs, ResourceTransformArgs, ResourceTransformResult

from ..faults import KubeRayError
from ..k8s.client import Client
from ..manifest.revision import FOR_THE_PROVIDER, PREFIX, digest
from ..objects import Json, Object, annotations_of, dig, namespaced_name, present
from ..plan import Plan
from ..plan import preflight as successors
from ..plan.ownership import OWNER, owner_of
from ..plan.replacement import moved
from ..update.preflight import Findings
from ..update.snapshots import read_custom
from . import sdk_compat
from .connection import Connection
from .engine import in_thread, save_plan
from .inputs import for_engine
from .origin import ROUTE, Lookup, Origin, claim_key
from .program import Member, Program
from .provider import Route
from .state import LastApplied, recorded_server

SECONDS_OF_OUTAGE_TO_OUTLAST = 120
# Another resource of the program, with no depends_on, may be creating at this moment what is missing.
_SECONDS_FOR_WHAT_IS_MISSING = 3
# Differs from one write to the next, so that the provider writes even where its state has nothing new.
_OVERWRITES = f"{PREFIX}overwrites-generation"
_NO_GATE = (
    "this would change the {kind} with no plan and no guard; "
    "target the component instead, with --target-dependents"
)


@dataclass(frozen=True)
class Start:
    """What a run knows when it starts."""

    program: Program
    member: Member
    urn: str
    connection: Connection
    rendered: Json
    """The declared object. It lacks a namespace if that is left to the provider."""
    live: Object | None


class Run(ABC):
    """The children run in this order: the gate, the companions, the object itself, the rollout."""

    def __init__(self, start: Start) -> None:
        self._start, self._connection, self._urn = start, start.connection, start.urn
        self._kind, self._live, self._api = start.member.kind, start.live, start.connection.api
        self._is_preview = pulumi.runtime.is_dry_run()
        metadata = start.rendered["metadata"] | present(namespace=start.connection.namespace)
        found_owner = owner_of(start.live) if start.live else None
        self._now = LastApplied(
            start.urn,
            start.connection.route or Route(),
            start.rendered | {"metadata": metadata},
            None if found_owner == start.urn else found_owner,
            start.member.is_retained,
        )
        start.program.claims.setdefault(claim_key(start.member, start.connection), start.urn)

    @property
    def namespace(self) -> str | None:
        return self._connection.namespace

    @abstractmethod
    async def open_gate(self, args: ResourceHookArgs) -> None:
        """Show the plan, and refuse what is not allowed. Writes nothing."""

    @abstractmethod
    async def object_input(self, args: ResourceTransformArgs) -> ResourceTransformResult: ...

    @abstractmethod
    async def before_write(self, args: ResourceHookArgs) -> None:
        """The engine has accepted the write, a saved plan and policies included, and makes it next."""

    @abstractmethod
    async def roll_out(self, args: ResourceHookArgs) -> None: ...

    @property
    @abstractmethod
    def _is_in_sync(self) -> bool:
        """Whether the live object's own content needs no write."""

    @property
    @abstractmethod
    def _is_settled(self) -> bool:
        """Whether a live object that is in sync leaves nothing to do or to wait for."""

    @property
    @abstractmethod
    def _origin(self) -> Origin | None:
        """What the gate found; None until it has opened."""

    @cached_property
    def _writes(self) -> bool:
        return self._needs_write()

    def _needs_write(self) -> bool:
        if (
            (live := self._live) is None
            or owner_of(live) != self._urn
            or "deletionTimestamp" in live["metadata"]
        ):
            return True
        route, noted = self._now.route, Route.parse(annotations_of(live).get(ROUTE))
        is_rerouted = route.replaces(noted) or replace(route, server="") != replace(noted, server="")
        return is_rerouted or not self._is_in_sync

    @cached_property
    def _has_work(self) -> bool:
        return self._writes or not self._is_settled

    # The two Stashes

    def gate_input(self, args: ResourceTransformArgs) -> ResourceTransformResult:
        return self._stash(args, self._now.encode(), runs_hook=self._has_work)

    def rollout_input(self, args: ResourceTransformArgs) -> ResourceTransformResult:
        """The Stash records the server only if its hook passes, which takes the proof."""
        uid = dig(args.props, "input", "uid")
        value = {"uid": uid, **present(server=self._connection.address)}
        is_another = isinstance(uid, str) and uid != dig(self._live, "metadata", "uid")
        return self._stash(args, value, runs_hook=self._has_work or is_another or self._has_late_refusal)

    @property
    def _has_late_refusal(self) -> bool:
        """Whether a run with nothing to do has found something wrong since the gate."""
        return False

    def _stash(self, args: ResourceTransformArgs, value: Json, *, runs_hook: bool) -> ResourceTransformResult:
        """A Stash's hook runs only if its input changes, so `pending` is new whenever there is work."""
        if not runs_hook:
            args.opts.ignore_changes = ["input"]
        # Unknown at preview, so that a saved plan holds whatever the update puts there.
        value["pending"] = pulumi.UNKNOWN if self._is_preview else uuid.uuid4().hex
        return ResourceTransformResult({"input": value}, args.opts)

    # For the gate

    def _find_origin(self, args: ResourceHookArgs, *, adopt: bool) -> Origin:
        start, error = self._start, self._connection.error
        if error and not self._is_preview:
            raise error
        if error:
            self._warn(f"The plan assumes that the cluster runs as last declared: {error}")
        lookup = Lookup(start.program, start.member, self._connection, self._now, self._live, adopt)
        origin = lookup.origin(LastApplied.decode(dig(args.old_inputs, "input")))
        if origin.adopts and self._api and (doubt := self._connection.doubt):
            # If the provider finds nothing to import, the engine ends the run before any hook can say why.
            self._warn(f"The {self._kind} to take over was found at {self._api.server}. {doubt}")
        if origin.predecessor and origin.predecessor.is_within_reach and self._api:
            self._prove_predecessor(self._api, origin.predecessor.object)
        return origin

    def _prove_predecessor(self, api: Client, old: Json) -> None:
        """The provider deletes by name, whoever has that name by now."""
        place = old["metadata"]
        if "uid" not in place or self._connection.doubt or not moved(old, self._now.declared):
            return
        if found := read_custom(api.within(place["namespace"]), f"{self._kind.lower()}s", place["name"]):
            self._prove(api, place["uid"], found)

    def _heed_preflight(
        self, check: Callable[[], Findings], *, refuses: bool, creates_namespace: bool
    ) -> None:
        """With `refuses`, new pods that could not start are a refusal. Otherwise they are a warning."""
        findings = check()
        if refuses and not self._is_preview and any(each.may_be_created for each in findings.problems):
            time.sleep(_SECONDS_FOR_WHAT_IS_MISSING)
            findings = check()
        refusals = self._write_refusals(findings, creates_namespace=creates_namespace)
        fatal = [
            p
            for p in findings.problems
            if refuses and p.is_certain and not (self._is_preview and p.may_be_created)
        ]
        for problem in (problem for problem in findings.problems if problem not in fatal):
            self._warn(successors.warning(problem))
        if refusals := [*refusals, *([successors.refusal(fatal)] if fatal else [])]:
            raise KubeRayError(". ".join([*refusals, "Nothing was written"]))

    def _write_refusals(self, findings: Findings, *, creates_namespace: bool) -> list[str]:
        """Say what the dry run skipped or only warns of, and return what it refuses."""
        if findings.skipped:
            sdk_compat.log("INFO", findings.skipped, self._urn)
        if not findings.lacks_namespace or creates_namespace:
            return [findings.denial] if findings.denial else []
        missing = (
            f"namespace: {self._connection.namespace} does not exist. Correct it, "
            "write create_namespace: true, or put the resource that makes it in depends_on"
        )
        if self._is_preview:
            self._warn(f"Unless another resource makes it first: {missing}")
        return [] if self._is_preview else [". ".join(filter(None, (missing, self._connection.doubt)))]

    def _save_plan(self, plan: Plan, refusals: Sequence[str] = (), suffix: str = "") -> None:
        """Objects of one name on different servers get a file each."""
        me = self._start.member
        twins = [
            m for m in self._start.program.members if (m.kind, m.object_name) == (me.kind, me.object_name)
        ]
        save_plan(plan, refusals, f".{me.resource_name}{suffix}" if len(twins) > 1 else suffix)

    def _warn(self, message: str) -> None:
        sdk_compat.log("WARNING", message, self._urn)

    # For the object

    def _object_input(self, args: ResourceTransformArgs, desired: Object | None) -> ResourceTransformResult:
        """The inputs and options that write `desired`, or that leave the live object as it is."""
        opts, origin = args.opts, self._origin or Origin()
        if origin.predecessor and origin.is_replaced:
            opts.delete_before_replace = True  # The new pods need the accelerators, and perhaps the name.
            if origin.predecessor.why.certain:
                # Once a refused run has recorded the new provider, the engine sees no reason of its own.
                opts.replace_on_changes = ["metadata"]
        live = None if origin.recreates else self._live
        if live and origin.may_import:
            # Without effect once it is in the state. It also makes the engine refuse any replacement that
            # the gate did not foresee, which would take the object over and then delete it.
            opts.import_ = namespaced_name(live)
        if desired is None:
            # The state may hold older counts, which must be neither shown nor sent.
            opts.ignore_changes = ["metadata", "spec"]
            # The engine fills the spec in from the state, which is much quicker than sending it back.
            skipped = () if sdk_compat.has_other_transforms() else ("spec",)
            return ResourceTransformResult({k: v for k, v in args.props.items() if k not in skipped}, opts)

        ours = {**FOR_THE_PROVIDER, OWNER: self._urn, ROUTE: str(self._now.route)}
        if live:
            ours[_OVERWRITES] = digest(
                [live["metadata"]["generation"], annotations_of(live).get(_OVERWRITES)]
            )
        metadata = self._start.rendered["metadata"] | {"annotations": annotations_of(desired) | ours}
        for key in ("labels", "annotations"):  # What the program's own transformations have added.
            if isinstance(added := dig(args.props, "metadata", key), Mapping):
                metadata[key] = {**added, **metadata.get(key, {})}
        return ResourceTransformResult(for_engine({**desired, "metadata": metadata}), opts)

    def _check_write(self, args: ResourceHookArgs) -> None:
        """Stop a write that has not passed the gate, or that goes to another object than the one we see."""
        if self._writes and self._origin is None:
            raise KubeRayError(_NO_GATE.format(kind=self._kind))
        if self._api is None:
            return
        if args.old_outputs:  # As Pulumi recorded it, or as the provider has just read it for an import.
            self._prove(self._api, dig(args.old_outputs, "metadata", "uid"), self._live)
        elif not (self._origin and self._origin.recreates) and (live := self._read(self._api)):
            raise KubeRayError(
                f"Pulumi is about to create the {self._kind} {namespaced_name(live)}, which exists by now "
                f"and belongs to {owner_of(live) or 'no stack'}. "
                "If that is this resource under an older name, keep its alias"
            )

    # The proof that we see the provider's object

    def _proved(self, api: Client, args: ResourceHookArgs) -> Object | None:
        """For the rollout: the live object, once it is proved. None at preview, which only checks."""
        uid = dig(args.new_inputs, "input", "uid")
        if self._is_preview:
            if not self._writes and isinstance(uid, str):
                self._prove(api, uid, self._live)
            return None
        live = self._prove(api, uid, self._read(api))
        if self._has_work and self._origin is None:
            raise KubeRayError(_NO_GATE.format(kind=self._kind))
        if owner_of(live) != self._urn:
            raise KubeRayError(
                f"{owner_of(live)} wrote the {self._kind} {namespaced_name(live)} at the same time, "
                "and either stack would delete it. "
                f"To leave it there, run `pulumi state delete --target-dependents '{self._urn}'`"
            )
        return live

    def _prove(self, api: Client, uid: str | None, live: Object | None) -> Object:
        if live is not None and live["metadata"]["uid"] == uid:
            return live
        name, recorded = (
            f"{self._kind} {namespaced_name(live or self._now.declared)}",
            recorded_server(self._urn),
        )
        found = f"has another of that name (uid {live['metadata']['uid']})" if live else "has none"
        is_elsewhere = recorded is not None and recorded not in api.server
        theirs = f"was last seen at {recorded}" if is_elsewhere else "is on the provider's server"
        fix = self._connection.doubt or "If that is the wrong server, correct the kubeconfig"
        raise KubeRayError(
            f"the {name} that Pulumi knows (uid {uid}) {theirs}, and {api.server} {found}, "
            f"so no pod was touched. {fix}. If it was deleted by hand, run `pulumi up --refresh`"
        )

    def _read(self, api: Client) -> Json | None:
        return read_custom(api, f"{self._kind.lower()}s", self._start.member.object_name)

    # The companions

    async def companion_input(self, args: ResourceTransformArgs, plural: str) -> ResourceTransformResult:
        """Import what a killed run left: from provider 4.29, creating what exists is an error."""
        name, opts, is_service = dig(args.props, "metadata", "name"), args.opts, plural == "services"
        live = None if self._origin and self._origin.is_replaced else await self._companion(plural, name)
        if live and (not is_service or dig(live, "spec", "selector") == dig(args.props, "spec", "selector")):
            opts.import_ = namespaced_name(live)
        if is_service and (opts.import_ or not self._writes):
            # An import records the cluster IP too, and the provider would replace the Service for losing it.
            opts.ignore_changes = ["spec"]
        return ResourceTransformResult(args.props, opts)

    async def _companion(self, plural: str, name: object) -> Object | None:
        """A run that writes nothing makes no request for it."""
        return await self._find(plural, name) if self._writes else None

    async def namespace_input(
        self, args: ResourceTransformArgs, urn: pulumi.Output[str]
    ) -> ResourceTransformResult:
        """Import a namespace that exists. Of several components that ask for it, the first creates it."""
        name = dig(args.props, "metadata", "name")
        if self._api and isinstance(name, str):
            first = self._start.program.namespaces.setdefault((self._api.server, name), urn)
            if first is not urn:
                with contextlib.suppress(Exception):  # Its failure is reported where it happened.
                    await first.future()
        if await self._find("namespaces", name):
            args.opts.import_ = name
        return ResourceTransformResult(args.props, args.opts)

    async def _find(self, plural: str, name: object) -> Json | None:
        with contextlib.suppress(
            KubeRayError
        ):  # The provider says so itself if it cannot get through either.
            return (
                await in_thread(self._api.get, plural, name) if self._api and isinstance(name, str) else None
            )
        return None
