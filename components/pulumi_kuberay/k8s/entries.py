"""The entries of a kubeconfig, read and checked as client-go does."""

import base64
import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Any, Literal, Self, TypeVar

import yaml
from pydantic import (
    AfterValidator,
    BaseModel,
    ConfigDict,
    Field,
    ValidationError,
    ValidationInfo,
    model_validator,
)

from ..faults import KubeRayError
from ..objects import Json

_EXEC_EXTENSION = "client.authentication.k8s.io/exec"


def _located(path: str, info: ValidationInfo) -> str:
    """A relative path starts from the first of the entry's folders that has it."""
    folders: Sequence[Path] = info.context or [Path()]
    found = [(folder / path).absolute() for folder in folders]
    return path and str(next(filter(os.path.exists, found), found[-1]))


def _located_command(command: str, info: ValidationInfo) -> str:
    return _located(command, info) if os.sep in command else command


def _decoded(data: bytes) -> bytes:
    try:
        return base64.b64decode(b"".join(data.split()), validate=True)
    except ValueError:
        raise ValueError("it is not base64") from None


_File = Annotated[str, AfterValidator(_located)]
_Data = Annotated[bytes, AfterValidator(_decoded)]


class _Model(BaseModel):
    model_config = ConfigDict(frozen=True, alias_generator=lambda name: name.replace("_", "-"))

    @model_validator(mode="before")
    @classmethod
    def _null_is_unset(cls, fields: object) -> object:
        if not isinstance(fields, dict):
            raise ValueError("it must be a mapping")
        return {key: value for key, value in fields.items() if value is not None}

    def __repr_args__(self) -> Iterator[tuple[str, Any]]:
        """Nothing, since nearly every field can hold a credential."""
        return iter(())

    def _refuse_both(self, *names: str) -> None:
        if all(getattr(self, name) for name in names):
            keys = " and ".join(name.replace("_", "-") for name in names)
            raise ValueError(f"it has both {keys}; remove one")


class Context(_Model):
    cluster: str = ""
    user: str = ""
    namespace: str = ""


class Cluster(_Model):
    server: str
    certificate_authority: _File = ""
    certificate_authority_data: _Data = b""
    insecure_skip_tls_verify: bool = False
    tls_server_name: str = ""
    proxy_url: str = ""
    extensions: list[Json] = []

    @model_validator(mode="after")
    def _has_one_source_of_trust(self) -> Self:
        self._refuse_both("certificate_authority", "certificate_authority_data")
        self._refuse_both("certificate_authority", "insecure_skip_tls_verify")
        self._refuse_both("certificate_authority_data", "insecure_skip_tls_verify")
        return self

    @property
    def authority(self) -> bytes:
        return self.certificate_authority_data or read_file(
            self.certificate_authority, "certificate-authority"
        )

    @property
    def exec_config(self) -> Any:
        """What the cluster tells an exec plugin, or None."""
        return next((e.get("extension") for e in self.extensions if e.get("name") == _EXEC_EXTENSION), None)


class Variable(_Model):
    name: str
    value: str = ""


class Exec(_Model):
    command: Annotated[str, AfterValidator(_located_command)]
    args: list[str] = []
    env: list[Variable] = []
    api_version: Literal["client.authentication.k8s.io/v1", "client.authentication.k8s.io/v1beta1"] = Field(
        alias="apiVersion"
    )
    install_hint: str = Field("", alias="installHint")
    provide_cluster_info: bool = Field(False, alias="provideClusterInfo")
    interactive_mode: Literal["", "Never", "IfAvailable", "Always"] = Field("", alias="interactiveMode")

    @model_validator(mode="after")
    def _has_a_mode(self) -> Self:
        if self.api_version.endswith("/v1") and not self.interactive_mode:
            raise ValueError("its apiVersion needs an interactiveMode, such as IfAvailable")
        return self


class AuthProvider(_Model):
    name: str
    config: dict[str, str] = {}


