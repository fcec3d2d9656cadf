"""Reads a stack's state through the engine."""

import time
from collections.abc import Sequence
from functools import cache
from weakref import WeakKeyDictionary

import pulumi

from ..faults import KubeRayError
from ..update.request import Program
from ..update.state import Resources, components_in, name_of, name_under_alias
from . import sdk_compat

# The engine writes a self-managed backend's state in place, so a read can find half of it.
_PAUSES_BETWEEN_READS = (0.1, 0.2, 0.5, 1, 2, 4)

# One process can run many programs: the Automation API's, or tests on mocks.
_programs: WeakKeyDictionary[pulumi.Resource, Program] = WeakKeyDictionary()


def this_program() -> Program:
    if (root := pulumi.runtime.get_root_resource()) is None:
        return _served_program()
    return _programs.setdefault(root, Program(read_state, is_inline=sdk_compat.is_inline_program()))


@cache
def _served_program() -> Program:
    """A provider has no root resource, and its process serves one run of one program."""
    return Program(read_state, is_served=True)


def read_state(stack: str | None) -> Resources:
    """`stack` is `project/stack`, or None for this one. This loads and decrypts all of its state."""
    own = pulumi.get_project()
    project, _, name = (stack or f"{own}/{pulumi.get_stack()}").partition("/")
    # A self-managed backend has one organization, and its older layout takes no qualified name.
    if project != own or pulumi.get_organization() != "organization":
        name = f"{pulumi.get_organization()}/{project}/{name}"
    pauses = iter(_PAUSES_BETWEEN_READS)
    while True:
        try:
            return sdk_compat.stack_outputs(name)
        except KubeRayError as error:
            if "unknown stack" in str(error) or (pause := next(pauses, None)) is None:
                raise KubeRayError(
                    f"the state of the stack {name} cannot be read, "
                    "so it is not known what this update would "
                    f"delete: {error}. Run it again"
                ) from None
            time.sleep(pause)


def kept_name(kind: str, resource_name: str, aliases: Sequence[object]) -> str | None:
    """The name of an object that was named after its resource, before that got a new name and an alias."""
    names = {
        name_of(each) if isinstance(each, str) else each.name
        for each in aliases
        if isinstance(each, str | pulumi.Alias)
    }
    former = {name for name in names if isinstance(name, str)} - {resource_name}
    if not (former and sdk_compat.has_engine()):
        return None
    try:
        return name_under_alias(components_in(this_program().state, kind), resource_name, former)
    except KubeRayError:
        return None  # The gate refuses for it.
