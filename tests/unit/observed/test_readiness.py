"""Why a pod is not ready, from states in the shape that a kubelet reports."""

import pytest

from pulumi_kuberay.observed.pods import NotReady, read_pod

IMAGE = "example.com/ray:1"
RUNNING = {"running": {"startedAt": "2026-01-01T00:00:00Z"}}
INIT = [{"name": "proxy", "restartPolicy": "Always"}, {"name": "fetch"}, {"name": "wait-gcs-ready"}]


def at(second):
    return f"2026-01-01T00:{second // 60:02}:{second % 60:02}Z"


def waiting(reason, message=""):
    return {"waiting": {"reason": reason, "message": message}}


def ended(code, reason="Error", after=120):
    return {"terminated": {"exitCode": code, "reason": reason, "startedAt": at(0), "finishedAt": at(after)}}


def deleted(second, grace=30):
    return {"deletionTimestamp": at(second + grace), "deletionGracePeriodSeconds": grace}


def condition(kind, value, **keys):
    return {"conditions": [{"type": kind, "status": value, **keys}]}


def not_ready(states=None, *, metadata=None, spec=None, restarts=0, **status):
    """Of a scheduled worker that is never restarted, with these states by the container's name."""
    pod = {
        "metadata": {"name": "p", "uid": "u"} | (metadata or {}),
        "spec": {
            "containers": [{"name": "ray"}, {"name": "logs"}],
            "initContainers": INIT,
            "nodeName": "n",
            "restartPolicy": "Never",
        }
        | (spec or {}),
        "status": {"phase": "Running", "initContainerStatuses": [], "containerStatuses": []} | status,
    }
    for name, state in (states or {}).items():
        field = "containerStatuses" if name in ("ray", "logs") else "initContainerStatuses"
        last = ended(137, "OOMKilled") if restarts else {}
        pod["status"][field].append(
            {"name": name, "image": IMAGE, "state": state, "lastState": last, "restartCount": restarts}
        )
    return read_pod(pod).not_ready


# Crashes


@pytest.mark.parametrize(
    "states",
    [
        {"ray": ended(1)},
        {"ray": ended(137, "OOMKilled")},
        {"ray": ended(143)},  # Killed by its liveness probe.
        {"ray": ended(128, "StartError", after=0)},
        {"ray": ended(0, "Completed", after=4)},  # `ray start` without `--block`.
        {"fetch": ended(2), "ray": waiting("PodInitializing")},
        {"logs": ended(2), "ray": ended(1)},
    ],
)
def test_a_container_that_fails_by_itself_has_crashed(states):
    assert not_ready(states).crashed
    assert not not_ready(states, spec={"restartPolicy": "Always"}).crashed


def test_a_clean_exit_is_a_drained_worker_but_a_crashed_head():
    drained = {"proxy": ended(143), "ray": ended(0, "Completed")}
    assert not not_ready(drained, phase="Succeeded").crashed
    assert not not_ready({"ray": {"terminated": {"exitCode": 0, "startedAt": None}}}).crashed
    assert not_ready(drained, metadata={"labels": {"ray.io/node-type": "head"}}) == NotReady(
        "container ray ended with exit code 0 (Completed)", crashed=True
    )


def test_a_sidecar_that_fails_is_named_but_costs_no_pod():
    assert not_ready({"logs": ended(2), "ray": RUNNING}) == NotReady(
        "container logs ended with exit code 2 (Error)"
    )


@pytest.mark.parametrize("state", [ended(137, "ContainerStatusUnknown"), ended(255, "Unknown")])
def test_a_container_that_its_node_lost_has_not_crashed(state):
    assert not not_ready({"ray": state}, phase="Failed").crashed


@pytest.mark.parametrize("code", [0, 1, 137, 143])
@pytest.mark.parametrize(
    "deletion",
    [deleted(120), deleted(90), deleted(125, grace=0), deleted(125, grace=1), {"deletionTimestamp": at(125)}],
    ids=["same second", "whole grace period", "last delete", "shortened", "no grace period"],
)
def test_a_container_that_ends_after_its_pod_was_deleted_has_not_crashed(code, deletion):
    assert not_ready({"ray": ended(code)}, metadata=deletion, phase="Failed") == NotReady("terminating")