class User(_Model):
    token: str = ""
    token_file: _File = Field("", alias="tokenFile")
    username: str = ""
    password: str = ""
    client_certificate: _File = ""
    client_certificate_data: _Data = b""
    client_key: _File = ""
    client_key_data: _Data = b""
    exec: Exec | None = None
    auth_provider: AuthProvider | None = None
    as_user: str = Field("", alias="as")
    as_uid: str = ""
    as_groups: list[str] = []
    as_user_extra: dict[str, list[str]] = {}

    @model_validator(mode="after")
    def _is_one_identity(self) -> Self:
        self._refuse_both("token", "username")
        self._refuse_both("client_certificate", "client_certificate_data")
        self._refuse_both("client_key", "client_key_data")
        self._refuse_both("exec", "auth_provider")
        if self.has_certificate and not (self.client_key or self.client_key_data):
            raise ValueError("its client certificate needs client-key or client-key-data")
        if (self.as_uid or self.as_groups or self.as_user_extra) and not self.as_user:
            raise ValueError("as-uid, as-groups and as-user-extra need `as`")
        return self

    @property
    def has_certificate(self) -> bool:
        return bool(self.client_certificate or self.client_certificate_data)


M = TypeVar("M", bound=_Model)


@dataclass(frozen=True)
class Entry:
    """One item of `clusters`, `users` or `contexts`. It is checked only if it is used."""

    kind: str
    name: str
    fields: Any = field(repr=False)
    file: Path | None = None
    folders: Sequence[Path] = ()
    """Where its relative paths start."""

    def read(self, model: type[M]) -> M:
        try:
            return model.model_validate(self.fields, context=self.folders)
        except ValidationError as error:
            # Pydantic's own text quotes the values, which are credentials.
            first = error.errors()[0]
            parts = [".".join(map(str, first["loc"])), first["msg"].removeprefix("Value error, ")]
            cause = ": ".join(filter(None, parts))
            raise KubeRayError(f"{self.kind} {self.name!r} of {describe(self.file)}: {cause}") from None


def entries_of(document: Json, file: Path | None, folders: Sequence[Path]) -> dict[tuple[str, str], Entry]:
    """Every entry, by its kind and name."""
    entries: dict[tuple[str, str], Entry] = {}
    for kind in ("cluster", "user", "context"):
        items = document.get(f"{kind}s") or []
        if not isinstance(items, list) or not all(isinstance(item, dict) for item in items):
            raise KubeRayError(
                f"{describe(file)}: {kind}s must be a list, with a name and a {kind} in each item"
            )
        for item in items:
            name = str(item.get("name") or "")
            if (kind, name) in entries:
                raise KubeRayError(f"{describe(file)} has two {kind}s named {name!r}; remove one")
            entries[kind, name] = Entry(kind, name, item.get(kind) or {}, file, folders)
    return entries


class _Loader(yaml.CSafeLoader if yaml.__with_libyaml__ else yaml.SafeLoader):  # type: ignore[misc]
    """As in Go, what looks like a date stays text."""


_Loader.add_constructor("tag:yaml.org,2002:timestamp", _Loader.construct_scalar)


def parse(content: bytes) -> Any:
    """The first YAML document, or an empty mapping. Raises YAMLError, whose text can quote a credential."""
    return next(yaml.load_all(content, _Loader), None) or {}


def load_file(file: Path) -> Json:
    try:
        document = parse(file.read_bytes())
    except OSError as error:
        raise KubeRayError(f"cannot read {describe(file)}: {error.strerror}") from None
    except yaml.YAMLError as error:
        mark = getattr(error, "problem_mark", None)
        where = f" at line {mark.line + 1}" if mark else ""
        raise KubeRayError(f"{describe(file)} is not valid YAML{where}") from None
    if not isinstance(document, dict):
        raise KubeRayError(f"{describe(file)} must be a mapping of clusters, users and contexts")
    return document


def read_file(path: str, key: str) -> bytes:
    """The file that a kubeconfig's `key` names. Empty if it names none."""
    try:
        return Path(path).read_bytes() if path else b""
    except OSError as error:
        # A credential that was pasted in place of a path is longer than any real one.
        shown = f" {path}" if len(path) < 256 and "\n" not in path else ""
        raise KubeRayError(f"cannot read the kubeconfig's {key}{shown}: {error.strerror}") from None


def describe(file: Path | None) -> str:
    return f"the kubeconfig {file}" if file else "the kubeconfig"
