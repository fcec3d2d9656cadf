"""The programs that a sandbox runs: their versions, and where each comes from."""

import json
import os
import re
import shutil
import subprocess
import sys
from collections.abc import Iterable
from pathlib import Path

import yaml

from sandbox import golang, trims
from sandbox.cache import Package, Tool, Workshop

KUBERAY_VERSIONS = ("1.4.0", "1.5.1", "1.7.0", "1.8.0")
OLDEST_PULUMI = (3, 208, 0)
OLDEST_PROVIDER = (4, 25, 0)
PROVIDER_PROGRAM = "pulumi-resource-kubernetes"

GO = Tool(("go",), "Go 1.26 or newer (https://go.dev/doc/install)")
CONDA = Tool(("micromamba", "mamba", "conda"), "micromamba or conda (https://mamba.readthedocs.io)")

# The provider's own main package embeds generated files that its Go module leaves out.
# They are its Terraform mapping, which deploying does not need, and its schema.
_PROVIDER_MAIN = """\
package main

import (
	_ "embed"

	"github.com/pulumi/pulumi-kubernetes/provider/v4/pkg/provider"
	"github.com/pulumi/pulumi-kubernetes/provider/v4/pkg/version"
)

//go:embed schema.json
var schema []byte

func main() { provider.Serve("kubernetes", version.Version, schema, []byte("{}")) }
"""


def _conda_create(shop: Workshop, prefix: Path, *args: str) -> None:
    conda = CONDA.find() or CONDA.names[0]
    shop.run(conda, "create", "-qy", "-p", prefix, "--override-channels", "-c", "conda-forge", *args)


def _keep_manifests(sources: Iterable[Path], target: Path) -> None:
    """Store YAML as JSON: parsing megabytes of CRDs at every start would cost seconds."""
    loader = getattr(yaml, "CSafeLoader", yaml.SafeLoader)
    documents = [doc for path in sorted(sources) for doc in yaml.load_all(path.read_text(), loader) if doc]
    target.write_text(json.dumps(documents))


def _kubernetes(shop: Workshop) -> None:
    pinned = [f"kubernetes-{part}={KUBERNETES.version}" for part in ("server", "client")]
    _conda_create(shop, shop.target, *pinned, "etcd", "kubernetes-helm")


def _pulumi(shop: Workshop) -> None:
    main, version = "github.com/pulumi/pulumi/pkg/v3/cmd/pulumi", f"v{PULUMI.version}"
    golang.require(shop, "-tool", f"{main}@{version}")
    golang.trim(shop, trims.CLOUD_API_COMMAND)
    stamp = f"github.com/pulumi/pulumi/sdk/v3/go/common/version.Version={version}"
    # The tag is Google Cloud Storage's own, for leaving out gRPC load balancing and Envoy's API with it.
    golang.install(shop, "-mod=mod", "-tags=disable_grpc_modules", main, stamp=stamp)
    # The CLI looks for its Python host beside itself.
    _conda_create(shop, shop.scratch / "host", "--no-deps", "pulumi-sdk-python=3.125.0")
    shutil.copytree(shop.scratch / "host/bin", shop.target / "bin", dirs_exist_ok=True)


def _keep_input_names(schema: Path, target: Path) -> None:
    """Keep the one part of the provider's schema that deploying reads: the inputs that an import fills."""
    anything = {"$ref": "pulumi.json#/Any"}
    resources = {
        token: {"inputProperties": dict.fromkeys(resource.get("inputProperties", ()), anything)}
        for token, resource in json.loads(schema.read_bytes())["resources"].items()
    }
    target.write_text(json.dumps({"name": "kubernetes", "resources": resources}))


def _provider(shop: Workshop) -> None:
    module = "github.com/pulumi/pulumi-kubernetes/provider/v4"
    golang.require(shop, f"{module}@v4.0.0-20260115033456-f47bc2d6f199", name=PROVIDER_PROGRAM)
    (shop.scratch / "main.go").write_text(_PROVIDER_MAIN)
    schema = golang.source(shop, module) / "cmd" / PROVIDER_PROGRAM / "schema.json"
    _keep_input_names(schema, shop.scratch / "schema.json")
    golang.trim(shop, trims.TYPED_KINDS, trims.CREATE_WITH_POST, *trims.TYPED_INFORMERS)
    golang.install(shop, "-mod=mod", ".", stamp=f"{module}/pkg/version.Version={PROVIDER.version}")


