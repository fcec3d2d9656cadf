"""The kubelet of every node at once. It runs inside the namespace."""

import itertools
import os
from pathlib import Path
from queue import SimpleQueue
from threading import Thread

from sandbox.api import Api, Object
from sandbox.realray import dns, network, relay
from sandbox.realray.pod import Pod
from sandbox.state import State

CORES_PER_STARTING_WORKER = 2
LONGEST_TURN_SECONDS = 60


class Kubelet:
    def __init__(self, state: State) -> None:
        self._api = Api(state)
        self._logs = state.logs / "pods"
        self._links = map(network.Link, itertools.count())
        self._running: dict[str, Pod] = {}
        self._waiting: SimpleQueue[Pod] = SimpleQueue()
        self._pods: dict[str, Object] = {}
        self._services: dict[str, Object] = {}

    def records(self) -> dict[str, list[str]]:
        return dns.records(self._services.values(), self._pods.values())

    def follow_services(self) -> None:
        for services in self._api.follow("/api/v1/services"):
            self._services = services

    def follow_pods(self) -> None:
        for pods in self._api.follow("/api/v1/pods"):
            self._pods = pods
            for uid in self._running.keys() - pods.keys():
                self._running.pop(uid).deleted.set()
            for uid, pod in pods.items():
                if "nodeName" in pod["spec"]:
                    self._sync(uid, pod)

    def give_turns(self) -> None:
        """Start one worker after another: a raylet dies if busy cores make its agent start late."""
        while True:
            runner = self._waiting.get()
            runner.may_start.set()
            runner.settled.wait(LONGEST_TURN_SECONDS)

    def _sync(self, uid: str, pod: Object) -> None:
        if uid not in self._running:
            self._running[uid] = Pod(self._api, pod, next(self._links), self._logs)
        runner = self._running[uid]
        if "deletionTimestamp" in pod["metadata"]:
            runner.deleted.set()
        if not runner.ident:
            runner.start()
            if pod["metadata"].get("labels", {}).get("ray.io/node-type") == "worker":
                self._waiting.put(runner)
            else:  # Workers wait for their head, so it must never queue behind one.
                runner.may_start.set()


def main(directory: str) -> None:
    state = State(Path(directory))
    network.set_up()
    relay.start_inside(state)
    kubelet = Kubelet(state)
    Thread(target=dns.serve, args=[kubelet.records], daemon=True).start()
    Thread(target=kubelet.follow_services, daemon=True).start()
    for _ in range(max(len(os.sched_getaffinity(0)) // CORES_PER_STARTING_WORKER, 1)):
        Thread(target=kubelet.give_turns, daemon=True).start()
    print("ready")
    kubelet.follow_pods()
