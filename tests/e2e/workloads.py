"""A stack with a RayJob or a RayService, on real Ray."""

import contextlib

import yaml

from sandbox.api import ApiError
from tests.e2e.harness import eventually, group
from tests.e2e.real_ray import PATIENCE, RayStack

HEAD = {"cpu": 1, "memory": "4Gi"}
HEAD_ONLY = {"ray_version": "2.61.0", "head": HEAD}
SLICE_FROM_ZERO = HEAD_ONLY | {
    "platform": "gke",
    "autoscaler": True,
    "worker_groups": [
        group(
            "tpu",
            accelerator={"kind": "tpu", "model": "v5p", "topology": "2x2x2"},
            min_replicas=0,
            max_replicas=1,
        )
    ],
}


class OwnerStack(RayStack):
    def configure(self, config):
        """`config` has any of the keys `cluster`, `job` and `service`."""
        document = yaml.safe_load(self.file.read_text())
        for key, value in config.items():
            document.setdefault("config", {})[f"kuberay:{key}"] = {"namespace": self.namespace, **value}
        self.file.write_text(yaml.safe_dump(document))

    def path(self, plural, name=""):
        if plural in ("rayjobs", "rayservices"):
            return super().path("rayclusters", name).replace("/rayclusters", f"/{plural}")
        return super().path(plural, name)

    def get(self, plural, name):
        return self.api.get(self.path(plural, name))

    def clusters(self):
        return sorted(each["metadata"]["name"] for each in self.list("rayclusters"))

    def clean_up(self):
        for plural in "rayjobs", "rayservices":
            for each in self.list(plural):
                with contextlib.suppress(ApiError):
                    self.patch(plural, each["metadata"]["name"], {"metadata": {"finalizers": None}})
                self.delete(plural, each["metadata"]["name"])
        super().clean_up()
        eventually(lambda: not self.pods(), PATIENCE)


@contextlib.contextmanager
def owner_stack(box, tmp_path_factory, env):
    stack = OwnerStack(box, tmp_path_factory.mktemp("stack"), env=env)
    try:
        yield stack
    finally:
        stack.clean_up()


@contextlib.contextmanager
def operator_env(box, **env):
    box.restart("operator", env)
    try:
        yield
    finally:
        box.restart("operator")


def written_for(stack):
    version = stack.sandbox.options.kuberay
    return {"kuberay": {"version": version}, "auth": "disabled" if version == "1.4.0" else "token"}
