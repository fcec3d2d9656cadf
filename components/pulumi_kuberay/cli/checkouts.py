"""Compares every stack of two checkouts, for one comment on a pull request."""

import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from textwrap import indent
from typing import Literal

from ..faults import Fault, KubeRayError, SpecError, as_text
from ..files.stack import declares_any, read_stack_config, read_stacks, stack_name
from ..kinds.registry import AnyRendered
from ..objects import Json
from ..plan import describe
from ..plan.text import code_block
from ..text import count, some
from .comparison import Comparison, compare, rendered_kinds
from .loading import refuse_misspelt_keys

NOT_SEEN = (
    "`diff` reads stack and project files alone. It cannot see a program's `overrides` or the specs in its "
    "code, an environment's keys, or the live pods; `pulumi preview` sees them all."
)
_LEFT_RUNNING = "Removing a stack's file deletes nothing. Run `pulumi destroy` before you merge this."
_NOT_SOURCE = ("node_modules", "site-packages", "__pycache__")
# GitHub takes 65,536 characters.
_LONGEST_COMMENT = 60_000
_MOST_NAMES = 20

Status = Literal["added", "changed", "removed", "unchanged", "unreadable"]


@dataclass(frozen=True)
class StackChange:
    file: str
    """Its path within the checkouts."""
    status: Status
    comparison: Comparison = field(default_factory=Comparison)
    faults: Sequence[str] = ()
    notes: Sequence[str] = ()

    @property
    def failures(self) -> list[str]:
        return [*self.faults, *self.comparison.refusals.values()]

    @property
    def verdict(self) -> str:
        return "invalid" if self.faults else "refused" if self.failures else self.status

    @property
    def details(self) -> str:
        plans = [plan for plan in self.comparison.plans.values() if plan.cluster != "same"]
        lines = [*map(describe, plans), *self.notes, *(f"error: {each}" for each in self.faults)]
        lines += (f"warning: {each}" for plan in plans for each in plan.warnings)
        return "\n".join([*lines, *(f"refused: {each}" for each in self.comparison.refusals.values())])

    def to_json(self) -> Json:
        return {
            "file": self.file,
            "status": self.status,
            "plans": {kind: plan.to_json() for kind, plan in self.comparison.plans.items()},
            "refusals": list(self.comparison.refusals.values()),
            "faults": list(self.faults),
            "notes": list(self.notes),
        }


@dataclass(frozen=True)
class Report:
    stacks: Sequence[StackChange]

    @property
    def changed(self) -> list[StackChange]:
        """Those that fail come first."""
        found = [each for each in self.stacks if each.status not in ("unchanged", "unreadable")]
        return sorted(found, key=lambda each: not each.failures)

    @property
    def headline(self) -> str:
        verdicts = [each.verdict for each in self.stacks]
        order = ("invalid", "refused", "changed", "added", "removed", "unchanged", "unreadable")
        parts = [f"{verdicts.count(verdict)} {verdict}" for verdict in order if verdict in verdicts]
        return f"{count(len(self.stacks), 'stack')}: {', '.join(parts)}"

    @property
    def not_seen(self) -> list[str]:
        unreadable = [f"`{_plain(each.file)}`" for each in self.stacks if each.status == "unreadable"]
        if not unreadable:
            return [NOT_SEEN]
        return [
            f"Not compared, since both sides have the same faults: {some(unreadable, _MOST_NAMES)}.",
            NOT_SEEN,
        ]

    def __str__(self) -> str:
        sections = (
            f"{as_text(each.file)}: {each.verdict}\n{indent(each.details, '  ')}" for each in self.changed
        )
        return "\n\n".join([self.headline, *sections, *self.not_seen])

    def markdown(self) -> str:
        sections, room, left_out = [f"## {self.headline}"], _LONGEST_COMMENT, []
        for each in self.changed:
            verdict = f"**{each.verdict}**" if each.failures else each.verdict
            section = f"### `{_plain(each.file)}`: {verdict}\n\n{code_block(each.details)}"
            if len(section) > room:
                left_out.append(f"`{_plain(each.file)}` ({verdict})")
            else:
                sections.append(section)
                room -= len(section) + 2
        if left_out:
            sections.append(f"Too long for a comment: {some(left_out, _MOST_NAMES)}. Run `diff` to see them.")
        return "\n\n".join([*sections, *self.not_seen])

    def to_json(self) -> Json:
        return {"stacks": [each.to_json() for each in self.stacks], "not_seen": self.not_seen}


def compare_checkouts(old: Path, new: Path, key: str | None) -> Report:
    """A stack is known by the path of its file. One checkout may lie within the other."""
    olds, news = set(_stack_files(old, without=new)), set(_stack_files(new, without=old))
    found = (
        _compare_stack(file, old / file if file in olds else None, new / file if file in news else None, key)
        for file in sorted(olds | news)
    )
    if stacks := [each for each in found if each]:
        return Report(stacks)
    what = f"the key {key}" if key else "a cluster, a job or a service"
    raise KubeRayError(f"no Pulumi.STACK.yaml in {old} or {new} has {what}; check the folders, and --key")


def _compare_stack(file: str, old: Path | None, new: Path | None, key: str | None) -> StackChange | None:
    """None if neither version has anything of ours."""
    (before, old_faults), (after, faults) = _load(old, key, is_new=False), _load(new, key, is_new=True)
    if not (before or old_faults or after or faults):
        return None
    if not new:
        return StackChange(file, "removed", notes=[_LEFT_RUNNING])
    status: Status = "changed" if old else "added"
    if faults:
        is_as_before = [each.message for each in faults] == [each.message for each in old_faults]
        lines = [str(each) for each in faults]
        return (
            StackChange(file, "unreadable", notes=lines)
            if is_as_before
            else StackChange(file, status, faults=lines)
        )
    if old_faults:
        return StackChange(
            file, status, notes=[f"There is no plan, since the old version has a fault: {old_faults[0]}"]
        )
    comparison = compare(before, after, os.environ)
    if all(plan.cluster == "same" for plan in comparison.plans.values()):
        status = "unchanged"
    return StackChange(file, status, comparison)


def _load(
    path: Path | None, key: str | None, *, is_new: bool
) -> tuple[dict[str, AnyRendered], Sequence[Fault]]:
    if path is None:
        return {}, ()
    try:
        config = read_stack_config(str(path))
        if is_new and not key:
            refuse_misspelt_keys(config)
        return rendered_kinds(read_stacks(str(path), key) if declares_any(config, key) else []), ()
    except SpecError as error:
        return {}, error.faults


def _stack_files(checkout: Path, without: Path) -> Iterator[str]:
    other = without.resolve()
    for folder, subfolders, names in os.walk(checkout):
        subfolders[:] = [
            name
            for name in subfolders
            if not name.startswith(".") and name not in _NOT_SOURCE and Path(folder, name).resolve() != other
        ]
        for name in names:
            # Pulumi.STACK.deploy.yaml holds the settings of Pulumi Deployments.
            if (stack := stack_name(name)) and not stack.endswith(".deploy"):
                yield Path(folder, name).relative_to(checkout).as_posix()


def _plain(file: str) -> str:
    """A file's name is anyone's text, and must not be Markdown."""
    return re.sub(r"[^\w/.-]", "?", file)
