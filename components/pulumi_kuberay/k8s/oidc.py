"""The `oidc` auth-provider, the only one that kubectl still has."""

import base64
import json
import shutil
import tempfile
import time
from pathlib import Path

import yaml

from ..faults import KubeRayError
from ..objects import dig
from .entries import AuthProvider, Entry, User, entries_of, load_file
from .issuer import Issuer

_SUCCESSORS = {"gcp": "gke-gcloud-auth-plugin", "azure": "kubelogin"}
_TOKENS = ("id-token", "refresh-token")


class Oidc:
    def __init__(self, provider: AuthProvider, entry: Entry) -> None:
        if provider.name != "oidc":
            plugin = _SUCCESSORS.get(provider.name, "of your cluster's vendor")
            raise KubeRayError(
                f"the kubeconfig's auth-provider {provider.name} is gone from Kubernetes; "
                f"use the exec plugin {plugin}"
            )
        for key in ("idp-issuer-url", "client-id"):
            if not provider.config.get(key):
                raise KubeRayError(f"the kubeconfig's auth-provider oidc needs config.{key}")
        self._config, self._entry = dict(provider.config), entry

    def token(self) -> str:
        if not self._is_valid():
            self._reload()
        if not self._is_valid():
            self._refresh()
            self._save()
        return self._config["id-token"]

    def _is_valid(self) -> bool:
        try:
            claims = json.loads(base64.urlsafe_b64decode(self._config["id-token"].split(".")[1] + "=="))
            return bool(claims["exp"] > time.time() + 10)
        except (LookupError, TypeError, ValueError):
            return False

    def _reload(self) -> None:
        """The provider or kubectl may have spent our refresh token, and saved the next one."""
        if file := self._entry.file:
            entry = entries_of(load_file(file), file, ()).get(("user", self._entry.name))
            if entry and (provider := entry.read(User).auth_provider):
                self._config = dict(provider.config)

    def _refresh(self) -> None:
        problem = "the kubeconfig's OIDC id-token has expired"
        if not self._config.get("refresh-token"):
            raise KubeRayError(f"{problem}, and there is no refresh-token; log in again")
        try:
            self._config |= Issuer(self._config).refresh()
        except KubeRayError as error:
            issuer = self._config.get("idp-issuer-url")
            raise KubeRayError(f"{problem}, and {issuer} did not renew it ({error}); log in again") from None

    def _save(self) -> None:
        """As kubectl does: an issuer may honour each refresh token only once."""
        if not self._entry.file:
            return
        file = self._entry.file.resolve()
        document = load_file(file)
        for user in document.get("users") or ():
            if user.get("name") == self._entry.name and (
                config := dig(user, "user", "auth-provider", "config")
            ):
                config |= {key: self._config[key] for key in _TOKENS}
        try:
            with tempfile.TemporaryDirectory(dir=file.parent) as folder:
                draft = Path(folder, file.name)
                draft.write_text(yaml.safe_dump(document, sort_keys=False))
                shutil.copymode(file, draft)
                draft.replace(file)
        except OSError as error:
            raise KubeRayError(f"cannot save the renewed OIDC tokens in {file}: {error.strerror}") from None