def test_a_crash_still_counts_once_kuberay_has_deleted_the_pod_for_it():
    assert not_ready({"ray": ended(1), "logs": ended(143, after=122)}, metadata=deleted(121)).crashed
    assert not not_ready({"ray": ended(0, "Completed")}, metadata=deleted(121)).crashed


@pytest.mark.parametrize("state", [waiting("CrashLoopBackOff"), waiting("InvalidImageName")])
def test_a_pod_that_is_going_condemns_nothing(state):
    assert not_ready({"ray": state}, restarts=5, metadata=deleted(0)) == NotReady("terminating")


@pytest.mark.parametrize(
    "reason",
    ["PreemptionByScheduler", "EvictionByEvictionAPI", "DeletionByTaintManager", "TerminationByKubelet"],
)
def test_a_disruption_is_no_crash(reason):
    states = {"ray": ended(137)}
    assert not_ready(states, **condition("DisruptionTarget", "True", reason=reason)) == NotReady(
        f"stopped by Kubernetes ({reason})"
    )
    assert not_ready(states, **condition("DisruptionTarget", "False", reason=reason)).crashed


@pytest.mark.parametrize("reason", ["Evicted", "Terminated", "NodeShutdown", "Preempting", "OutOfcpu"])
def test_a_pod_that_the_kubelet_stopped_is_no_crash(reason):
    assert not_ready({"ray": ended(137)}, phase="Failed", reason=reason, message="Its words.") == NotReady(
        f"stopped by Kubernetes ({reason}): Its words."
    )


@pytest.mark.parametrize(("restarts", "terminal"), [(2, False), (3, True)])
def test_a_back_off_is_a_loop_from_the_third_restart(restarts, terminal):
    states = {"logs": waiting("ErrImagePull"), "ray": waiting("CrashLoopBackOff")}
    assert not_ready(states, restarts=restarts) == NotReady(
        f"crash loop (CrashLoopBackOff): container ray restarted {restarts} times, "
        "last with exit code 137 (OOMKilled)",
        terminal=terminal,
        restarts=restarts,
    )


def test_earlier_restarts_do_not_count_against_a_container_that_runs():
    assert not_ready({"ray": RUNNING}, restarts=9) == NotReady("running, but not ready")


# Pulls

CONTAINERD = 'failed to pull and unpack image "{0}": '
RESOLVING = CONTAINERD + 'failed to resolve reference "{0}": '
CRI_O = "initializing source docker://{0}: "
MIRROR = "(Mirrors also failed: [a.example.com/ray:1: manifest unknown]\n[b.example.com/ray:1: EOF]): {0}: "
PERMANENT = [
    f"rpc error: code = NotFound desc = {RESOLVING}{{0}}: not found",
    CONTAINERD + "failed to resolve image: {0}: not found",
    CONTAINERD + "no match for platform in manifest: not found",
    f"[{RESOLVING}{{0}}: not found, {RESOLVING}failed to authorize: 401 Unauthorized]",
    CRI_O + "reading manifest 1 in {0}: manifest unknown",
    CRI_O + "reading manifest 1 in {0}: name unknown: repository name not known to registry",
    CRI_O + MIRROR + "reading manifest 1 in {0}: manifest unknown",
    'no image found in image index for architecture "arm64", variant "v8", OS "linux"',
    "no image found in manifest list for architecture amd64",
]
PASSING = [
    RESOLVING + "failed to do request: dial tcp: lookup example.com: no such host",
    RESOLVING + "unexpected status from HEAD request: 403 Forbidden",
    RESOLVING + "unexpected status from HEAD request: 429 Too Many Requests",
    RESOLVING + "pull access denied, repository does not exist or may require authorization",
    RESOLVING + "failed to authorize: failed to fetch oauth token: unexpected status: 404 Not Found",
    f"rpc error: code = Canceled desc = {CONTAINERD}context canceled",
    f"rpc error: code = NotFound desc = {CONTAINERD}content digest sha256:ab12: not found",
    CONTAINERD + "failed to extract layer: no space left on device",
    CRI_O + MIRROR + "pinging container registry example.com: i/o timeout",
    "pull QPS exceeded",
    "words that no runtime has said yet",
]


