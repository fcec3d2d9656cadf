"""A cluster in memory, with simulated time: API server, operator, kubelet, autoscaler and Ray.

The operator follows `reconcilePods` of KubeRay 1.8 with multi-host indexing. The end-to-end tests hold the
real one to the same edits. Stored objects are never changed in place, so an old one is a lagging snapshot.
"""

import itertools
from collections import defaultdict
from dataclasses import dataclass

from pulumi_kuberay.accelerators import tpu
from pulumi_kuberay.k8s.errors import ApiError, ForbiddenError
from pulumi_kuberay.manifest import raycluster as objects
from pulumi_kuberay.manifest.raycluster import GroupSpec, head_of, worker_specs_of
from pulumi_kuberay.manifest.revision import REVISION
from pulumi_kuberay.objects import dig
from pulumi_kuberay.observed.pods import read_pod
from pulumi_kuberay.observed.work import Work
from tests.support.nodes import node

SECONDS_A_STEP = 3
MISSING_IMAGE, HANGING_IMAGE = "example.com/missing", "example.com/hangs"
_OWNER = [{"uid": "cr", "controller": True}]


_TPU = {
    tpu.MODEL_LABEL: "tpu-v6e-slice",
    tpu.TOPOLOGY_LABEL: "2x4",
    "cloud.google.com/gke-accelerator-count": "4",
}
_NODES = [
    node(f"n{i}", _TPU | {tpu.POOL_LABEL: f"p{i}"}, cpu=999, memory="9Ti", **{tpu.RESOURCE: 8})
    for i in range(40)
]


class Killed(BaseException):
    """The update's process has ended, and none of its handlers runs."""


@dataclass(eq=False)
class Pod:
    name: str
    made_from: GroupSpec
    slice: str
    index: int
    host: int
    starts_at: float
    state: str = "pending"
    running_since: float | None = None
    head: str | None = None
    """The head that it has joined."""
    busy_until: float = 0
    gone_at: float | None = None
    patched: dict | None = None
    """Its annotations, once they are no longer its template's."""
    _read = None

    group = property(lambda self: self.made_from.name)
    image = property(lambda self: self.made_from.container["image"])
    revision = property(lambda self: self.made_from.annotations[REVISION])
    annotations = property(lambda self: self.patched or self.made_from.annotations)
    is_terminating = property(lambda self: self.gone_at is not None)
    is_bad = property(lambda self: self.image.startswith((MISSING_IMAGE, HANGING_IMAGE)))

    def json(self):
        spec = self.made_from
        labels = {objects.GROUP: self.group, objects.NODE_TYPE: "head" if spec.is_head else "worker"}
        if not spec.is_head:
            labels[objects.REPLICA_INDEX] = str(self.index)
        if spec.hosts > 1:
            labels |= {objects.REPLICA_NAME: self.slice, objects.HOST_INDEX: str(self.host)}
        metadata = {"name": self.name, "uid": self.name, "labels": labels, "annotations": self.annotations}
        metadata |= {"ownerReferences": _OWNER, "creationTimestamp": self.slice}
        metadata |= {"deletionTimestamp": "soon"} if self.is_terminating else {}
        status = {
            "phase": "Pending" if self.running_since is None else "Running",
            "conditions": [{"type": "Ready", "status": str(self.state == "ready")}],
        }
        if self.state == "cannot pull":
            waiting = {"reason": "ErrImagePull", "message": "manifest unknown"}
            status["containerStatuses"] = [{"name": spec.container["name"], "state": {"waiting": waiting}}]
        return {"metadata": metadata, "spec": spec.pod | {"nodeName": "node"}, "status": status}

    def read(self):
        if not self._read or self._read[0] != (self.state, self.gone_at):
            self._read = (self.state, self.gone_at), read_pod(self.json())
        return self._read[1]


def slices_of(pods):
    slices = defaultdict(list)
    for pod in pods:
        slices[pod.slice].append(pod)
    return list(slices.values())


def _named(group):
    return dig(group.spec, "scaleStrategy", "workersToDelete") or ()


