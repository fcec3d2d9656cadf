"""The `connect` command."""

import json
import os
import signal
import subprocess
import sys
import threading
from argparse import Namespace
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING

from ..faults import KubeRayError
from ..kinds.registry import KINDS
from ..objects import Json, dig, namespaced_name

if TYPE_CHECKING:
    from ..kinds.cluster.status import Inspector
    from ..kinds.status import WorkloadInspector
    from ..ray.tunnel import Tunnel

# `ray job` prefers the second, and `serve` reads the third. One left over would lead to another cluster.
_ADDRESS_VARIABLES = ("RAY_ADDRESS", "RAY_API_SERVER_ADDRESS", "RAY_DASHBOARD_ADDRESS")
_PASSED_ON = ("SIGINT", "SIGQUIT", "SIGTERM", "SIGHUP")
_FROM_THE_KEYBOARD = ("SIGINT", "SIGQUIT")


def split_command(argv: Sequence[str]) -> tuple[Sequence[str], Sequence[str]]:
    """Our arguments, and the COMMAND after `connect ... --`, which argparse would take for the cluster."""
    if "--" not in argv or argv[0] != "connect":
        return argv, ()
    place = argv.index("--")
    return argv[:place], argv[place + 1 :]


def connect(args: Namespace) -> int:
    """Forward the dashboard to loopback, or run a COMMAND with RAY_ADDRESS and the token set."""
    from ..ray.tunnel import Tunnel  # Late, so that the offline commands load no Kubernetes client.
    from ..update.snapshots import observe

    inspector = find_inspector(args)
    with Tunnel(inspector.api, inspector.observed, observe, args.port, _warn) as tunnel:
        if tunnel.wants_token and not tunnel.token:
            _warn("Ray wants a token, and the head's env names none, so you have to supply it")
        if args.command:
            threading.Thread(target=tunnel.serve_forever, daemon=True).start()
            try:
                return _run(args.command, _environment(tunnel))
            finally:
                tunnel.shutdown()
        print(tunnel.login_url if tunnel.token else tunnel.url, flush=True)
        link = " The link signs in one browser." if tunnel.token else ""
        print(
            f"The dashboard of {namespaced_name(inspector.observed.cr)}.{link} Ctrl-C ends it.",
            file=sys.stderr,
        )
        tunnel.serve_forever()
    return 0


def find_inspector(args: Namespace) -> "Inspector | WorkloadInspector":
    """For the object that is named, or else the one that the stack has deployed."""
    from ..kinds.status import inspect

    if not args.cluster:
        return _cluster_of_stack(args)
    name, namespace = args.cluster
    return inspect(name, namespace, args.kubeconfig, args.context, args.kind)


def _cluster_of_stack(args: Namespace) -> "Inspector | WorkloadInspector":
    from ..kinds.status import WorkloadInspector, inspect

    resources = {each["urn"]: each for each in _stack_resources(args.stack)}
    deployed = [each for each in resources.values() if each.get("id") and not each.get("delete")]
    kinds = [kind for kind in KINDS.values() if args.kind in (None, kind.key)]
    kind = next((kind for kind in kinds if any(each["type"] == kind.type for each in deployed)), kinds[0])
    clusters = [each for each in deployed if each["type"] == kind.type]
    if len(clusters) != 1:
        names = ", ".join(sorted(each["id"] for each in clusters))
        problem = f"has several {kind.name}s ({names})" if clusters else f"has deployed no {kind.name}"
        raise KubeRayError(f"the stack {problem}; give NAMESPACE/NAME")
    [cluster] = clusters
    namespace, _, name = cluster["id"].rpartition("/")
    # An encrypted setting is a mapping, and is left to the flags and the ambient kubeconfig.
    provider = dig(resources, cluster.get("provider", "").rpartition("::")[0], "inputs") or {}
    settings = {key: value for key, value in provider.items() if isinstance(value, str)}
    context = args.context or (None if args.kubeconfig else settings.get("context"))
    inspector = inspect(
        name, namespace or None, args.kubeconfig or settings.get("kubeconfig"), context, kind.key
    )
    found = inspector.workload if isinstance(inspector, WorkloadInspector) else inspector.observed
    # Staging and production often share a name, and a job must not go to the wrong one.
    if dig(cluster, "outputs", "metadata", "uid") != found.uid:
        raise KubeRayError(
            f"{cluster['id']} at {inspector.api.server} is not the {kind.name} that the stack deployed; "
            "choose the stack's Kubernetes cluster with --context or --kubeconfig, or give NAMESPACE/NAME"
        )
    return inspector


