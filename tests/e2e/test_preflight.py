"""A pod stops only if the plan named it, the write will be accepted, and its successor can be made."""

import json
import re
import time
from collections import Counter

import pytest

from sandbox import Sandbox
from tests.e2e.admission import mutating, requiring
from tests.e2e.harness import IMAGE, NEW_IMAGE, PRELUDE, cluster, elastic, eventually, group, planned

GUARDED = {"update": {"allow": "none"}}
EDITED = {"env": {"A": "b"}}
# The manual's Role at the first release, without its optional rules.
SMALLEST_ROLE = """
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: smallest}
rules:
  - {apiGroups: [ray.io], resources: [rayclusters], verbs: [get, list, watch, create, patch, delete]}
  - {apiGroups: [""], resources: [pods], verbs: [list, watch, patch, delete]}
  - {apiGroups: [""], resources: [services], verbs: [get, list, watch, create, patch, delete]}
  - {apiGroups: [""], resources: [events], verbs: [list, watch]}
  - {apiGroups: [""], resources: [pods/portforward], verbs: [get, create]}
  - {apiGroups: [""], resources: [secrets], verbs: [get]}
"""


def says_missing(output, name):
    """In our words or the API server's. The plan has the name too, as the new value of a field."""
    return re.search(rf'{name}"? (does not exist|not found)|no \w+ with name {name}', output)


# The write will be accepted


@pytest.mark.ci
def test_a_group_is_not_emptied_for_a_write_that_a_policy_denies(stack):
    stack.up(cluster(elastic("old", min_replicas=2), autoscaler=True))
    rule = "object.spec.workerGroupSpecs.all(group, group.groupName != 'new')"
    with requiring(stack, rule, "ask the platform team"), stack.untouched():
        output = stack.up(cluster(elastic("new", min_replicas=2), autoscaler=True), fails=True)
    assert "ask the platform team" in output
    assert "grant the verb" not in output


def test_a_removal_stops_no_pod_if_the_autoscaler_has_outdated_the_saved_plan(stack):
    goes = elastic("goes", min_replicas=2, pod_annotations={"sandbox/delete-delay": "3s"})
    stack.env["PULUMI_EXPERIMENTAL"] = "true"
    stack.up(cluster(goes, elastic("stays"), autoscaler=True))
    stack.preview(cluster(elastic("stays"), autoscaler=True), "--save-plan", "plan.json")
    stack.autoscale("stays", 1)
    stack.await_pods("stays", 1)
    with stack.untouched():
        assert "violates plan" in stack.up(None, "--plan", "plan.json", fails=True)

    # Once pods are stopping, the autoscaler can no longer fail the update.
    stack.preview(None, "--save-plan", "plan.json")
    running = stack.start_up(None, "--plan", "plan.json")
    eventually(lambda: running.poll() is not None or stack.groups()["goes"]["maxReplicas"] == 0)
    stack.autoscale("stays", 2)
    stack.finish(running)
    assert {name: each["replicas"] for name, each in stack.groups().items()} == {"stays": 2}
    assert stack.pods("goes") == []


def test_a_label_that_a_policy_requires_may_come_from_a_transform(stack):
    stack.program(
        PRELUDE
        + """
def label(args):
    if args.type_ == "kubernetes:ray.io/v1:RayCluster" and "TEAM" in os.environ:
        args.props["metadata"].setdefault("labels", {})["team"] = os.environ["TEAM"]
        return pulumi.ResourceTransformResult(args.props, args.opts)

pulumi.runtime.register_resource_transform(label)
RayCluster("c", config)
"""
    )
    with requiring(stack, "has(object.metadata.labels) && 'team' in object.metadata.labels", "name a team"):
        stack.up(cluster(elastic("old", min_replicas=1), autoscaler=True), env={"TEAM": "ml"})
        with stack.untouched():
            output = stack.up(cluster(elastic("new", min_replicas=1), autoscaler=True), fails=True)
        assert "the API server would refuse" in output
        stack.up(env={"TEAM": "ml"})
    assert list(stack.groups()) == ["new"]


def test_no_pod_stops_for_an_edit_that_the_saved_plan_lacks(stack):
    stack.env["PULUMI_EXPERIMENTAL"] = "true"
    both = elastic("a", min_replicas=1), elastic("b", min_replicas=1)
    stack.up(cluster(*both, autoscaler=True))
    stack.preview(cluster(*both, autoscaler=True, labels={"reviewed": "yes"}), "--save-plan", "plan.json")
    with stack.untouched():
        output = stack.up(cluster(both[0], autoscaler=True), "--plan", "plan.json", fails=True)
    assert "violates plan" in output


# The successor can be made


