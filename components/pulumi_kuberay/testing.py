"""Test a program that declares RayClusters, with no cluster and no Pulumi CLI.

def test_gpus(kuberay):
    kuberay.run(program)
    assert kuberay.cluster().groups["gpu"]["replicas"] == 2
"""

import asyncio
import json
import runpy
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from os import PathLike
from typing import Any

import pulumi
from pulumi.runtime import MockCallArgs, MockResourceArgs
from pulumi.runtime.stack import run_pulumi_func

from .component.provider import CR_TYPE
from .manifest import render
from .manifest.objects import Json, groups_of, head_of
from .plan import Plan, plan_between
from .spec import ClusterSpec

__all__ = ["KubeRayMocks", "RenderedCluster", "plan", "rendered"]


@dataclass(frozen=True)
class RenderedCluster:
    manifest: Json
    """The RayCluster object."""

    @property
    def head(self) -> Json:
        return head_of(self.manifest).spec

    @property
    def groups(self) -> dict[str, Json]:
        """The entries of `workerGroupSpecs`, by name."""
        return {group.name: group.spec for group in groups_of(self.manifest)}

    def container(self, group: str) -> Json:
        """The Ray container of a group, or of `head`."""
        section = self.head if group == "head" else self.groups[group]
        container: Json = section["template"]["spec"]["containers"][0]
        return container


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
        if args.typ == CR_TYPE:
            metadata = {"namespace": "default", "uid": f"{args.name}-uid", **args.inputs["metadata"]}
            return args.name, {**args.inputs, "metadata": metadata}
        if self.fallback and not args.typ.startswith("kuberay:"):
            return self.fallback.new_resource(args)
        return args.name, dict(args.inputs)

    def call(self, args: MockCallArgs) -> Any:
        return self.fallback.call(args) if self.fallback else {}

    def cluster(self, name: str | None = None) -> RenderedCluster:
        """A cluster by its Pulumi or Kubernetes name, which the only one does not need."""
        found = [args for args in self.resources if args.typ == CR_TYPE]
        matches = [args for args in found if name in (None, args.name, args.inputs["metadata"]["name"])]
        if len(matches) != 1:
            raise LookupError(f"name one of the program's clusters: {[args.name for args in found]}")
        return RenderedCluster(_with_integers(matches[0].inputs))

    def run(
        self,
        program: Callable[[], object] | str | PathLike[str],
        *,
        config: Mapping[str, object] | None = None,
        secrets: Mapping[str, str] | None = None,
        project: str = "project",
        stack: str = "stack",
        preview: bool = False,
    ) -> Any:
        """Run a function or a `__main__.py`. Returns the function's result, with its Outputs resolved."""

        def full(key: str) -> str:
            return key if ":" in key else f"{project}:{key}"

        async def main() -> Any:
            pulumi.runtime.set_mocks(self, project=project, stack=stack, preview=preview)
            values = {**(config or {}), **(secrets or {})}
            texts = {
                full(key): value if isinstance(value, str) else json.dumps(value)
                for key, value in values.items()
            }
            pulumi.runtime.set_all_config(texts, [full(key) for key in secrets or ()])
            results: list[pulumi.Output[Any]] = []

            def start() -> None:
                if callable(program):
                    results.append(pulumi.Output.from_input(program()))
                else:
                    runpy.run_path(str(program), run_name="__main__")

            await run_pulumi_func(start)
            return await results[0].future() if results else None

        self.resources.clear()
        return asyncio.run(main())


def rendered(spec: ClusterSpec | Mapping[str, Any], name: str = "ray") -> RenderedCluster:
    """What a spec renders to, without any program. `name` serves if the spec has none."""
    return RenderedCluster(render(spec, name).cr)


def plan(
    old: ClusterSpec | Mapping[str, Any], new: ClusterSpec | Mapping[str, Any], name: str = "ray"
) -> Plan:
    """What an update from one spec to another does, if the first runs as declared."""
    return plan_between(render(old, name), render(new, name), {})


def _with_integers(value: Any) -> Any:
    """Pulumi hands every number back as a float."""
    if isinstance(value, dict):
        return {key: _with_integers(inner) for key, inner in value.items()}
    if isinstance(value, list):
        return [_with_integers(inner) for inner in value]
    return int(value) if isinstance(value, float) and value.is_integer() else value