def _stack_resources(stack: str | None) -> list[Json]:
    argv = ["pulumi", "stack", "export", "--non-interactive", *([f"--stack={stack}"] if stack else [])]
    try:
        result = subprocess.run(argv, stdin=subprocess.DEVNULL, capture_output=True, encoding="utf-8")
    except OSError as error:
        raise KubeRayError(f"cannot run pulumi to find the stack ({error}); give NAMESPACE/NAME") from None
    if result.returncode:
        said = result.stderr.strip().removeprefix("error: ")
        raise KubeRayError(f"give NAMESPACE/NAME, or run this in a stack's folder. Pulumi said: {said}")
    return dig(json.loads(result.stdout), "deployment", "resources") or []


def _environment(tunnel: "Tunnel") -> dict[str, str]:
    env = {**os.environ, **dict.fromkeys(_ADDRESS_VARIABLES, tunnel.url)}
    env["RAY_AUTH_MODE"] = "token" if tunnel.wants_token else "disabled"
    if tunnel.token:
        env["RAY_AUTH_TOKEN"] = tunnel.token
    # An HTTP proxy could not reach our port, and would be sent the token.
    bypassed = ",".join(filter(None, (env.get("no_proxy") or env.get("NO_PROXY"), "127.0.0.1")))
    return env | dict.fromkeys(("no_proxy", "NO_PROXY"), "*" if bypassed.startswith("*,") else bypassed)


def _run(command: Sequence[str], env: dict[str, str]) -> int:
    """The command's exit status, as a shell would give it."""
    child: subprocess.Popen[bytes] | None = None
    too_early: list[int] = []

    def pass_on(number: int, _: object) -> None:
        if child is None:
            too_early.append(number)
        # A terminal sends these to the command too, and a second Ctrl-C would cut its clean-up short.
        elif not (signal.Signals(number).name in _FROM_THE_KEYBOARD and _is_in_foreground()):
            child.send_signal(number)

    with _handling_signals(pass_on):
        try:
            child = subprocess.Popen(command, env=env)
        except OSError as error:
            print(f"error: cannot run {command[0]}: {error.strerror}", file=sys.stderr)
            return 127 if isinstance(error, FileNotFoundError) else 126
        for number in too_early:
            child.send_signal(number)
        status = child.wait()
    return status if status >= 0 else 128 - status


@contextmanager
def _handling_signals(handler: Callable[[int, object], None]) -> Iterator[None]:
    """A signal that is ignored, as under nohup, stays so, for the command too."""
    wanted = (each for each in signal.Signals if each.name in _PASSED_ON)
    before = {
        each: signal.signal(each, handler) for each in wanted if signal.getsignal(each) != signal.SIG_IGN
    }
    try:
        yield
    finally:
        for each, previous in before.items():
            signal.signal(each, previous)


def _is_in_foreground() -> bool:
    if sys.platform == "win32":
        return True
    try:
        with open("/dev/tty", "rb", buffering=0) as terminal:  # noqa: PTH123
            return os.tcgetpgrp(terminal.fileno()) == os.getpgrp()
    except OSError:
        return False


def _warn(message: str) -> None:
    print(f"warning: {message}", file=sys.stderr)
