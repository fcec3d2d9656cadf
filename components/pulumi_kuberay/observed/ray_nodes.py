"""Turns Ray's answers about nodes, jobs, actors, tasks and placement groups into the work on each pod."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from ..objects import Json, dig
from .work import Item, Job, Work

_OBJECT_STORE = "object_store_memory"
_SERVE_REPLICA = "ServeReplica:"
_JOB_SUPERVISORS = "SUPERVISOR_ACTOR_RAY_NAMESPACE"
# Ray's libraries keep these actors for themselves. They outlive the work that they serve.
_SERVE_CLASSES = {"ServeController", "ProxyActor", "HAProxyManager"}
_INTERNAL_NAMESPACES = (
    "_ray_internal_",
    "_dataset_stats_",
    "_train_state_actor",
    "ActorLocationTracker",
    "AutoscalingCoordinator",
    "AutoscalingRequester",
    "DataUsageCollectionActor",
    "llm_batch_telemetry",
    "llm_serve_telemetry",
)


@dataclass(frozen=True, slots=True)
class Node:
    """An alive Ray node. Only the GCS knows the last three fields."""

    id: str
    pod: str
    address: str
    is_idle: bool | None = None
    in_use: frozenset[str] = frozenset()
    """The resources of which some is taken."""
    has_bundles: bool = False

    @property
    def is_in_doubt(self) -> bool:
        """Whether it takes the lists to tell if a user's work is here.

        Ray calls a node busy for any actor, its own included. Those take no resource but the node's name.
        """
        holds_resources = self.has_bundles or any(not name.startswith("node:") for name in self.in_use)
        return not self.is_idle and not holds_resources


@dataclass(frozen=True)
class Lists:
    """Rows of Ray's state API."""

    actors: Sequence[Json] = ()
    tasks: Sequence[Json] = ()
    placement_groups: Sequence[Json] = ()
    is_cut: bool = False


def work_of(nodes: Sequence[Node], jobs: Iterable[Json], lists: Lists, now: float) -> Work:
    running = {job.get("job_id") or job["submission_id"]: job for job in jobs if is_running(job)}
    items: defaultdict[str, list[Item]] = defaultdict(list)
    for node_id, item in (*_drivers(running, nodes), *_items(lists)):
        items[node_id].append(item)
    with_own_actors = {actor["node_id"] for actor in lists.actors if _is_rays_own(actor)}
    busy: dict[str, Sequence[Item]] = {}
    for node in nodes:
        found = items[node.id]
        if _is_busy(node, found, has_own_actors=node.id in with_own_actors, is_cut=lists.is_cut):
            objects = [Item("object")] if _OBJECT_STORE in node.in_use else []
            busy[node.pod] = (*busy.get(node.pod, ()), *found, *objects)
    return Work(is_cut=lists.is_cut, busy=busy, jobs={key: _job(job, now) for key, job in running.items()})


def is_running(job: Json) -> bool:
    """A pending job counts: it is lost with the head too."""
    return job["status"] in ("PENDING", "RUNNING")


def _is_busy(node: Node, found: Sequence[Item], *, has_own_actors: bool, is_cut: bool) -> bool:
    if node.is_idle:
        # Ray's verdict outranks the lists, in which a task can linger. But it overlooks drivers.
        return any(item.kind == "driver" for item in found)
    if found or is_cut or not node.is_in_doubt:
        return True
    # Nothing of a user's is listed. If Ray said busy, its own actors have to explain that.
    return node.is_idle is False and not has_own_actors


def _job(job: Json, now: float) -> Job:
    started = job.get("start_time")
    return Job(job.get("submission_id") or job["job_id"], now - started / 1000 if started else None)


def _drivers(jobs: dict[str, Json], nodes: Sequence[Node]) -> Iterator[tuple[str, Item]]:
    at_address = defaultdict(list)
    for node in nodes:
        at_address[node.address].append(node.id)
    for key, job in jobs.items():
        # Ray has only an address for a driver that was not submitted.
        known, address = job.get("driver_node_id"), dig(job, "driver_info", "node_ip_address")
        for node_id in [known] if known else at_address.get(address, ()):
            yield node_id, Item("driver", key, job=key)


def _items(lists: Lists) -> Iterator[tuple[str, Item]]:
    for actor in lists.actors:
        if not _is_rays_own(actor):
            yield actor["node_id"], _actor(actor)
    for task in lists.tasks:
        if task["type"] != "ACTOR_TASK":  # Its actor is listed already.
            yield task["node_id"], Item("task", task["task_id"], job=task["job_id"])
    for group in lists.placement_groups:
        item = Item("placement group", group["placement_group_id"], group["name"], group["creator_job_id"])
        for node_id in {bundle.get("node_id") for bundle in group["bundles"] or ()}:
            yield node_id, item


def _actor(actor: Json) -> Item:
    key, name, namespace, job = actor["actor_id"], actor["name"], actor["ray_namespace"], actor["job_id"]
    if namespace == _JOB_SUPERVISORS:
        return Item("driver", key)
    if actor["class_name"].startswith(_SERVE_REPLICA):
        return Item("Serve replica", key, actor["class_name"].removeprefix(_SERVE_REPLICA), job)
    is_anonymous = not namespace or (len(namespace), namespace.count("-")) == (36, 4)  # Ray makes up a UUID.
    return Item("actor", key, name if is_anonymous or not name else f"{namespace}/{name}", job)


def _is_rays_own(actor: Json) -> bool:
    namespace: str = actor["ray_namespace"] or ""
    if namespace == "serve":
        return actor["class_name"] in _SERVE_CLASSES
    return namespace.startswith(_INTERNAL_NAMESPACES)