def _merged(old, patch):
    if not isinstance(patch, dict):
        return patch
    merged = {**(old or {}), **{key: _merged(dig(old, key), value) for key, value in patch.items()}}
    return {key: value for key, value in merged.items() if value is not None}


class Cluster:
    def __init__(self, rng):
        self.rng, self.now, self._numbers = rng, 0, itertools.count()
        self.cr, self.pods, self._applied = None, [], {}
        self.has_operator, self.is_ray_readable, self._operator_was_late = True, True, False
        self.on_stop = lambda pods: None
        """Hears of the pods that an update stops, or leaves to the operator to stop, at that moment."""
        self.between_calls = lambda: None
        """Runs before and after each call of ours that changes something."""
        self.log = []

    def say(self, *words):
        self.log.append((self.now, *words))

    def pods_of(self, group):
        return [pod for pod in self.pods if pod.group == group]

    @property
    def head(self):
        return next((p for p in self.pods_of("head") if p.state == "ready" and not p.is_terminating), None)

    @property
    def services(self):
        metadata = {"name": objects.head_service_name(self.cr), "uid": "service", "ownerReferences": _OWNER}
        return [{"metadata": metadata | {"labels": {objects.NODE_TYPE: "head"}}}]

    def doomed(self):
        """The pods that are going already, whatever an update does next."""
        going = {pod.slice for pod in self.pods if pod.is_terminating}
        for group in worker_specs_of(self.cr):
            named, hosts = _named(group), group.hosts
            is_emptied = not group.replicas and not objects.is_autoscaled(self.cr)
            for pods in slices_of(self.pods_of(group.name)):
                is_incomplete = pods[0].made_from.hosts > 1 and len(pods) < hosts
                if is_emptied or is_incomplete or any(pod.name in named for pod in pods):
                    going.add(pods[0].slice)
        return {pod for pod in self.pods if pod.slice in going}

    def slices_up(self, group):
        up = set(self.pods_of(group)) - self.doomed()
        return sum(
            len(pods) == pods[0].made_from.hosts and all(pod.state == "ready" for pod in pods)
            for pods in slices_of(up)
        )

    # Time, as the `time` module offers it

    def monotonic(self):
        return self.now

    def sleep(self, _seconds=None):
        self.now += SECONDS_A_STEP
        self._run_kubelet()
        self._operator_was_late = not self._operator_was_late and self.rng.random() < 0.25
        if self.cr and self.has_operator and not self._operator_was_late:
            self.reconcile()

    def settle(self):
        """Let time pass until nothing is on its way."""
        while True:
            self.sleep()
            self.reconcile()
            is_starting = any(pod.state in ("pending", "running") and not pod.is_bad for pod in self.pods)
            if not (self.doomed() or is_starting):
                return

    # The API server

    def store(self, patch):
        old, new = self.cr or {"metadata": {"generation": 0, "resourceVersion": 0}}, _merged(self.cr, patch)
        versions = {
            "uid": "cr",
            "generation": old["metadata"]["generation"] + (new["spec"] != old.get("spec")),
            "resourceVersion": old["metadata"]["resourceVersion"] + 1,
        }
        self.cr = new | {"metadata": new["metadata"] | versions}

    def write(self, patch):
        """A write of the update's, which answers for the pods that the operator deletes because of it."""
        if "spec" not in patch or not self.cr:
            return self.store(patch)
        before = self.doomed()
        self.store(patch)
        groups = worker_specs_of(self.cr)
        self.say("write", *(f"{g.name}={g.minimum}<={g.replicas}<={g.maximum}{_named(g)}" for g in groups))
        return self.on_stop(self.doomed() - before)

    def apply(self, desired):
        """The provider's forced apply. It removes only annotations that it has set itself."""
        annotations = dict.fromkeys(self._applied) | desired["metadata"]["annotations"]
        self._applied = desired["metadata"]["annotations"]
        spec = dict.fromkeys(self.cr["spec"] if self.cr else ()) | desired["spec"]
        spec["headGroupSpec"] = _replacing(dig(self.cr, "spec", "headGroupSpec"), spec["headGroupSpec"])
        self.write({**desired, "metadata": desired["metadata"] | {"annotations": annotations}, "spec": spec})
        return self.cr

    def find(self, _id):
        return self.cr

    def api(self, _namespace):
        return Api(self)

    def stop(self, pods, by):
        """Delete pods on account of an update."""
        if pods := [pod for pod in pods if not pod.is_terminating]:
            before = self.doomed()
            self.evict(pods, by)
            self.on_stop(self.doomed() - before)

    def evict(self, pods, by="a node drain", seconds=None):
        for pod in (pod for pod in pods if not pod.is_terminating):
            self.say("deleted by", by, pod.name, pod.state)
            pod.gone_at = self.now + (seconds or self.rng.choice((1, 1, 4, 10)))

    # The kubelet

    def _run_kubelet(self):
        self.pods = [pod for pod in self.pods if not (pod.is_terminating and pod.gone_at <= self.now)]
        head = self.head
        for pod in self.pods:
            if pod.is_terminating or pod.state in ("ready", "cannot pull") or self.now < pod.starts_at:
                continue
            if pod.image.startswith(MISSING_IMAGE):
                pod.state = "cannot pull"
            elif pod.state == "running":
                pod.state = "running" if pod.is_bad else "ready"
            elif head or pod.group == "head":
                pod.state, pod.running_since, pod.head = "running", self.now, (head or pod).name

    # The operator

    def reconcile(self):
        if not self.pods_of("head"):
            self._create(head_of(self.cr), 1, ())
        for group in worker_specs_of(self.cr):
            if group.hosts == 1:
                self._reconcile_pods(group)
            elif not self._reconcile_slices(group):
                break  # It returns an error, so later groups wait for the next round.
        workers = [pod for pod in self.pods if pod.group != "head"]
        status = {
            "desiredWorkerReplicas": sum(group.replicas * group.hosts for group in worker_specs_of(self.cr)),
            "readyWorkerReplicas": sum(pod.state == "ready" for pod in workers),
            "availableWorkerReplicas": sum(pod.running_since is not None for pod in workers),
            "head": {"podName": self.pods_of("head")[0].name},
        }
        if status != self.cr.get("status"):
            self.store({"status": status})

    def _reconcile_pods(self, group):
        """Terminating pods count, unless they are named."""
        pods, named = self.pods_of(group.name), _named(group)
        self.stop([pod for pod in pods if pod.name in named], "name")
        self._scale(group, [[pod] for pod in pods if pod.name not in named])

    def _reconcile_slices(self, group):
        slices = slices_of(pod for pod in self.pods_of(group.name) if pod.made_from.hosts > 1)
        if incomplete := [pods for pods in slices if len(pods) < group.hosts]:
            self.stop(self.rng.choice(incomplete), "the operator, as incomplete")
            return False
        if named := [pods for pods in slices if any(pod.name in _named(group) for pod in pods)]:
            self.stop(itertools.chain(*named), "name")
            return False
        self._scale(group, slices)
        return True

    def _scale(self, group, slices):
        over = len(slices) - group.replicas
        if over < 0:
            self._create(group, -over, {pods[0].index for pods in slices})
        elif over and not objects.is_autoscaled(self.cr):
            self.stop(itertools.chain(*self.rng.sample(slices, over)), "the operator, at random")

    def _create(self, group, number, taken):
        for index in itertools.islice((n for n in itertools.count() if n not in taken), number):
            name = f"{next(self._numbers):05}"
            self.say("made", group.name, name, "index", index)
            for host in range(group.hosts):
                starts_at = self.now + self.rng.choice((0, 0, 0, 6))
                self.pods.append(Pod(f"{group.name}-{name}-{host}", group, name, index, host, starts_at))

    # The autoscaler

    def autoscale(self):
        """Move one group within its live bounds. Returns its name, and by how many slices it moved."""
        if not (objects.is_autoscaled(self.cr) and self.head):
            return None, 0
        groups = worker_specs_of(self.cr)
        group = self.rng.choice(groups)
        if any(pod.name in _named(group) for pod in self.pods):
            return None, 0  # It waits for the deletions that are pending.
        change, going = self.rng.randint(group.minimum, group.maximum) - group.replicas, []
        if change < 0:
            doomed = self.doomed()
            slices = slices_of(pod for pod in self.pods_of(group.name) if pod not in doomed)
            idle = [pods for pods in slices if not any(map(self.is_busy, pods))]
            going = self.rng.sample(idle, min(-change, len(idle)))
            change = -len(going)
        names = [pod.name for pods in going for pod in pods]
        moved = group.spec | {
            "replicas": group.replicas + change,
            "scaleStrategy": {"workersToDelete": names},
        }
        self.say("autoscaler", group.name, change, names)
        self.store({"spec": {"workerGroupSpecs": [moved if g is group else g.spec for g in groups]}})
        return group.name, change

    # Ray

    def has_joined(self, pod):
        head = self.head
        return objects.is_fault_tolerant(self.cr) or (head is not None and pod.head == head.name)

    def is_busy(self, pod):
        return self.now < pod.busy_until and self.has_joined(pod)

    def start_work(self, seconds):
        doomed = self.doomed()
        # A pod that has only just started may still look pending in a snapshot that lags.
        settled = [p for p in self.pods if p.state == "ready" and p.running_since < self.now - 9]
        if hosts := [pod for pod in settled if pod not in doomed and self.head]:
            pod = self.rng.choice(hosts)
            pod.busy_until = self.now + seconds
            self.say("work on", pod.name, "until", pod.busy_until)

    def work(self):
        if not self.head and not objects.is_fault_tolerant(self.cr):
            return Work()
        if not (self.head and self.is_ray_readable):
            return Work(unreadable="the head does not answer")
        return Work.of_busy(pod.name for pod in self.pods if self.is_busy(pod))


