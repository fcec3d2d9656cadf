"""Kueue, for one RayCluster or RayJob, after `jobframework/reconciler.go` of 0.17. No job is elastic."""

import copy

from pulumi_kuberay.manifest.raycluster import group_specs_of

FLAVOR = {"example.com/flavor": "reserved"}
_PLACEMENT = (
    ("metadata", "labels"),
    ("metadata", "annotations"),
    ("spec", "nodeSelector"),
    ("spec", "tolerations"),
)


def _groups(spec):
    return group_specs_of({"spec": spec.get("rayClusterSpec", spec)})


def _compared(spec):
    """By position, and without the placement."""
    return [
        (
            group.spec.get("replicas", 1) * group.hosts,
            group.pod["containers"],
            group.pod.get("initContainers"),
        )
        for group in _groups(spec)
    ]


class Kueue:
    def __init__(self, job):
        self.job, self.world, self.workload = job, job.world, None
        self._queued, self._admits_at = None, 0
        job.store({"spec": {"suspend": True}})  # The webhook.

    @property
    def evicts(self):
        return not (self.workload and self.workload["spec"]["active"] and self._matches())

    def reconcile(self):
        job = self.job
        if not job.is_suspended:
            if self.evicts:
                self._stop()
        elif not (self.workload and self._matches()):
            self._queue()
        elif self.workload["spec"]["active"] and self.world.now >= self._admits_at and not job.holds_quota:
            self._admit()

    def _matches(self):
        return _compared(self._queued) == _compared(self.job.cr["spec"])

    def _queue(self):
        """A Workload without quota is updated in place, and so stays inactive if it is."""
        if not self.workload:
            name = self.world.fresh("workload-")
            metadata = {"name": name, "uid": name, "creationTimestamp": name}
            self.workload = {"metadata": metadata, "spec": {"active": True}}
        self._queued, self._admits_at = self.job.cr["spec"], self.world.now + self.world.rng.choice((0, 6))

    def _admit(self):
        spec = copy.deepcopy(self.job.cr["spec"])
        for group in _groups(spec):
            group.template["metadata"].setdefault("labels", {})["kueue.x-k8s.io/podset"] = group.name
            group.pod.setdefault("nodeSelector", {}).update(FLAVOR)
            group.pod.setdefault("tolerations", []).append({"key": "reserved", "operator": "Exists"})
        self.world.say("Kueue admits", self.job.name)
        self.job.replace_spec(spec | {"suspend": False})

    def _stop(self):
        """It restores the Workload's placement by position, which undoes any edit of that since."""
        spec = copy.deepcopy(self.job.cr["spec"])
        groups, originals = _groups(spec), _groups(self._queued)
        for group, original in zip(groups, originals, strict=True) if len(groups) == len(originals) else ():
            for part, key in _PLACEMENT:
                group.template[part].pop(key, None)
                group.template[part] |= {k: v for k, v in original.template[part].items() if k == key}
        self.world.say("Kueue stops", self.job.name)
        self.job.replace_spec(spec | {"suspend": True})
        if not self._matches():
            self.workload = None
