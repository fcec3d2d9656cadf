"""What we show on a component's row, and the plan files for a pipeline."""

import contextlib
import json
import os
import re
import time
import traceback
from collections.abc import Sequence
from pathlib import Path
from typing import Literal

import pulumi

from ..faults import KubeRayError
from ..kinds.workload.masking import Mask
from ..plan import Plan, describe, markdown
from ..sensitive import redact, redact_all
from ..text import wrapped
from ..update.request import Member, Program
from . import sdk_compat

PLAN_DIR_VARIABLE = "PULUMI_KUBERAY_PLAN_DIR"
_ABOUT_THE_STASHES = (
    "Stash rows are steps, not Kubernetes objects: gate checks the update, and rollout waits for it."
)
_PULUMIS_INDENT = 4
_HINT_AFTER_SECONDS = 20
_SECONDS_BETWEEN_LINES = 0.5


class PulumiConsole:
    def __init__(self, program: Program, member: Member, key: str) -> None:
        self.urn = ""
        self._program, self._member, self._key = program, member, key
        self._plan: Plan | None = None
        self._has_failed = False

    def expect(self, plan: Plan) -> None:
        self._plan = plan

    def show(self, plan: Plan) -> None:
        self._plan = plan
        self.info(describe(plan))
        if plan.cluster == "create":
            self.info(_ABOUT_THE_STASHES)
        for warning in plan.warnings:
            self.warn(warning)

    def save(self, plan: Plan, refusals: Sequence[str] = ()) -> None:
        """Objects of one name get a file each, whether they differ in their kind or in their server."""
        me = self._member
        twins = [m for m in self._program.members if (m.kind, m.object_name) == (me.kind, me.object_name)]
        parts = [
            *([me.resource_name] if len(twins) > 1 else []),
            *([self._key] if self._key != "cluster" else []),
        ]
        _save_plan(plan, refusals, "".join(f".{part}" for part in parts))

    def info(self, message: str) -> None:
        self._log("INFO", self._program.spell(message))

    def warn(self, message: str) -> None:
        self._log("WARNING", self._program.spell(message))

    def status(self, line: str) -> None:
        sdk_compat.log("INFO", line, self.urn, ephemeral=True)

    def progress(self) -> "Progress":
        return Progress(self.urn)

    def fail(self, error: Exception, *, is_refusal: bool, is_untouched: bool = False) -> None:
        """Say once why the update ends. `is_refusal` says that it has not come past its write."""
        if self._has_failed or isinstance(error, pulumi.RunError):  # The program says that one itself.
            return
        self._has_failed = True
        is_ours = isinstance(error, KubeRayError)
        message = self._program.spell(str(error)) if is_ours else "".join(traceback.format_exception(error))
        if is_ours and is_untouched:
            message += "\nNothing was written."
        with contextlib.suppress(KubeRayError):
            self._log("ERROR", message)
            if is_refusal and self._plan:
                self.save(self._plan, [str(error)])

    def _log(self, severity: Literal["INFO", "WARNING", "ERROR"], message: str) -> None:
        """Secrets are masked first, since a new line inside one would hide it from Pulumi's own filter."""
        message = redact(Mask([*self._program.secrets, *sdk_compat.config_secrets()])(message))
        label = "" if severity == "INFO" else f"{severity.lower()}: "  # Pulumi puts it before the message.
        lines = wrapped(label + message, _terminal_columns() - _PULUMIS_INDENT)
        sdk_compat.log(severity, lines[len(label) :].lstrip(), self.urn)


def _terminal_columns() -> int:
    """Those of the terminal that Pulumi runs in, or 0 in a pipeline. Our own output is a pipe to Pulumi."""
    with contextlib.suppress(OSError), Path("/dev/tty").open("rb") as terminal:
        return os.get_terminal_size(terminal.fileno()).columns
    return 0


class Progress:
    """Shows a line on the component's row, from any thread, and stops the work once the engine has gone."""

    def __init__(self, urn: str) -> None:
        self._urn, self._shown = urn, ""
        self._started = self._shown_at = time.monotonic()

    def __call__(self, line: str) -> None:
        sdk_compat.require_engine()
        now = time.monotonic()
        if now - self._started > _HINT_AFTER_SECONDS:
            line += " (Ctrl-C twice stops waiting; the next up carries on)"
        if line != self._shown and now - self._shown_at >= _SECONDS_BETWEEN_LINES:
            self._shown, self._shown_at = line, now
            sdk_compat.log("INFO", line, self._urn, ephemeral=True)


def _save_plan(plan: Plan, refusals: Sequence[str], suffix: str) -> None:
    if not (folder := os.environ.get(PLAN_DIR_VARIABLE)):
        return
    stem = re.sub(r"[^\w.-]", "_", plan.name.replace("/", ".") + suffix)
    remarks = {"notes": list(plan.notes), "warnings": list(plan.warnings), "refusals": list(refusals)}
    texts = {
        "json": json.dumps({"name": plan.name, **plan.to_json(), **redact_all(remarks)}, indent=2) + "\n",
        "md": markdown(plan, refusals),
    }
    try:
        Path(folder).mkdir(parents=True, exist_ok=True)
        for extension, text in texts.items():
            Path(folder, f"{stem}.{extension}").write_text(text, encoding="utf-8")
    except OSError as error:
        raise KubeRayError(f"{PLAN_DIR_VARIABLE}: cannot write to {folder}: {error.strerror}") from None
