"""Test a program that declares RayClusters, RayJobs or RayServices, with no cluster and no Pulumi CLI.

def test_gpus(kuberay):
    kuberay.run(program)
    assert kuberay.cluster().groups["gpu"]["replicas"] == 2
"""

import asyncio
import json
import runpy
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import Any

import pulumi
from pulumi.runtime import MockCallArgs, MockResourceArgs

from .cli.loading import as_one_stack, read_checked, render_stack
from .component import sdk_compat
from .component.inputs import with_integers
from .faults import KubeRayError
from .files import StackFile
from .files.config import StackConfig
from .files.stack import read_stack_config, stack_name
from .files.workloads import kind_of
from .kinds.job.spec import JobSpec
from .kinds.offline import plan_and_refusal
from .kinds.registry import BY_KEY, CLUSTER, JOB, KINDS, SERVICE, AnyKind, AnyRendered
from .kinds.service.spec import ServiceSpec
from .kinds.workload.render import cluster_of, from_text
from .manifest.raycluster import head_of, worker_specs_of
from .manifest.render import secret_ref
from .manifest.revision import digest
from .objects import Json
from .plan import Plan
from .spec import ClusterSpec
from .spec.base import Location
from .spec.deferred import Deferred, fill, find_deferred

__all__ = ["KubeRayMocks", "RenderedCluster", "RenderedJob", "RenderedService", "plan", "rendered"]

Source = ClusterSpec | JobSpec | ServiceSpec | Mapping[str, Any] | str | PathLike[str]
"""A spec, the mapping for one, or the path of a stack file."""

_OUTPUT_TIMEOUT_SECONDS = 5


@dataclass(frozen=True)
class RenderedCluster:
    manifest: Json
    """The RayCluster, RayJob or RayService object."""

    @property
    def head(self) -> Json:
        return head_of(self._cluster).spec

    @property
    def groups(self) -> dict[str, Json]:
        """The entries of `workerGroupSpecs`, by name."""
        return {group.name: group.spec for group in worker_specs_of(self._cluster)}

    def container(self, group: str) -> Json:
        """The Ray container of a group, or of `head`."""
        group_spec = self.head if group == "head" else self.groups[group]
        container: Json = group_spec["template"]["spec"]["containers"][0]
        return container

    @property
    def _cluster(self) -> Json:
        return self.manifest if self.manifest["kind"] == CLUSTER.name else cluster_of(self.manifest) or {}


class RenderedJob(RenderedCluster):
    """Its head and groups are those of the job's own cluster."""

    @property
    def runtime_env(self) -> Json:
        return from_text(self.manifest["spec"].get("runtimeEnvYAML")) or {}


class RenderedService(RenderedCluster):
    """Its head and groups are those of the service's cluster."""

    @property
    def serve_config(self) -> Json:
        return from_text(self.manifest["spec"].get("serveConfigV2")) or {}


class KubeRayMocks(pulumi.runtime.Mocks):
    """Answers for the component's own resources, and leaves all others to `fallback`, if there is one."""

    def __init__(self, fallback: pulumi.runtime.Mocks | None = None) -> None:
        self.fallback = fallback
        self.resources: list[MockResourceArgs] = []
        """Everything that the program registered, in order."""

    def new_resource(self, args: MockResourceArgs) -> tuple[str | None, dict[Any, Any]]:
        self.resources.append(args)
        if args.typ == "pulumi:index:Stash":
            return args.name, {**args.inputs, "output": args.inputs.get("input")}
        if args.typ in (kind.type for kind in KINDS.values()):
            filled = {"namespace": self._namespace(args.provider), "uid": f"{args.name}-uid"}
            return args.name, {**args.inputs, "metadata": filled | args.inputs["metadata"]}
        identifier: str | None = args.name
        state = dict(args.inputs)
        if self.fallback and not args.typ.startswith("kuberay:"):
            identifier, state = self.fallback.new_resource(args)
        if args.typ.startswith("kubernetes:") and isinstance(metadata := state.get("metadata") or {}, dict):
            state = {**state, "metadata": {"name": args.name} | metadata}  # The provider's auto-naming.
        return identifier, state

    def _namespace(self, provider: str | None) -> str:
        """Where a provider, given by its reference, puts an object that names no namespace."""
        for args in self.resources:
            if args.typ == "pulumi:providers:kubernetes" and f"{args.typ}::{args.name}::" in (provider or ""):
                return args.inputs.get("namespace") or "default"
        return pulumi.runtime.get_config("kubernetes:namespace") or "default"

    def call(self, args: MockCallArgs) -> Any:
        return self.fallback.call(args) if self.fallback else {}

    def cluster(self, name: str | None = None) -> RenderedCluster:
        """A cluster by its Pulumi or Kubernetes name, which the only one does not need."""
        return RenderedCluster(self._manifest(CLUSTER, name))

    def job(self, name: str | None = None) -> RenderedJob:
        return RenderedJob(self._manifest(JOB, name))

    def service(self, name: str | None = None) -> RenderedService:
        return RenderedService(self._manifest(SERVICE, name))

    def _manifest(self, kind: AnyKind, name: str | None) -> Json:
        found = [args for args in self.resources if args.typ == kind.type]
        matches = [args for args in found if name in (None, args.name, args.inputs["metadata"]["name"])]
        if len(matches) != 1:
            raise LookupError(f"name one of the program's {kind.key}s: {[args.name for args in found]}")
        manifest: Json = with_integers(matches[0].inputs)
        return manifest

    def run(
        self,
        program: Callable[[], object] | str | PathLike[str],
        *,
        config: Mapping[str, object] | None = None,
        secrets: Mapping[str, str] | None = None,
        project: str | None = None,
        stack: str | None = None,
        preview: bool = False,
        stack_file: str | PathLike[str] | None = None,
    ) -> Any:
        """Run a function or a `__main__.py`. Returns the function's result, with its Outputs resolved.

        `stack_file` gives the config, the project and the stack as `pulumi up` would. Other arguments win.
        """
        files = read_stack_config(str(stack_file)) if stack_file else StackConfig()
        project = project or files.project or "project"
        stack = stack or stack_name(str(stack_file)) or "stack"

        def full(key: str) -> str:
            return key if ":" in key else f"{project}:{key}"

        # Before the mocks are set: a failure between that and the program would hang the next run.
        given = {full(key): _text(key, value) for key, value in {**(config or {}), **(secrets or {})}.items()}
        entries = {
            full(entry.key): entry for entry in reversed(files.entries) if full(entry.key) not in given
        }
        texts = {key: entry.text for key, entry in entries.items()} | given
        # Nothing here can decrypt, so an encrypted value's ciphertext stands in for it.
        secret_keys = [*map(full, secrets or ()), *(key for key, entry in entries.items() if entry.is_secret)]

        async def main() -> Any:
            pulumi.runtime.set_mocks(self, project=project, stack=stack, preview=preview)
            pulumi.runtime.set_all_config(texts, secret_keys)
            if stack_file:
                sdk_compat.set_root_directory(str(Path(stack_file).absolute().parent))
            results: list[pulumi.Output[Any]] = []

            def start() -> None:
                if callable(program):
                    results.append(pulumi.Output.from_input(program()))
                else:
                    runpy.run_path(str(program), run_name="__main__")

            try:
                await sdk_compat.run_program(start)
            except Exception:
                # Each Output that waited on the failure would log it again, in some later test.
                asyncio.get_running_loop().set_exception_handler(lambda *_: None)
                raise
            return await results[0].future() if results else None

        self.resources.clear()
        with nullcontext() if callable(program) else _importing_from(Path(program).absolute().parent):
            return asyncio.run(main())


