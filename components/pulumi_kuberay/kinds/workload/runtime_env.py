"""`RuntimeEnv`: what Ray sets up before it runs a job or a replica."""

import keyword
import re
from collections.abc import Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Annotated, Any, ClassVar, Unpack

from pydantic import AfterValidator, BeforeValidator, Field, PlainValidator, StrictBool, StrictInt

from ...faults import NO_VALUE, Fault
from ...spec.base import refuse
from ...spec.values import read_text
from .document import Late, RayModel, either, is_known, key, known_items, must, variable_problem

if TYPE_CHECKING:
    from ... import keywords

_ARCHIVES = (".zip", ".tar.gz", ".tgz", ".tar.xz")
_DOWNLOADED = ("https", "http", "s3", "gs", "azure", "abfss", "file")
_INSTALLERS = ("pip", "uv", "conda")
_BESIDE_AN_IMAGE = ("config", "env_vars")
# A file of requirements, with no folder before it that would find it.
_REQUIREMENTS_FILE = re.compile(r"(?:(?:-r|--requirement)[ =]*(?![/$]))?((?:[\w.-]+/)*[\w.-]+\.txt)")
_IN_WORKING_DIR = "${RAY_RUNTIME_ENV_CREATE_WORKING_DIR}"


def scheme_of(location: str) -> str:
    """Empty for a path."""
    return match[1].lower() if (match := re.match(r"([a-zA-Z][a-zA-Z\d+.-]*):", location)) else ""


def _code_at(*extensions: str) -> AfterValidator:
    archive = f"give the URL of an archive that ends in {', '.join(extensions[:-1])} or {extensions[-1]}"

    def read(location: str) -> str:
        scheme = scheme_of(location)
        if scheme == "local":
            if not location.lower().startswith("local:///") or location.endswith((*_ARCHIVES, ".whl")):
                refuse(location, "is not a folder of the image", "write it like local:///app")
        elif "git" in scheme or location.startswith("git@") or (scheme and location.endswith(".git")):
            refuse(location, "is a repository, and Ray clones none", archive)
        elif scheme and scheme not in (*_DOWNLOADED, "gcs"):
            refuse(location, "has a scheme that Ray cannot fetch", f"use one of {', '.join(_DOWNLOADED)}")
        elif scheme and not re.split("[?#]", location)[0].endswith(extensions):
            refuse(location, "is not an archive that Ray unpacks", archive)
        return location

    return AfterValidator(read)


def _read_variables(value: object) -> object:
    if not isinstance(value, Mapping):
        refuse(NO_VALUE, "is not a mapping", "write each variable as NAME: value")
    return value


def _read_variable(value: object) -> str:
    return refuse(*problem) if (problem := variable_problem(value)) else read_text(value)


def _is_module(name: str) -> bool:
    return all(part.isidentifier() and not keyword.iskeyword(part) for part in name.strip().split("."))


Texts = Late[Sequence[Late[str]]]
_Module = Annotated[str, must(_is_module, "is not the name of a module", "write it like torch.nn")]
_Timeout = Annotated[
    StrictInt, must(lambda seconds: seconds > 0 or seconds == -1, "is too small", "use 1 or more, or -1")
]
_Variable = Annotated[str, PlainValidator(_read_variable, json_schema_input_type=str | int)]
Variables = Late[Annotated[Mapping[str, Late[_Variable]], BeforeValidator(_read_variables)]]

if TYPE_CHECKING:
    _Requirements = str | Sequence[Late[str]]
else:
    _Requirements = Annotated[
        Any, either(str | Sequence[Late[str]], {str: str, list | tuple: Texts}, "list the requirements")
    ]


class Pip(RayModel):
    """The long form of a runtime env's `pip`."""

    place, is_closed = "under pip", True
    never_blank = ("pip_check", "pip_version", "pip_install_options")

    packages: Late[_Requirements] = Field(description="Requirements, one to an item.")
    pip_check: Late[StrictBool] | None = key("Run `pip check` afterwards.")
    pip_version: Late[str] | None = key("The pip to use, such as `==24.2`.")
    pip_install_options: Texts | None = key("Options of `pip install`.")

    if TYPE_CHECKING:

        def __init__(self, **keys: Unpack[keywords.PipKeys]) -> None: ...


class Uv(RayModel):
    """The long form of a runtime env's `uv`."""

    place, is_closed = "under uv", True
    never_blank = ("uv_check", "uv_version", "uv_pip_install_options")

    packages: Texts = Field(description="Requirements, one to an item.")
    uv_check: Late[StrictBool] | None = key("Run `uv pip check` afterwards.")
    uv_version: Late[str] | None = key("The uv to use, such as `==0.8.0`.")
    uv_pip_install_options: Texts | None = key("Options of `uv pip install`.")

    if TYPE_CHECKING:

        def __init__(self, **keys: Unpack[keywords.UvKeys]) -> None: ...


