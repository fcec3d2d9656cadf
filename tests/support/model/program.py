"""What a user can write of a cluster, a job or a service, as far as the moves need it."""

import json
from dataclasses import dataclass
from functools import lru_cache

from pulumi_kuberay.kinds.registry import CLUSTER, SERVICE
from tests.support.model.cluster import MISSING_IMAGE
from tests.support.model.workloads import FAILING_ENTRYPOINT


@dataclass(frozen=True)
class Program:
    """A program with one component, and its stack's config."""

    kind: object
    name: str = "blue"
    resource: str = "r0"
    aliases: tuple = ()
    retain: bool = False
    adopt: bool = False
    adopt_from: str | None = None
    context: str = "east"
    identifier: int | None = None
    allow: str = "workers"
    when_busy: str | None = None
    broken: str | None = None
    # What an edit changes:
    worker: int = 0
    head: int = 0
    replicas: int = 2
    groups: str = "g"
    code: int = 0
    token: int = 0
    label: int = 0
    keeps_cluster: bool = False
    recreates: bool = False
    # What no edit changes:
    drains: bool = False
    is_queued: bool = False
    until: str | None = "succeeded"

    @property
    def job(self):
        """A job runs again if any of this changes."""
        cluster = self.worker, self.head, self.replicas, self.groups, self.broken == "image"
        return self.context, self.name, self.entrypoint, self.token, cluster

    @property
    def entrypoint(self):
        return FAILING_ENTRYPOINT if self.broken == "code" else f"python {self.code}.py"

    @property
    def serve_config(self):
        return {"applications": [{"name": "app", "import_path": "app:app", "args": {"code": self.code}}]}

    def up(self, run):
        return run.up(
            *(self.kind, _rendered(self.kind, json.dumps(self._config())), self.resource),
            aliases=self.aliases,
            retain=self.retain,
            identifier=None if self.identifier is None else f"{self.context}-{self.identifier}",
        )

    def _config(self):
        group = {"replicas": self.replicas, "env": {"VALUE": str(self.worker)}}
        group |= {"image": MISSING_IMAGE} if self.broken == "image" else {}
        cluster = {"ray_version": "2.61.0", "head": {"env": {"VALUE": str(self.head)}}}
        cluster["worker_groups"] = [{"name": name, **group} for name in self.groups]
        drain = {"drain_seconds": 30} if self.drains else {}
        update = {"allow": self.allow, "busy_timeout_seconds": 30}
        update |= {"when_busy": self.when_busy} if self.when_busy else {}
        own = {"name": self.name, "labels": {"edit": str(self.label)}, "wait": {"timeout_seconds": 30}}
        own |= {"queue": "team"} if self.is_queued else {}
        adoption = {"adopt_from": self.adopt_from} if self.adopt_from else {"adopt": self.adopt}
        if self.kind is CLUSTER:
            return cluster | own | adoption | {"update": update | drain}
        own |= {"cluster": cluster | ({"update": drain} if drain else {}), "update": update}
        if self.kind is SERVICE:
            upgrade = "recreate" if self.recreates else "second-cluster"
            own["cluster_deletion_delay_seconds"] = 6
            return own | adoption | {"serve_config": self.serve_config, "upgrade": upgrade}
        return own | {
            "entrypoint": self.entrypoint,
            "rerun_token": f"t{self.token}",
            "keep_cluster": self.keeps_cluster and not self.is_queued,
            "wait": own["wait"] | {"until": self.until} if self.until else False,
        }


@lru_cache(64)
def _rendered(kind, config):
    return kind.render(json.loads(config), "unused", None)
