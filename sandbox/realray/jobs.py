"""Ray's Jobs API, reached as a user would reach it: with nothing but a stack's outputs."""

import base64
import os
import subprocess
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from sandbox.box import Sandbox
from sandbox.errors import SandboxError

TIMEOUT_SECONDS = 300


class Jobs:
    def __init__(self, box: Sandbox, outputs: Mapping[str, Any]) -> None:
        self._box = box
        self.address: str = outputs["dashboard_address"]
        self.token: str | None = None
        if name := outputs.get("auth_secret_name"):
            secret = box.api.get(f"/api/v1/namespaces/{outputs['namespace']}/secrets/{name}")
            self.token = base64.b64decode(secret["data"]["auth_token"]).decode()

    def ray_job(self, verb: str, *args: str | Path) -> str:
        """Run `ray job VERB` and return what it printed."""
        env = {name: value for name, value in os.environ.items() if not name.startswith("RAY_")}
        env["RAY_AUTH_MODE"] = "token" if self.token else "disabled"
        if self.token:
            env["RAY_AUTH_TOKEN"] = self.token
        argv = self._box.command([self._box.ray_bin / "ray", "job", verb, "--address", self.address, *args])
        try:
            result = subprocess.run(argv, env=env, capture_output=True, text=True, timeout=TIMEOUT_SECONDS)
        except subprocess.TimeoutExpired as late:
            said = (late.stdout or b"").decode(errors="replace")
            raise SandboxError(f"`ray job {verb}` took over {TIMEOUT_SECONDS} s.\n{said}") from None
        if result.returncode:
            raise SandboxError(f"`ray job {verb}` failed.\n{result.stdout}{result.stderr}")
        return result.stdout

    def run(self, script: Path, *args: str) -> str:
        """Submit a script with its folder, wait for it to succeed, and return its log."""
        return self.ray_job("submit", "--working-dir", script.parent, "--", "python", script.name, *args)