class RuntimeEnvConfig(RayModel):
    """How Ray sets a runtime env up."""

    place = "under config"
    never_blank = ("setup_timeout_seconds", "eager_install")

    setup_timeout_seconds: Late[_Timeout] | None = key("Ray's is 600, and -1 is no limit.")
    eager_install: Late[StrictBool] | None = key("Set it up when the job starts, and not at first use.")
    log_files: Texts | None = key("Further files for the log of the setup.")

    if TYPE_CHECKING:

        def __init__(self, **keys: Unpack[keywords.RuntimeEnvConfigKeys]) -> None: ...


def _packages(model: type[RayModel]) -> PlainValidator:
    shapes = {str: str, list | tuple: Texts, Mapping | model: model}
    return either(str | Sequence[Late[str]] | model, shapes, "list the requirements")


if TYPE_CHECKING:
    _Pip = _Requirements | Pip
    _Uv = _Requirements | Uv
    _Conda = str | Mapping[str, Any]
else:
    _Pip, _Uv = Annotated[Any, _packages(Pip)], Annotated[Any, _packages(Uv)]
    _Conda = Annotated[
        Any,
        either(str | Mapping[str, Any], {str | Mapping: Any}, "give a name, or the environment's mapping"),
    ]


class RuntimeEnv(RayModel):
    """Ray's runtime environment: code, packages and variables."""

    place = "under runtime_env"
    other_words: ClassVar = {
        "env": "env_vars",
        "environment": "env_vars",
        "requirements": "pip",
        "image": "image_uri",
    }

    working_dir: Late[Annotated[str, _code_at(*_ARCHIVES)]] | None = key(
        "The URI of an archive to run in, or `local:///` and a folder of the image."
    )
    py_modules: Late[Sequence[Late[Annotated[str, _code_at(*_ARCHIVES, ".whl")]]]] | None = key(
        "URIs of archives or wheels to import from."
    )
    pip: Late[_Pip] | None = key("Requirements that pip installs, or a mapping with `packages`.")
    uv: Late[_Uv] | None = key("The same, installed by uv.")
    conda: Late[_Conda] | None = key("The name of a conda environment of the image, or one to create.")
    env_vars: Variables | None = key("Variables, as text. A secret belongs in the cluster's `env`.")
    config: Late[RuntimeEnvConfig] | None = key("How it is set up.")
    excludes: Texts | None = key("Patterns of files that a submitter does not upload.")
    py_executable: Late[str] | None = key("The command that runs workers, such as `uv run`.")
    worker_process_setup_hook: Late[str] | None = key("A function that each worker calls first.")
    preload_modules: Late[Sequence[Late[_Module]]] | None = key("Modules that workers import beforehand.")
    image_uri: Late[str] | None = key("An image in which Podman runs the workers.")
    container: Late[Mapping[str, Any]] | None = key("The older form of `image_uri`.")
    java_jars: Any = key("URIs of archives for Java workers.")
    nsight: Any = key("Options of NVIDIA's profiler.")
    rocprof_sys: Any = key("Options of AMD's profiler.")

    if TYPE_CHECKING:

        def __init__(self, **keys: Unpack[keywords.RuntimeEnvKeys]) -> None: ...

    def _conflicts(self) -> Iterator[Fault]:
        given = [name for name, value in self if value is not None]
        first, *others = [name for name in _INSTALLERS if name in given] or [""]
        for other in others:
            yield Fault(
                other, NO_VALUE, f"is given beside {first}, and Ray takes only one", "keep one of them"
            )
        for image in (
            name for name in ("image_uri", "container") if getattr(self, name) not in (None, "", {})
        ):
            for name in (name for name in given if name not in (image, *_BESIDE_AN_IMAGE)):
                yield Fault(name, NO_VALUE, f"is refused beside {image}", "put it in that image")

    def doubts(self) -> Iterator[Fault]:
        for installer in ("pip", "uv"):
            path, packages = installer, getattr(self, installer)
            if isinstance(packages, Pip | Uv):
                path, packages = f"{installer}.packages", packages.packages
            if is_known(packages, str) and not packages.startswith("/") and self.working_dir is not None:
                problem = "is a file that Ray reads before it has fetched working_dir"
                yield Fault(path, packages, problem, f'list "-r {_IN_WORKING_DIR}/{packages}"', warning=True)
            for requirement in known_items(packages, str):
                if file := _REQUIREMENTS_FILE.fullmatch(requirement):
                    is_option = requirement.startswith("-")
                    problem = "is not looked for in working_dir" if is_option else "is taken for a package"
                    fix = f'write "-r {_IN_WORKING_DIR}/{file[1].removeprefix("./")}"'
                    yield Fault(path, requirement, problem, fix, warning=True)

    def local_paths(self) -> Iterator[Fault]:
        """Only a client, such as a submitter, uploads a folder. Ray refuses one, once the cluster is up."""
        fix = "give the URI of an archive, such as s3://bucket/app.zip, or put the code in the image"
        modules = self.py_modules if isinstance(self.py_modules, list | tuple) else ()
        places = {"working_dir": self.working_dir} | {
            f"py_modules[{i}]": each for i, each in enumerate(modules)
        }
        for path, location in places.items():
            if is_known(location, str) and not scheme_of(location):
                yield Fault(path, location, "is a path, and nothing uploads it", fix)
