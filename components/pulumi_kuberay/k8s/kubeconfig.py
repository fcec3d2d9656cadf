"""Finds the API server, the user and the namespace by the same rules as the Kubernetes provider."""

import contextlib
import json
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import yaml

from ..faults import KubeRayError
from ..objects import Json
from .entries import Cluster, Context, Entry, User, entries_of, load_file, parse
from .transport import Transport

_SERVICE_ACCOUNT = Path("/var/run/secrets/kubernetes.io/serviceaccount")


@dataclass(frozen=True)
class Kubeconfig:
    transport: Transport = field(repr=False)
    namespace: str
    """The default one."""
    cluster: Json = field(repr=False)
    """The kubeconfig's entry for the API server. Stacks store its digest, so its form must not change."""

    @property
    def server(self) -> str:
        return self.transport.server


@dataclass
class _Merged:
    """Several documents as one. The first that sets an entry or the current context wins."""

    entries: dict[tuple[str, str], Entry] = field(default_factory=dict)
    current_context: str = ""

    def add(self, document: Json, file: Path | None = None, folders: Sequence[Path] = ()) -> None:
        self.entries = entries_of(document, file, folders) | self.entries
        self.current_context = self.current_context or str(document.get("current-context") or "")

    def find(self, kind: str, name: str) -> Entry:
        if (kind, name) not in self.entries:
            known = ", ".join(sorted(other for its_kind, other in self.entries if its_kind == kind)) or "none"
            raise KubeRayError(f"the kubeconfig has no {kind} {name!r}; it has {known}")
        return self.entries[kind, name]


def load_kubeconfig(
    kubeconfig: str | Mapping[str, Any] | None = None,
    context: str | None = None,
    cluster: str | None = None,
    *,
    like_kubectl: bool = False,
) -> Kubeconfig:
    """`kubeconfig` is a path, text or a mapping. Default: $KUBECONFIG, the home file, the pod's account.

    The provider reads a kubeconfig that it is given as mere text: relative paths start from the working
    directory, and the pod that it runs in plays no part. `like_kubectl` reads it as `--kubeconfig` does.
    """
    is_given = kubeconfig is not None and kubeconfig != ""
    merged = _given(kubeconfig, like_kubectl) if is_given else _ambient()
    in_pod = (like_kubectl or not is_given) and _is_in_pod()

    name = context or merged.current_context
    chosen = merged.find("context", name).read(Context) if name else Context()
    if not cluster and ("cluster", chosen.cluster) not in merged.entries:
        if in_pod:
            return _service_account()
        if not name:
            raise KubeRayError(_why_there_is_no_context(merged, is_given))
    entry = merged.find("cluster", cluster or chosen.cluster)
    user_entry = merged.entries.get(("user", chosen.user)) or Entry("user", chosen.user, {})
    target, user = entry.read(Cluster), user_entry.read(User)
    return Kubeconfig(
        Transport(target, user, user_entry),
        chosen.namespace or (_pod_namespace() if in_pod else "default"),
        dict(entry.fields),
    )


def kubeconfig_path(kubeconfig: str | Mapping[str, Any] | None, *, like_kubectl: bool = False) -> str | None:
    """The file that a provider's `kubeconfig` names, or None if it is the content of one."""
    if not isinstance(kubeconfig, str):
        return None
    spellings = [kubeconfig]
    if kubeconfig.startswith("~/") and not like_kubectl:
        # For the provider, `~` is the account's home, even where a CI runner has moved $HOME.
        with contextlib.suppress(ImportError, KeyError):
            import pwd

            spellings.insert(0, pwd.getpwuid(os.getuid()).pw_dir.rstrip("/") + kubeconfig[1:])
    # Not pathlib, which raises on text that is too long for a path.
    return next(filter(os.path.exists, map(os.path.expanduser, spellings)), None)


def _given(kubeconfig: Any, like_kubectl: bool) -> _Merged:
    merged = _Merged()
    if isinstance(kubeconfig, Mapping):
        merged.add(json.loads(json.dumps(kubeconfig, default=_plain)))
    elif path := kubeconfig_path(kubeconfig, like_kubectl=like_kubectl):
        file = Path(path)
        merged.add(load_file(file), file, [file.parent] if like_kubectl else [Path(), file.parent])
    else:
        merged.add(_parse_text(kubeconfig))
    return merged


def _plain(value: object) -> object:
    return dict(value) if isinstance(value, Mapping) else str(value)


def _parse_text(text: str) -> Json:
    try:
        document = parse(text.encode(errors="replace"))
    except yaml.YAMLError:
        raise KubeRayError("the kubeconfig is neither an existing file nor valid YAML") from None
    if isinstance(document, dict):
        return document
    if text == os.environ.get("KUBECONFIG") and any(map(os.path.isfile, text.split(os.pathsep))):
        raise KubeRayError(
            "the provider's kubeconfig is the list in KUBECONFIG, which is the default of an explicit "
            'Provider, but it takes only one file. Name one, or pass kubeconfig="" to have the list merged'
        )
    raise KubeRayError("the kubeconfig is neither an existing file nor the text of one")


def _ambient() -> _Merged:
    merged = _Merged()
    for file in map(Path, filter(os.path.exists, _ambient_paths())):
        merged.add(load_file(file), file, [file.parent])
    return merged


def _ambient_paths() -> list[str]:
    if listed := os.environ.get("KUBECONFIG"):
        return listed.split(os.pathsep)
    return [os.path.expanduser("~/.kube/config")]  # noqa: PTH111 - pathlib raises if there is no home.


def _why_there_is_no_context(merged: _Merged, is_given: bool) -> str:
    if merged.entries:
        return "the kubeconfig has no current-context: set it, or name a context"
    if is_given:
        return "the kubeconfig has no clusters, users or contexts"
    looked = ", ".join(filter(None, _ambient_paths()))
    return f"there is no kubeconfig: set KUBECONFIG, or the provider's kubeconfig (looked in {looked})"


def _is_in_pod() -> bool:
    has_address = os.environ.get("KUBERNETES_SERVICE_HOST") and os.environ.get("KUBERNETES_SERVICE_PORT")
    return bool(has_address) and os.path.isfile(_SERVICE_ACCOUNT / "token")  # noqa: PTH113 - never raises.


def _pod_namespace() -> str:
    namespace = os.environ.get("POD_NAMESPACE")
    with contextlib.suppress(OSError):
        namespace = namespace or (_SERVICE_ACCOUNT / "namespace").read_text().strip()
    return namespace or "default"


def _service_account() -> Kubeconfig:
    host, port = os.environ["KUBERNETES_SERVICE_HOST"], os.environ["KUBERNETES_SERVICE_PORT"]
    stored = {"server": f"https://[{host}]:{port}" if ":" in host else f"https://{host}:{port}"}
    authority = _SERVICE_ACCOUNT / "ca.crt"
    trust = {"certificate-authority": str(authority)} if authority.exists() else {}
    user = Entry("user", "in-cluster", {"tokenFile": str(_SERVICE_ACCOUNT / "token")})
    transport = Transport(Cluster.model_validate(stored | trust), user.read(User), user)
    return Kubeconfig(transport, _pod_namespace(), stored)
