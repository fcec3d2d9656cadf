"""How the sandbox fails."""

from pathlib import Path


class SandboxError(Exception):
    """A failure whose message is meant for the user."""


def log_tail(log: Path, lines: int = 15) -> str:
    """The end of a log, to append to an error message."""
    tail = log.read_text(errors="replace").splitlines()[-lines:]
    return "\n".join([f"The end of {log}:", *(f"  {line[:400]}" for line in tail)])
