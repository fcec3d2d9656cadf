"""The life of a sandbox: up, down, and the levers that tests pull in between."""

import os
import shutil
import socket
import sys
import time
from collections.abc import Collection, Mapping, Sequence
from contextlib import closing
from dataclasses import asdict, replace
from functools import partial
from http.client import HTTPConnection
from pathlib import Path
from typing import Self
from urllib.parse import urlsplit

from sandbox import cache, clients, dra, karpenter, kuberay, kueue, network, nodes, programs, relay, services
from sandbox.api import Api, Object, path_of
from sandbox.errors import SandboxError
from sandbox.state import USERS, Options, Settings, State, free_ports, is_free


class Sandbox:
    """A control plane that lives in `directory`. Any number of them can run side by side."""

    def __init__(
        self,
        directory: Path,
        kuberay: str = Options.kuberay,
        multi_host_indexing: bool | None = None,
        kueue: bool = False,
        real_ray: bool = False,
        audit: bool = False,
        jobs_and_services: bool = False,
        karpenter: bool = False,
    ) -> None:
        self.options = Options(
            kuberay, multi_host_indexing, kueue, real_ray, audit, jobs_and_services, karpenter
        )
        self.state = State(directory)

    @classmethod
    def existing(cls, directory: Path) -> Self:
        """The sandbox that was started in `directory`, with the options that it has."""
        return cls(directory, **asdict(State(directory).load().options))

    def __enter__(self) -> Self:
        try:
            self.up()
        except BaseException:
            self.down()
            raise
        return self

    def __exit__(self, *exception: object) -> None:
        self.down()

    @property
    def env(self) -> dict[str, str]:
        """Variables to lay over `os.environ`, so that `pulumi` and `kubectl` use this sandbox."""
        return clients.environment(self.state, self.options)

    @property
    def kubeconfig(self) -> Path:
        return self.state.kubeconfig

    @property
    def audit_log(self) -> Path:
        """With `audit=True`, the API server's audit events, one JSON object a line."""
        return self.state.audit_log

    @property
    def ray_bin(self) -> Path:
        """With `real_ray=True`, the folder with `ray` and its `python`."""
        return programs.RAY.bin

    @property
    def api(self) -> Api:
        return Api(self.state)

    def build(self) -> tuple[Path, Path]:
        """Build what is missing, and return the Pulumi CLI and the provider to use."""
        pulumi, provider = programs.users_pulumi(), programs.users_provider()
        wanted = {
            programs.KUBERNETES: True,
            programs.PROVIDER: not provider,
            programs.PULUMI: not pulumi,
            programs.kuberay(self.options.kuberay): True,
            programs.KWOK: not self.options.real_ray,
            programs.KUEUE: self.options.kueue,
            programs.KARPENTER: self.options.karpenter,
            programs.RAY: self.options.real_ray,
        }
        cache.ensure(package for package, needed in wanted.items() if needed)
        return (
            pulumi or programs.PULUMI.bin / "pulumi",
            provider or programs.PROVIDER.bin / programs.PROVIDER_PROGRAM,
        )

    def up(self) -> None:
        """Start whatever is not running. What the cluster held before a kill or a reboot is kept."""
        isolated = self._can_isolate()
        pulumi, provider = self.build()
        with cache.locked(self.state.directory / "lock", "starting or stopping this sandbox"):
            settings = self._settle(isolated)
            clients.link_programs(self.state, pulumi, provider)
            self._start(services.foundations(settings))
            self.start("apiserver")
            if not self.state.provisioned.exists():
                self._provision()
            # Controllers come after the CRDs, or the garbage collector overlooks RayClusters for 30 s.
            self._start(services.controllers(settings))
            self.state.daemon("controller-manager").wait_until(
                lambda: self.api.answers("/api/v1/namespaces/default/serviceaccounts/default")
            )

    def down(self) -> None:
        """End the sandbox's processes and remove its cluster and stacks. The logs stay."""
        if self.state.exists():
            with cache.locked(self.state.directory / "lock", "starting or stopping this sandbox"):
                self._stop_all()
                shutil.rmtree(self.state.root)

    def start(self, name: str) -> None:
        """Start one process, such as "operator", "apiserver", "kwok" or "kueue", and wait for it."""
        self._start([name])

    def stop(self, name: str) -> None:
        self._definition(name)
        self.state.daemon(name).stop()

    def restart(self, name: str, env: Mapping[str, str] | None = None) -> None:
        """`env` is added to the process's variables, until its next start."""
        self.stop(name)
        self._start([name], env)

    def switch_operator(self, version: str, multi_host_indexing: bool | None = None) -> None:
        """Replace KubeRay's CRDs and operator under whatever clusters are running."""
        self.options = replace(self.options, kuberay=version, multi_host_indexing=multi_host_indexing)
        cache.ensure([programs.kuberay(version)])
        self.stop("operator")
        self.state.save(replace(self.state.load(), options=self.options))
        self._install(kuberay.crds(self.state.load()))
        self.start("operator")

    def add_nodes(
        self,
        count: int,
        labels: Mapping[str, str] | None = None,
        taints: Sequence[str | Mapping[str, str]] = (),
        capacity: Mapping[str, str | int] | None = None,
    ) -> list[str]:
        """Add ready nodes and return their names. A taint is `key=value:Effect`, or as in Kubernetes."""
        pool = f"extra-{time.time_ns():x}"
        added = [nodes.node(f"{pool}-{i}", pool, labels or {}, taints, capacity or {}) for i in range(count)]
        self.api.create_missing(added)
        return [node["metadata"]["name"] for node in added]

    def kubeconfig_for(self, user: str) -> Path:
        """A kubeconfig for a user who has no rights until a test binds a role to that name."""
        if user not in USERS:
            raise SandboxError(f"There is no user {user!r}; the sandbox has {', '.join(USERS)}.")
        return clients.write_kubeconfig(self.state, user)

    def command(self, argv: Sequence[str | Path]) -> list[str]:
        """`argv`, wrapped so that it runs where the cluster's names and addresses resolve."""
        if not self.options.real_ray:
            return [str(word) for word in argv]
        if not (pid := self.state.daemon("network").pid):
            raise SandboxError(f"The sandbox in {self.state.directory} is not running.")
        return network.enter(pid, argv)

    def connect(self, host: str, port: int, timeout: float = 30) -> socket.socket:
        """With `real_ray=True`, a TCP connection to a Service or a pod, made from inside the namespace."""
        if not self.options.real_ray:
            raise SandboxError("Simulated pods accept no connections. Start the sandbox with real Ray.")
        return relay.dial(self.state, host, port, timeout)

    def http(
        self,
        url: str,
        method: str = "GET",
        body: str | bytes | None = None,
        headers: Mapping[str, str] | None = None,
        timeout: float = 30,
    ) -> tuple[int, str]:
        """The status and text of one request over a new `connect`. With no answer, it raises OSError."""
        target = urlsplit(url)
        if target.scheme != "http" or not target.hostname:
            raise SandboxError(f"{url!r} is not like http://service.namespace:8000/path.")
        with closing(HTTPConnection(target.netloc)) as server:
            server.sock = self.connect(target.hostname, target.port or 80, timeout)
            server.request(method, target._replace(scheme="", netloc="").geturl(), body, headers or {})
            response = server.getresponse()
            return response.status, response.read().decode(errors="replace")

    def _can_isolate(self) -> bool:
        """Whether the operator gets the network namespace. Options that need it fail without it."""
        folders = (self.state.directory, cache.cache_home(), Path(__file__), Path(sys.prefix))
        if self.options.has_jobs_and_services or self.options.karpenter:
            network.require_support(*folders)
        elif reason := network.obstacle(*folders):
            cache.say(f"{kuberay.NO_NAMESPACE} ({reason}).")
            return False
        return True

    def _settle(self, isolated: bool) -> Settings:
        """Bring the saved settings in line with the options, and with what the machine offers today."""
        if not self.state.exists():
            self.state.save(Settings.new(self.options))
            self.audit_log.unlink(missing_ok=True)
        saved = self.state.load()
        if saved.options != self.options:
            changed = asdict(saved.options).items() - asdict(self.options).items()
            raise SandboxError(
                f"The sandbox in {self.state.directory} was started with "
                f"{', '.join(f'{name}={value}' for name, value in sorted(changed))}. "
                "Run `python -m sandbox down` first, or choose another folder with --dir."
            )
        settings = replace(saved, isolated=isolated)
        if settings != saved or not all(self.state.daemon(name).pid for name in services.foundations(saved)):
            self._stop_all()
            if not all(map(is_free, settings.ports.values())):
                settings = replace(settings, ports=free_ports())
        if settings != saved:
            self.state.save(settings)
            self.state.provisioned.unlink(missing_ok=True)  # The webhooks and the CRDs depend on them.
        return settings

    def _provision(self) -> None:
        queueing = kueue.crds(self.state) if self.options.kueue else ()
        self._install([*kuberay.crds(self.state.load()), dra.crd(), *queueing])
        if self.options.kueue:
            for obj in kueue.objects(self.state):
                self.api.apply(obj)
        hosts = nodes.standard()
        if self.options.karpenter:
            self._install(list(karpenter.crds()))
            self.api.apply(karpenter.NODE_CLASS)
            hosts = [host for host in hosts if not karpenter.is_stand_in(host)]
        self.api.create_missing([*hosts, *dra.devices(hosts)])
        self.state.provisioned.touch()

    def _install(self, crds: Sequence[Object]) -> None:
        api = self.api
        # A create is much the quicker, at a megabyte of schema each.
        for crd in api.create_missing(crds):
            api.apply(crd)

        def established(crd: Object) -> bool:
            conditions = api.get(path_of(crd))["status"].get("conditions") or []
            return any(c["type"] == "Established" and c["status"] == "True" for c in conditions)

        for crd in crds:
            self.state.daemon("apiserver").wait_until(partial(established, crd), poll_seconds=0.3)

    def _definition(self, name: str) -> services.Definition:
        known = services.everything(self.state.load())
        if name not in known:
            raise SandboxError(f"This sandbox has no {name!r}; it runs {', '.join(known)}.")
        return known[name]

    def _start(self, names: Collection[str], env: Mapping[str, str] | None = None) -> None:
        # The user's own environment stays out: it may name a proxy, or another cluster.
        base = {"PATH": os.environ.get("PATH", os.defpath), "HOME": str(self.state.root)}
        stopped = {
            name: self._definition(name)(self.state) for name in names if not self.state.daemon(name).pid
        }
        for name, service in stopped.items():
            self.state.daemon(name).start(service.argv, {**base, **service.env, **(env or {})})
        for name, service in stopped.items():
            daemon = self.state.daemon(name)
            daemon.wait_until(partial(daemon.has_logged, service.ready_line))
        if "apiserver" in names:
            self.state.daemon("apiserver").wait_until(
                lambda: self.state.key.exists() and self.api.answers("/readyz")
            )
            clients.write_kubeconfig(self.state)
        if "kueue" in stopped:
            self.state.daemon("kueue").wait_until(partial(kueue.is_serving, self.state))

    def _stop_all(self) -> None:
        for record in self.state.pids.glob("*"):
            self.state.daemon(record.name).stop()
