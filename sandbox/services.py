"""The command line of each process in a sandbox. Every listener is on loopback, or off."""

import sys
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from pathlib import Path

from sandbox import karpenter, kueue, network, nodes, programs, relay
from sandbox.cache import cache_home
from sandbox.errors import SandboxError
from sandbox.state import ADMIN, Settings, State

DATA = Path(__file__).parent / "data"
QPS = 2000


@dataclass(frozen=True)
class Service:
    argv: list[str | Path]
    env: dict[str, str] = field(default_factory=dict)
    ready_line: str = ""  # what it logs once it is at work


def _flags(**values: object) -> list[str]:
    return [f"--{name.replace('_', '-')}={value}" for name, value in values.items()]


def _python(state: State, module: str, function: str = "main") -> Service:
    env = {
        "PYTHONPATH": str(Path(__file__).parent.parent),
        "PYTHONUNBUFFERED": "1",
        "XDG_CACHE_HOME": str(cache_home()),
    }
    script = f"import sys, {module}; {module}.{function}(sys.argv[1])"
    return Service([sys.executable, "-P", "-c", script, state.directory], env, ready_line="ready\n")


def _in_namespace(state: State, service: Service) -> Service:
    """The service in the network namespace, if this sandbox has one."""
    if not state.load().isolated:
        return service
    if not (pid := state.daemon("network").pid):
        raise SandboxError(f"The sandbox in {state.directory} has lost its network. Run `up` again.")
    argv = network.enter(pid, service.argv)
    return replace(service, argv=[*argv], env=service.env | {"PATH": network.SYSTEM_PATH})


def etcd(state: State) -> Service:
    ports = state.load().ports
    client, peer = (f"http://127.0.0.1:{ports[name]}" for name in ("etcd", "etcd-peer"))
    flags = _flags(
        data_dir=state.root / "etcd",
        listen_client_urls=client,
        advertise_client_urls=client,
        listen_peer_urls=peer,
        initial_advertise_peer_urls=peer,
        initial_cluster=f"default={peer}",
        # A lone member waits out one election before it serves.
        heartbeat_interval=20,
        election_timeout=100,
    )
    return Service([programs.KUBERNETES.bin / "etcd", *flags], ready_line="ready to serve client requests")


def apiserver(state: State) -> Service:
    settings = state.load()
    tokens = "".join(
        f"{token},{user},{user}{',system:masters' if user == ADMIN else ''}\n"
        for user, token in settings.tokens.items()
    )
    flags = _flags(
        etcd_servers=f"http://127.0.0.1:{settings.ports['etcd']}",
        bind_address="127.0.0.1",
        advertise_address="127.0.0.1",
        secure_port=settings.ports["apiserver"],
        kubelet_port=settings.ports["kubelet"],  # for a node that names none, as ours do not
        endpoint_reconciler_type="none",
        cert_dir=state.certificate.parent,
        token_auth_file=state.write("tokens.csv", tokens),
        authorization_mode="RBAC",
        service_account_issuer="https://kubernetes.default.svc",
        service_account_key_file=state.key,
        service_account_signing_key_file=state.key,
        service_cluster_ip_range=network.SERVICES,
        allow_privileged="true",
        # etcd 3.4 cannot serve streamed lists, and clients that try them stall.
        feature_gates="WatchList=false",
        # No controller here would lift the not-ready taint from a new node.
        disable_admission_plugins="TaintNodesByCondition",
    )
    if settings.options.audit:
        # A watch is logged when it starts and again when it ends; any other request once.
        policy = {
            "apiVersion": "audit.k8s.io/v1",
            "kind": "Policy",
            "omitStages": ["RequestReceived"],
            "rules": [{"level": "None", "users": ["system:apiserver"]}, {"level": "Metadata"}],
        }
        flags += _flags(
            audit_policy_file=state.write("audit-policy.json", policy),
            audit_log_path=state.audit_log,
            audit_log_maxsize=10_000,
        )
    program = programs.KUBERNETES.bin / "kube-apiserver"
    if not settings.isolated:
        return Service([program, *flags])
    # Whatever it dials for a node, a pod or a Service, it dials in the namespace.
    tunnel = {"proxyProtocol": "HTTPConnect", "transport": {"uds": {"udsName": relay.INWARD}}}
    egress = {
        "apiVersion": "apiserver.k8s.io/v1beta1",
        "kind": "EgressSelectorConfiguration",
        "egressSelections": [{"name": "cluster", "connection": tunnel}],
    }
    flags += _flags(egress_selector_config_file=state.write("egress.json", egress))
    # The socket's path is relative, because it may have only 108 bytes.
    return Service(["env", f"--chdir={state.root}", program, *flags])


