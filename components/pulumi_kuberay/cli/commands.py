"""What each command does. A docstring is the command's help."""

import json
import os
import sys
from argparse import Namespace
from collections.abc import Iterable
from dataclasses import replace
from typing import TYPE_CHECKING

from .. import files
from ..accelerators import catalog_table
from ..faults import NO_VALUE, Fault, KubeRayError, SpecError
from ..manifest import Rendered, render
from ..manifest.render import secret_ref
from ..manifest.stamps import digest
from ..plan import Policy, describe, plan_between
from ..spec import SecretRef
from ..spec.deferred import Deferred, missing_secret

if TYPE_CHECKING:
    from ..live.inspecting import Inspector

_CLEAR_SCREEN = "\x1b[H\x1b[2J"


def render_file(args: Namespace) -> int:
    """Print every Kubernetes object, as a YAML stream."""
    rendered, secrets = _load(args.file, args.key)
    problem = "is rendered as a reference to a Secret that only `pulumi up` makes"
    left_out = [Fault(each.path, NO_VALUE, problem, "use {secret, key} for plain YAML") for each in secrets]
    _warn([*rendered.warnings, *left_out], args.file)
    print(files.dump_all(rendered.objects), end="")
    return 0


def validate(args: Namespace) -> int:
    """Print every fault, each with its path."""
    status = 0
    for source in args.files:
        try:
            _warn(_load(source, args.key)[0].warnings, source)
            print(f"{_name(source)}: ok")
        except SpecError as error:
            report(error)
            status = 1
    return status


def diff(args: Namespace) -> int:
    """Print the plan from one file to another. It fails if update.allow forbids it."""
    old, _ = _load(args.old, args.key)
    # Two versions of one stack are often saved under other names, which is no rename of the cluster.
    new, _ = _load(args.new, args.key, default_name=None if old.spec.name else old.cr["metadata"]["name"])
    plan = plan_between(old, new, os.environ)
    _warn([*new.warnings, *plan.warnings], args.new)
    print(json.dumps(plan.to_json(), indent=2) if args.json else describe(plan))
    if refused := plan.refusal(Policy.of(new.spec, os.environ)):
        raise KubeRayError(refused)
    return 0


def import_manifest(args: Namespace) -> int:
    """Print a stack file for a RayCluster manifest, or for a live RayCluster."""
    from ..manifest.importing import import_cluster

    source = args.file or "/".join(filter(None, reversed(args.live)))
    try:
        imported = (
            _inspector(args, *args.live).imported()
            if args.live
            else import_cluster(files.read_documents(args.file), name=args.name)
        )
    except SpecError as error:
        raise _in_file(error, source) from None
    _warn(imported.notes, source)
    print(files.dump({"config": {args.key: imported.config}}), end="")
    return 0


def status(args: Namespace) -> int:
    """Print a live cluster's groups, slices and hosts: ready, pending, stale or orphaned."""
    inspector = _inspector(args, *args.cluster)
    if not args.watch:
        print(json.dumps(inspector.status().to_json(), indent=2) if args.json else inspector.status())
        return 0
    for each in inspector.statuses():
        text = json.dumps(each.to_json()) if args.json else f"{_CLEAR_SCREEN * sys.stdout.isatty()}{each}\n"
        print(text, flush=True)
    return 0


def accelerators(_: Namespace) -> int:
    """Print the catalog of accelerators."""
    print(catalog_table().rstrip())
    return 0


def schema(_: Namespace) -> int:
    """Print the JSON Schema of a stack file."""
    from ..spec.schema import stack_schema

    print(json.dumps(stack_schema(), indent=2))
    return 0


def report(error: KubeRayError) -> None:
    for line in error.faults if isinstance(error, SpecError) else [error]:
        print(f"error: {line}", file=sys.stderr)


def _warn(warnings: Iterable[object], source: str) -> None:
    for warning in dict.fromkeys(map(str, warnings)):
        print(f"warning: {_name(source)}: {warning}", file=sys.stderr)


def _load(source: str, key: str, default_name: str | None = None) -> tuple[Rendered, list[Deferred]]:
    """Render a file. Also returns its config secrets, whose values only Pulumi can decrypt."""
    secrets: list[Deferred] = []
    try:
        stack = files.read_stack(source, key)
        name = default_name or stack.default_name

        def supply(deferred: Deferred) -> SecretRef:
            secrets.append(deferred)
            ciphertext = (stack.config or {}).get(config_key := deferred.value.config_secret)
            return secret_ref(str(stack.cluster.get("name") or name), digest([config_key, ciphertext]))

        cluster = ({"namespace": stack.namespace} if stack.namespace else {}) | dict(stack.cluster)
        rendered = render(cluster, name, supply)
    except SpecError as error:
        raise _in_file(error, source) from None
    # Only a warning: an environment or the command line may supply what the file does not.
    unset = [
        missing_secret(s)
        for s in secrets
        if stack.config is not None and s.value.config_secret not in stack.config
    ]
    return replace(rendered, warnings=[*rendered.warnings, *unset]), secrets


def _inspector(args: Namespace, name: str, namespace: str | None) -> "Inspector":
    from ..live.inspecting import Inspector  # Late, so that the offline commands load no Kubernetes client.

    return Inspector(name, namespace, args.kubeconfig, args.context)


def _in_file(error: SpecError, source: str) -> SpecError:
    return SpecError(
        replace(fault, path=": ".join(filter(None, (_name(source), fault.path)))) for fault in error.faults
    )


def _name(source: str) -> str:
    return "<stdin>" if source == "-" else source
