"""A wait fails only when something is wrong, says why, and does not outlast what cannot heal."""

import pytest

from sandbox import Sandbox
from tests.e2e.harness import cluster, eventually, group
from tests.support.docs import blocks

PATIENT = {"wait": {"timeout_seconds": 3000}}  # Longer than the harness waits for a command.
HASTY = {"wait": {"timeout_seconds": 4}}
# KubeRay chooses this policy itself for an autoscaled group, unless both it and Ray are recent.
NEVER_RESTARTED = {"pod_template": {"spec": {"restartPolicy": "Never"}}}


@pytest.mark.parametrize(
    ("keys", "reason"),
    [
        pytest.param(
            {"image": "example.com/no-such-image:1"},
            "cannot pull the image example.com/no-such-image:1",
            marks=pytest.mark.ci,
        ),
        ({"image": "example.com/crash-loop:1"}, "crash loop"),
        ({"image": "example.com/crash-loop:1", **NEVER_RESTARTED}, "crash loop"),
        ({"pod_template": {"spec": {"dnsPolicy": "Bogus"}}}, "the API server refuses the pods"),
    ],
    ids=["image", "crash", "replaced", "invalid"],
)
def test_what_cannot_heal_fails_at_once(stack, keys, reason):
    output = stack.up(cluster(group("sound"), group("bad", **keys), **PATIENT), fails=True)
    assert reason in output
    assert "bad" in output[output.index("Diagnostics") :]
    assert "Traceback" not in output


@pytest.mark.ci
def test_pods_that_a_lower_maximum_removes_are_no_crash_loop(stack):
    def config(maximum):
        elastic = group("g", min_replicas=2, max_replicas=maximum, replicas=maximum, **NEVER_RESTARTED)
        return cluster(elastic, autoscaler=True)

    stack.up(config(8))
    stack.await_pods("g", 8)
    before = stack.uids()

    with stack.watching() as history:
        stack.up(config(2))
    assert len({pod.uid for pods in history for pod in pods if pod["status"]["phase"] == "Failed"}) == 6
    assert stack.uids() < before
    stack.assert_converged()


def test_a_pull_that_may_recover_is_awaited_and_a_timeout_quotes_the_kubelet(stack):
    def config(outage, **keys):
        return cluster(group("g", pod_annotations={"sandbox/pull-outage": outage}), **keys)

    output = stack.up(config("1h", **HASTY), fails=True)
    assert "no progress for 4 seconds" in output
    assert "lookup registry.example.com: no such host" in output

    with stack.watching() as history:
        stack.up(config("2s"))
    (pod,) = stack.pods("g")
    assert any("ImagePullBackOff" in str(p["status"]) for pods in history for p in pods if p.uid == pod.uid)
    stack.assert_converged()


def test_a_timeout_gives_each_groups_reason_and_the_next_up_waits_again(stack):
    quota = {"hard": {"requests.example.com/widget": "0"}}
    metadata = {"name": "widgets", "namespace": stack.namespace}
    stack.api.apply({"apiVersion": "v1", "kind": "ResourceQuota", "metadata": metadata, "spec": quota})
    eventually(lambda: stack.list("resourcequotas")[0].get("status"))
    groups = (
        group("nowhere", node_selector={"no": "node"}),
        group("widgets", extended_resources={"example.com/widget": 1}),
    )

    output = stack.up(cluster(*groups, **HASTY), fails=True)
    assert "nowhere: 0/1 ready; 1 pod: unschedulable: 0/" in output
    assert "didn't match Pod's node affinity/selector" in output
    assert "widgets: 0/1 ready; 1 pod not created" in output
    assert "exceeded quota: widgets" in output
    assert "unschedulable" in stack.cli("status", f"{stack.namespace}/c")

    assert "unschedulable" in stack.up(fails=True)
    stack.up(cluster(*groups, wait=False))
    stack.assert_settled()


def test_the_operators_rejection_fails_at_once_also_on_a_running_cluster(stack):
    stack.up(cluster(group("g")))
    gated = {"raw_spec": {"networkPolicy": {"mode": "DenyAll"}}}
    output = stack.up(cluster(group("g"), **gated, **PATIENT), fails=True)
    assert "the operator rejects the RayCluster" in output
    assert "RayClusterNetworkPolicy" in output
    stack.up(cluster(group("g", replicas=2)))
    stack.assert_converged()


