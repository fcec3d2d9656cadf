"""The namespace that holds every pod: a bridge, and nothing that leads off it."""

import shlex
import shutil
import subprocess
import sys
from collections.abc import Sequence
from ipaddress import IPv4Network
from pathlib import Path

from sandbox.errors import SandboxError

PODS = IPv4Network("10.244.0.0/16")
GATEWAY = str(PODS[1])
API_SERVICE = "10.96.0.1"
SYSTEM_PATH = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"
SCRATCH_HOME = Path("/run/home")

# The PID namespace ends every pod with its first process: a shell, because that reaps orphans.
ISOLATE = (
    *("unshare", "--map-root-user", "--net", "--mount", "--pid", "--fork", "--kill-child"),
    *("sh", "-c", '"$@"; exit', "sh"),
)


def require_support() -> None:
    tools = ("unshare", "nsenter", "ip", "bash")
    if missing := [tool for tool in tools if not shutil.which(tool, path=SYSTEM_PATH)]:
        raise SandboxError(f"Real Ray needs {', '.join(missing)}: install util-linux, iproute2 and bash.")
    trial = "ip link add name br0 type bridge && ip link add name v0 type veth && mount -t proc proc /proc"
    result = subprocess.run(
        [*ISOLATE, "sh", "-c", trial], env={"PATH": SYSTEM_PATH}, capture_output=True, text=True
    )
    if result.returncode:
        raise SandboxError(
            "Real Ray runs only inside user, network, mount and PID namespaces, and this machine "
            f"does not allow them ({result.stderr.strip()}). Simulated pods work without them."
        )


def enter(pid: int, argv: Sequence[str]) -> list[str]:
    """`argv`, run in the namespace of process `pid` and in the caller's working directory."""
    env = f"HOME={SCRATCH_HOME} RAY_USAGE_STATS_ENABLED=0 no_proxy='*' NO_PROXY='*'"
    nsenter = f"nsenter --target {pid} --user --net --mount --preserve-credentials"
    return ["sh", "-c", f'exec {nsenter} env --chdir="$PWD" {env} "$@"', "sh", *argv]


def prepare_home(home: Path) -> None:
    home.mkdir(parents=True, exist_ok=True)
    # A head that finds no such file asks each cloud's metadata address where it is running.
    (home / "ray_bootstrap_config.yaml").write_text("{}")


def resolv_conf(namespace: str) -> str:
    return (
        f"nameserver {GATEWAY}\n"
        f"search {namespace}.svc.cluster.local svc.cluster.local cluster.local\n"
        "options ndots:5\n"
    )


def set_up() -> None:
    """Furnish the new namespace. Run inside it."""
    if subprocess.check_output(["ip", "route", "show", "table", "all"]):
        sys.exit("This network namespace has routes, so it is not a new one.")
    # A private /run also hides the sockets of the machine's own name resolvers.
    _run("mount -t tmpfs tmpfs /run")
    _run("ip link set lo up")
    _run(f"ip address add {API_SERVICE}/32 dev lo")
    # Without an address of its own, a bridge takes a new one whenever a pod comes or goes.
    _run("ip link add name pods address 02:00:00:00:00:01 up type bridge")
    _run(f"ip address add {GATEWAY}/{PODS.prefixlen} dev pods")

    prepare_home(SCRATCH_HOME)
    Path("/run/resolv.conf").write_text(resolv_conf("default"))
    resolver = Path("/etc/resolv.conf").resolve()
    if resolver.is_relative_to("/run"):
        resolver.parent.mkdir(parents=True, exist_ok=True)
        resolver.touch()
    _run(f"mount --bind /run/resolv.conf {resolver}")


class Link:
    """One pod's own network namespace and address."""

    def __init__(self, number: int) -> None:
        self.address = str(PODS[2 + number])
        self.name = f"pod{number}"
        self.prefix = ["nsenter", f"--net=/run/netns/{self.name}"]

    def connect(self) -> None:
        _run(f"ip netns add {self.name}")
        _run(f"ip link add name {self.name} master pods up type veth peer name eth0 netns {self.name}")
        for step in (
            "link set lo up",
            "link set eth0 up",
            f"address add {self.address}/{PODS.prefixlen} dev eth0",
            # Ray learns its address from the route that a packet would take. This one ends at the bridge.
            f"route add default via {GATEWAY}",
        ):
            subprocess.run([*self.prefix, "ip", *step.split()], check=True)

    def disconnect(self) -> None:
        _run(f"ip netns delete {self.name}")


def _run(command: str) -> None:
    subprocess.run(shlex.split(command), check=True)
