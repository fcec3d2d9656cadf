"""Drives the real Pulumi CLI, and judges the result from the API server alone."""

import contextlib
import json
import os
import re
import signal
import subprocess
import sys
import threading
import time
import uuid
from collections import Counter
from pathlib import Path

import yaml

from sandbox.api import FAILURES, ApiError

CHECKOUT = Path(__file__).parents[2]
IMAGE = "rayproject/ray:2.61.0"
NEW_IMAGE = "rayproject/ray:2.61.0-cpu"
REVISION = "pulumi-kuberay/revision"
UNCHECKED = {"PULUMI_KUBERAY_PREFLIGHT": "warn"}
"""For a test of what the rollout does about a mistake that preflight would catch."""
SMALL = {"cpu": "100m", "memory": "256Mi"}
PRELUDE = """
import os
import pulumi
import pulumi_kubernetes as k8s
from pulumi import Alias, ResourceOptions
from pulumi_kuberay import RayCluster

config = pulumi.Config().require_object("cluster")
"""


def group(name, **keys):
    return {"name": name, **SMALL, **keys}


def elastic(name, **keys):
    return group(name, **{"min_replicas": 0, "max_replicas": 5} | keys)


def cluster(*groups, **keys):
    """A cluster of small pods. A wait that goes wrong ends within a minute."""
    base = {"name": "c", "image": IMAGE, "ray_version": "2.61.0", "wait": {"timeout_seconds": 60}}
    return (
        base
        | {"head": {"cpu": "500m", "memory": "2Gi"}}
        | ({"worker_groups": list(groups)} if groups else {})
        | keys
    )


def eventually(check, seconds=60):
    deadline = time.monotonic() + seconds
    while not (result := check()):
        assert time.monotonic() < deadline, f"still false after {seconds} seconds"
        time.sleep(0.1)
    return result


def is_rays(pod):
    return "ray.io/group" in pod["metadata"].get("labels", {})


class Pod(dict):
    name = property(lambda self: self["metadata"]["name"])
    uid = property(lambda self: self["metadata"]["uid"])
    labels = property(lambda self: self["metadata"]["labels"])
    group = property(lambda self: self.labels["ray.io/group"].replace("headgroup", "head"))
    slice = property(lambda self: self.labels.get("ray.io/worker-group-replica-name", self.name))
    index = property(lambda self: int(self.labels["ray.io/worker-group-replica-index"]))
    host = property(lambda self: int(self.labels["ray.io/replica-host-index"]))
    container = property(lambda self: self["spec"]["containers"][0])
    image = property(lambda self: self.container["image"])
    env = property(
        lambda self: {e["name"]: e.get("value", e.get("valueFrom")) for e in self.container["env"]}
    )

    @property
    def ready(self):
        conditions = self["status"].get("conditions", ())
        is_ready = any((c["type"], c["status"]) == ("Ready", "True") for c in conditions)
        return is_ready and "deletionTimestamp" not in self["metadata"]