def rendered(spec: Source, name: str = "ray", *, key: str | None = None) -> RenderedCluster:
    """What a spec or a stack file renders to, without any program. `name` serves if a spec has none.

    A job comes as a `RenderedJob`, and a service as a `RenderedService`. `key` picks one of a stack file's.
    """
    cr = _render(spec, name, key).cr
    return {JOB.name: RenderedJob, SERVICE.name: RenderedService}.get(cr["kind"], RenderedCluster)(cr)


def plan(old: Source, new: Source, name: str = "ray", *, key: str | None = None) -> Plan:
    """What an update from one spec or stack file to another does, if the first runs as declared."""
    if isinstance(old, str | PathLike) and isinstance(new, str | PathLike):
        before, after = as_one_stack(_read(old, key), _read(new, key))
        return plan_and_refusal(render_stack(before)[0], render_stack(after)[0], {})[0]
    return plan_and_refusal(_render(old, name, key), _render(new, name, key), {})[0]


def _read(file: str | PathLike[str], key: str | None) -> StackFile:
    first, *others = read_checked(str(file), key)
    if others and first.kind != CLUSTER.key:
        raise KubeRayError(f'{file} has both a job and a service; pass key="job" or key="service"')
    return first


def _render(source: Source, name: str, key: str | None) -> AnyRendered:
    if isinstance(source, str | PathLike):
        return render_stack(_read(source, key))[0]
    by_model = next((kind for kind in KINDS.values() if isinstance(source, kind.model)), CLUSTER)
    kind = BY_KEY[kind_of(source, key or "") or CLUSTER.key] if isinstance(source, Mapping) else by_model
    draft = kind.render(source, name, None)
    outputs = [each for each in find_deferred(draft.source) if isinstance(each.value, pulumi.Output)]
    if not outputs:
        return draft
    values = sdk_compat.wait_for(_known_values(outputs, draft.cr["metadata"]["name"]))
    return kind.render(fill(draft.source, lambda each: values.get(each.location, each.value)), name, None)


async def _known_values(outputs: Sequence[Deferred], cluster: str) -> dict[Location, object]:
    """What the component would put in place of each Output. One that has no value here is left out."""
    values: dict[Location, object] = {}

    async def read(each: Deferred) -> None:
        if not await each.value.is_known():
            return
        value = with_integers(await each.value.future())
        if not (each.must_be_secret or await each.value.is_secret()):
            values[each.location] = value
        elif each.takes_secret:
            values[each.location] = secret_ref(cluster, digest(value))

    # An Output that failed, or that belongs to a run that has ended, raises.
    reads = asyncio.gather(*map(read, outputs), return_exceptions=True)
    await asyncio.wait([reads], timeout=_OUTPUT_TIMEOUT_SECONDS)
    return values


def _text(key: str, value: object) -> str:
    try:
        return value if isinstance(value, str) else json.dumps(value)
    except TypeError as error:
        fix = "give text, numbers, lists and dicts, as a stack file holds them"
        raise TypeError(f"config[{key!r}]: {error}; {fix}") from None


@contextmanager
def _importing_from(folder: Path) -> Iterator[None]:
    """Lets a program import its siblings, and then forgets them, since the next run must run them again."""
    loaded = set(sys.modules)
    sys.path.insert(0, str(folder))
    try:
        yield
    finally:
        new = sys.modules.keys() - loaded
        siblings = {name for name in new if _lies_in(folder, sys.modules[name])}
        for name in new:
            if name.partition(".")[0] in siblings:
                del sys.modules[name]
        sys.path.remove(str(folder))


def _lies_in(folder: Path, module: object) -> bool:
    attributes = getattr(module, "__dict__", {})
    places = attributes.get("__path__") or [attributes.get("__file__")]
    return any(place and Path(place).parent == folder for place in places)
