"""Kubernetes clusters in memory, with simulated time. Each has one namespace, `ml`."""

import itertools
from contextlib import contextmanager

from pulumi_kuberay.accelerators import tpu
from pulumi_kuberay.k8s.errors import ApiError, ForbiddenError
from pulumi_kuberay.manifest.kueue import DOMAIN, queue_of
from pulumi_kuberay.manifest.raycluster import CLUSTER
from tests.support.model.cluster import Cluster
from tests.support.model.kueue import Kueue
from tests.support.model.stored import merged
from tests.support.model.workloads import Job, Service
from tests.support.nodes import node

SECONDS_A_STEP = 3
_CLASSES = {"RayCluster": Cluster, "RayJob": Job, "RayService": Service}
_KINDS = {f"{kind.lower()}s": kind for kind in _CLASSES}
_TPU = {
    tpu.MODEL_LABEL: "tpu-v6e-slice",
    tpu.TOPOLOGY_LABEL: "2x4",
    "cloud.google.com/gke-accelerator-count": "4",
}
_NODES = [
    node(f"n{i}", _TPU | {tpu.POOL_LABEL: f"p{i}"}, cpu=999, memory="9Ti", **{tpu.RESOURCE: 8})
    for i in range(40)
]


class World:
    def __init__(self, rng, servers=("east",)):
        self.rng, self.now, self._numbers, self.log = rng, 0, itertools.count(), []
        self.servers = {name: Server(self, name) for name in servers}
        self._operator_was_late = False
        self.rest()

    def rest(self):
        """No run is under way, and nothing is broken."""
        self.has_operator = self.is_ray_readable = self.are_nodes_readable = True
        self.on_stop = lambda pods: None
        """Hears of the pods that an update stops, or leaves to a controller to stop, at that moment."""
        self.on_create = lambda stored: None
        self.between_calls = lambda: None
        """Runs before and after each call of ours, or of the provider's, that changes something."""

    def say(self, *words):
        self.log.append((self.now, *words))

    def story(self):
        return "\n".join(" ".join(map(str, line)) for line in self.log)

    def fresh(self, prefix=""):
        return f"{prefix}{next(self._numbers):05}"

    def all(self, kind=None):
        objects = (each for server in self.servers.values() for each in server.objects.values())
        return [each for each in objects if kind in (None, each.kind)]

    def staying(self):
        """The pods that nothing is about to stop."""
        return set().union(*(each.staying() for each in self.all() if not each.owner))

    @contextmanager
    def answering(self):
        """The update answers for every pod that has to go because of what happens in this block."""
        before = self.staying()
        yield
        if stopped := before - self.staying():
            self.on_stop(stopped)

    def step(self):
        self.now += SECONDS_A_STEP
        for cluster in self.all("RayCluster"):
            cluster.run_kubelet()
        self._operator_was_late = not self._operator_was_late and self.rng.random() < 0.25
        if not self._operator_was_late:
            self.reconcile()

    def reconcile(self):
        for each in self.all():
            if each.kueue:
                each.kueue.reconcile()
            if self.has_operator and each in each.server.objects.values():
                each.reconcile()


class Server:
    def __init__(self, world, name):
        self.world, self.name, self.objects = world, name, {}

    def create(self, cr, owner=None):
        stored = _CLASSES[cr["kind"]](self, cr, owner)
        stored.kueue = Kueue(stored) if queue_of(cr) else None
        self.objects[stored.kind, stored.name] = stored
        self.world.say("made", stored.kind, stored.name, stored.uid, "at", self.name)
        return stored

    def remove(self, stored):
        self.world.say("removed", stored.kind, stored.name, "at", self.name)
        for each in (stored, *stored.clusters):
            del self.objects[each.kind, each.name]

    @contextmanager
    def call(self):
        self.world.between_calls()
        with self.world.answering():
            yield
        self.world.between_calls()

    # For the provider. An id is `ml/train`.

    def api(self, _namespace):
        return Api(self)

    def find(self, kind, id_):
        stored = self.objects.get((kind, id_.removeprefix("ml/")))
        return stored and stored.cr

    def apply(self, desired):
        with self.call():
            if stored := self.objects.get((desired["kind"], desired["metadata"]["name"])):
                stored.apply(desired)
                self.world.say("applied", str(stored))
            else:
                self.world.on_create(stored := self.create(desired))
        return stored.cr

    def delete(self, kind, id_):
        with self.call():
            if stored := self.objects.get((kind, id_.removeprefix("ml/"))):
                self.remove(stored)


