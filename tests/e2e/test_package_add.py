"""`pulumi package add`, from a git server on this machine."""

import shutil
import subprocess

import yaml

from tests.e2e.harness import CHECKOUT
from tests.e2e.languages import with_hosts
from tests.e2e.test_packaging import as_a_new_user, git_url, internet  # noqa: F401
from tests.support.servers import Authority, Server, Tunnel


def serving(repository):
    """Git's smart HTTP protocol, for fetching one repository."""

    def upload_pack(request, *flags):
        argv = ["git", "upload-pack", "--stateless-rpc", *flags, repository]
        return subprocess.run(argv, input=request.body, capture_output=True).stdout

    def answer(request):
        if request.path.endswith("/info/refs"):
            refs = b"001e# service=git-upload-pack\n0000" + upload_pack(request, "--advertise-refs")
            return 200, refs, {"Content-Type": "application/x-git-upload-pack-advertisement"}
        return 200, upload_pack(request), {"Content-Type": "application/x-git-upload-pack-result"}

    return answer


def test_a_yaml_project_adds_the_package_by_its_url(new_stack, internet, tmp_path):  # noqa: F811
    stack, source, authority = new_stack(env={}), tmp_path / "source", Authority(tmp_path)
    shutil.copytree(CHECKOUT / "provider", source / "provider", ignore=shutil.ignore_patterns("venv"))
    git_url(source)
    subprocess.run(["git", "tag", "v1.2.3"], cwd=source, check=True)
    pins = [line for line in (source / "provider/requirements.txt").read_text().splitlines() if "==" in line]
    as_a_new_user(stack, [str(source), *pins], internet, tmp_path)
    stack.env = with_hosts(tmp_path / "hosts", stack.env) | {"SSL_CERT_FILE": str(authority.file)}
    # For the Kubernetes provider alone, since the package itself has to come from git.
    stack.env["PULUMI_PLUGIN_DOWNLOAD_URL_OVERRIDES"] = f"^github://.*={internet.url}"
    project = yaml.safe_load((CHECKOUT / "examples/yaml/Pulumi.yaml").read_text()) | {"name": "kuberay"}
    del project["packages"]
    (stack.directory / "Pulumi.yaml").write_text(yaml.safe_dump(project))

    # A URL with a port would put a colon into the virtualenv's path, so a proxy leads to the server.
    server = Server(serving(source), tls=authority.serving("git", "DNS:git.test"))
    with server, Tunnel(server.server_port) as proxy:
        stack.env["HTTPS_PROXY"] = proxy.url
        stack.pulumi("package", "add", "git.test/owner/pulumi-kuberay.git/provider")
        assert "version: 1.2.3" in "".join(
            each.read_text() for each in stack.directory.glob("sdks/**/*.yaml")
        )
        stack.pulumi("stack", "select", "--create", stack.name)
        stack.pulumi("config", "set", "namespace", stack.namespace)
        stack.pulumi("up", "--yes")
        stack.cluster_name = "train"
        stack.assert_converged()
        assert stack.slice_sizes("tpu") == [4]
        stack.pulumi("destroy", "--yes")
    assert not stack.list("rayclusters")