def test_without_an_operator_it_says_so(stack, sandbox):
    sandbox.stop("operator")
    try:
        assert "no operator has touched the RayCluster" in stack.up(cluster(**HASTY), fails=True)
    finally:
        sandbox.start("operator")
    stack.up(cluster())
    stack.assert_converged()


@pytest.mark.ci
def test_bad_input_is_refused_whole_before_anything_is_written(stack):
    output = stack.up(cluster(group("a", memory="512m"), group("head"), create_namespace="maybe"), fails=True)
    assert 'worker_groups[a].memory: "512m" means thousandths of a byte; write 512Mi' in output
    assert 'worker_groups[head].name: "head" is reserved' in output
    assert "create_namespace" in output
    assert "Traceback" not in output
    assert stack.list("rayclusters") == []

    stack.program('from pulumi_kuberay import WorkerGroup\nWorkerGroup(name="gpu", memory="512m")')
    output = stack.preview(fails=True)
    assert 'worker_groups[gpu].memory: "512m"' in output
    assert "Traceback" not in output


def test_a_403_names_verb_and_resource_and_the_documented_role_suffices(stack, sandbox):
    (role,) = (block for block in blocks("docs/reference/rbac.md", "yaml") if "kind: Role" in block)
    stack.run("kubectl", "apply", "-n", stack.namespace, "-f", "-", text=role)
    stack.run(
        "kubectl",
        "-n",
        stack.namespace,
        "create",
        "rolebinding",
        "b",
        "--role=pulumi-kuberay",
        "--user=alice",
    )

    as_bob = {"KUBECONFIG": str(sandbox.kubeconfig_for("bob"))}
    assert "grant the verb get on rayclusters" in stack.up(cluster(group("g")), fails=True, env=as_bob)

    stack.env["KUBECONFIG"] = str(sandbox.kubeconfig_for("alice"))
    stack.up(cluster(group("g", num_of_hosts=2, slice_dns=True), group("h"), autoscaler=True))
    head = cluster()["head"] | {"service": {"annotations": {"a": "b"}}}
    stack.up(cluster(group("g", num_of_hosts=2, env={"A": "b"}), autoscaler=True, head=head))
    stack.assert_converged()
    stack.destroy()


def test_a_missing_crd_and_one_that_lacks_a_field_are_found_before_the_write(new_stack, tmp_path):
    with Sandbox(tmp_path) as box:
        stack = new_stack(box)
        path = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions/rayclusters.ray.io"
        crd = box.api.get(path)
        for version in crd["spec"]["versions"]:
            version["schema"]["openAPIV3Schema"].get("properties", {}).get("spec", {}).get(
                "properties", {}
            ).pop("authOptions", None)
        box.api.request("PUT", path, crd)
        output = stack.up(cluster(group("g", num_of_hosts=2, slice_dns=True)), fails=True)
        assert 'CRD lacks what this cluster needs: unknown field "spec.authOptions"' in output
        assert stack.list("rayclusters") == stack.list("services") == []

        box.api.request("DELETE", path)
        eventually(lambda: not box.api.answers(stack.path("rayclusters")))
        assert "helm install kuberay-operator" in stack.up(fails=True)


def test_a_refusal_fits_a_terminal_of_100_columns_and_stays_whole_in_a_log(stack):
    stack.up(cluster(group("g")))
    secret = "open sesame, open sesame, open up"
    stack.pulumi("config", "set", "--secret", "phrase", secret)
    sentence = "To permit it, set update.allow: all, or for one run PULUMI_KUBERAY_ALLOW=head"
    logged = stack.preview(
        cluster(group("g"), image=f"example.com/{'long-' * 8}name:1", env={"A": secret}), fails=True
    )
    assert sentence in logged
    assert max(len(line) for line in logged.splitlines() if "restart" in line) > 100

    # script gives the command a terminal.
    shown = stack.shell(
        "script -qc 'stty cols 100; pulumi preview --non-interactive --color never' /dev/null"
    )
    ours = shown.partition("kuberay:index:RayCluster (test):")[2].partition("\n\n")[0]
    assert sentence in " ".join(ours.split())
    assert max(map(len, ours.splitlines())) <= 100
    assert ("[secret]" in ours, "sesame" in ours) == (True, False)
