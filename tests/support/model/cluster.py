"""One RayCluster and its pods: the operator, the kubelet, the autoscaler and Ray.

The operator follows `reconcilePods` of KubeRay 1.8 with multi-host indexing. The end-to-end tests hold the
real one to the same edits.
"""

import itertools
from collections import defaultdict
from dataclasses import dataclass, field

from pulumi_kuberay.manifest import raycluster as objects
from pulumi_kuberay.manifest.raycluster import GroupSpec, head_of, worker_specs_of
from pulumi_kuberay.manifest.revision import REVISION
from pulumi_kuberay.objects import dig
from pulumi_kuberay.observed.pods import read_pod
from pulumi_kuberay.observed.work import Item, Work
from tests.support.model.stored import Stored, merged

BAD_IMAGES = MISSING_IMAGE, HANGING_IMAGE = "example.com/missing", "example.com/hangs"


@dataclass(eq=False)
class Pod:
    name: str
    cluster: "Cluster" = field(repr=False)
    made_from: GroupSpec = field(repr=False)
    slice: str
    index: int
    host: int
    starts_at: float
    state: str = "pending"
    running_since: float | None = None
    head: str | None = None
    """The head that it has joined."""
    busy_until: float = 0
    work: str = "actor"
    """What keeps it busy until then."""
    gone_at: float | None = None
    _read = _annotations = None

    group = property(lambda self: self.made_from.name)
    image = property(lambda self: self.made_from.container["image"])
    revision = property(lambda self: self.made_from.annotations[REVISION])
    is_terminating = property(lambda self: self.gone_at is not None)
    is_bad = property(lambda self: self.image.startswith(BAD_IMAGES))
    annotations = property(lambda self: self._annotations or self.made_from.annotations)

    def annotate(self, patch):
        self._annotations, self._read = merged(self.annotations, patch), None

    def json(self):
        spec = self.made_from
        labels = {objects.GROUP: self.group, objects.NODE_TYPE: "head" if spec.is_head else "worker"}
        if not spec.is_head:
            labels[objects.REPLICA_INDEX] = str(self.index)
        if spec.hosts > 1:
            labels |= {objects.REPLICA_NAME: self.slice, objects.HOST_INDEX: str(self.host)}
        metadata = {"name": self.name, "uid": self.name, "labels": labels, "annotations": self.annotations}
        metadata |= {"ownerReferences": [self.cluster.reference], "creationTimestamp": self.slice}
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


class Cluster(Stored):
    def __init__(self, *arguments):
        super().__init__(*arguments)
        self.pods = []

    def __str__(self):
        groups = (
            f"{g.name}={g.minimum}<={g.replicas}<={g.maximum}{_named(g)}" for g in worker_specs_of(self.cr)
        )
        return " ".join([super().__str__(), *groups])

    holds_quota = property(lambda self: bool(self.pods))

    def pods_of(self, group):
        return [pod for pod in self.pods if pod.group == group]

    @property
    def head(self):
        return next((p for p in self.pods_of("head") if p.state == "ready" and not p.is_terminating), None)

    @property
    def services(self):
        metadata = {"name": objects.head_service_name(self.cr), "labels": {objects.NODE_TYPE: "head"}}
        return [{"metadata": metadata | {"uid": "service", "ownerReferences": [self.reference]}}]

    @property
    def is_ready(self):
        return all(self.slices_up(group.name) >= group.replicas for group in objects.group_specs_of(self.cr))

    def staying(self):
        return set(self.pods) - self.doomed()

    def doomed(self):
        """The pods that are going already, whatever an update does next."""
        if self.is_suspended or (self.kueue and self.kueue.evicts):
            return set(self.pods)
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

    def settle(self):
        """Let time pass until nothing is on its way."""
        while True:
            self.world.step()
            self.world.reconcile()
            is_starting = any(pod.state in ("pending", "running") and not pod.is_bad for pod in self.pods)
            if not (self.doomed() or is_starting):
                return

    def stop(self, pods, by):
        """Delete pods on account of an update."""
        if pods := [pod for pod in pods if not pod.is_terminating]:
            with self.world.answering():
                self.evict(pods, by)

    def evict(self, pods, by="a node drain", seconds=None):
        for pod in (pod for pod in pods if not pod.is_terminating):
            self.say("deleted by", by, pod.name, pod.state)
            pod.gone_at = self.now + (seconds or self.rng.choice((1, 1, 4, 10)))

    # The kubelet

    def run_kubelet(self):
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
        if self.is_suspended:
            self.evict(self.pods, "the operator, as suspended")
            return self.store_status({"state": "suspended"})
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
        return self.store_status(status)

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
            name = self.world.fresh()
            self.say("made", group.name, name, "index", index)
            for host in range(group.hosts):
                starts_at = self.now + self.rng.choice((0, 0, 0, 6))
                self.pods.append(
                    Pod(f"{group.name}-{name}-{host}", self, group, name, index, host, starts_at)
                )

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
            pod.busy_until, pod.work = self.now + seconds, self.rng.choice(("actor", "task"))
            self.say(pod.work, "on", pod.name, "until", pod.busy_until)

    def work(self):
        if not self.head and not objects.is_fault_tolerant(self.cr):
            return Work()
        if not (self.head and self.world.is_ray_readable):
            return Work(unreadable="the head does not answer")
        own = self.owner.own_work(self) if self.owner else []
        items = {pod.name: own + [Item(pod.work)] * self.is_busy(pod) for pod in self.pods}
        return Work(busy={name: each for name, each in items.items() if each})