@pytest.mark.ci
def test_a_missing_secret_warns_at_preview_and_stops_no_pod_unless_overridden(stack):
    stack.up(cluster(group("g")))
    old = stack.uids("g")
    with stack.untouched():
        edited = cluster(group("g", env={"KEY": {"secret": "no-such-secret", "key": "k"}}))
        assert says_missing(stack.preview(edited), "no-such-secret")
        output = stack.up(fails=True)
    assert says_missing(output, "no-such-secret")
    assert "depends_on" in output
    assert "PULUMI_KUBERAY_PREFLIGHT=warn" in output

    # A simulated pod starts without its Secret.
    assert says_missing(stack.up(env={"PULUMI_KUBERAY_PREFLIGHT": "warn"}), "no-such-secret")
    assert not stack.uids() & old


def test_every_other_thing_that_a_successor_lacks_is_named_in_one_refusal(stack):
    claim = {"name": "data", "persistentVolumeClaim": {"claimName": "no-such-claim"}}
    lacks = {
        "no-such-account": {"service_account": "no-such-account"},
        "no-such-priority": {"priority_class": "no-such-priority"},
        "no-such-runtime": {"pod_template": {"spec": {"runtimeClassName": "no-such-runtime"}}},
        "no-such-map": {"env_from": [{"configMapRef": {"name": "no-such-map"}}]},
        "no-such-claim": {"volumes": [claim], "volume_mounts": [{"name": "data", "mountPath": "/data"}]},
    }
    sound = [group(f"g{place}") for place in range(len(lacks))]
    stack.up(cluster(*sound))
    with stack.untouched():
        stack.configure(cluster(*(each | keys for each, keys in zip(sound, lacks.values(), strict=True))))
        warned, refused = stack.preview(), stack.up(fails=True)
        for name in lacks:
            assert says_missing(warned, name)
            assert says_missing(refused, name)
        assert "depends_on" in refused

        misspelled = {"spec": {"containers": [{"name": "ray", "imagePullPolicy": "always"}]}}
        output = stack.up(cluster(sound[0] | {"pod_template": misspelled}, *sound[1:]), fails=True)
        assert "Always" in output


def test_a_program_that_makes_what_is_missing_or_stops_no_pod_is_not_blocked(stack):
    stack.up(cluster(group("g")))
    before = stack.uids()
    later = group("later", env={"KEY": {"secret": "made", "key": "k"}})
    stack.up(cluster(group("g"), later))
    assert before < stack.uids()

    stack.program(
        PRELUDE
        + """
metadata = {"name": "made", "namespace": config["namespace"]}
secret = k8s.core.v1.Secret("made", metadata=metadata, string_data={"k": "v"})
RayCluster("test", config, ResourceOptions(depends_on=[secret]))
"""
    )
    optional = [{"configMapRef": {"name": "no-such-map", "optional": True}}]
    stack.configure(cluster(later | {"name": "g", "env_from": optional}, later))
    stack.pulumi("up", "--yes")  # With its preview, when the Secret is still missing.
    assert "KEY" in stack.pods("g")[0].env


def test_a_quota_that_the_old_pods_fill_is_no_refusal_even_for_more_and_smaller_pods(stack):
    stack.apply("ResourceQuota", "cpu", spec={"hard": {"requests.cpu": "8500m"}})  # The head takes 500m.
    eventually(lambda: stack.list("resourcequotas")[0].get("status"))
    stack.up(cluster(group("g", replicas=4, cpu=2)))
    head = stack.uids("head")

    assert planned(stack.up(cluster(group("g", replicas=4, cpu=2, **EDITED))))["restart"] == 4
    stack.up(cluster(group("g", replicas=8, cpu=1)))
    assert stack.uids("head") == head
    stack.assert_converged()


def test_a_pod_that_is_larger_than_the_whole_quota_is_refused(stack):
    stack.apply("ResourceQuota", "cpu", spec={"hard": {"requests.cpu": "8"}})
    eventually(lambda: stack.list("resourcequotas")[0].get("status"))
    stack.up(cluster(group("g", cpu=2)))
    before = stack.uids()

    assert "larger than the whole quota" in stack.up(cluster(group("g", cpu=9)), fails=True)
    assert stack.running() == before


def test_an_operator_that_is_down_costs_one_slice_in_all(stack, sandbox):
    def config(seconds, **keys):
        groups = (group(name, replicas=2, num_of_hosts=2, **keys) for name in "ab")
        return cluster(*groups, wait={"timeout_seconds": seconds})

    stack.up(config(60))
    before = stack.uids()
    sandbox.stop("operator")
    try:
        for _ in range(2):
            assert "no successor" in stack.up(config(4, **EDITED), fails=True)
            assert len(before - stack.running()) <= 2
    finally:
        sandbox.start("operator")
    stack.up(config(60, **EDITED))
    stack.assert_converged()


