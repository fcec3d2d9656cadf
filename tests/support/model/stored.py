"""An object as the API server keeps it. It is never changed in place, so an old one is a lagging snapshot."""

from pulumi_kuberay.objects import dig


def merged(old, patch):
    if not isinstance(patch, dict):
        return patch
    new = {**(old or {}), **{key: merged(dig(old, key), value) for key, value in patch.items()}}
    return {key: value for key, value in new.items() if value is not None}


class Stored:
    """One of KubeRay's three kinds. `reconcile` is the operator's part."""

    kueue = None

    def __init__(self, server, cr, owner=None):
        self.server, self.world, self.rng, self.owner = server, server.world, server.world.rng, owner
        self.kind, self.name, self.uid = cr["kind"], cr["metadata"]["name"], self.world.fresh("uid-")
        self.cr, self._applied = {"metadata": {"generation": 0, "resourceVersion": 0}}, {}
        self.say = self.world.say
        self.apply(cr)

    now = property(lambda self: self.world.now)
    status = property(lambda self: self.cr.get("status", {}))
    is_suspended = property(lambda self: bool(self.cr["spec"].get("suspend")))

    def __str__(self):
        return f"{self.kind} {self.name}"

    @property
    def clusters(self):
        return [each for each in self.server.objects.values() if each.owner is self]

    @property
    def reference(self):
        return {"kind": self.kind, "name": self.name, "uid": self.uid, "controller": True}

    def store(self, patch):
        self._keep(merged(self.cr, patch))

    def store_status(self, status):
        if status != self.status:
            self._keep(self.cr | {"status": status})

    def replace_spec(self, spec):
        self._keep(self.cr | {"spec": spec})

    def apply(self, desired):
        """A forced apply. It removes only the labels and annotations that it has set itself."""
        own = {key: desired["metadata"].get(key, {}) for key in ("labels", "annotations")}
        patch = {key: dict.fromkeys(self._applied.get(key, ())) | now for key, now in own.items()}
        metadata, self._applied = merged(self.cr["metadata"], desired["metadata"] | patch), own
        of_kueue = {"suspend": self.is_suspended} if self.kueue else {}
        self._keep(self.cr | desired | {"metadata": metadata, "spec": of_kueue | desired["spec"]})

    def make_cluster(self, name, spec):
        labels = {"ray.io/originated-from-crd": self.kind, "ray.io/originated-from-cr-name": self.name}
        metadata = {"name": name, "namespace": "ml", "labels": labels, "ownerReferences": [self.reference]}
        metadata["annotations"] = self.cr["metadata"]["annotations"]
        return self.server.create({"kind": "RayCluster", "metadata": metadata, "spec": spec}, self)

    def _keep(self, new):
        old = self.cr
        versions = {
            "uid": self.uid,
            "generation": old["metadata"]["generation"] + (new["spec"] != old.get("spec")),
            "resourceVersion": old["metadata"]["resourceVersion"] + 1,
        }
        self.cr = new | {"metadata": new["metadata"] | versions}