def _kwok(shop: Workshop) -> None:
    golang.install(shop, f"sigs.k8s.io/kwok/cmd/kwok@v{KWOK.version}")


def _kueue(shop: Workshop) -> None:
    module, version = "sigs.k8s.io/kueue", f"v{KUEUE.version}"
    golang.require(shop, "-tool", f"{module}/cmd/kueue@{version}")
    golang.trim(shop, *trims.VISIBILITY_SERVER, *trims.TYPED_INFORMERS)
    golang.install(shop, "-mod=mod", f"{module}/cmd/kueue")
    config = golang.source(shop, f"{module}@{version}") / "config/components"
    _keep_manifests(config.glob("crd/bases/*.yaml"), shop.target / "crds.json")
    _keep_manifests([config / "webhook/manifests.yaml"], shop.target / "webhooks.json")


def _karpenter(shop: Workshop) -> None:
    module, version = "sigs.k8s.io/karpenter", f"v{KARPENTER.version}"
    golang.require(shop, "-tool", f"{module}/kwok@{version}")
    golang.trim(shop, *trims.AWS_NODE_CLASS, *trims.TYPED_INFORMERS)
    golang.install(shop, "-mod=mod", f"{module}/kwok")
    source = golang.source(shop, f"{module}@{version}")
    crds = [source / f"pkg/apis/crds/karpenter.sh_{plural}.yaml" for plural in ("nodepools", "nodeclaims")]
    _keep_manifests([*crds, *source.glob("kwok/apis/crds/*.yaml")], shop.target / "crds.json")


def _ray(shop: Workshop) -> None:
    shop.run(sys.executable, "-m", "venv", shop.target)
    shop.run(shop.target / "bin/python", "-m", "pip", "install", "-q", f"ray[default,serve]=={RAY.version}")


KUBERNETES = Package("kubernetes", "1.34.3", _kubernetes, (CONDA,))
PULUMI = Package("pulumi", "3.277.0", _pulumi, (GO, CONDA))
PROVIDER = Package("provider", "4.25.0", _provider, (GO,), revision=2)
KWOK = Package("kwok", "0.8.0", _kwok, (GO,))
KUEUE = Package("kueue", "0.17.8", _kueue, (GO,))
KARPENTER = Package("karpenter", "1.14.1", _karpenter, (GO,))
RAY = Package("ray", "2.61.0", _ray, revision=2)


def kuberay(version: str) -> Package:
    """The operator, with the CRDs of the same release."""

    def recipe(shop: Workshop) -> None:
        module = "github.com/ray-project/kuberay/ray-operator"
        golang.require(shop, "-tool", f"{module}@v{version}")
        golang.trim(shop, *trims.TYPED_INFORMERS)
        golang.install(shop, "-mod=mod", module)
        crds = golang.source(shop, module).glob("config/crd/bases/*.yaml")
        _keep_manifests(crds, shop.target / "crds.json")

    return Package("kuberay", version, recipe, (GO,))


def parse_version(text: str) -> tuple[int, ...]:
    """The first x.y.z in the text; if there is none, a value below every version."""
    found = re.search(r"(\d+)\.(\d+)\.(\d+)", text)
    return tuple(map(int, found.groups())) if found else ()


def users_pulumi() -> Path | None:
    """The `pulumi` on the PATH, if it is new enough."""
    if not (found := shutil.which("pulumi")):
        return None
    env = os.environ | {"PULUMI_SKIP_UPDATE_CHECK": "true"}
    reported = subprocess.run([found, "version"], env=env, capture_output=True, text=True).stdout
    return Path(found).resolve() if parse_version(reported) >= OLDEST_PULUMI else None


def users_provider() -> Path | None:
    """The newest Kubernetes provider among the user's Pulumi plugins, if it is new enough."""
    home = Path(os.environ.get("PULUMI_HOME") or Path.home() / ".pulumi")
    plugins = home.glob(f"plugins/resource-kubernetes-v4.*/{PROVIDER_PROGRAM}")
    versions = {parse_version(path.parent.name): path for path in plugins if path.exists()}
    newest = max(versions, default=())
    return versions[newest].resolve() if newest >= OLDEST_PROVIDER else None
