"""What makes the hosts of a replica one slice: their identity, their names, and one interconnect domain."""

from collections.abc import Iterator
from dataclasses import dataclass

from ..accelerators import Hardware
from ..faults import Fault
from ..names import service_name_problem
from ..objects import Json, dig
from ..spec import ClusterSpec, WorkerGroup
from .env import from_label
from .placement import PREFERRED, REQUIRED
from .raycluster import CLUSTER, GROUP, HOST_INDEX, REPLICA_INDEX, REPLICA_NAME

MOST_SLICE_SERVICES = 512
GPU_DOMAIN = "ray.io/gpu-domain"

_MEGASCALE_PORT = "8081"
_TPU_PROCESS_PORT = "8471"
_CHANNEL = "compute-domain-channel"


@dataclass(frozen=True)
class Slices:
    """The slices of one group."""

    spec: ClusterSpec
    cluster: str
    group: WorkerGroup
    hardware: Hardware | None

    @property
    def hosts(self) -> int:
        return (self.hardware and self.hardware.hosts) or self.group.num_of_hosts or 1

    @property
    def service_count(self) -> int:
        return self.group.counts.maximum * self.hosts if self.group.slice_dns else 0

    @property
    def _tpu(self) -> str | None:
        return self.hardware.tpu if self.hardware else None

    @property
    def _indexed(self) -> bool:
        return self.spec.kuberay.indexing

    @property
    def _stem(self) -> str:
        return f"{self.cluster}-{self.group.name}".lower()

    @property
    def _needs_compute_domain(self) -> bool:
        return self.hosts > 1 and self.hardware is not None and self.hardware.compute_domain

    def faults(self) -> Iterator[Fault]:
        kuberay = self.spec.kuberay
        unindexed = f"KubeRay {kuberay.version} as declared has no multi-host indexing"
        fix = "use 1.6 or later, or turn on its RayMultiHostIndexing gate and kuberay.multi_host_indexing"
        if not self._indexed:
            if self.group.slice_dns:
                yield Fault("slice_dns", True, f"selects on index labels, but {unindexed}", fix)
            if self.hardware and self.hardware.multislice:
                yield Fault("accelerator.multislice", True, f"numbers its slices, but {unindexed}", fix)
            if self.hosts > 1:
                problem = f"hosts do not form an atomic slice, since {unindexed}"
                yield Fault("num_of_hosts", self.hosts, problem, fix, warning=True)
        longest = self._host_name(str(max(self.group.counts.maximum - 1, 0)), self.hosts - 1)
        if self.group.slice_dns and (bad := service_name_problem(longest)):
            problem = f"gives the host name {longest}, which {bad[0]}"
            yield Fault("name", self.group.name, problem, f"{bad[1]}, or turn slice_dns off")

    def env(self) -> dict[str, object]:
        """Variables that tell a host its place in the slice. The TPU ones are as GKE's webhook sets them."""
        if not self._indexed or not (self.hosts > 1 or self._tpu or self.group.slice_dns):
            return {}
        numbered = f"{self.group.name}-$(SLICE_INDEX)"
        # A replica of one host carries its index alone.
        env: dict[str, object] = {
            "SLICE_NAME": from_label(REPLICA_NAME) if self.hosts > 1 else numbered,
            "SLICE_INDEX": from_label(REPLICA_INDEX),
            "SLICE_HOST_INDEX": from_label(HOST_INDEX) if self.hosts > 1 else "0",
            "SLICE_HOST_COUNT": str(self.hosts),
        }
        if self._tpu:
            env |= {"TPU_WORKER_ID": env["SLICE_HOST_INDEX"], "TPU_NAME": numbered}
        if self._needs_compute_domain:
            env["RAY_OVERRIDE_LABELS"] = f'{{"{GPU_DOMAIN}":"$(SLICE_NAME)"}}'
        return env | self._peer_env() | self._multislice_env()

    def _peer_env(self) -> dict[str, str]:
        if not 0 < self.hosts <= MOST_SLICE_SERVICES or not self.group.slice_dns:
            return {}
        peers = [self._host_name("$(SLICE_INDEX)", host) for host in range(self.hosts)]
        env = {"SLICE_HOSTNAMES": ",".join(peers)}
        if self._tpu:
            env["TPU_WORKER_HOSTNAMES"] = env["SLICE_HOSTNAMES"]
        if self._tpu == "7x" and self.hosts > 1:
            env["TPU_PROCESS_ADDRESSES"] = ",".join(f"{peer}:{_TPU_PROCESS_PORT}" for peer in peers)
            env["TPU_PROCESS_PORT"] = _TPU_PROCESS_PORT
        return env

    def _multislice_env(self) -> dict[str, object]:
        if not (self.hardware and self.hardware.multislice):
            return {}
        by_webhook = f"{self.group.name}-0-0.{self.cluster}-headless"
        coordinator = self._host_name("0", 0) if self.group.slice_dns else by_webhook
        return {
            "MEGASCALE_NUM_SLICES": str(self.group.counts.replicas),
            "MEGASCALE_SLICE_ID": from_label(REPLICA_INDEX),
            "MEGASCALE_PORT": _MEGASCALE_PORT,
            "MEGASCALE_COORDINATOR_ADDRESS": coordinator
            + (f":{_MEGASCALE_PORT}" if self._tpu == "7x" else ""),
        }

    def affinity(self) -> Json:
        """The affinity that puts a slice's hosts into one domain, and keeps other slices out of it."""
        key = self.hardware and self.hardware.domain_key
        if not (self.hardware and key and self.hosts > 1 and self._indexed):
            return {}
        together = {
            "topologyKey": key,
            "labelSelector": {"matchLabels": {CLUSTER: self.cluster}},
            "matchLabelKeys": [REPLICA_NAME],
        }
        apart: Json = {
            "topologyKey": key,
            "labelSelector": {"matchExpressions": [{"key": HOST_INDEX, "operator": "Exists"}]},
            "mismatchLabelKeys": [REPLICA_NAME],
        }
        # Two slices that start in a domain with room for just one would each wait for the other's hosts.
        if self.hardware.domain_hosts and 2 * self.hosts > self.hardware.domain_hosts:
            elsewhere = {"key": "kubernetes.io/metadata.name", "operator": "NotIn", "values": ["kube-system"]}
            apart["namespaceSelector"] = {"matchExpressions": [elsewhere]}
            repulsion: Json = {REQUIRED: [apart]}
        else:
            repulsion = {PREFERRED: [{"weight": 100, "podAffinityTerm": apart}]}
        return {
            "podAffinity": {REQUIRED: [together]},
            "podAntiAffinity": repulsion,
        }

    def claims(self) -> list[Json]:
        """The pod's claim on the NVLink domain's channel. NVIDIA's driver makes the template."""
        if not self._needs_compute_domain:
            return []
        return [{"name": _CHANNEL, "resourceClaimTemplateName": f"{self._stem}-channel"}]

    def companions(self, template: Json) -> Iterator[Json]:
        """The objects that these slices need beside the RayCluster, given their final pod template."""
        for claim in self.claims():
            if claim in (dig(template, "spec", "resourceClaims") or ()):
                channel = {"resourceClaimTemplate": {"name": claim["resourceClaimTemplateName"]}}
                yield {
                    "apiVersion": "resource.nvidia.com/v1beta1",
                    "kind": "ComputeDomain",
                    "metadata": {"name": self._stem},
                    # The spec is immutable. With 0 it follows the pods, whatever their number.
                    "spec": {"numNodes": 0, "channel": channel},
                }
        for number in range(self.service_count):
            yield self._service(*divmod(number, self.hosts))

    def _host_name(self, index: str, host: int) -> str:
        return f"{self._stem}-{index}-{host}"

    def _service(self, index: int, host: int) -> Json:
        selector = {CLUSTER: self.cluster, GROUP: self.group.name, REPLICA_INDEX: str(index)}
        if self.hosts > 1:
            selector[HOST_INDEX] = str(host)
        return {
            "apiVersion": "v1",
            "kind": "Service",
            "metadata": {"name": self._host_name(str(index), host)},
            # Hosts look each other up in order to become ready.
            "spec": {"clusterIP": "None", "publishNotReadyAddresses": True, "selector": selector},
        }
