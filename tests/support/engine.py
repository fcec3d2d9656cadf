"""As much of Pulumi's engine and its Kubernetes provider as an update meets, in memory.

The flow tells it what to register, in what order. It follows `step_generator.go` of the CLI 3.277, and
`DiffConfig` of the provider. It has no preview, no `--target`, and no companions.
"""

from dataclasses import dataclass, field

from pulumi_kuberay.faults import KubeRayError
from pulumi_kuberay.objects import namespaced_name
from pulumi_kuberay.update import flow
from pulumi_kuberay.update.connection import Connection, ProviderIdentity, ProviderSettings
from pulumi_kuberay.update.request import Member, Program, Request
from pulumi_kuberay.update.state import COMPONENTS, STASH

IMPORT_FORBIDS_REPLACING = "previously-imported resources that still specify an ID may not be replaced"


@dataclass
class Provider:
    """A provider resource. An update changes it in place, and a replacement makes another."""

    server: object
    identifier: str | None
    kubeconfig: str | None

    def replaces(self, old):
        if self.identifier and old.identifier:
            return self.identifier != old.identifier
        return bool(self.kubeconfig and old.kubeconfig) and self.server is not old.server

    def connection(self, namespace):
        name = self.server.name
        settings = ProviderSettings(self.kubeconfig, name, cluster_identifier=self.identifier)
        identity = ProviderIdentity.of(settings, self.kubeconfig, {"server": name})
        return Connection(namespace, identity, self.server.api(namespace), address_digest=name)


@dataclass
class Held:
    """What the state has of an object beside its outputs, and does not show to a program."""

    provider: Provider
    inputs: dict | None
    is_retained: bool
    awaits_replacement: bool = False
    """It was deleted to make way for a successor, which has not been recorded."""

    def delete(self, outputs):
        """The provider deletes by name."""
        if not (self.is_retained or self.awaits_replacement):
            self.provider.server.delete(outputs["kind"], namespaced_name(outputs))


@dataclass(eq=False)
class Stack:
    """`server`, where its context leads, has `api`, `apply(cr)`, `find(kind, id)` and `delete(kind, id)`."""

    server: object
    name: str = "prod"
    others: dict = field(default_factory=dict)
    """The other stacks of its backend, by `project/stack`."""
    kubeconfig: str | None = None
    has_explicit_provider: bool = False
    """That is registered before the component, and a default one only with its first resource."""
    state: dict = field(default_factory=dict)
    held: dict = field(default_factory=dict)
    pending_deletes: list = field(default_factory=list)
    provider: Provider | None = None

    def up(
        self,
        kind,
        rendered,
        name="c",
        *,
        environ=None,
        aliases=(),
        retain=False,
        identifier=None,
        engine=None,
    ):
        """One update of a program with one component. Returns what the user was shown."""
        provider, self.console = Provider(self.server, identifier, self.kubeconfig), Console()
        engine = (engine or Engine)(self, kind, [name, *aliases], retain, provider)
        before = dict(self.state)
        program = Program(lambda stack: self._read(stack) if stack else before)
        program.members.append(Member(name, kind.name, rendered.cr["metadata"]["name"], retain))
        connection = provider.connection(rendered.cr["metadata"].get("namespace", "ml"))
        request = Request(
            *(kind, rendered.spec, rendered.cr, rendered.companions, engine.urn, program.members[0], program),
            *(connection, self.console, environ or {}, False, lambda: False),
        )
        self.state[engine.urn] = flow.update(request, engine) or {}
        self.destroy(keep=engine.registered)
        return self.console

    def destroy(self, keep=()):
        """Dependents go first."""
        while self.pending_deletes:
            held, outputs = self.pending_deletes[-1]
            held.delete(outputs)
            self.pending_deletes.pop()
        for urn in [urn for urn in reversed(self.state) if urn not in keep]:
            if urn in self.held:
                self.held[urn].delete(self.state[urn])
            self.forget(urn)

    def refresh(self):
        """It runs no program, so it reads through the providers that the state has."""
        for urn, held in list(self.held.items()):
            if held.awaits_replacement:
                continue
            old = self.state[urn]
            if live := held.provider.server.find(old["kind"], namespaced_name(old)):
                self.state[urn] = live
            else:
                self.forget(urn)

    def rename(self, name):
        self.state, self.held = (
            {urn.replace(f":{self.name}::", f":{name}::", 1): value for urn, value in each.items()}
            for each in (self.state, self.held)
        )
        self.name = name

    def forget(self, urn):
        """As `pulumi state delete` does."""
        self.held.pop(urn, None)
        return self.state.pop(urn, None)

    def _read(self, stack):
        if stack not in self.others:
            raise KubeRayError("unknown stack")
        return self.others[stack].state


