"""RayJobs and RayServices, after the two controllers of KubeRay 1.8. No finalizer delays a deletion."""

import json

from pulumi_kuberay.manifest.raycluster import group_specs_of
from pulumi_kuberay.observed.work import Item
from tests.support.model.cluster import BAD_IMAGES
from tests.support.model.stored import Stored

FAILING_ENTRYPOINT = "false"
_NOT_HASHED = ("replicas", "minReplicas", "maxReplicas", "scaleStrategy")


class Job(Stored):
    """It has a cluster of its own, and no retries."""

    starts, _ends_at = 0, None

    stage = property(lambda self: self.status.get("jobDeploymentStatus"))
    has_ended = property(lambda self: self.stage in ("Complete", "Failed"))
    holds_quota = property(lambda self: self.stage != "Suspended")
    is_open_to_others = has_ended

    def staying(self):
        if self.has_ended and self.cr["spec"].get("shutdownAfterJobFinishes"):
            return set()
        if self.is_suspended or (self.kueue and self.kueue.evicts):
            return set()
        return {pod for cluster in self.clusters for pod in cluster.staying()}

    def own_work(self, _cluster):
        return [Item("actor", job="entrypoint")] if self.stage == "Running" else []

    def reconcile(self):
        spec = self.cr["spec"]
        if self.has_ended:
            self._remove_clusters(if_=spec.get("shutdownAfterJobFinishes"))
        elif self.is_suspended:
            self._remove_clusters(if_=True)
            self.store_status({"jobDeploymentStatus": "Suspended"})
        elif self.stage in (None, "Suspended"):
            cluster = self.make_cluster(self.world.fresh(f"{self.name}-"), spec["rayClusterSpec"])
            self._enter("Initializing", rayClusterName=cluster.name, startTime="2026-01-01T00:00:00Z")
        elif self.stage == "Initializing" and self.clusters[0].is_ready:
            self.starts, self._ends_at = self.starts + 1, self.now + self.rng.choice((3, 9, 60))
            self._enter("Running", jobStatus="RUNNING", jobId=self.uid)
        elif self.stage == "Running" and self.now >= self._ends_at:
            if spec["entrypoint"] == FAILING_ENTRYPOINT:
                self._enter("Failed", jobStatus="FAILED", reason="AppFailed")
            else:
                self._enter("Complete", jobStatus="SUCCEEDED")

    def _enter(self, stage, **status):
        self.say("job", self.name, stage)
        self.store_status(self.status | status | {"jobDeploymentStatus": stage})

    def _remove_clusters(self, if_):
        for cluster in self.clusters if if_ else ():
            self.server.remove(cluster)


def _hashed(spec, groups=None):
    workers = spec.get("workerGroupSpecs", [])[:groups]
    return spec | {
        "workerGroupSpecs": [{k: v for k, v in g.items() if k not in _NOT_HASHED} for g in workers]
    }


class Service(Stored):
    """Its applications run on a cluster once every pod of that has been ready."""

    def __init__(self, *arguments):
        super().__init__(*arguments)
        self._hashes, self._deployed, self._goes_at = {}, {}, {}

    active = property(lambda self: self._cluster(self._name_of("active")))
    pending = property(lambda self: self._cluster(self._name_of("pending")))
    goal = property(lambda self: self.cr["spec"]["rayClusterConfig"])
    is_up = property(lambda self: bool(self.active and self.active.head))
    is_open_to_others = True

    def staying(self):
        """Only the cluster that takes the requests has anything to lose, until a successor is called for."""
        active, pending = self.active, self.pending
        if active is None:
            return set()
        is_succeeded = self._switches and (not self._fits(active) or (pending and self._fits(pending)))
        images = (group.container["image"] for group in group_specs_of({"spec": self.goal}))
        can_start = not any(image.startswith(BAD_IMAGES) for image in images)
        return set() if is_succeeded and can_start else active.staying()

    def own_work(self, cluster):
        return [Item("Serve replica", job="serve")] if cluster in self._deployed else []

    def applications(self, cluster):
        """What Serve says on a cluster."""
        config, runs_at = self._deployed.get(cluster, ({}, 0))
        status = {"status": "RUNNING" if self.now >= runs_at else "DEPLOYING"}
        return {each["name"]: status for each in config.get("applications", ())}

    def serves(self, cluster):
        """The config whose applications all run there."""
        config, runs_at = self._deployed.get(cluster, (None, 0))
        return config if self.now >= runs_at else None

    def reconcile(self):
        self._remove_old_clusters()
        active, pending = self.active, self.pending
        if pending is None and (name := self._name_of("pending")):
            pending = self.make_cluster(name, self.goal)
            self._hashes[pending] = _hashed(self.goal)
        cluster = pending or active
        if cluster and self._fits(cluster) and self._hashes[cluster] != _hashed(self.goal):
            cluster.replace_spec(self.goal)  # A further group.
            self._hashes[cluster] = _hashed(self.goal)

        names = {side: self._name_of(side) if getattr(self, side) else None for side in ("active", "pending")}
        needs_another = cluster is None or (self._switches and not self._fits(cluster))
        applications = self._reconcile_serve(cluster) if pending or not needs_another else {}
        if pending and applications and self.serves(pending):
            self.say("switch to", pending.name)
            names = {"active": pending.name, "pending": None}
        elif needs_another:
            names["pending"] = self.world.fresh(f"{self.name}-")
        status = {"observedGeneration": self.cr["metadata"]["generation"]}
        for side, name in names.items():
            shown = applications if cluster and name == cluster.name else {}
            status[f"{side}ServiceStatus"] = {"rayClusterName": name or "", "applicationStatuses": shown}
        self.store_status(status | {"numServeEndpoints": int(bool(names["active"]))})

    def _reconcile_serve(self, cluster):
        """Just after an edit, it shows the old statuses beside the new generation."""
        applications, config = self.applications(cluster), json.loads(self.cr["spec"]["serveConfigV2"])
        was = self._deployed.get(cluster, (None,))[0]
        if was != config and (cluster.head if was else cluster.is_ready):
            self._deployed[cluster] = config, self.now + self.rng.choice((3, 9))
        return applications

    def _remove_old_clusters(self):
        delay = self.cr["spec"].get("rayClusterDeletionDelaySeconds", 60)
        for cluster in self.clusters:
            is_old = cluster not in (self.active, self.pending)
            if is_old and self.now >= self._goes_at.setdefault(cluster, self.now + delay):
                self.server.remove(cluster)

    @property
    def _switches(self):
        return self.cr["spec"].get("upgradeStrategy", {}).get("type") != "None"

    def _fits(self, cluster):
        hashed = self._hashes[cluster]
        return hashed == _hashed(self.goal, len(hashed["workerGroupSpecs"]))

    def _name_of(self, side):
        return self.status.get(f"{side}ServiceStatus", {}).get("rayClusterName")

    def _cluster(self, name):
        return self.server.objects.get(("RayCluster", name))
