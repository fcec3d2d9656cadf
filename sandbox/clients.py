"""What makes plain `pulumi` and `kubectl` talk to the sandbox, and to nothing else."""

import base64
import os
import sys
from importlib import metadata
from pathlib import Path

from sandbox import programs
from sandbox.state import ADMIN, Options, State


def write_kubeconfig(state: State, user: str = ADMIN) -> Path:
    settings = state.load()
    cluster = {
        "server": f"https://127.0.0.1:{settings.ports['apiserver']}",
        "certificate-authority-data": base64.b64encode(state.certificate.read_bytes()).decode(),
    }
    config = {
        "apiVersion": "v1",
        "kind": "Config",
        "clusters": [{"name": "sandbox", "cluster": cluster}],
        "users": [{"name": user, "user": {"token": settings.tokens[user]}}],
        "contexts": [{"name": "sandbox", "context": {"cluster": "sandbox", "user": user}}],
        "current-context": "sandbox",
    }
    return state.write(state.kubeconfig.name if user == ADMIN else f"kubeconfig-{user}", config)


def link_programs(state: State, pulumi: Path, provider: Path) -> None:
    (state.root / "backend").mkdir(exist_ok=True)
    # Pulumi looks a plugin up by the version of the SDK that asks for it.
    plugin = state.root / f"pulumi/plugins/resource-kubernetes-v{_sdk_version()}"
    links = {
        state.bin / "pulumi": pulumi,
        state.bin / "kubectl": programs.KUBERNETES.bin / "kubectl",
        state.bin / "helm": programs.KUBERNETES.bin / "helm",
        plugin / programs.PROVIDER_PROGRAM: provider,
    }
    for link, target in links.items():
        if link.resolve() != target.resolve():
            link.parent.mkdir(parents=True, exist_ok=True)
            link.unlink(missing_ok=True)
            link.symlink_to(target)


def environment(state: State, options: Options) -> dict[str, str]:
    # Ray's folder goes last, so that its `python` hides no other.
    path = [str(state.bin), *os.get_exec_path(), *([str(programs.RAY.bin)] if options.real_ray else [])]
    return {
        "KUBECONFIG": str(state.kubeconfig),
        "KUBECACHEDIR": str(state.root / "kubectl"),
        "PATH": os.pathsep.join(dict.fromkeys(path)),
        "PULUMI_BACKEND_URL": f"file://{state.root / 'backend'}",
        "PULUMI_CONFIG_PASSPHRASE": "sandbox",
        "PULUMI_DISABLE_AUTOMATIC_PLUGIN_ACQUISITION": "true",
        "PULUMI_HOME": str(state.root / "pulumi"),
        "PULUMI_PYTHON_CMD": sys.executable,
        "PULUMI_SKIP_UPDATE_CHECK": "true",
    }


def _sdk_version() -> str:
    try:
        return metadata.version("pulumi-kubernetes")
    except metadata.PackageNotFoundError:
        return programs.PROVIDER.version
