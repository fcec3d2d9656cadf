"""What we show on a component's row, and the plan files for a pipeline."""

import contextlib
import json
import os
import re
import time
import traceback
from collections.abc import Sequence
from pathlib import Path

import pulumi

from ..faults import KubeRayError
from ..plan import Plan, describe, markdown
from ..sensitive import redact_all
from ..update.request import Member, Program
from . import sdk_compat

PLAN_DIR_VARIABLE = "PULUMI_KUBERAY_PLAN_DIR"
_ABOUT_THE_STASHES = (
    "The Stash rows are steps, not Kubernetes objects: gate checks the update, and rollout waits for it."
)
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
        sdk_compat.log("INFO", self._program.spell(message), self.urn)

    def warn(self, message: str) -> None:
        sdk_compat.log("WARNING", self._program.spell(message), self.urn)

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
            message += "\nNothing was written." if "\n" in message else ". Nothing was written"
        with contextlib.suppress(KubeRayError):
            sdk_compat.log("ERROR", message, self.urn)
            if is_refusal and self._plan:
                self.save(self._plan, [str(error)])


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