def test_under_the_smallest_role_one_line_names_the_check_that_is_skipped(stack, sandbox):
    kubectl = ("kubectl", "-n", stack.namespace)
    stack.run(*kubectl, "apply", "-f", "-", text=SMALLEST_ROLE)
    stack.run(*kubectl, "create", "rolebinding", "b", "--role=smallest", "--user=alice")
    stack.env["KUBECONFIG"] = str(sandbox.kubeconfig_for("alice"))
    stack.up(cluster(group("a"), group("b")))

    output = stack.up(cluster(group("a", **EDITED), group("b", **EDITED)))
    diagnostics = output[output.index("Diagnostics") :].splitlines()
    assert len([line for line in diagnostics if "create" in line and "pods" in line]) == 1
    assert [pod.env["A"] for pod in stack.pods() if pod.group != "head"] == ["b", "b"]


def test_a_preview_with_no_change_makes_no_request_that_the_release_did_not(new_stack, release, tmp_path):
    def requests():
        with box.audit_log.open() as log:
            events = [json.loads(line) for line in log if '"userAgent":"pulumi-kuberay' in line]
        return Counter((e["verb"], e.get("objectRef", {}).get("resource", e["requestURI"])) for e in events)

    def of_a_preview():
        before = requests()
        stack.assert_settled()
        return requests() - before

    def config(**keys):
        reader = group("g", slice_dns=True, env={"T": {"config_secret": "t"}}, **keys)
        return cluster(reader, autoscaler=True, create_namespace=True)

    with Sandbox(tmp_path, audit=True) as box:
        stack = new_stack(box)
        stack.pulumi("config", "set", "--secret", "t", "hunter2")
        with release.running(stack):
            stack.up(config())
            released = of_a_preview()
        stack.up(config(restart_token="1"))
        assert Counter() < of_a_preview() <= released


# The plan names the pods that stop


def test_a_terminating_pod_is_the_one_that_a_lower_count_gives_up(stack):
    stack.up(cluster(group("g", replicas=6), **GUARDED))
    victim = next(pod for pod in stack.pods("g") if pod.index == 3)
    stack.patch("pods", victim.name, {"metadata": {"annotations": {"sandbox/delete-delay": "1h"}}})
    stack.delete("pods", victim.name)
    healthy = stack.running()

    running = stack.start_up(cluster(group("g", replicas=5), **GUARDED))
    eventually(lambda: running.poll() is not None or stack.groups()["g"]["replicas"] == 5)
    time.sleep(2)  # Enough for the operator, which still counts six, to pick a pod.
    stack.delete("pods", f"{victim.name}?gracePeriodSeconds=0")
    assert planned(stack.finish(running)) == {"restart": 0, "stop": 0, "start": 0}
    assert stack.running() == healthy


def test_a_webhook_that_drops_cpu_limits_restarts_nothing(stack):
    def drop_cpu_limits(cr):
        limit = "template/spec/containers/0/resources/limits/cpu"
        return [
            {"op": "remove", "path": f"/spec/workerGroupSpecs/{place}/{limit}"}
            for place, each in enumerate(cr["spec"]["workerGroupSpecs"])
            if "cpu" in each["template"]["spec"]["containers"][0].get("resources", {}).get("limits", {})
        ]

    with mutating(stack, drop_cpu_limits):
        stack.up(cluster(group("g", replicas=2), group("h")))
        assert "cpu" not in stack.pods("g")[0].container["resources"]["limits"]
        with stack.untouched():
            stack.up()
            stack.up()

        kept = stack.uids("head", "g")
        assert planned(stack.up(cluster(group("g", replicas=2), group("h", **EDITED))))["restart"] == 1
        assert stack.uids("head", "g") == kept


def test_a_transform_may_read_the_spec_and_add_labels_but_not_rewrite_images(stack):
    stack.program(
        PRELUDE
        + """
def transform(args):
    if args.type_ != "kubernetes:ray.io/v1:RayCluster":
        return None
    groups = args.props["spec"]["workerGroupSpecs"]
    args.props["metadata"].setdefault("labels", {})["groups"] = str(len(groups))
    for each in groups if "MIRROR" in os.environ else ():
        container = each["template"]["spec"]["containers"][0]
        container["image"] = f"{os.environ['MIRROR']}/{container['image']}"
    return pulumi.ResourceTransformResult(args.props, args.opts)

pulumi.runtime.register_resource_transform(transform)
RayCluster("c", config)
"""
    )

    def assert_refused(config):
        with stack.untouched():
            output = stack.up(config, fails=True, env={"MIRROR": "example.com"})
        assert "transform" in output
        assert "Traceback" not in output

    config = cluster(elastic("g", min_replicas=1), elastic("h", min_replicas=1), autoscaler=True)
    assert_refused(config)
    stack.up()
    assert stack.cr()["metadata"]["labels"]["groups"] == "2"
    stack.assert_settled()
    assert_refused(config)
    assert_refused(config | {"worker_groups": config["worker_groups"][:1]})


