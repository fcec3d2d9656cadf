"""Nodes, pods and pools as the API server has them, and random cases of them."""

import itertools
import random
from dataclasses import dataclass

from pulumi_kuberay.manifest.placement import REQUIRED
from pulumi_kuberay.manifest.raycluster import HOST_INDEX, REPLICA_NAME
from pulumi_kuberay.nodes import BoundPod, Demand, Inventory, Node, Starts, fit

GPU = "nvidia.com/gpu"
_uids = itertools.count()


def node(name, labels=None, taints=(), *, ready=True, cordoned=False, **allocatable):
    sizes = {"cpu": 8, "memory": "32Gi", "pods": 110} | {
        GPU if k == "gpu" else k: v for k, v in allocatable.items()
    }
    sizes = {key: str(value) for key, value in sizes.items()}
    return {
        "apiVersion": "v1",
        "kind": "Node",
        "metadata": {"name": name, "labels": {"kubernetes.io/hostname": name, **(labels or {})}},
        "spec": {"taints": list(taints), "unschedulable": cordoned},
        "status": {
            "capacity": sizes,
            "allocatable": sizes,
            "conditions": [{"type": "Ready", "status": str(ready)}],
        },
    }


def container(name="ray", **sizes):
    limits = {GPU if key == "gpu" else key: str(value) for key, value in sizes.items() if value}
    return {"name": name, "image": "ray", "resources": {"limits": limits}}


def pod(cpu=1, gpu=0, labels=None, **spec):
    uid = f"pod-{next(_uids)}"
    return {
        "apiVersion": "v1",
        "kind": "Pod",
        "metadata": {"name": uid, "uid": uid, "labels": labels or {}},
        "spec": {"containers": [container(cpu=cpu, gpu=gpu)], **spec},
    }


def taint(key, value="", effect="NoSchedule"):
    return {"key": key, "value": value, "effect": effect}


def expression(key, operator, *values):
    return {"key": key, "operator": operator} | ({"values": list(values)} if values else {})


def requiring(*terms):
    return {"nodeAffinity": {REQUIRED: {"nodeSelectorTerms": [{"matchExpressions": list(t)} for t in terms]}}}


def slice_affinity(key, *, exclusive=False):
    """As the component renders it."""
    selector = {"matchExpressions": [expression(HOST_INDEX, "Exists")]}
    term = {"topologyKey": key, "labelSelector": selector}
    apart = {"podAntiAffinity": {REQUIRED: [term | {"mismatchLabelKeys": [REPLICA_NAME]}]}}
    return {"podAffinity": {REQUIRED: [term | {"matchLabelKeys": [REPLICA_NAME]}]}} | (
        apart if exclusive else {}
    )


def node_pool(name, *requirements, taints=(), labels=None, **spec):
    template = {
        "metadata": {"labels": labels or {}},
        "spec": {"requirements": requirements, "taints": taints},
    }
    return {"metadata": {"name": name}, "spec": {"template": template, **spec}}


def fit_of(new, nodes, pods=(), *, hosts=1, slices=1, old=(), together=True, **more):
    """`old` lists the pods of each slice that makes way."""
    bound = [*pods, *(each for hosts in old for each in hosts)]
    freed = [[each["metadata"]["uid"] for each in hosts] for hosts in old]
    predecessor = (
        Demand.of(old[0][0] | {"spec": old[0][0]["spec"] | {"nodeName": None}}, hosts) if old else None
    )
    inventory = Inventory([Node.of(each) for each in nodes], [BoundPod.of(each) for each in bound], **more)
    return fit(Starts(Demand.of(new, hosts), slices, freed, predecessor, together), inventory)


@dataclass
class Case:
    nodes: list
    bound: list
    """Other pods on those nodes."""
    new: list
    """The pods of the slices that start, all at once."""
    hosts: int
    slices: int


def random_case(seed):
    """Its labels are its own, so that many cases can share one cluster."""
    chance = random.Random(seed)
    pick, case = chance.choice, f"c{seed}"
    own, domain = "karpenter.k8s.aws/case", f"domain-{case}"

    def maybe(share, make):
        return make() if chance.random() < share else {}

    def some_node(number):
        labels = {own: case, "model": pick("aab"), "size": str(pick((2, 4, 8)))}
        labels |= maybe(0.9, lambda: {domain: pick("xy")})
        effect = pick(("NoSchedule", "NoExecute", "PreferNoSchedule"))
        taints = [taint(pick(("gpu", "spot")), pick(("", "yes")), effect)] if chance.random() < 0.3 else []
        sizes = {"cpu": pick((2, 4, "7500m", 16)), "gpu": pick((0, 2, 4, 4)), "pods": pick((2, 110, 110))}
        return node(f"{case}-{number}", labels, taints, cordoned=chance.random() < 0.1, **sizes)

    def some_expression():
        return pick(
            (
                expression("model", pick(("In", "NotIn")), *chance.sample("abc", pick((1, 2)))),
                expression("size", pick(("Gt", "Lt")), pick("248")),
                expression(pick(("model", "absent")), pick(("Exists", "DoesNotExist"))),
            )
        )

    def some_toleration():
        match = pick(({"operator": "Exists"}, {"value": "yes"}, {"operator": "Equal"}))
        return {"key": pick(("gpu", "spot")), **match, **maybe(0.5, lambda: {"effect": "NoSchedule"})}

    nodes = [some_node(number) for number in range(chance.randint(1, 6))]
    on_a_node = [pick(nodes)["metadata"]["name"] for _ in range(pick((0, 1, 3)))]
    bound = [pod(pick((1, 2)), pick((0, 1)), nodeName=name) for name in on_a_node]
    hosts, slices = pick((1, 1, 2, 3)), pick((1, 1, 2))
    terms = ([some_expression() for _ in range(pick((1, 2)))] for _ in range(pick((1, 2))))
    affinity = maybe(0.4, lambda: requiring(*terms))
    affinity |= slice_affinity(domain, exclusive=chance.random() < 0.5) if hosts > 1 else {}
    init = container("init", cpu=pick(("500m", 3))) | maybe(0.5, lambda: {"restartPolicy": "Always"})
    spec = {
        "nodeSelector": {own: case} | maybe(0.4, lambda: {"model": pick("aabc")}),
        "affinity": affinity,
        "tolerations": [some_toleration() for _ in range(pick((0, 1, 2)))],
        **maybe(0.3, lambda: {"initContainers": [init]}),
    }
    cpu, gpu = pick(("500m", 1, 2, 4)), pick((0, 0, 1, 2, 4))
    ports = [{"containerPort": 80, "hostPort": 80}] if chance.random() < 0.15 else []
    new = []
    for number in range(hosts * slices):
        labels = {REPLICA_NAME: f"{case}-{number // hosts}", HOST_INDEX: str(number % hosts)}
        new.append(pod(cpu, gpu, labels if hosts > 1 else {}, **spec))
        new[-1]["spec"]["containers"][0]["ports"] = ports
    return Case(nodes, bound, new, hosts, slices)
