"""Jobs and services as KubeRay would leave them, for the tests of what is decided from that."""

import copy
from dataclasses import replace

import pytest

from pulumi_kuberay import SpecError
from pulumi_kuberay.kinds.job.render import render_job
from pulumi_kuberay.kinds.service.render import render_service
from pulumi_kuberay.kinds.workload.render import cluster_of
from pulumi_kuberay.kinds.workload.snapshot import WorkloadSnapshot
from pulumi_kuberay.observed.snapshot import Snapshot

GPU = {"name": "gpu", "replicas": 2, "accelerator": {"kind": "nvidia", "model": "H100", "count": 8}}
CLUSTER = {"ray_version": "2.61.0", "platform": "gke", "worker_groups": [GPU]}
APP = {"name": "llm", "import_path": "app:llm"}
RUNNING = {"llm": {"status": "RUNNING"}}


def job(**keys):
    config = {"namespace": "ml", "entrypoint": "python etl.py", "cluster": CLUSTER} | keys
    return render_job({key: value for key, value in config.items() if value is not None}, "etl")


def service(**keys):
    return render_service(
        {"namespace": "ml", "serve_config": {"applications": [APP]}, "cluster": CLUSTER} | keys, "llm"
    )


def with_gpu(**keys):
    return CLUSTER | {"worker_groups": [GPU | keys]}


def made_for(cr, name):
    """The cluster that KubeRay makes for an object, with every pod ready."""
    cluster = copy.deepcopy(cluster_of(cr))
    cluster["metadata"] |= {"name": name, "uid": f"{name}-uid"}
    return Snapshot.assumed(cluster)


def with_pods(cluster, group, **fields):
    return replace(cluster, pods=[replace(p, **fields) if p.group == group else p for p in cluster.pods])


def live(cr, status, generation=1):
    metadata = cr["metadata"] | {"uid": "uid", "generation": generation, "resourceVersion": "7"}
    return copy.deepcopy(cr | {"metadata": metadata, "status": status})


def job_at(rendered, stage, state="", **status):
    status = {"jobDeploymentStatus": stage, "jobStatus": state, "startTime": "2026-01-01T00:00:00Z"} | status
    has_cluster = rendered.spec.cluster and (
        stage in ("Initializing", "Running") or rendered.spec.keep_cluster
    )
    clusters = {"etl-a": made_for(rendered.cr, "etl-a")} if has_cluster else {}
    return WorkloadSnapshot(live(rendered.cr, status | {"rayClusterName": "etl-a"}), clusters)


def serving(cr):
    active = {"rayClusterName": "llm-a", "applicationStatuses": RUNNING}
    status = {"observedGeneration": 1, "numServeEndpoints": 1, "activeServiceStatus": active}
    front = {"metadata": {"name": "llm-serve-svc"}, "spec": {"type": "ClusterIP"}}
    return WorkloadSnapshot(live(cr, status), {"llm-a": made_for(cr, "llm-a")}, front)


def after_write(observed, cr, pending=None):
    """The operator has read `cr`, and has made a second cluster from it if that has a name."""
    generation = observed.cr["metadata"]["generation"] + 1
    status, clusters = observed.status | {"observedGeneration": generation}, dict(observed.clusters)
    if pending:
        status["pendingServiceStatus"], clusters[pending] = {"rayClusterName": pending}, made_for(cr, pending)
    return replace(observed, cr=live(cr, status, generation), clusters=clusters)


def only_error(render, **keys):
    with pytest.raises(SpecError) as error:
        render(**keys)
    [fault] = error.value.faults
    return fault
