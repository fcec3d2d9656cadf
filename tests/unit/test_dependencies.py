"""What the package imports and what it declares are the same."""

import ast
import re
import sys
import tomllib
from importlib.metadata import packages_distributions
from pathlib import Path

CHECKOUT = Path(__file__).parents[2]
# Only pytest loads the plugin.
SOURCES = set(CHECKOUT.glob("components/**/*.py")) - {CHECKOUT / "components/pulumi_kuberay/pytest_plugin.py"}
# urllib3 imports it for a SOCKS proxy.
LOADED_BY_OTHERS = {"pysocks"}


def imports(file):
    for node in ast.walk(ast.parse(file.read_text())):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and not node.level:
            yield node.module


def normalised(name):
    return re.match(r"[\w-]+", name)[0].lower().replace("_", "-")


def test_every_import_is_declared_and_every_dependency_is_used():
    modules = {module.partition(".")[0] for file in SOURCES for module in imports(file)}
    # `google` is a namespace that many distributions share.
    distributions = packages_distributions() | {"google": ["protobuf"]}
    used = {
        normalised(distributions.get(module, [module])[0])
        for module in modules - sys.stdlib_module_names - {"pulumi_kuberay"}
    }
    declared = tomllib.loads((CHECKOUT / "pyproject.toml").read_text())["project"]["dependencies"]
    assert used | LOADED_BY_OTHERS == set(map(normalised, declared))
