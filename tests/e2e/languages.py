"""Stacks whose programs use the Pulumi package, from YAML, TypeScript or Go."""

import os
import shutil
import sys

import yaml

from pulumi_kuberay.package.server import served_schema
from pulumi_kuberay.spec.base import camel_case
from sandbox.languages import projects
from tests.e2e.harness import CHECKOUT

SDKS = {"typescript": projects.add_typescript_sdk, "go": projects.add_go_sdk}
COMPILERS = {"typescript": projects.compile_typescript, "go": projects.compile_go}


def with_hosts(folder, env):
    """`env`, with the languages' hosts on the PATH."""
    projects.install_hosts(folder)
    return env | {"PATH": f"{folder}{os.pathsep}{env['PATH']}"}


def add_package(stack):
    """The checkout's provider beside a stack, as if it had been installed into our own virtualenv."""
    provider = stack.directory / "provider"
    if not provider.exists():
        shutil.copytree(CHECKOUT / "provider", provider, ignore=shutil.ignore_patterns("venv"))
        (provider / "venv").symlink_to(sys.prefix)
        stack.env = with_hosts(stack.directory / "hosts", stack.env)
    return {"name": "kuberay", "packages": {"kuberay": "./provider"}}


def declare(stack, resources, **project):
    """Make the stack's program one in YAML."""
    project = add_package(stack) | {"runtime": "yaml", "resources": resources} | project
    (stack.directory / "Pulumi.yaml").write_text(yaml.safe_dump(project))


def resource(kind, properties, **options):
    return {"type": f"kuberay:index:{kind}", "properties": properties, "options": options}


class Example:
    """One of the projects under examples/, in a stack's folder."""

    def __init__(self, stack, language):
        self._stack, self._compile = stack, COMPILERS.get(language)
        shutil.copytree(CHECKOUT / "examples" / language, stack.directory, dirs_exist_ok=True)
        (stack.directory / "__main__.py").unlink()
        self._source = stack.directory / {"typescript": "index.ts", "go": "main.go"}.get(
            language, "Pulumi.yaml"
        )
        project = stack.directory / "Pulumi.yaml"
        text = project.read_text().replace("name: training", "name: kuberay")
        project.write_text(text.replace("../../provider", add_package(stack)["packages"]["kuberay"]))
        stack.cluster_name = "train"
        stack.pulumi("config", "set", "namespace", stack.namespace)
        if self._compile:
            schema = stack.directory / "schema.json"
            schema.write_text(served_schema())
            SDKS[language](stack.directory, schema)
            self._compile(stack.directory)

    def edit(self, old, new):
        text = self._source.read_text()
        assert text.count(old) == 1
        self._source.write_text(text.replace(old, new))
        if self._compile:
            self._compile(self._stack.directory)


def in_camel_case(config):
    """A config as the package's inputs. The tests' variables and labels have no snake_case names."""
    if isinstance(config, list):
        return [in_camel_case(each) for each in config]
    if not isinstance(config, dict):
        return config
    documents = ("runtime_env", "serve_config")
    return {
        camel_case(key): value if key in documents else in_camel_case(value) for key, value in config.items()
    }
