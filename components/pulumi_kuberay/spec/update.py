"""The `update` key of the cluster and of each group."""

import re
from collections.abc import Sequence
from typing import TYPE_CHECKING, Annotated, Literal, Unpack

from pydantic import Field, PlainValidator

from .base import Model, refuse
from .values import PositiveCount, read_text

if TYPE_CHECKING:
    from .. import keywords

Strategy = Literal["rolling", "recreate", "manual"]
WhenBusy = Literal["proceed", "wait", "refuse"]


def _read_slices(value: object) -> int | str:
    match = re.fullmatch(r"(0|[1-9]\d{0,8})(%?)", str(value))
    if not match or (match[2] and int(match[1]) > 100):
        refuse(value, "is not a number of slices", "give a whole number, or a percentage up to 100%")
    return match[0] if match[2] and int(match[1]) else int(match[1])


def _read_allow(value: object) -> str | tuple[str, ...]:
    if isinstance(value, list | tuple):
        return tuple(map(read_text, value))
    if value not in ("workers", "all", "none"):
        refuse(value, "is not a permission", "use workers, all, none, or a list of names such as [head, gpu]")
    return str(value)


_Written = int | Annotated[str, Field(pattern=r"^(0|[1-9]\d*)%?$")]
SliceCount = Annotated[int | str, PlainValidator(_read_slices, json_schema_input_type=_Written)]
_Allow = Literal["workers", "all", "none"] | Sequence[str]
Allow = Annotated[_Allow, PlainValidator(_read_allow, json_schema_input_type=_Allow)]


class GroupUpdate(Model):
    """How one group takes a change."""

    strategy: Strategy | None = Field(default=None, description="Default: the cluster's.")
    max_unavailable: SliceCount | None = Field(default=None, description="Default: the cluster's.")
    max_surge: SliceCount | None = Field(default=None, description="Default: the cluster's.")
    when_busy: WhenBusy | None = Field(default=None, description="Default: the cluster's.")
    busy_timeout_seconds: PositiveCount | None = Field(default=None, description="Default: the cluster's.")
    drain_seconds: PositiveCount | None = Field(default=None, description="Default: the cluster's.")

    if TYPE_CHECKING:

        def __init__(self, **keys: Unpack[keywords.GroupUpdateKeys]) -> None: ...


class Update(Model):
    """How running pods take a change, and which of them may be stopped for it."""

    strategy: Strategy = Field(
        default="rolling",
        description="`rolling`, `recreate` (a changed group all at once) or `manual` (report only).",
    )
    max_unavailable: SliceCount = Field(
        default=1,
        description="Slices of a group down at once: a number, or a percentage, rounded down. "
        "Without `max_surge` it is at least 1, and with it the default is 0.",
    )
    max_surge: SliceCount = Field(
        default=0,
        description="Extra slices that start before stale ones go: a number, or a percentage, rounded up.",
    )
    allow: Allow = Field(
        default="workers",
        description="Whose running pods an update may stop: `workers`, `all`, `none`, or names.",
    )
    when_busy: WhenBusy = Field(
        default="refuse",
        description="What to do about a slice that has work on it: `refuse`, `wait` or `proceed`. "
        "By default, work that `drain_seconds` lets finish does not count.",
    )
    busy_timeout_seconds: PositiveCount = Field(
        default=3600, description="How long `wait` waits for a slice. Then `up` fails, and the slice runs on."
    )
    drain_seconds: PositiveCount | None = Field(
        default=None, description="How long the work on a stopping worker gets to finish. Needs Ray 2.57."
    )

    if TYPE_CHECKING:

        def __init__(self, **keys: Unpack[keywords.UpdateKeys]) -> None: ...

    def surge_of(self, slices: int) -> int:
        """`max_surge` for a group of that size. A percentage is rounded up, as a Deployment's is."""
        limit = self.max_surge
        return limit if isinstance(limit, int) else -(-slices * int(limit[:-1]) // 100)
