"""Renders a stack file as the program would, with stand-ins for what only Pulumi knows."""

from collections.abc import Iterator
from dataclasses import replace

from ..faults import NO_VALUE, Fault, SpecError, first_faults
from ..files import FileFault, StackFile, read_stacks
from ..files.config import StackConfig
from ..kinds.config_keys import misspelt_keys
from ..kinds.registry import BY_KEY, AnyRendered
from ..manifest.render import secret_ref
from ..manifest.revision import digest
from ..objects import dig
from ..spec import SecretRef
from ..spec.deferred import Deferred, missing_secret


def read_checked(source: str, key: str | None) -> list[StackFile]:
    """As `read_stacks`. Unless `key` says what the program reads, a near miss of a usual key is refused."""
    stacks = read_stacks(source, key)
    if key is None and stacks[0].config:
        refuse_misspelt_keys(stacks[0].config)
    return stacks


def refuse_misspelt_keys(config: StackConfig) -> None:
    if found := misspelt_keys(config):
        raise SpecError(each.fault(f"pass --key {each.key} if your program reads it") for each in found)


def render_stack(file: StackFile) -> tuple[AnyRendered, list[Deferred]]:
    """Also returns the config secrets, whose values only Pulumi can decrypt."""
    config, render = file.config or StackConfig(), BY_KEY[file.kind].render
    secrets: list[Deferred] = []

    def supply(deferred: Deferred) -> SecretRef:
        secrets.append(deferred)
        key = deferred.value.config_secret
        entry = config.get(key)
        name = str(file.cluster.get("name") or file.default_name)
        return secret_ref(name, digest([config.short_key(key), entry.text if entry else None]))

    places = (file.cluster, file.cluster.get("cluster"), file.cluster.get("on_cluster"))
    inherited = {} if any(dig(each, "namespace") for each in places) else {"namespace": file.namespace}
    try:
        rendered = render({**file.cluster, **inherited}, file.default_name, supply)
        if inherited and rendered.spec.create_namespace:
            # The program refuses to make the provider's namespace.
            render(file.cluster, file.default_name, None)
    except SpecError as error:
        raise SpecError(file.merged.locate(_explain_name(fault, file)) for fault in error.faults) from None
    # Only a warning: an environment or the command line may supply what the file does not.
    unset = [
        missing_secret(each) for each in secrets if file.config and not config.get(each.value.config_secret)
    ]
    warnings = [*_foreign_key(file), *map(file.merged.locate, first_faults([*rendered.warnings, *unset]))]
    return replace(rendered, warnings=warnings), secrets


def as_one_stack(old: StackFile, new: StackFile) -> tuple[StackFile, StackFile]:
    """Two versions of a stack are often saved under other file names, which is no rename of the cluster."""
    unnamed_first = sorted((old, new), key=lambda file: bool(file.cluster.get("name")))
    stack = next((file.stack for file in unnamed_first if file.stack), None)
    return replace(old, stack=stack), replace(new, stack=stack)


def guessed_name(file: StackFile) -> list[Fault]:
    """A warning if the file has no `name`: the program then takes its resource's, which no file shows."""
    if file.cluster.get("name"):
        return []
    problem = f"is not set, so {file.default_name} is assumed"
    return [
        Fault(
            "name", NO_VALUE, problem, f"set it to the {BY_KEY[file.kind].name}'s name before you apply this"
        )
    ]


def _foreign_key(file: StackFile) -> Iterator[Fault]:
    if (entry := file.foreign_key) and file.config:
        project = file.config.project
        problem = f"{entry.key} is not a key of the project {project}, so from_config will not find it"
        fix = f"rename it to {project}:{entry.name}, or give the full key both there and to --key"
        yield FileFault("", NO_VALUE, problem, fix, warning=True, file=entry.file, line=entry.node.line)


def _explain_name(fault: Fault, file: StackFile) -> Fault:
    if fault.path != "name" or "name" in file.cluster or fault.value != file.stack:
        return fault
    problem = f"is the stack's name, from the file's name, and {fault.problem}"
    return replace(fault, problem=problem, fix=f"add `name`, and {fault.fix}")
