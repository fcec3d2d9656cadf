"""A group's own nodes: a Karpenter NodePool or a GKE ComputeClass, made from the group's pod template.

A pool's name holds a hash of all that shapes its nodes, and the pods select it by that name. So a pool is
never edited in a way that drifts its nodes: new hardware is a new pool, to which the rollout moves the pods.
The hash is part of users' revision stamps.
"""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property

from ..accelerators import capacity_placement, tpu
from ..accelerators.hardware import toleration
from ..accelerators.platforms import GKE_MIG_LABEL, GKE_MODEL_LABEL, KARPENTER_PREFIXES
from ..faults import NO_VALUE, Fault
from ..objects import UNKNOWN, Json, Object, copied, dig, present
from ..spec import NodePool
from .eviction import is_evictable
from .merge import merge
from .node_requirements import INSTANCE_TYPE, NodeRequirements, machines_for, requirements_of
from .raycluster import GroupSpec
from .revision import PREFIX, digest
from .slices import Slices

NODE_POOL = "karpenter.sh/nodepool"
COMPUTE_CLASS = "cloud.google.com/compute-class"
TAINT = f"{PREFIX}node-pool"
PLURALS = {"NodePool": "nodepools", "ComputeClass": "computeclasses"}
ZONE = "topology.kubernetes.io/zone"

_ARCH, _CAPACITY_TYPE = "kubernetes.io/arch", "karpenter.sh/capacity-type"
_NODE_CLASSES = {
    "eks-karpenter": {"group": "karpenter.k8s.aws", "kind": "EC2NodeClass"},
    "eks-auto": {"group": "eks.amazonaws.com", "kind": "NodeClass"},
}
# What AWS reports of a machine once it runs. Karpenter cannot ask for it.
_NETWORK_NODE = "topology.k8s.aws/network-node-layer-"
_CHIP_COUNT = re.compile(r"/instance-(gpu|accelerator)-count$")
_SET_BY_GKE = re.compile(r"([\w.-]+\.)?(cloud\.google\.com|gke\.io|kubernetes\.io|k8s\.io)/")
# The parts of a `spec` that can change without replacing a node.
_NO_DRIFT = ("limits", "weight", "disruption", "autoscalingPolicy", "description")


def own_pool(pod: Object) -> str | None:
    """The name of the pool of ours that a pod's `spec` selects. On GKE the toleration only marks it."""
    selected = (pod.get("nodeSelector") or {}).get
    name = selected(NODE_POOL) or selected(COMPUTE_CLASS)
    is_ours = any(each.get("key") == TAINT for each in pod.get("tolerations") or ())
    return str(name) if name and is_ours else None