def controller_manager(state: State) -> Service:
    flags = _flags(
        kubeconfig=state.kubeconfig,
        controllers="garbagecollector,namespace,serviceaccount,resourcequota,job,ttl-after-finished,"
        "resourceclaim-controller,clusterrole-aggregation",
        leader_elect="false",
        secure_port=0,
        kube_api_qps=QPS,
        kube_api_burst=QPS,
    )
    if state.load().options.real_ray:
        flags += _flags(
            # A simulated pod has a loopback address, which no endpoint may have.
            controllers="endpoints-controller,endpointslice-controller,"
            "root-ca-certificate-publisher-controller",
            root_ca_file=state.certificate,  # a pod's service account volume holds the CA
        )
    return Service([programs.KUBERNETES.bin / "kube-controller-manager", *flags])


def scheduler(state: State) -> Service:
    config = {
        "apiVersion": "kubescheduler.config.k8s.io/v1",
        "kind": "KubeSchedulerConfiguration",
        "clientConnection": {"kubeconfig": str(state.kubeconfig), "qps": QPS, "burst": QPS},
        "leaderElection": {"leaderElect": False},
        "podMaxBackoffSeconds": 2,
    }
    flags = _flags(config=state.write("scheduler.json", config), secure_port=0)
    return Service([programs.KUBERNETES.bin / "kube-scheduler", *flags])


def operator(state: State) -> Service:
    options = state.load().options
    flags = _flags(
        enable_leader_election="false",
        metrics_addr=0,
        health_probe_bind_address=0,
        reconcile_concurrency=4,
    )
    if options.has_indexing_gate:  # the rate flags came with the same release
        flags += _flags(qps=QPS, burst=QPS)
        if options.multi_host_indexing is not None:
            flags += _flags(feature_gates=f"RayMultiHostIndexing={str(options.multi_host_indexing).lower()}")
    program = programs.kuberay(options.kuberay).bin / "ray-operator"
    env = {"KUBECONFIG": str(state.kubeconfig)}
    return _in_namespace(state, Service([program, *flags], env, ready_line="Starting workers"))


def kwok(state: State) -> Service:
    flags = _flags(
        kubeconfig=state.kubeconfig,
        config=DATA / "stages.yaml",
        manage_all_nodes="true",
        node_lease_duration_seconds=0,
        # Nothing is sent to these addresses, but a made-up one should not point off the machine.
        cidr="127.1.0.1/16",
        node_ip=nodes.ADDRESS,
    )
    return Service([programs.KWOK.bin / "kwok", *flags])


def heads(state: State) -> Service:
    return _in_namespace(state, _python(state, "sandbox.simray.server"))


def dra_driver(state: State) -> Service:
    return _python(state, "sandbox.dra")


def kueue_controller(state: State) -> Service:
    flags = _flags(config=state.write("kueue.json", kueue.configuration(state, QPS)))
    service = Service([programs.KUEUE.bin / "kueue", *flags], {"KUBECONFIG": str(state.kubeconfig)})
    return _in_namespace(state, service)  # That is where the API server looks for its webhook.


def karpenter_controller(state: State) -> Service:
    flags = _flags(
        instance_types_file_path=state.write("instance-types.json", karpenter.instance_types()),
        disable_leader_election="true",
    )
    env = {"KUBECONFIG": str(state.kubeconfig)}
    service = Service([programs.KARPENTER.bin / "kwok", *flags], env, ready_line="Starting workers")
    return _in_namespace(state, service)  # Its metrics and its health probe listen on every interface.


def outer_relay(state: State) -> Service:
    return _python(state, "sandbox.relay", "outside")


def namespace(state: State) -> Service:
    inner = _python(state, "sandbox.relay", "inside")
    return replace(inner, argv=[*network.ISOLATE, *inner.argv], env=inner.env | {"PATH": network.SYSTEM_PATH})


def kubelet(state: State) -> Service:
    inner = _python(state, "sandbox.realray.kubelet")
    return _in_namespace(state, replace(inner, argv=[*network.OWN_PROCESSES, *inner.argv]))


Definition = Callable[[State], Service]


def foundations(settings: Settings) -> dict[str, Definition]:
    """What the API server needs, in any order."""
    return {"etcd": etcd} | ({"network": namespace, "relay": outer_relay} if settings.isolated else {})


def controllers(settings: Settings) -> dict[str, Definition]:
    """The API server's clients, which may start in any order once the CRDs are in."""
    chosen: dict[str, Definition] = {
        "controller-manager": controller_manager,
        "scheduler": scheduler,
        "operator": operator,
        "dra-driver": dra_driver,
    }
    chosen |= {"kubelet": kubelet} if settings.options.real_ray else {"kwok": kwok, "heads": heads}
    if settings.options.kueue:
        chosen["kueue"] = kueue_controller
    if settings.options.karpenter:
        chosen["karpenter"] = karpenter_controller
    return chosen


def everything(settings: Settings) -> dict[str, Definition]:
    return foundations(settings) | {"apiserver": apiserver} | controllers(settings)
