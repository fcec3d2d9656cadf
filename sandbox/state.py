"""What a sandbox keeps on disk."""

import json
import random
import secrets
import socket
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Self

from sandbox.errors import SandboxError
from sandbox.processes import Daemon
from sandbox.programs import KUBERAY_VERSIONS

ADMIN = "admin"
USERS = ("alice", "bob", "carol", "dave")
PORTS = ("apiserver", "etcd", "etcd-peer", "kubelet", "webhook")


@dataclass(frozen=True)
class Options:
    """What the user chose."""

    kuberay: str = KUBERAY_VERSIONS[-1]
    multi_host_indexing: bool | None = None
    kueue: bool = False
    real_ray: bool = False
    audit: bool = False
    jobs_and_services: bool = False
    karpenter: bool = False

    def __post_init__(self) -> None:
        if self.kuberay not in KUBERAY_VERSIONS:
            raise SandboxError(f"KubeRay {self.kuberay} is not one of {', '.join(KUBERAY_VERSIONS)}.")
        if self.multi_host_indexing and not self.has_indexing_gate:
            raise SandboxError(f"KubeRay {self.kuberay} has no multi-host indexing; it came with 1.5.")
        if self.karpenter and self.real_ray:
            raise SandboxError("Karpenter's nodes run only simulated pods, so it cannot go with real Ray.")

    @property
    def has_jobs_and_services(self) -> bool:
        return self.jobs_and_services or self.real_ray

    @property
    def has_indexing_gate(self) -> bool:
        return not self.kuberay.startswith("1.4.")


def is_free(port: int) -> bool:
    with socket.socket() as probe:
        probe.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        try:
            probe.bind(("127.0.0.1", port))
        except OSError:
            return False
    return True


def free_ports() -> dict[str, int]:
    # Below the kernel's ephemeral range, where no client takes a port while its server restarts.
    # SystemRandom, because test runners seed the shared generator alike in every worker.
    candidates = random.SystemRandom().sample(range(12_000, 32_000), 200)
    return dict(zip(PORTS, filter(is_free, candidates), strict=False))


@dataclass(frozen=True)
class Settings:
    """The options, and what the sandbox chose for itself."""

    options: Options
    ports: dict[str, int]
    tokens: dict[str, str]
    isolated: bool = False  # whether the operator runs in the network namespace

    @classmethod
    def new(cls, options: Options) -> Self:
        return cls(options, free_ports(), {user: secrets.token_hex(16) for user in (ADMIN, *USERS)})


class State:
    """The sandbox's folder. `down` removes `state` and leaves `logs`."""

    def __init__(self, directory: Path) -> None:
        self.directory = directory.resolve()
        self.root = self.directory / "state"
        self.logs = self.directory / "logs"
        self.settings = self.root / "sandbox.json"
        self.provisioned = self.root / "provisioned"
        self.kubeconfig = self.root / "kubeconfig"
        self.bin = self.root / "bin"
        self.pids = self.root / "pids"
        self.audit_log = self.logs / "audit.log"
        # The API server writes this pair itself. It also serves as the CA, the webhook's
        # certificate and the key that signs service account tokens.
        self.certificate = self.root / "pki/apiserver.crt"
        self.key = self.root / "pki/apiserver.key"

    def daemon(self, name: str) -> Daemon:
        return Daemon(self.pids / name, self.logs / f"{name}.log")

    def exists(self) -> bool:
        return self.settings.exists()

    def load(self) -> Settings:
        if not self.exists():
            raise SandboxError(f"There is no sandbox in {self.directory}. Run `python -m sandbox up`.")
        saved = json.loads(self.settings.read_text())
        return Settings(**saved | {"options": Options(**saved["options"])})

    def save(self, settings: Settings) -> None:
        if not self.exists() and any(self.root.glob("*")):
            raise SandboxError(f"{self.root} holds files that are not a sandbox's. Choose another folder.")
        self.root.mkdir(mode=0o700, parents=True, exist_ok=True)
        self.settings.write_text(json.dumps(asdict(settings), indent=2))

    def write(self, name: str, content: object) -> Path:
        """Write a configuration file: text as it is, anything else as JSON, which is also YAML."""
        path = self.root / name
        path.parent.mkdir(parents=True, exist_ok=True)
        draft = path.with_suffix(".draft")  # a reader never sees half a file
        draft.write_text(content if isinstance(content, str) else json.dumps(content, indent=2))
        return draft.replace(path)
