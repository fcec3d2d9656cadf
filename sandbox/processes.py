"""Background processes that outlive the command that started them."""

import os
import signal
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from sandbox.errors import SandboxError, log_tail

POLL_SECONDS = 0.05
START_TIMEOUT_SECONDS = 180


def identity(pid: int) -> str | None:
    """What tells a live process from any other that has had its id: the boot, and its start time."""
    try:
        fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    except OSError:
        return None
    state, threads, started = fields[0], fields[17], fields[19]
    if state == "Z" and threads == "1":
        return None
    return f"{Path('/proc/sys/kernel/random/boot_id').read_text().strip()}/{started}"


@dataclass(frozen=True)
class Daemon:
    """A process known by its record on disk, so that any later command can find it."""

    record: Path
    log: Path

    @property
    def pid(self) -> int | None:
        """The process's id, as long as that id is still the process that we started."""
        try:
            pid, expected = self.record.read_text().split()
        except (FileNotFoundError, ValueError):
            return None
        return int(pid) if identity(int(pid)) == expected else None

    def start(self, argv: Sequence[str | Path], env: Mapping[str, str]) -> None:
        for path in (self.record, self.log):
            path.parent.mkdir(parents=True, exist_ok=True)
        if self.log.exists():
            self.log.replace(self.log.with_suffix(".previous.log"))
        streams = [
            (os.POSIX_SPAWN_OPEN, 0, os.devnull, os.O_RDONLY, 0),
            (os.POSIX_SPAWN_OPEN, 1, str(self.log), os.O_WRONLY | os.O_CREAT | os.O_APPEND, 0o600),
            (os.POSIX_SPAWN_DUP2, 1, 2),
        ]
        pid = os.posix_spawnp(argv[0], tuple(argv), env, file_actions=streams, setsid=True)
        self.record.write_text(f"{pid} {identity(pid)}")

    def stop(self) -> None:
        if pid := self.pid:
            # Nothing here needs a graceful end, and the API server's takes up to a minute.
            with suppress(ProcessLookupError):
                os.killpg(pid, signal.SIGKILL)
            while self.pid:
                time.sleep(POLL_SECONDS)
            with suppress(ChildProcessError):
                os.waitpid(pid, os.WNOHANG)
        self.record.unlink(missing_ok=True)

    def wait_until(self, ready: Callable[[], bool], poll_seconds: float = POLL_SECONDS) -> None:
        """Wait for something that this process brings about; fail at once if it exits."""
        deadline = time.monotonic() + START_TIMEOUT_SECONDS
        while not ready():
            if not self.pid:
                raise SandboxError(f"{self.record.name} exited. {log_tail(self.log)}")
            if time.monotonic() > deadline:
                raise SandboxError(
                    f"{self.record.name} is not ready after {START_TIMEOUT_SECONDS} s. {log_tail(self.log)}"
                )
            time.sleep(poll_seconds)

    def has_logged(self, text: str) -> bool:
        return text in self.log.read_text(errors="replace")