class Stack:
    """A Pulumi project with a backend and a namespace of its own."""

    def __init__(self, sandbox, directory, name="test", env=None):
        self.sandbox, self.api, self.directory, self.name = sandbox, sandbox.api, directory, name
        self.namespace = f"t-{uuid.uuid4().hex[:8]}"
        self.cluster_name, self.processes = "c", []
        (directory / "backend").mkdir(parents=True)
        backend = {"PULUMI_BACKEND_URL": f"file://{directory / 'backend'}"}
        self.env = os.environ | sandbox.env | backend | (env or {})
        self.file = directory / f"Pulumi.{name}.yaml"
        (directory / "Pulumi.yaml").write_text("name: kuberay\nruntime: python\n")
        self.program((CHECKOUT / "__main__.py").read_text())
        self.api.apply({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": self.namespace}})
        self.pulumi("stack", "init", name)

    # Pulumi

    def program(self, text):
        (self.directory / "__main__.py").write_text(text)

    def configure(self, config):
        """Set the cluster, in the stack's own namespace unless it names another."""
        config = {"namespace": self.namespace, **config}
        self.namespace, self.cluster_name = config["namespace"], config.get("name", self.name)
        document = yaml.safe_load(self.file.read_text())
        document.setdefault("config", {})["kuberay:cluster"] = config
        self.file.write_text(yaml.safe_dump(document))

    def start(self, *argv, env=None):
        process = subprocess.Popen(
            ["pulumi", "--non-interactive", *argv],
            cwd=self.directory,
            env=self.env | (env or {}),
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            start_new_session=True,
        )
        self.processes.append(process)
        return process

    def finish(self, process, fails=False):
        try:
            output, _ = process.communicate(timeout=400)
        finally:
            end(process)
        print(f"$ {' '.join(process.args)}\n{output}")
        assert (process.returncode != 0) == fails, output
        return output

    def pulumi(self, *argv, fails=False, env=None):
        return self.finish(self.start(*argv, env=env), fails)

    def start_up(self, config=None, *flags, env=None):
        if config is not None:
            self.configure(config)
        return self.start("up", "--yes", "--skip-preview", *flags, env=env)

    def up(self, config=None, *flags, fails=False, env=None):
        return self.finish(self.start_up(config, *flags, env=env), fails)

    def preview(self, config=None, *flags, fails=False, env=None):
        if config is not None:
            self.configure(config)
        return self.pulumi("preview", *flags, fails=fails, env=env)

    def assert_settled(self, *flags):
        self.pulumi("preview", "--expect-no-changes", *flags)

    def destroy(self, *flags, fails=False):
        return self.pulumi("destroy", "--yes", "--skip-preview", *flags, fails=fails)

    def unlock(self):
        """What a user does after a killed run."""
        self.pulumi("cancel", "--yes")

    def outputs(self):
        return json.loads(self.pulumi("stack", "output", "--json"))

    def run(self, *argv, text=None):
        return subprocess.check_output(argv, env=self.env, input=text, text=True)

    def shell(self, script):
        """Run steps from the manual in the project's folder, with the package installed."""
        path = f"{Path(sys.executable).parent}:{self.env['PATH']}"
        options = {"cwd": self.directory, "env": self.env | {"PATH": path}, "text": True}
        return subprocess.check_output(["bash", "-euo", "pipefail", "-c", script], **options)

    def cli(self, *argv):
        return self.run(sys.executable, "-m", "pulumi_kuberay", *argv)

    def status(self):
        return json.loads(self.cli("status", f"{self.namespace}/{self.cluster_name}", "--json"))

    def kubeconfig_with(self, other_sandbox):
        """The path of a kubeconfig whose context `sandbox` is ours, and whose context `other` is not."""
        merged, theirs = (yaml.safe_load(box.kubeconfig.read_text()) for box in (self.sandbox, other_sandbox))
        theirs["contexts"][0]["context"] = {"cluster": "other", "user": "other"}
        for kind in ("clusters", "users", "contexts"):
            merged[kind].append(theirs[kind][0] | {"name": "other"})
        (path := self.directory / "both.json").write_text(json.dumps(merged))
        return str(path)

    # The API server

    def path(self, plural, name=""):
        prefix = {"rayclusters": "/apis/ray.io/v1", "workloads": "/apis/kueue.x-k8s.io/v1beta2"}.get(
            plural, "/api/v1"
        )
        return f"{prefix}/namespaces/{self.namespace}/{plural}/{name}".rstrip("/")

    def list(self, plural):
        return self.api.get(self.path(plural))["items"]

    def apply(self, kind, name, **fields):
        """An object of the core API, in the stack's namespace."""
        metadata = {"name": name, "namespace": self.namespace}
        return self.api.apply({"apiVersion": "v1", "kind": kind, "metadata": metadata, **fields})

    def delete(self, plural, name):
        with contextlib.suppress(ApiError):
            self.api.request("DELETE", self.path(plural, name))

    def patch(self, plural, name, patch, manager="kubectl-patch"):
        kind = "merge" if isinstance(patch, dict) else "json"
        path = f"{self.path(plural, name)}?fieldManager={manager}"
        return self.api.request("PATCH", path, patch, f"application/{kind}-patch+json")

    def cr(self):
        return self.api.get(self.path("rayclusters", self.cluster_name))

    def groups(self):
        return {each["groupName"]: each for each in self.cr()["spec"].get("workerGroupSpecs", ())}

    def pods(self, group=None):
        pods = map(Pod, filter(is_rays, self.list("pods")))
        return [pod for pod in pods if group in (None, pod.group)]

    def uids(self, *groups):
        return {pod.uid for pod in self.pods() if not groups or pod.group in groups}

    def running(self):
        """The uids of the pods that nobody has deleted."""
        return {pod.uid for pod in self.pods() if "deletionTimestamp" not in pod["metadata"]}

    @contextlib.contextmanager
    def untouched(self):
        """Asserts that no RayCluster in the namespace comes, goes or gets a new spec, and no pod either."""

        def footprint():
            clusters = (cr["metadata"] for cr in self.list("rayclusters"))
            return {each["uid"]: each["generation"] for each in clusters}, self.running()

        before = footprint()
        try:
            yield
        finally:  # Lost pods are the worse news, whatever else has failed.
            assert (after := footprint()) == before, f"generations and pods went from {before} to {after}"

    def slice_sizes(self, group):
        return sorted(Counter(pod.slice for pod in self.pods(group)).values())

    def await_pods(self, group, number):
        eventually(lambda: [pod.ready for pod in self.pods(group)] == [True] * number)

    def autoscale(self, group, replicas, delete=()):
        """Patch the RayCluster as Ray's autoscaler does: by position, under its field manager."""
        place = f"/spec/workerGroupSpecs/{list(self.groups()).index(group)}"
        patch = [{"op": "replace", "path": f"{place}/replicas", "value": replicas}]
        if delete:
            patch.append(
                {"op": "add", "path": f"{place}/scaleStrategy", "value": {"workersToDelete": list(delete)}}
            )
        self.patch("rayclusters", self.cluster_name, patch, manager="python-requests")

    def mark_busy(self, pod, work="actor"):
        """Put work on a simulated pod, or with None end it. docs/sandbox.md lists the kinds."""
        self.patch("pods", pod.name, {"metadata": {"annotations": {"sandbox/busy": work}}})

    def silence_ray(self, is_silent=True):
        """The running simulated head refuses connections, or takes them again."""
        for head in self.pods("head"):
            mark = {"sandbox/ray": "unreadable" if is_silent else None}
            self.patch("pods", head.name, {"metadata": {"annotations": mark}})

    def assert_converged(self):
        """Every pod is ready and carries its template's stamp and image, and every slice is whole."""
        cr, pods = self.cr(), self.pods()
        sections = {"head": cr["spec"]["headGroupSpec"] | {"replicas": 1, "numOfHosts": 1}, **self.groups()}
        assert {pod.group for pod in pods} <= sections.keys(), "orphans"
        for name, section in sections.items():
            own, template = [pod for pod in pods if pod.group == name], section["template"]
            assert all(pod.ready for pod in own), f"{name} is not ready"
            assert {pod["metadata"]["annotations"][REVISION] for pod in own} <= {
                template["metadata"]["annotations"][REVISION]
            }
            assert {pod.image for pod in own} <= {template["spec"]["containers"][0]["image"]}
            if any("ray.io/worker-group-replica-name" in pod.labels for pod in own):
                assert self.slice_sizes(name) == [section["numOfHosts"]] * section["replicas"], name
            assert len(own) == section["replicas"] * section["numOfHosts"], name

    @contextlib.contextmanager
    def watching(self):
        """Yields a list that gains the namespace's pods after every change to one of them."""
        history, stop = [], threading.Event()

        def follow():
            for pods in self.api.follow(self.path("pods")):
                if stop.is_set():
                    return
                history.append([Pod(pod) for pod in pods.values() if is_rays(pod)])

        threading.Thread(target=follow, daemon=True).start()
        eventually(lambda: history)
        try:
            yield history
        finally:
            stop.set()

    def clean_up(self):
        """Free the nodes. Deleting the namespace would take the control plane far longer."""
        for process in self.processes:
            end(process)
        try:
            clusters = self.list("rayclusters")
        except FAILURES:  # The test took its own sandbox down.
            return
        for cr in clusters:
            with contextlib.suppress(ApiError):
                self.patch("rayclusters", cr["metadata"]["name"], {"metadata": {"finalizers": None}})
            self.delete("rayclusters", cr["metadata"]["name"])


def ready_slices(pods, group, hosts):
    ready = Counter(pod.slice for pod in pods if pod.group == group and pod.ready)
    return sum(number >= hosts for number in ready.values())


def descendants(pid):
    """Pulumi gives each plugin a process group of its own, so they are found by their parents."""
    children = []
    for listing in Path(f"/proc/{pid}/task").glob("*/children"):
        with contextlib.suppress(OSError):
            children += map(int, listing.read_text().split())
    return [each for child in children for each in (child, *descendants(child))]


def end(process):
    """Kill a CLI that we started, and all that it started."""
    if process.poll() is None:
        kill([process.pid, *descendants(process.pid)])
        process.wait()


def kill(pids):
    for pid in pids:
        with contextlib.suppress(ProcessLookupError):
            os.kill(pid, signal.SIGKILL)


def planned(output):
    """The pods that restart, stop and start, from the first line of the plan in some output."""
    headline = re.search(
        r"[\w-]+/[\w-]+: (\d+ pods? (?:restart|stop|start).*|no pod is touched|no change)", output
    )
    figures = re.findall(r"(\d+) (?:pods? )?(restart|stop|start)", headline[1] if headline else "")
    return {"restart": 0, "stop": 0, "start": 0} | {verb: int(number) for number, verb in figures}
