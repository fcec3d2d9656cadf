"""A type checker accepts the manual's examples and what the models accept, and refuses mistakes."""

import inspect
import re
import runpy
import subprocess
import sys

import pytest

from tests.support.docs import CHECKOUT, PAGES, blocks

PRELUDE = """\
import pulumi
from pulumi_kubernetes.core import v1
from pulumi_kuberay import *

text = pulumi.Output.from_input("a")
IMAGE = "rayproject/ray:2.61.0"
"""
ACCEPTED = [
    'ClusterSpec(image=IMAGE, workers={"replicas": 2}, head={"cpu": 2})',
    'group = {"replicas": 2}; ClusterSpec(image=IMAGE, workers=group)',
    'ClusterSpec(image=IMAGE, worker_groups={"a": {"replicas": 2}, "b": WorkerGroup(cpu=1)})',
    'ClusterSpec(image=IMAGE, worker_groups=[{"name": "a", "minReplicas": 0, "maxReplicas": 2}])',
    'ClusterSpec(image=IMAGE, auth="disabled", queue="batch", wait=False, update={"allow": ["head"]})',
    'ClusterSpec(image=text, namespace=text, env={"A": text, "B": 1, "C": {"secret": text, "key": "k"}})',
    'WorkerGroup(capacity="spot", accelerator={"kind": "nvidia", "model": "H100"})',
    'WorkerGroup(capacity={"type": "reservation", "name": "a"}, accelerator=NvidiaGpu(model="h100"))',
    'WorkerGroup(name=1, cpu=0.5, memory={"limit": "4Gi"}, node_selector={"rack": 7})',
    'WorkerGroup(tolerations=[v1.TolerationArgs(key=text), {"key": "a", "tolerationSeconds": 5}])',
    'mount = v1.VolumeMountArgsDict(name="a", mount_path="/a"); Head(volume_mounts=[mount])',
    "Head(pod_template=v1.PodTemplateSpecPatchArgs(spec=v1.PodSpecPatchArgs(host_ipc=True)))",
    "ValueFrom(value_from=v1.EnvVarSourceArgs(field_ref=v1.ObjectFieldSelectorArgs(field_path=text)))",
    'JobSpec(entrypoint=text, cluster={"image": IMAGE}, wait={"until": "running"})',
    'JobSpec(entrypoint="true", on_cluster=RayCluster("a", {"image": IMAGE}))',
    'SecretRef(secret=RayCluster("a", {"image": IMAGE}).auth_secret_name, key="auth_token")',
    'JobSpec(entrypoint="a", runtime_env=RuntimeEnv(pip=["a", text], env_vars={"A": text, "B": 1}))',
    'JobSpec(runtime_env={"pip": {"packages": ["a"]}}, submitter={"cpu": 1}, entrypoint_num_gpus=0.5)',
    'ServeConfig(applications=[ServeApplication(import_path=text, args={"a": 1})])',
    'ServeDeployment(name="a", num_replicas=pulumi.Output.from_input(2), ray_actor_options={"num_cpus": 1})',
    "workers: WorkerGroup | None = ClusterSpec(image=IMAGE, workers={}).workers",
]
REFUSED = {
    "WorkerGroup(replica=2)": 'Unexpected keyword argument "replica"',
    'ClusterSpec(ray_verison="2.61.0")': 'Unexpected keyword argument "ray_verison"',
    'JobSpec(entry_point="true")': 'Unexpected keyword argument "entry_point"',
    'ServeDeployment(name="a", num_replicas="2")': 'Argument "num_replicas"',
    'Tpu(model="v6e")': 'Missing named argument "topology"',
    'ClusterSpec(platform="gce")': 'Argument "platform"',
    'WorkerGroup(capacity="preemptible")': 'Argument "capacity"',
    "WorkerGroup(replicas=pulumi.Output.from_input(2))": 'Argument "replicas"',
    'WorkerGroup(tolerations=[v1.VolumeArgs(name="a")])': "List item 0",
    "from pulumi_kuberay import Workergroup": 'no attribute "Workergroup"',
}
MANUAL = {f"{page}-{place}": text for page in PAGES for place, text in enumerate(blocks(page, "python"))}
EXAMPLES = {
    str(each.relative_to(CHECKOUT)): each.read_text() for each in CHECKOUT.glob("examples/*/__main__.py")
}


@pytest.fixture(scope="module")
def errors(tmp_path_factory):
    """What strict mypy says of each text. It is one run, on the cache that `make lint` has filled."""
    folder = tmp_path_factory.mktemp("types")
    texts = MANUAL | EXAMPLES | {line: PRELUDE + line for line in (*ACCEPTED, *REFUSED)}
    files = {name: folder / f"example_{place}.py" for place, name in enumerate(texts)}
    for name, file in files.items():
        file.write_text(texts[name])
    argv = [sys.executable, "-m", "mypy", "--strict", "--no-error-summary", *files.values()]
    said = subprocess.run(argv, cwd=CHECKOUT, capture_output=True, text=True)
    assert said.returncode == 1, said.stdout + said.stderr
    return {name: re.findall(rf"{file.name}:\d+: error: (.*)", said.stdout) for name, file in files.items()}


def test_the_checker_accepts_and_refuses_what_it_should(errors):
    """One test, because each of pytest's workers would run mypy again."""
    assert {name: found for name, found in errors.items() if found and name not in REFUSED} == {}
    assert [line for line, wanted in REFUSED.items() if wanted not in "".join(errors[line])] == []


@pytest.mark.parametrize("line", ACCEPTED)
def test_what_the_checker_accepts_runs(line, kuberay):
    kuberay.run(lambda: exec(PRELUDE + line, {}))


def test_each_model_has_its_own_constructor():
    for name, model in runpy.run_path(str(CHECKOUT / "scripts/keywords.py"))["models"]().items():
        line = f"def __init__(self, **keys: Unpack[keywords.{name}Keys]) -> None: ..."
        assert line in inspect.getsource(model), f"under `if TYPE_CHECKING:`, give {name} this line: {line}"


def test_an_editor_is_given_the_names_to_complete():
    stub = (CHECKOUT / "components/pulumi_kuberay/keywords.pyi").read_text()
    for key, name in ("model", "H100"), ("model", "v6e"), ("platform", "gke"), ("capacity", "spot"):
        assert re.search(rf"^    {key}: (Required\[)?Literal\[[^]]*'{name}'", stub, re.MULTILINE)
