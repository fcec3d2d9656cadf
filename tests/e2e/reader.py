"""Follows a page of the manual, as its reader does."""

import re
import subprocess
import tempfile
from pathlib import Path

from tests.support.docs import CHECKOUT

_STEP = re.compile(r"^```sh\n(.*?)^```\n(?:\n```text\n(.*?)^```)?", re.MULTILINE | re.DOTALL)
_FAILS = re.compile(r"^(.*\S) +# fails$", re.MULTILINE)


def steps(page):
    """Each block of commands, with the text that the page shows right after it."""
    return _STEP.findall((CHECKOUT / page).read_text())


def follow(some_steps, cwd, env):
    """Run the steps in one shell. A command fails if its line says so, and a step prints what it shows."""
    with tempfile.TemporaryDirectory() as folder:
        logs = [Path(folder, str(place)) for place in range(len(some_steps))]
        script = "".join(
            f"{{\n{_FAILS.sub(_expecting_failure, commands)}}} > {log} 2>&1\n"
            for (commands, _), log in zip(some_steps, logs, strict=True)
        )
        status = subprocess.run(["bash", "-ec", script], cwd=cwd, env=env, check=False).returncode
        printed = [log.read_text() for log in logs if log.exists()]
    for (commands, _), output in zip(some_steps, printed, strict=False):
        print(f"$ {commands}{output}")
    assert status == 0, printed[-1]
    for (_, shown), output in zip(some_steps, printed, strict=True):
        for line in shown.splitlines():
            pattern = ".*".join(map(re.escape, " ".join(line.split()).split("...")))
            assert re.search(pattern, re.sub(" +", " ", output)), f"{line!r} is not in:\n{output}"


def _expecting_failure(match):
    return f"if {match[1]}; then exit 1; fi"
