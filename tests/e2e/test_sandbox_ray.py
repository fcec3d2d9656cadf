"""What a simulated head answers, read through the API server as an update reads it."""

import base64
from uuid import uuid4

import pytest

from pulumi_kuberay.k8s.client import Client
from pulumi_kuberay.k8s.kubeconfig import load_kubeconfig
from pulumi_kuberay.observed.work import Work
from pulumi_kuberay.ray.work import read_work
from pulumi_kuberay.update.snapshots import observe
from tests.e2e.harness import IMAGE, NEW_IMAGE, cluster, eventually, group
from tests.e2e.test_sandbox import CLUSTERS, PODS, ray_cluster, states

MERGE = "application/merge-patch+json"
KUBERNETES_TOKEN = {"RAY_AUTH_MODE": "token", "RAY_ENABLE_K8S_TOKEN_AUTH": "true"}


class Live:
    """A cluster of a head and a worker, from a plain manifest."""

    def __init__(self, box, env=None, params=None, node=None, **spec):
        self.box, self.name = box, f"c-{uuid4().hex[:8]}"
        cr = ray_cluster(self.name, {"g": "ray"}, **spec)
        head = cr["spec"]["headGroupSpec"]
        head["rayStartParams"] = params or {}
        head["template"]["spec"]["containers"][0]["env"] = [
            {"name": k, "value": v} for k, v in (env or {}).items()
        ]
        head["template"]["spec"]["nodeSelector"] = node or {}
        box.api.apply(cr)
        eventually(lambda: states(box, self.name) == {"headgroup": True, "g": True})
        self.observed = observe(self.client(), self.name)
        self.worker, self.head = sorted(self.observed.pods, key=lambda pod: pod.group)

    def client(self, user=None):
        return Client(
            load_kubeconfig(str(self.box.kubeconfig_for(user) if user else self.box.kubeconfig)), "default"
        )

    def read(self, user=None, **options):
        return read_work(self.client(user), self.observed, seconds=30, **options)

    def annotate(self, pod, key, value):
        self.box.api.request(
            "PATCH", f"{PODS}/{pod.name}", {"metadata": {"annotations": {key: value}}}, MERGE
        )


@pytest.fixture
def live(sandbox):
    made = []
    yield lambda **keys: made.append(Live(sandbox, **keys)) or made[-1]
    for each in made:
        sandbox.api.request("DELETE", f"{CLUSTERS}/{each.name}")


@pytest.mark.ci
def test_an_idle_cluster_rolls_and_a_busy_or_silent_one_does_not(stack):
    def config(image):
        return cluster(group("g", replicas=2, image=image))

    stack.up(config(IMAGE))
    busy = stack.pods("g")[0]
    with stack.untouched():
        stack.mark_busy(busy, "trainer")
        assert "stop work on g: actor trainer" in stack.up(config(NEW_IMAGE), fails=True)
        stack.mark_busy(busy, None)
        stack.silence_ray()
        assert "Ray cannot be read" in stack.up(fails=True)
    stack.silence_ray(False)
    stack.up()
    assert {pod.image for pod in stack.pods("g")} == {NEW_IMAGE}


@pytest.mark.parametrize(
    "head",
    [{}, {"params": {"port": "7000", "dashboard-port": "7001"}}, {"env": {"RAY_USE_TLS": "1"}}],
    ids=["plain", "other ports", "TLS"],
)
def test_each_kind_of_work_is_named_on_its_own_pod_and_cluster(live, head):
    ray, other = live(**head), live()
    kinds = {
        "actor": "actor",
        "task": "1 task",
        "placement-group": "placement group",
        "serve-replica": "Serve replica app:Model",
        "store": "actor store",
        "driver": f"job {ray.worker.uid[:8]} (0 s)",
    }
    for mark, words in kinds.items():
        ray.annotate(ray.worker, "sandbox/busy", mark)
        eventually(lambda words=words: ray.read().describe([ray.worker]) == words, seconds=10)
        assert ray.read(names=False).is_busy(ray.worker)
        assert ray.read().is_busy(ray.head) == (mark == "driver")
        assert other.read() == Work()
    ray.annotate(ray.worker, "sandbox/busy", None)
    eventually(lambda: ray.read() == Work(), seconds=10)


def test_a_wrong_token_is_refused(live, sandbox):
    ray = live(rayVersion="2.61.0", authOptions={"mode": "token"})
    assert ray.read() == Work()
    client = ray.client()
    client.get = lambda *_: {"data": {"auth_token": base64.b64encode(b"another").decode()}}
    assert "Ray refuses the token (403)" in read_work(client, ray.observed, seconds=30).unreadable


def test_a_kubernetes_token_needs_the_verb_ray_write(live, sandbox):
    ray, rbac = live(env=KUBERNETES_TOKEN), "rbac.authorization.k8s.io"

    def grant(*verbs):
        rule = {"apiGroups": ["", "ray.io"], "resources": ["pods/portforward", "rayclusters"], "verbs": verbs}
        header = {"apiVersion": f"{rbac}/v1", "metadata": {"name": ray.name, "namespace": "default"}}
        binding = {
            "subjects": [{"kind": "User", "name": "dave"}],
            "roleRef": {"kind": "Role", "name": ray.name},
        }
        sandbox.api.apply(header | {"kind": "Role", "rules": [rule]})
        sandbox.api.apply(header | {"kind": "RoleBinding", **binding})

    grant("get")
    eventually(lambda: "Ray refuses the token (403)" in ray.read("dave").unreadable, seconds=10)
    grant("get", "ray:write")
    eventually(lambda: ray.read("dave") == Work(), seconds=10)
    for plural in "roles", "rolebindings":
        sandbox.api.request("DELETE", f"/apis/{rbac}/v1/namespaces/default/{plural}/{ray.name}")


def test_a_head_answers_on_a_node_that_came_with_no_address(live, sandbox):
    room = {"cpu": "4", "memory": "8Gi", "pods": "1"}
    metadata = {"name": "late", "labels": {"late": "true"}}
    sandbox.api.create_missing(
        [{"apiVersion": "v1", "kind": "Node", "metadata": metadata, "status": {"capacity": room}}]
    )
    assert live(node=metadata["labels"]).read() == Work()
    sandbox.api.request("DELETE", "/api/v1/nodes/late")
