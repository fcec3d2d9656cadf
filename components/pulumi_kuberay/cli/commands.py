"""What each command does. A docstring is the command's help."""

import json
import os
import sys
from argparse import Namespace
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from .. import files
from ..accelerators import catalog_table
from ..faults import NO_VALUE, Fault, KubeRayError, SpecError
from ..files import FileFault
from ..files.config import Project
from ..kinds.offline import plan_and_refusal
from ..kinds.registry import AnyRendered
from ..objects import Json
from ..plan import Plan, describe, markdown
from .loading import as_one_stack, guessed_name, render_stack


def render_file(args: Namespace) -> int:
    """Print every Kubernetes object, as a YAML stream."""
    stacks = _read(args.file, args.key)
    if args.resolved:
        # Before it is checked, since a merge that went wrong is what one most wants to see.
        print(files.dump_all(file.cluster for file in stacks), end="")
        for file in stacks:
            _warn(_render(file, args.file).warnings, args.file)
        return 0
    objects: list[Json] = []
    for file in stacks:
        with _reading(args.file):
            rendered, secrets = render_stack(file)
        problem, fix = (
            "is rendered as a reference to a Secret that only `pulumi up` makes",
            "use {secret, key}",
        )
        left_out = [Fault(each.path, NO_VALUE, problem, f"{fix} for plain YAML") for each in secrets]
        _warn([*rendered.warnings, *guessed_name(file), *left_out], args.file)
        objects += [each for each in rendered.objects if each not in objects]  # They may share a namespace.
    print(files.dump_all(objects), end="")
    return 0


def validate(args: Namespace) -> int:
    """Print every fault, each with its path, file and line."""
    found: dict[str, list[dict[str, object]]] = {"faults": [], "warnings": []}
    for source in args.files:
        faults, warnings = _check(source, args.key)
        found["faults"] += (_to_json(fault, source) for fault in faults)
        found["warnings"] += (_to_json(warning, source) for warning in warnings)
        if not args.json:
            _warn(warnings, source)
            for fault in faults:
                print(f"error: {_describe(fault, source)}", file=sys.stderr)
            if not faults:
                print(f"{_name(source)}: ok")
    if args.json:
        print(json.dumps(found, indent=2))
    return 1 if found["faults"] else 0


def diff(args: Namespace) -> int:
    """Print the plan from one file to another. It fails if update.allow forbids it."""
    olds, news = _read(args.old, args.key), _read(args.new, args.key)
    before, after = ({file.kind: file for file in side} for side in (olds, news))
    plans: dict[str, tuple[Plan, list[str]]] = {}
    for kind in after | before:
        old, new = before.get(kind), after.get(kind)
        if old and new:
            old, new = as_one_stack(old, new)
        was, now = (
            _render(file, source) if file else None for file, source in ((old, args.old), (new, args.new))
        )
        plan, refused = plan_and_refusal(was, now, os.environ)
        _warn([*(now.warnings if now else ()), *plan.warnings], args.new)
        plans[kind] = plan, [refused] if refused else []
    if args.json:
        by_kind = {kind: plan.to_json() for kind, (plan, _) in plans.items()}
        print(json.dumps(by_kind if len(plans) > 1 else by_kind.popitem()[1], indent=2))
    elif args.markdown:
        print("\n".join(markdown(*each) for each in plans.values()), end="")
    else:
        print("\n".join(describe(plan) for plan, _ in plans.values()))
    if refusals := [refusal for _, own in plans.values() for refusal in own]:
        raise KubeRayError("\nerror: ".join(refusals))
    return 0


def import_manifest(args: Namespace) -> int:
    """Print a stack file for a RayCluster, RayJob or RayService, from its manifest or live."""
    from ..kinds.importer import ImportedWorkload, import_any

    source = "/".join(filter(None, reversed(args.live))) if args.live else args.file
    with _reading(source):
        if args.live:
            from ..kinds.status import inspect  # Late, so that no offline command loads the client.

            name, namespace = args.live
            imported = inspect(name, namespace, args.kubeconfig, args.context, args.kind).imported()
        else:
            imported = import_any(files.read_documents(args.file), args.name, args.kind)
    key = args.key or _own_key(imported.kind.key if isinstance(imported, ImportedWorkload) else "cluster")
    _warn(imported.notes, source)
    print(files.dump({"config": {key: imported.config}}), end="")
    return 0


def accelerators(_: Namespace) -> int:
    """Print the catalog of accelerators."""
    print(catalog_table().rstrip())
    return 0


def schema(_: Namespace) -> int:
    """Print the JSON Schema of a stack file."""
    from ..kinds.schema import stack_schema

    print(json.dumps(stack_schema(), indent=2))
    return 0


def report(error: KubeRayError) -> None:
    for line in error.faults if isinstance(error, SpecError) else [error]:
        print(f"error: {line}", file=sys.stderr)


def _check(source: str, key: str | None) -> tuple[Sequence[Fault], Sequence[Fault]]:
    """A file's faults and its warnings."""
    try:
        stacks = files.read_stacks(source, key)
    except SpecError as error:
        return error.faults, ()
    faults: list[Fault] = []
    warnings: dict[str, Fault] = {}
    for file in stacks:
        try:
            warnings |= {str(warning): warning for warning in render_stack(file)[0].warnings}
        except SpecError as error:
            faults += error.faults
    return faults, list(warnings.values())


def _own_key(name: str) -> str:
    """Where `from_config` looks in the project that the current folder belongs to."""
    project = Project.find(Path())
    return f"{(project and project.name) or 'kuberay'}:{name}"


def _warn(warnings: Iterable[Fault | str], source: str) -> None:
    for warning in dict.fromkeys(_describe(each, source) for each in warnings):
        print(f"warning: {warning}", file=sys.stderr)


def _read(source: str, key: str | None) -> list[files.StackFile]:
    with _reading(source):
        return files.read_stacks(source, key)


def _render(file: files.StackFile, source: str) -> AnyRendered:
    with _reading(source):
        return render_stack(file)[0]


@contextmanager
def _reading(source: str) -> Iterator[None]:
    """Puts the file's name before each fault."""
    try:
        yield
    except SpecError as error:
        raise KubeRayError("\nerror: ".join(_describe(fault, source) for fault in error.faults)) from None


def _describe(fault: Fault | str, source: str) -> str:
    """The line starts with the file that was given. It names another only if the fault is in that one."""
    if isinstance(fault, FileFault) and fault.file == source:
        fault = replace(fault, file="")
    return f"{_name(source)}: {fault}"


def _to_json(fault: Fault, source: str) -> dict[str, object]:
    located = FileFault.of(fault)
    return {
        "source": _name(source),
        "file": _name(located.file or source),
        "line": located.line,
        "layer": located.layer or None,
        "path": fault.path,
        "message": fault.message,
    }


def _name(source: str) -> str:
    return "<stdin>" if source == "-" else source or '""'
