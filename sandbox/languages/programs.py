"""The YAML host, Pulumi's SDK generators, and what a TypeScript program needs."""

import shutil
from pathlib import Path

from sandbox import golang
from sandbox.cache import Package, Tool, Workshop
from sandbox.programs import GO, PULUMI

NPM = Tool(("npm",), "Node.js 20 or newer, with npm (https://nodejs.org)")
GENERATORS_MODULE = f"github.com/pulumi/pulumi/pkg/v3@v{PULUMI.version}"


def _yaml_host(shop: Workshop) -> None:
    golang.install(shop, f"github.com/pulumi/pulumi-yaml/cmd/pulumi-language-yaml@v{YAML_HOST.version}")


def _generators(shop: Workshop) -> None:
    # The CLI's own module, so that Go has compiled most of this already.
    golang.require(shop, GENERATORS_MODULE, name="gensdk")
    shutil.copy(Path(__file__).with_name("gensdk.go"), shop.scratch)
    golang.install(shop, "-mod=mod", ".")


def _node_modules(shop: Workshop) -> None:
    wanted = (f"@pulumi/pulumi@{NODE_MODULES.version}", "typescript@5", "@types/node@20")
    shop.run(
        "npm", "install", "--prefix", shop.target, "--no-audit", "--no-fund", "--ignore-scripts", *wanted
    )


YAML_HOST = Package("pulumi-yaml", "1.36.0", _yaml_host, (GO,))
GENERATORS = Package("gensdk", PULUMI.version, _generators, (GO,))
NODE_MODULES = Package("pulumi-node", "3.248.0", _node_modules, (NPM,))  # The last that runs on Node.js 20.
FOR_LANGUAGES = (YAML_HOST, GENERATORS, NODE_MODULES)