def test_pods_are_stale_after_overwrite_container_cmd_and_after_an_image_set_in_place(stack):
    args = ["ulimit -n 65536; $KUBERAY_GEN_RAY_START_CMD"]
    container = {"name": "ray", "command": ["/bin/bash", "-lc", "--"], "args": args}
    own = {"pod_template": {"spec": {"containers": [container]}}}
    config = cluster(group("g", replicas=2, **own), head=cluster()["head"] | own, update={"allow": "all"})
    stack.up(config)
    before = stack.uids()
    output = stack.up(config | {"annotations": {"ray.io/overwrite-container-cmd": "true"}})
    assert planned(output)["restart"] == 3
    assert not stack.uids() & before
    assert [pod.container["args"] for pod in stack.pods()] == [args] * 3

    before, edited = stack.uids(), stack.pods("g")[0]
    stack.run("kubectl", "-n", stack.namespace, "set", "image", f"pod/{edited.name}", f"ray={NEW_IMAGE}")
    assert planned(stack.up())["restart"] == 1
    assert before - stack.uids() == {edited.uid}
    assert {pod.image for pod in stack.pods()} == {IMAGE}
    stack.assert_settled()


def test_a_new_name_under_retain_on_delete_stops_nothing_and_says_so(stack):
    stack.program(PRELUDE + 'RayCluster("c", config, ResourceOptions(retain_on_delete=True))')
    stack.up(cluster(group("g"), **GUARDED))
    retained = stack.uids()
    assert planned(stack.up(cluster(group("g"), name="d", **GUARDED))) == {
        "restart": 0,
        "stop": 0,
        "start": 2,
    }
    assert retained < stack.running()
    assert sorted(pod.labels["ray.io/cluster"] for pod in stack.pods() if pod.ready) == ["c", "c", "d", "d"]


def test_the_plan_is_written_to_a_folder_also_when_it_is_refused(stack):
    def written():
        plan = json.loads((folder / f"{stack.namespace}.c.json").read_text())
        changes = {each["group"]: (each["action"], each["pods"]) for each in plan["changes"]}
        return changes, (folder / f"{stack.namespace}.c.md").read_text()

    folder = stack.directory / "out/plans"
    stack.env["PULUMI_KUBERAY_PLAN_DIR"] = str(folder)
    config = cluster(group("g", replicas=2), **GUARDED)
    stack.up(config)
    assert written()[0]["g"] == ("add", 2)

    stack.preview(cluster(group("g", replicas=2, **EDITED), **GUARDED), fails=True)
    changes, page = written()
    assert changes == {"g": ("restart", 2)}
    assert "2 pods restart" in page
    assert "update.allow" in page

    stack.preview(config)
    assert written()[0] == {}, "a reader would take the last run's plan for this one's"


def test_a_denied_replacement_keeps_the_cluster_in_a_program_with_transforms(stack):
    stack.program(PRELUDE + 'RayCluster("c", config, ResourceOptions(transforms=[lambda args: None]))')
    config = cluster(group("g"), update={"allow": "all"})
    stack.up(config)
    uids = stack.uids()
    with requiring(stack, "object.metadata.name == 'c'", "not that name"):
        assert "not that name" in stack.up(config | {"name": "d"}, fails=True)
    assert stack.uids() == uids


def test_the_autoscalers_container_has_to_pass_pod_security_too(stack):
    labels = {"pod-security.kubernetes.io/enforce": "restricted"}
    stack.api.apply(
        {"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": stack.namespace, "labels": labels}}
    )
    locked = cluster(
        pod_security_context={"runAsNonRoot": True, "seccompProfile": {"type": "RuntimeDefault"}},
        security_context={"allowPrivilegeEscalation": False, "capabilities": {"drop": ["ALL"]}},
        update={"allow": "all"},
    )
    stack.up(locked | {"autoscaler": True})
    [head] = stack.pods()
    assert [each["name"] for each in head["spec"]["containers"]] == ["ray", "autoscaler"]

    output = stack.up(locked | {"autoscaler": {"security_context": {"runAsUser": 1000}}}, fails=True)
    assert 'container "autoscaler" must set' in output
    assert stack.uids() == {head.uid}
