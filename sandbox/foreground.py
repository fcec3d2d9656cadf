"""Commands that share the user's terminal, and so get the user's Ctrl-C."""

import os
import signal
import subprocess
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path


def run(argv: Sequence[str], cwd: Path, env: Mapping[str, str], *, disposable: bool) -> None:
    """Ctrl-C lets the command wind down as it sees fit; a disposable one is killed with all it started."""
    process = subprocess.Popen(argv, cwd=cwd, env=env)
    try:
        process.wait()
    except KeyboardInterrupt:
        if disposable and process.poll() is None:
            _kill_tree(process.pid)
        while process.poll() is None:
            with suppress(KeyboardInterrupt):  # Pulumi has a meaning of its own for the second one.
                process.wait()
        raise
    if process.returncode:
        raise subprocess.CalledProcessError(process.returncode, argv)


def _kill_tree(pid: int) -> None:
    """Pulumi gives each plugin a process group of its own, and a provider outlives a killed engine."""
    with suppress(ProcessLookupError):
        os.kill(pid, signal.SIGSTOP)  # so that it starts no child after we have looked
        for listing in Path(f"/proc/{pid}/task").glob("*/children"):
            with suppress(FileNotFoundError):
                for child in listing.read_text().split():
                    _kill_tree(int(child))
        os.kill(pid, signal.SIGKILL)
