"""Building a Go program from its published module, with as little compiling as will do."""

import json
import shutil
import threading
from dataclasses import dataclass
from pathlib import Path

from sandbox.cache import Workshop
from sandbox.errors import SandboxError

# No inlining and no debug data. One thread for each package, because the builds already fill the cores.
_QUICK_COMPILE = "-gcflags=all=-l -dwarf=false -c=1"
_standard_library = threading.Lock()


@dataclass(frozen=True)
class Trim:
    """Files of one package to build without, and the code that stands in for them."""

    module: str
    files: str
    stand_in: str = ""
    keep: tuple[str, ...] = ()

    def apply(self, root: Path) -> None:
        unwanted = [path for path in root.glob(self.files) if path.name not in self.keep]
        if not unwanted:
            raise SandboxError(f"This version of {self.module} has no {self.files}. Update sandbox/trims.py.")
        for path in unwanted:
            path.unlink()
        if self.stand_in:
            (root / self.files).with_name("stand_in.go").write_text(self.stand_in)


@dataclass(frozen=True)
class Patch:
    """One passage of one file, and the code to build in its place."""

    module: str
    file: str
    old: str
    new: str

    def apply(self, root: Path) -> None:
        path = root / self.file
        text = path.read_text() if path.exists() else ""
        if text.count(self.old) != 1:
            raise SandboxError(f"This version of {self.module} changed {self.file}. Update sandbox/trims.py.")
        path.write_text(text.replace(self.old, self.new))


def _go(shop: Workshop, *args: str | Path) -> str:
    return shop.run("go", *args, GOGC="400", CGO_ENABLED="0", GOWORK="off", GOBIN=str(shop.target / "bin"))


def require(shop: Workshop, *args: str, name: str = "build") -> None:
    """Depend on a module from one of ours, which keeps its dependencies' versions and can trim them."""
    _go(shop, "mod", "init", name)  # also the name of the binary, if there is a main.go
    get(shop, *args)


def get(shop: Workshop, *args: str) -> None:
    _go(shop, "get", *args)


def source(shop: Workshop, module: str) -> Path:
    return Path(json.loads(_go(shop, "mod", "download", "-json", module))["Dir"])


def trim(shop: Workshop, *trims: Trim | Patch) -> None:
    """Build with changed copies of the modules: `-overlay` refuses the module cache."""
    for module in dict.fromkeys(each.module for each in trims):
        copy = shop.scratch / "trimmed" / module
        _copy_module(source(shop, module), copy)
        for each in trims:
            if each.module == module:
                each.apply(copy)
        _go(shop, "mod", "edit", f"-replace={module}={copy}")


def _copy_module(root: Path, copy: Path) -> None:
    # File by file, because `copytree` would keep the cache's folders read-only.
    for path in root.rglob("*"):
        name = path.relative_to(root)
        if "testdata" not in name.parts and path.is_file():
            (copy / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(path, copy / name)


def install(shop: Workshop, *args: str, stamp: str = "") -> None:
    # Builds that start together would each compile the standard library, and this is most of it.
    with _standard_library:
        _go(shop, "build", _QUICK_COMPILE, "net/http")
    link = f"-s -w -X {stamp}" if stamp else "-s -w"
    _go(shop, "install", _QUICK_COMPILE, f"-ldflags={link}", *args)


def build(shop: Workshop, program: str) -> None:
    """Build the module in the scratch folder."""
    _go(shop, "build", _QUICK_COMPILE, "-ldflags=-s -w", "-mod=mod", "-o", program, ".")
