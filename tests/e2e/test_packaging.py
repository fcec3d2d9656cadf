"""The package as users install it: outside the checkout, with none of our tools."""

import io
import re
import shlex
import shutil
import subprocess
import sys
import tarfile
import tomllib
import zipfile
from pathlib import Path

import pytest

from sandbox.programs import PROVIDER_PROGRAM
from tests.e2e.harness import CHECKOUT, cluster, group
from tests.support.servers import Server

PROJECT = tomllib.loads((CHECKOUT / "pyproject.toml").read_text())["project"]
# As `pulumi new python` writes it.
NEW_PROJECT = "name: kuberay\nruntime: {name: python, options: {toolchain: pip, virtualenv: venv}}\n"
# What `pulumi install` puts in every virtualenv, and what pip needs to build the package.
TOOLS = ("pip", "setuptools", "wheel", "hatchling", "editables")
# What the sandbox sets for Pulumi and a user has too: a login, and a home that is not the developer's.
LOGIN = ("PULUMI_BACKEND_URL", "PULUMI_CONFIG_PASSPHRASE")
UPDATE_CHECK = "api.pulumi.com:443"


def run(*argv, **options):
    return subprocess.run(argv, check=True, text=True, stdout=subprocess.PIPE, **options).stdout


def wheel(folder):
    run(sys.executable, "-m", "build", "--outdir", folder, CHECKOUT)
    (built,) = folder.glob("*.whl")
    names = zipfile.ZipFile(built).namelist()
    assert "pulumi_kuberay/py.typed" in names
    assert any(name.endswith("licenses/LICENSE") for name in names)
    assert {name.partition("/")[0].partition("-")[0] for name in names} == {"pulumi_kuberay"}
    return [str(built)]


def wheel_at_the_lower_bounds(folder):
    return wheel(folder) + [re.sub(r">=([\d.]+).*", r"==\1", each) for each in PROJECT["dependencies"]]


def editable(folder):
    """The checkout's files as they are now, installed as its own requirements.txt does."""
    shutil.copytree(
        CHECKOUT / "components", folder / "components", ignore=shutil.ignore_patterns("__pycache__")
    )
    for name in ("pyproject.toml", "README.md", "LICENSE"):
        shutil.copy(CHECKOUT / name, folder)
    return [f"-e {folder}"]


def git_url(folder):
    editable(folder)
    identity = ("-c", "user.name=test", "-c", "user.email=test@example.com", "-c", "commit.gpgsign=false")
    for command in (("init", "-q"), ("add", "."), (*identity, "commit", "-qm", "Snapshot")):
        run("git", *command, cwd=folder)
    return [f"git+{folder.as_uri()}"]


@pytest.fixture
def internet(sandbox):
    """Stands in for every server that Pulumi turns to. All that it has is the Kubernetes provider."""
    (provider,) = Path(sandbox.env["PULUMI_HOME"]).glob(f"plugins/*/{PROVIDER_PROGRAM}")
    script, archive = f'#!/bin/sh\nexec {shlex.quote(str(provider))} "$@"\n'.encode(), io.BytesIO()
    entry = tarfile.TarInfo(PROVIDER_PROGRAM)
    entry.size, entry.mode = len(script), 0o755
    with tarfile.open(fileobj=archive, mode="w:gz") as tar:
        tar.addfile(entry, io.BytesIO(script))

    def answer(request):
        return (200, archive.getvalue()) if request.path.startswith(f"/{PROVIDER_PROGRAM}-v") else (404, b"")

    with Server(answer) as server:
        yield server


def as_a_new_user(stack, requirements, internet, folder):
    """Pulumi's default settings and no plugin. pip's packages are fetched beforehand, into a folder."""
    (stack.directory / "Pulumi.yaml").write_text(NEW_PROJECT)
    (listed := stack.directory / "requirements.txt").write_text("\n".join(requirements))
    run(sys.executable, "-m", "pip", "wheel", "-q", "-w", folder / "wheels", "-r", listed, *TOOLS)
    (folder / "bin").mkdir()
    (folder / "bin/python3").symlink_to(Path(sys.executable).resolve())  # It has none of our packages.
    inherited = {
        name: value
        for name, value in stack.env.items()
        if name in LOGIN or not re.match(r"PULUMI_|PYTHON|VIRTUAL_ENV|.*_PROXY", name, re.IGNORECASE)
    }
    stack.env = inherited | {
        "PATH": f"{folder / 'bin'}:{stack.env['PATH']}",
        "PULUMI_HOME": str(folder / "pulumi"),
        "PULUMI_PLUGIN_DOWNLOAD_URL_OVERRIDES": f".*={internet.url}",
        "HTTP_PROXY": internet.url,
        "HTTPS_PROXY": internet.url,
        "PIP_NO_INDEX": "1",
        "PIP_FIND_LINKS": str(folder / "wheels"),
        "PIP_COMPILE": "0",
    }


@pytest.mark.parametrize(
    "source",
    [
        pytest.param(wheel, marks=pytest.mark.ci),
        wheel_at_the_lower_bounds,
        editable,
        git_url,
    ],
)
def test_a_new_project_installs_deploys_edits_and_destroys(new_stack, internet, tmp_path, source):
    stack, tools = new_stack(env={}), Path("venv/bin")
    as_a_new_user(stack, source(tmp_path / "source"), internet, tmp_path)
    stack.pulumi("install")
    where = stack.shell(f"{tools}/python -c 'import pulumi_kuberay as p; print(p.__file__)'")
    assert where.startswith((str(stack.directory), str(tmp_path)))

    stack.pulumi("stack", "select", stack.name)
    stack.pulumi("config", "set", "--secret", "token", "value")
    stack.configure(cluster(group("g", num_of_hosts=2, slice_dns=True)))
    stack.pulumi("up", "--yes")
    head, workers = stack.uids("head"), stack.uids("g")
    # This passes only if Ray is read, which takes gRPC, protobuf and a WebSocket.
    edited = group("g", num_of_hosts=2, env={"TOKEN": {"config_secret": "token"}})
    stack.configure(cluster(edited))
    stack.pulumi("up", "--yes")
    stack.assert_converged()
    assert stack.uids() & (head | workers) == head
    assert "c: ready" in stack.shell(f"{tools}/pulumi-kuberay status {stack.namespace}/c")

    stack.pulumi("destroy", "--yes")
    assert not stack.list("rayclusters")
    asked = {request.path for request in internet.seen if request.headers["Host"] != UPDATE_CHECK}
    assert [path.partition("-v")[0] for path in asked] == [f"/{PROVIDER_PROGRAM}"]


def test_the_example_program_runs(stack):
    stack.program((CHECKOUT / "examples/platform/__main__.py").read_text())
    stack.pulumi("config", "set", "kubeconfig", stack.env["KUBECONFIG"])
    stack.pulumi("config", "set", "--secret", "hf_token", "value")
    stack.pulumi("up", "--yes")
    outputs = stack.outputs()
    stack.namespace, stack.cluster_name = outputs["namespace"], "train"
    stack.assert_converged()
    assert outputs["dashboard"] in [
        each.get("data", {}).get("RAY_ADDRESS") for each in stack.list("configmaps")
    ]
    stack.assert_settled()