class Engine:
    """One run. `names` are the component's own, and then its aliases."""

    def __init__(self, stack, kind, names, retain, provider):
        self.stack, self.kind, self.names, self.retain, self.provider = stack, kind, names, retain, provider
        self.scope, self.registered = f"urn:pulumi:{stack.name}::project::{COMPONENTS}{kind.name}", set()
        # Only this run sees it. The next compares the new provider with itself.
        self.is_provider_replaced = stack.provider is not None and provider.replaces(stack.provider)
        if stack.has_explicit_provider:
            self._register_provider()
        self.urn, was = self._register()
        stack.state[self.urn] = stack.forget(was) or {}

    def gate(self, record, hook):
        return self._stash("gate", record, hook and (lambda old: hook(old.get("input"))))

    def companions(self, companions):
        pass

    def write(self, write, review, hook):
        stack, server = self.stack, self.stack.server
        provider, (urn, was) = self._register_provider(), self._register(f"${self.kind.type}")
        new = write.inputs | {"metadata": {"namespace": "ml"} | write.inputs["metadata"]}
        old, held = stack.state.get(was), stack.held.get(was)

        def record(outputs, inputs, *, replaces=False):
            if replaces:
                stack.pending_deletes.append((held, old))
            stack.forget(was)
            stack.state[urn], stack.held[urn] = outputs, Held(provider, inputs, self.retain)
            return outputs, stack.held[urn]

        if write.import_id and (old is None or namespaced_name(old) != write.import_id):
            if (found := server.find(self.kind.name, write.import_id)) is None:
                raise KubeRayError(f"resource '{write.import_id}' does not exist")
            old, held = record(found, None, replaces=old is not None)
        is_new = old is None or self._must_replace(old, held, new, write, provider)
        if old and is_new:
            if write.import_id:
                raise KubeRayError(IMPORT_FORBIDS_REPLACING)
            if write.deletes_first:
                held.delete(old)
                held.awaits_replacement = True
        if not is_new and (write.is_ignored or new == held.inputs):
            return record(old, held.inputs)[0]["metadata"]
        hook(None if is_new else old["metadata"]["uid"])
        if is_new and server.find(self.kind.name, namespaced_name(new)):
            raise KubeRayError("the provider cannot create what exists")
        return record(server.apply(new), new, replaces=is_new and old and not held.awaits_replacement)[0][
            "metadata"
        ]

    def started(self, record, *, is_new):
        self._stash("started", record, (lambda _: None) if is_new else None)

    def rollout(self, record, hook):
        return self._stash("rollout", record, hook and (lambda _: hook()))

    def _must_replace(self, old, held, new, write, provider):
        if held.awaits_replacement or (self.is_provider_replaced and held.provider is not provider):
            return True
        is_forced = write.is_forced and new["metadata"] != (held.inputs or {}).get("metadata")
        return not write.is_ignored and (is_forced or namespaced_name(old) != namespaced_name(new))

    def _stash(self, role, record, hook):
        """A step that fails leaves the old record, under its old URN."""
        urn, was = self._register(f"${STASH}", f"-{role}")
        result = hook(self.stack.state.get(was, {})) if hook else None
        old = self.stack.forget(was)
        self.stack.state[urn] = old if old and not hook else {"input": record}
        return result

    def _register(self, type_="", suffix=""):
        """Returns the URN, and the one under which the state has the resource."""
        urns = [f"{self.scope}{type_}::{name}{suffix}" for name in self.names]
        self.registered.add(urns[0])
        return urns[0], next((urn for urn in urns if urn in self.stack.state), None)

    def _register_provider(self):
        if self.stack.provider is None or self.is_provider_replaced:
            self.stack.provider = self.provider
        vars(self.stack.provider).update(vars(self.provider))
        return self.stack.provider


class Console:
    def __init__(self):
        self.plan, self.warnings = None, []

    def show(self, plan):
        self.plan = plan

    def warn(self, message):
        self.warnings.append(message)

    def progress(self):
        return self.status

    def status(self, _):
        pass

    expect = save = info = status
