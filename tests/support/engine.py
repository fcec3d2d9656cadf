"""As much of Pulumi's engine and its Kubernetes provider as an update meets, in memory.

The flow tells it what to register, in what order. It follows `step_generator.go` of the CLI 3.277.
"""

import copy
from dataclasses import dataclass, field

from pulumi_kuberay.faults import KubeRayError
from pulumi_kuberay.objects import namespaced_name
from pulumi_kuberay.update import flow
from pulumi_kuberay.update.connection import Connection, ProviderIdentity
from pulumi_kuberay.update.request import Member, Program, Request
from pulumi_kuberay.update.state import COMPONENTS, STASH


@dataclass
class Stack:
    """`server` has `api(namespace)`, `find(id)`, `apply(cr)` and `delete(id)`. An id is `ml/train`."""

    server: object
    name: str = "prod"
    state: dict = field(default_factory=dict)
    retained: set = field(default_factory=set)
    others: dict = field(default_factory=dict)
    """The other stacks of its backend, by `project/stack`."""

    def up(
        self, kind, rendered, name="c", *, environ=None, alias=None, retain=False, provider=None, engine=None
    ):
        """One update of a program with one component. Returns what the user was shown."""
        engine = (engine or Engine)(self, kind, name, alias, retain)
        before = copy.copy(self.state)
        program = Program(lambda stack: self._read(stack) if stack else before)
        program.members.append(Member(name, kind.name, rendered.cr["metadata"]["name"], retain))
        api = self.server.api(rendered.cr["metadata"].get("namespace", "ml"))
        connection = Connection(api.namespace, provider or ProviderIdentity(), api, address_digest=api.server)
        self.console = Console()
        request = Request(
            *(kind, rendered.spec, rendered.cr, rendered.companions, engine.urn, program.members[0], program),
            *(connection, self.console, environ or {}, False, lambda: False),
        )
        self.state[engine.urn] = self.state.pop(engine.alias, self.state.get(engine.urn, {}))
        self.state[engine.urn] = flow.update(request, engine) or {}
        for urn in self.state.keys() - {engine.urn, *engine.registered}:
            self.delete(urn)
        return self.console

    def delete(self, urn):
        """The provider deletes by name."""
        outputs = self.state.pop(urn)
        if "metadata" in outputs and urn not in self.retained:
            self.server.delete(namespaced_name(outputs))

    def _read(self, stack):
        if stack not in self.others:
            raise KubeRayError("unknown stack")
        return self.others[stack].state


class Engine:
    def __init__(self, stack, kind, name, alias, retain):
        self.stack, self.kind, self.name, self.retain = stack, kind, name, retain
        self.scope, self.former_name = f"urn:pulumi:{stack.name}::project::{COMPONENTS}{kind.name}", alias
        self.urn, self.alias, self.registered = f"{self.scope}::{name}", f"{self.scope}::{alias}", set()

    def gate(self, record, hook):
        return self._stash("gate", record, hook and (lambda old: hook(old.get("input"))))

    def companions(self, companions, *, are_approved):
        pass

    def write(self, write, review, hook):
        stack, server = self.stack, self.stack.server
        urn = self._register(self.kind.type, "")
        old, new = (
            stack.state.get(urn),
            write.inputs | {"metadata": {"namespace": "ml"} | write.inputs["metadata"]},
        )
        if write.import_id and (old is None or namespaced_name(old) != write.import_id):
            assert old is None or urn in stack.retained, "this leaves a delete pending, which no run can see"
            old = stack.state[urn] = server.find(write.import_id)
        elif (
            old and not write.is_ignored and (write.is_forced or namespaced_name(old) != namespaced_name(new))
        ):
            assert write.deletes_first, "this leaves a delete pending, which no run can see"
            old = stack.delete(urn)
        if old is None or not write.is_ignored:
            hook(old and old["metadata"]["uid"])
            if old is None and server.find(namespaced_name(new)):
                raise KubeRayError("it already exists")
            stack.state[urn] = server.apply(new)
        (stack.retained.add if self.retain else stack.retained.discard)(urn)
        return stack.state[urn]["metadata"]

    def started(self, record, *, is_new):
        self._stash("started", record, (lambda _: None) if is_new else None)

    def rollout(self, record, hook):
        return self._stash("rollout", record, hook and (lambda _: hook()))

    def _stash(self, role, record, hook):
        urn = self._register(STASH, f"-{role}")
        result = hook(self.stack.state.get(urn, {})) if hook else None
        if hook or urn not in self.stack.state:
            self.stack.state[urn] = {"input": record}
        return result

    def _register(self, type_, suffix):
        urn, former = (f"{self.scope}${type_}::{name}{suffix}" for name in (self.name, self.former_name))
        if urn not in self.stack.state and former in self.stack.state:
            self.stack.state[urn] = self.stack.state.pop(former)
        self.registered.add(urn)
        return urn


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
