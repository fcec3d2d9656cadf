"""Trades an OIDC refresh token for a new id-token, with the requests that client-go makes."""

import contextlib
import json
import re
from collections.abc import Mapping
from typing import Any
from urllib.parse import parse_qsl, quote_plus, urlencode, urljoin

from urllib3.exceptions import HTTPError
from urllib3.util import parse_url

from ..faults import KubeRayError
from ..objects import Json
from .credentials import Credential, basic
from .entries import Cluster, Entry
from .pools import new_pool
from .proxies import proxy_for

_TIMEOUT_SECONDS = 30
_MOST_REDIRECTS = 10
_FORM = "application/x-www-form-urlencoded"


class Issuer:
    """`config` is the auth-provider's. An error is a clause, and of a reply it quotes only OAuth's code."""

    def __init__(self, config: Mapping[str, str]) -> None:
        self._config = config
        data, file = config.get("idp-certificate-authority-data"), config.get("idp-certificate-authority")
        trust = {"certificate-authority-data": data} if data else {"certificate-authority": file}
        url = config.get("idp-issuer-url", "")
        self._server = Entry("issuer", url, {"server": url, **trust}).read(Cluster)

    def refresh(self) -> dict[str, str]:
        """The tokens to keep, under their keys in the config. The issuer may renew the refresh token too."""
        endpoint, refresh_token = self._token_endpoint(), self._config["refresh-token"]
        client, secret = self._config.get("client-id", ""), self._config.get("client-secret", "")
        form = {"grant_type": "refresh_token", "refresh_token": refresh_token}
        try:
            reply = self._post(
                endpoint, form, {"Authorization": basic(quote_plus(client), quote_plus(secret))}
            )
        except KubeRayError:  # Some issuers take the client's login only in the form.
            login = {"client_id": client} | ({"client_secret": secret} if secret else {})
            reply = self._post(endpoint, form | login, {})
        if not isinstance(reply.get("id_token"), str):
            raise KubeRayError("its answer has no id_token, for which the login needs the scope openid")
        return {
            "id-token": reply["id_token"],
            "refresh-token": str(reply.get("refresh_token") or refresh_token),
        }

    def _token_endpoint(self) -> str:
        url = f"{self._server.server.removesuffix('/')}/.well-known/openid-configuration"
        for _ in range(_MOST_REDIRECTS):
            response = self._request("GET", url)
            if not (location := response.get_redirect_location()):
                break
            url = urljoin(url, location)
        endpoint = _fields(response).get("token_endpoint")
        if response.status != 200 or not isinstance(endpoint, str):
            raise KubeRayError(f"it answered {response.status} and named no token_endpoint")
        return endpoint

    def _post(self, url: str, form: Mapping[str, str], headers: Mapping[str, str]) -> Json:
        response = self._request(
            "POST", url, body=urlencode(form), headers={"Content-Type": _FORM, **headers}
        )
        reply = _fields(response)
        if response.status >= 300 or reply.get("error"):
            code = re.fullmatch(r"[a-z_]{1,40}", str(reply.get("error", "")))
            raise KubeRayError(code[0] if code else f"it answered {response.status}")
        return reply

    def _request(self, method: str, url: str, **options: Any) -> Any:
        try:
            if (target := parse_url(url)).scheme not in ("http", "https"):
                raise KubeRayError("its URLs must look like https://HOST/PATH")
            with new_pool(target, proxy_for(target, ""), self._server, Credential()) as pool:
                return pool.urlopen(method, url, retries=False, timeout=_TIMEOUT_SECONDS, **options)
        except HTTPError as error:
            raise KubeRayError(str(error.__cause__ or error)) from None


def _fields(response: Any) -> Json:
    """A reply's JSON object or form. Empty if it is neither."""
    with contextlib.suppress(ValueError):
        if isinstance(fields := json.loads(response.data), dict):
            return fields
    return dict(parse_qsl(response.data.decode(errors="replace")))
