"""Does for a TypeScript or Go project what `pulumi package add` and the real host would: SDK and compiler."""

import shlex
import sys
from pathlib import Path

from sandbox import cache, golang
from sandbox.cache import Workshop
from sandbox.languages import hosts
from sandbox.languages.programs import FOR_LANGUAGES, GENERATORS, GENERATORS_MODULE, NODE_MODULES, YAML_HOST

SDK = "sdks/kuberay"


def install_hosts(folder: Path) -> None:
    """Fill a folder with the three languages' hosts. Pulumi finds them on the PATH."""
    cache.ensure(FOR_LANGUAGES)
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "pulumi-language-yaml").symlink_to(YAML_HOST.bin / "pulumi-language-yaml")
    for language in ("nodejs", "go"):
        script = folder / f"pulumi-language-{language}"
        script.write_text(
            f'#!/bin/sh\nexec {shlex.join([sys.executable, "-P", hosts.__file__, language])} "$@"\n'
        )
        script.chmod(0o755)


def add_typescript_sdk(project: Path, schema: Path) -> None:
    shop, modules, sdk = _workshop(project), project / "node_modules", project / SDK
    shop.run(GENERATORS.bin / "gensdk", "nodejs", schema, sdk)
    modules.mkdir()
    for module in (NODE_MODULES.path / "node_modules").iterdir():
        (modules / module.name).symlink_to(module)
    (modules / "pulumi-kuberay").symlink_to(sdk)
    shop.run(modules / ".bin/tsc", "--project", sdk)
    (sdk / "bin/package.json").symlink_to(sdk / "package.json")  # The SDK reads its version there.


def compile_typescript(project: Path) -> None:
    _workshop(project).run(project / "node_modules/.bin/tsc")


def add_go_sdk(project: Path, schema: Path) -> None:
    shop = _workshop(project)
    shop.run(GENERATORS.bin / "gensdk", "go", schema, project / SDK)
    # With the CLI's versions of every module, only the SDK and the program are left to compile.
    golang.get(shop, GENERATORS_MODULE)


def compile_go(project: Path) -> None:
    golang.build(_workshop(project), hosts.GO_PROGRAM)


def _workshop(project: Path) -> Workshop:
    return Workshop(project, project, project / "build.log")