def _replacing(old, new):
    """The merge patch that turns `old` into `new`."""
    if not (isinstance(old, dict) and isinstance(new, dict)):
        return new
    return dict.fromkeys(old) | {key: _replacing(old.get(key), value) for key, value in new.items()}


class Api:
    """Stands in for `Client`."""

    server, namespace = "model", "ml"

    def __init__(self, cluster):
        self.cluster = cluster

    def within(self, _namespace):
        return self

    def everywhere(self):
        return self

    def exists(self, plural, name):
        return True

    def try_create(self, plural, resource):
        return resource

    def get(self, plural, name):
        if plural != "rayclusters":
            return None
        self.cluster.between_calls()
        return self.cluster.cr

    def pages(self, plural, selectors):
        cluster = self.cluster
        if plural == "pods" and "labelSelector" in selectors:
            yield {"items": [pod.json() for pod in cluster.pods]}
        elif plural == "services":
            yield {"items": cluster.services}
        else:
            yield {"items": _NODES if plural == "nodes" else []}

    def create(self, plural, resource):
        """So that bad images reach the rollout."""
        raise ForbiddenError("", "", "create", plural)

    def patch(self, plural, name, patch):
        if plural == "pods":
            for pod in (pod for pod in self.cluster.pods if pod.name == name):
                pod.patched, pod._read = _merged(pod.annotations, patch["metadata"]["annotations"]), None
            return None
        assert plural == "rayclusters"
        self.cluster.between_calls()
        version = self.cluster.cr["metadata"]["resourceVersion"]
        if patch["metadata"].get("resourceVersion", version) != version:
            raise ApiError(409, "the object has been modified")
        self.cluster.write(patch)
        patched = self.cluster.cr
        self.cluster.between_calls()
        return patched

    def try_apply(self, plural, resource, manager):
        return resource

    def delete(self, plural, name, uid):
        assert plural == "pods"
        self.cluster.between_calls()
        self.cluster.stop([pod for pod in self.cluster.pods if pod.name == name], "the rollout")
        self.cluster.between_calls()
