"""What each command does. A docstring is the command's help."""

import json
from argparse import Namespace
from collections.abc import Sequence
from pathlib import Path

from .. import files
from ..accelerators import catalog_table
from ..faults import NO_VALUE, Fault, SpecError, as_text
from ..files import FileFault
from ..files.config import Project
from ..kinds.registry import AnyRendered
from ..objects import Json
from .loading import guessed_name, read_checked, render_stack
from .messages import describe_fault, file_name, reading, say, warn


def render_file(args: Namespace) -> int:
    """Print every Kubernetes object, as a YAML stream."""
    stacks = _read(args.file, args.key)
    if args.resolved:
        # Before it is checked, since a merge that went wrong is what one most wants to see.
        print(files.dump_all(file.cluster for file in stacks), end="")
        for file in stacks:
            warn(_render(file, args.file).warnings, args.file)
        return 0
    objects: list[Json] = []
    for file in stacks:
        with reading(args.file):
            rendered, secrets = render_stack(file)
        problem, fix = (
            "is rendered as a reference to a Secret that only `pulumi up` makes",
            "use {secret, key}",
        )
        left_out = [Fault(each.path, NO_VALUE, problem, f"{fix} for plain YAML") for each in secrets]
        warn([*rendered.warnings, *guessed_name(file), *left_out], args.file)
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
            warn(warnings, source)
            for fault in faults:
                say(f"error: {describe_fault(fault, source)}")
            if not faults:
                print(f"{file_name(source)}: ok")
    if args.json:
        print(json.dumps(found, indent=2))
    return 1 if found["faults"] else 0


def import_manifest(args: Namespace) -> int:
    """Print a stack file for a RayCluster, RayJob or RayService, from its manifest or live."""
    from ..kinds.importer import ImportedWorkload, import_any

    source = "/".join(filter(None, reversed(args.live))) if args.live else args.file
    with reading(source):
        if args.live:
            from ..kinds.status import inspect  # Late, so that no offline command loads the client.

            name, namespace = args.live
            imported = inspect(name, namespace, args.kubeconfig, args.context, args.kind).imported()
        else:
            imported = import_any(files.read_documents(args.file), args.name, args.kind)
    key = args.key or _own_key(imported.kind.key if isinstance(imported, ImportedWorkload) else "cluster")
    warn(imported.notes, source)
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


def _check(source: str, key: str | None) -> tuple[Sequence[Fault], Sequence[Fault]]:
    """A file's faults and its warnings."""
    try:
        stacks = read_checked(source, key)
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


def _read(source: str, key: str | None) -> list[files.StackFile]:
    with reading(source):
        return read_checked(source, key)


def _render(file: files.StackFile, source: str) -> AnyRendered:
    with reading(source):
        return render_stack(file)[0]


def _to_json(fault: Fault, source: str) -> dict[str, object]:
    located = FileFault.of(fault)
    return {
        "source": file_name(source),
        "file": file_name(located.file or source),
        "line": located.line,
        "layer": located.layer or None,
        "path": as_text(fault.path),
        "message": fault.message,
    }