@pytest.mark.parametrize("message", PERMANENT + PASSING)
def test_a_pull_is_terminal_only_for_a_permanent_cause_whatever_the_images_name(message):
    for image in (IMAGE, "example.com/timeout/deadline:EOF", "example.com/manifest-unknown:NotFound"):
        cause = message.format(image)
        back_off = f'Back-off pulling image "{image}": ErrImagePull: {cause}'
        for reason, words in (("ErrImagePull", cause), ("ImagePullBackOff", back_off)):
            assert not_ready({"wait-gcs-ready": waiting(reason, words)}, phase="Pending") == NotReady(
                f"cannot pull the image {IMAGE} ({reason}): {words}", terminal=message in PERMANENT
            )


@pytest.mark.parametrize(
    ("reason", "message", "terminal"),
    [
        ("InvalidImageName", "invalid reference format", True),
        ("ErrImageNeverPull", "is not present with pull policy of Never", True),
        ("ImagePullBackOff", f'Back-off pulling image "{IMAGE}"', False),  # Up to Kubernetes 1.31.
        ("RegistryUnavailable", "the registry is unavailable", False),
        ("SignatureValidationFailed", "the signature validation failed", False),
        ("ImageInspectError", "Failed to inspect image", False),
    ],
)
def test_the_kubelets_other_reasons_for_a_missing_image(reason, message, terminal):
    assert not_ready({"ray": waiting(reason, message)}) == NotReady(
        f"cannot pull the image {IMAGE} ({reason}): {message}", terminal=terminal
    )


# Pods on their way

NOT_YET = waiting("PodInitializing")
DONE = ended(0, "Completed", after=1)


@pytest.mark.parametrize(
    ("states", "why"),
    [
        ({}, "starting: pulling an image, mounting a volume"),
        ({"wait-gcs-ready": NOT_YET, "ray": NOT_YET}, "starting: pulling an image, mounting a volume"),
        ({"proxy": RUNNING, "fetch": NOT_YET}, "starting: "),
        ({"wait-gcs-ready": DONE, "ray": waiting("ContainerCreating")}, "starting: "),
        ({"fetch": RUNNING, "wait-gcs-ready": NOT_YET}, "initialising, in the init container fetch"),
        ({"proxy": RUNNING, "fetch": DONE, "wait-gcs-ready": RUNNING}, "initialising, which waits for the"),
        (
            {"ray": waiting("CreateContainerConfigError", 'secret "hf" not found')},
            'container ray cannot start (CreateContainerConfigError): secret "hf" not found',
        ),
    ],
)
def test_only_kuberays_running_init_container_waits_for_the_head(states, why):
    found = not_ready(states, phase="Pending", **condition("Initialized", "False"))
    assert found.why.startswith(why)
    assert found == NotReady(found.why)


def test_a_pod_without_a_node_says_what_holds_it():
    def unplaced(gates=(), **status):
        return not_ready(spec={"nodeName": "", "schedulingGates": gates}, phase="Pending", **status)

    full = condition("PodScheduled", "False", message="0/3 nodes are available. preemption: not helpful")
    assert unplaced() == NotReady("waiting for the scheduler")
    assert unplaced(**full) == NotReady("unschedulable: 0/3 nodes are available.", lacks_room=True)
    assert unplaced([{"name": "quota"}], **full) == NotReady("held by the scheduling gate quota")


def test_a_ready_pod_has_no_reason_and_an_ended_one_says_so():
    assert not_ready({"ray": RUNNING}, **condition("Ready", "True")) is None
    assert not_ready(phase="Failed") == NotReady("ended: Failed")