class Api:
    """Stands in for `Client`."""

    namespace = "ml"

    def __init__(self, server):
        self.place, self.server, self.world = server, server.name, server.world

    def within(self, _namespace=None):
        return self

    everywhere = within

    def exists(self, plural, name):
        return True

    def try_create(self, plural, resource):
        return resource

    def try_apply(self, plural, resource, manager):
        return resource

    def stored(self, plural, name):
        return self.place.objects.get((_KINDS[plural], name))

    def get(self, plural, name):
        if plural not in _KINDS:
            return None
        self.world.between_calls()
        return self.place.find(_KINDS[plural], name)

    def pages(self, plural, selectors):
        labels = dict(
            each.split("=") for each in selectors.get("labelSelector", "").split(",") if "=" in each
        )
        objects, items = self.place.objects.values(), []
        if plural in _KINDS:
            items = [each.cr for each in objects if each.kind == _KINDS[plural]]
            items = [cr for cr in items if labels.items() <= cr["metadata"]["labels"].items()]
        elif plural == "workloads":
            uid = labels[f"{DOMAIN}job-uid"]
            items = [each.kueue.workload for each in objects if each.uid == uid and each.kueue.workload]
        elif cluster := self.stored("rayclusters", labels.get(CLUSTER)):
            items = [pod.json() for pod in cluster.pods] if plural == "pods" else cluster.services
        elif plural == "nodes":
            if not self.world.are_nodes_readable:
                raise ForbiddenError("", "", "list", plural)
            items = _NODES
        yield {"items": items}

    def create(self, plural, resource):
        """Only the probe of the operator. No image is pulled beforehand, so bad ones reach the rollout."""
        if plural != "rayclusters":
            raise ForbiddenError("", "", "create", plural)
        with self.place.call():
            return self.place.create(resource).cr

    def patch(self, plural, name, patch, _subresource=None):
        with self.place.call():
            if plural == "workloads":
                self.world.say("Workload", patch)
                for kueue in self._queues(name):
                    kueue.workload = merged(kueue.workload, patch)
                return None
            if plural == "pods":
                for pod in self._pods(name):
                    pod.annotate(patch["metadata"]["annotations"])
                return None
            stored = self.stored(plural, name)
            version = stored.cr["metadata"]["resourceVersion"]
            if patch["metadata"].get("resourceVersion", version) != version:
                raise ApiError(409, "the object has been modified")
            stored.store(patch)
            if patch.keys() - {"metadata"}:
                self.world.say("patched", str(stored))
            return stored.cr

    def delete(self, plural, name, uid):
        with self.place.call():
            if plural == "workloads":
                for kueue in self._queues(name):
                    kueue.workload = None
            elif plural == "pods":
                for pod in self._pods(name):
                    pod.cluster.evict([pod], "the rollout")
            elif (stored := self.stored(plural, name)) and stored.uid == uid:
                self.place.remove(stored)

    def _pods(self, name):
        return [pod for cluster in self.world.all("RayCluster") for pod in cluster.pods if pod.name == name]

    def _queues(self, name):
        queues = (each.kueue for each in self.place.objects.values() if each.kueue and each.kueue.workload)
        return [kueue for kueue in queues if kueue.workload["metadata"]["name"] == name]