@dataclass(frozen=True)
class Pool:
    """The pool of one group. The other members hold only when `faults` finds no error."""

    slices: Slices
    rendered: GroupSpec
    options: NodePool
    kind: str
    """That of the object whose pods these are."""

    def faults(self) -> Iterator[Fault]:
        """With paths relative to the group."""
        spec, selector = self.slices.spec, self.rendered.pod.get("nodeSelector") or {}
        if spec.platform != "gke" and spec.platform not in KARPENTER_PREFIXES:
            problem = f"needs platform gke, eks-karpenter or eks-auto, not {spec.platform or 'none'}"
            fix = "make the nodes with your cloud's provider, from node_requirements(spec)"
            yield Fault("node_pool", NO_VALUE, problem, fix)
            return
        if spec.namespace is None:
            problem = "is cluster-wide, so its name must tell this cluster from those of other namespaces"
            yield Fault("node_pool", NO_VALUE, problem, "add namespace")
        if not spec.defaults_of(self.slices.group):
            problem = "follows from selectors that defaults: false leaves out"
            yield Fault("node_pool", NO_VALUE, problem, "write defaults: true on the group")
        for key in sorted(selector.keys() & {NODE_POOL, COMPUTE_CLASS, tpu.POOL_LABEL}):
            yield Fault(f"node_selector.{key}", selector[key], "selects another pool", "remove one of them")
        yield from self._class_faults() if spec.platform == "gke" else self._karpenter_faults()

    def attach(self) -> Json:
        """Have the group's template select the pool, and return the pool."""
        is_class = self.slices.spec.platform == "gke"
        body = merge(self._compute_class() if is_class else self._node_pool(), copied(self.options.raw_spec))
        name, selector = self._name(body), dict(self._needs.labels)
        tolerations = [*self.rendered.pod.get("tolerations", ()), toleration(TAINT, name)]
        if is_class:
            # The class carries the capacity type, and GKE refuses a pod that selects both.
            selector = {k: v for k, v in selector.items() if k not in self._carried_by_class}
            tolerations.append(toleration(COMPUTE_CLASS, name))
        else:
            taint = {"key": TAINT, "value": name, "effect": "NoSchedule"}
            body["template"]["spec"]["taints"] = [*body["template"]["spec"].get("taints", ()), taint]
        selector[COMPUTE_CLASS if is_class else NODE_POOL] = name
        self.rendered.pod.update(nodeSelector=selector, tolerations=tolerations)
        version, kind = (
            ("cloud.google.com/v1", "ComputeClass") if is_class else ("karpenter.sh/v1", "NodePool")
        )
        return {"apiVersion": version, "kind": kind, "metadata": {"name": name}, "spec": body}

    @cached_property
    def _needs(self) -> NodeRequirements:
        return requirements_of(self.slices.spec, self.slices.group, self.rendered)

    def _name(self, body: Json) -> str:
        """It is a label's value too, and GKE reserves the names that start with `gke` or `autopilot`."""
        cluster, group = self.slices.cluster, self.slices.group.name
        shaping = {key: value for key, value in body.items() if key not in _NO_DRIFT}
        version = digest([self.kind, self.slices.spec.namespace, cluster, group, shaping])
        stem = f"ray-{cluster}-{group}".lower().replace(".", "-")[:54].rstrip("-")
        return UNKNOWN if version == UNKNOWN else f"{stem}-{version[:8]}"

    # Karpenter

    def _karpenter_faults(self) -> Iterator[Fault]:
        hardware = self.slices.hardware
        patched = merge({"template": {"spec": {"taints": []}}}, copied(self.options.raw_spec))
        if not isinstance(dig(patched, "template", "spec", "taints"), list):
            problem, fix = "must leave the pool its spec and its list of taints", "write it as in a NodePool"
            yield Fault("node_pool.raw_spec.template", NO_VALUE, problem, fix)
        if self.slices.spec.platform == "eks-karpenter" and self.options.node_class is None:
            fix = "name an EC2NodeClass: node_pool: {node_class: ...}"
            yield Fault("node_pool.node_class", NO_VALUE, "is required on eks-karpenter", fix)
        if hardware and hardware.devices_per_chip > 1:
            problem = "would stay empty, since Karpenter launches no node for a MIG partition"
            yield Fault("node_pool", NO_VALUE, problem, "remove it, and keep partitioned nodes running")
        if hardware and hardware.compute_domain:
            problem = "would stay empty, since Karpenter cannot launch the hosts of one NVLink domain"
            yield Fault("node_pool", NO_VALUE, problem, "use a managed node group and platform: eks")
        for key, value in self._needs.labels.items():
            if key.startswith(_NETWORK_NODE) or key == "kubernetes.io/hostname":
                problem = "is nothing that Karpenter can ask for, so it cannot go into the node_pool"
                yield Fault(f"node_selector.{key}", value, problem, "remove it")

    def _node_pool(self) -> Json:
        spec, needs, hardware = self.slices.spec, self._needs, self.slices.hardware
        platform = spec.platform or "eks-karpenter"
        # Left open, Karpenter would choose spot nodes, and for CPUs arm64.
        labels = {_ARCH: "arm64" if hardware and hardware.arm64 else "amd64", _CAPACITY_TYPE: "on-demand"}
        if hardware and machines_for(spec, hardware, self.rendered) and INSTANCE_TYPE not in self._keys:
            noun = "gpu" if hardware.resource.endswith("/gpu") else "accelerator"
            labels[f"{KARPENTER_PREFIXES[platform]}/instance-{noun}-count"] = str(needs.accelerator_count)
        labels = {key: value for key, value in labels.items() if key not in self._keys} | dict(needs.labels)
        requirements = [{"key": key, "operator": "In", "values": [labels[key]]} for key in sorted(labels)]
        node = present(
            nodeClassRef=_NODE_CLASSES[platform] | {"name": self.options.node_class or "default"},
            requirements=[*requirements, *needs.label_expressions],
            # Auto Mode sets a limit of its own, and refuses a longer one.
            expireAfter=None if platform == "eks-auto" else "Never",
        )
        budgets: list[Json] = [{"nodes": "100%", "reasons": ["Empty"]}]
        is_protected = not is_evictable(spec, self.slices.group, self.rendered)
        budgets.append({"nodes": "0" if is_protected else "1", "reasons": ["Drifted"]})
        return {
            "template": {"spec": node},
            "limits": self._limits(),
            # A node outlasts the restart of its pod, and so keeps its images and its place in the cloud.
            "disruption": {"consolidationPolicy": "WhenEmpty", "consolidateAfter": "5m", "budgets": budgets},
        }

    def _limits(self) -> Json:
        """A node for each pod that can exist at once. A successor may start first even without max_surge."""
        spec, most, hardware = self.slices.spec, self.rendered.maximum, self.slices.hardware
        extra = most if self.kind == "RayService" else spec.update_of(self.slices.group).surge_of(most)
        nodes = (most + max(extra, 1)) * self.rendered.hosts
        limits = {"nodes": str(nodes)}
        if hardware and (machines := machines_for(spec, hardware, self.rendered)):
            is_chosen = any(key == INSTANCE_TYPE or _CHIP_COUNT.search(key) for key in self._keys)
            largest = machines[-1] if is_chosen else machines[0]
            limits[hardware.resource] = str(nodes * largest.chips)
        return limits

    @cached_property
    def _keys(self) -> set[str]:
        """The labels that the pod itself asks about."""
        return {*self._needs.labels, *(each["key"] for each in self._needs.label_expressions)}

    # GKE

    def _class_faults(self) -> Iterator[Fault]:
        hardware = self.slices.hardware
        if self.options.node_class is not None:
            problem = "is Karpenter's, and GKE has none"
            yield Fault("node_pool.node_class", self.options.node_class, problem, "write node_pool: true")
        if hardware and not (hardware.tpu or GKE_MODEL_LABEL in self._needs.labels):
            problem = "has to tell GKE which chip to attach"
            yield Fault("node_pool", NO_VALUE, problem, "give the accelerator a model of the catalog")
        if hardware and hardware.compute_domain:
            problem = (
                "cannot describe an NVLink domain, which needs a reservation block and a workload policy"
            )
            yield Fault("node_pool", NO_VALUE, problem, "make the pool from node_requirements(spec)")

    def _compute_class(self) -> Json:
        needs, labels = self._needs, self._needs.labels
        rule = present(
            machineType=labels.get(INSTANCE_TYPE),
            gpu=self._gpu(labels),
            tpu=needs.topology
            and {
                "type": labels[tpu.MODEL_LABEL],
                "count": needs.accelerator_count,
                "topology": needs.topology,
            },
            placement=present(policyName=labels.get(tpu.POLICY_LABEL)),
            location=present(zones=[labels[ZONE]] if ZONE in labels else None),
            spot=needs.capacity == "spot",
            flexStart={"enabled": True} if needs.capacity == "flex-start" else None,
            reservations=needs.reservation
            and {"affinity": "Specific", "specific": [{"name": needs.reservation}]},
        )
        return present(
            priorities=[rule],
            nodePoolAutoCreation={"enabled": True},
            nodePoolConfig=present(nodeLabels={k: v for k, v in labels.items() if not _SET_BY_GKE.match(k)}),
            whenUnsatisfiable="DoNotScaleUp",
        )

    def _gpu(self, labels: Mapping[str, str]) -> Json | None:
        if GKE_MODEL_LABEL not in labels:
            return None
        sharing = present(gpuPartitionSize=labels.get(GKE_MIG_LABEL))
        return present(type=labels[GKE_MODEL_LABEL], count=self._needs.accelerator_count, gpuSharing=sharing)

    @property
    def _carried_by_class(self) -> set[str]:
        capacity = capacity_placement("gke", self._needs.capacity, self._needs.reservation)[0]
        return {*capacity.node_selector, INSTANCE_TYPE}


def domain_faults(slices: Slices) -> Iterator[Fault]:
    """Karpenter launches a node only if it can promise the node's value of a slice's topology key."""
    key = slices.hardware and slices.hardware.domain_key
    if (
        slices.spec.platform in KARPENTER_PREFIXES
        and slices.affinity()
        and key
        and key.startswith(_NETWORK_NODE)
    ):
        problem = "is known only once a machine runs, so Karpenter launches no node for these pods"
        fix = f"use {ZONE}, and a node class with a cluster placement group"
        yield Fault("accelerator.topology_key", key, problem, fix, warning=not slices.group.node_pool)
