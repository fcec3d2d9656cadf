"""What the API server can refuse, and how to say it."""

import json
import re
from typing import Any

from ..faults import KubeRayError
from ..objects import dig
from ..sensitive import redact

# How the API server words an authorizer's denial. Admission answers 403 too, but in other words.
_DENIAL = re.compile(r'\S+(?: ".*?")? is forbidden: User "(.*?)" cannot (\S+) resource "([^"]+)"')
_TITLE = re.compile(r"<title[^>]*>([^<]{1,200})", re.IGNORECASE)


class ApiError(KubeRayError):
    """`status` is the HTTP status, or 0 if the server did not answer.

    `reason` and `detail` are the reason and the message of the server's Status, if it sent one.
    """

    retry_after = 0
    """The seconds that the server asked us to wait."""

    def __init__(self, status: int, message: str, reason: str = "", detail: str = "") -> None:
        super().__init__(message)
        self.status, self.reason, self.detail = status, reason, detail

    @property
    def is_passing(self) -> bool:
        if self.detail.startswith("failed to create typed patch object"):
            return False  # An apply with an unknown or mistyped field is answered with a 500.
        return self.status in (0, 429) or self.status >= 500


class NotServedError(ApiError):
    """The API server does not have this kind of resource."""


class CredentialError(ApiError):
    """The kubeconfig's user has no credential to present, so the request was not sent."""


class ForbiddenError(ApiError):
    """RBAC does not grant `verb` on `plural`, which may name a subresource, as `pods/log` does."""

    def __init__(self, message: str, detail: str, verb: str, plural: str) -> None:
        super().__init__(403, message, "Forbidden", detail)
        self.verb, self.plural = verb, plural


def refusal(
    server: str, namespace: str | None, verb: str, plural: str, response: Any, sent: object
) -> ApiError:
    """The error for urllib3's `response`, which is no success. `namespace` is None for a cluster's kind.

    A denial may quote the object that was `sent`, so that object's secrets are left out of it.
    """
    if response.status < 400 or response.data.lstrip().startswith(b"<"):
        error = foreign_reply(server, response)
    else:
        error = _from_status(server, namespace, verb, plural, response.status, response.data, sent)
    if (seconds := response.headers.get("Retry-After", "")).isdecimal():
        error.retry_after = int(seconds[:9])
    return error


def foreign_reply(server: str, response: Any) -> ApiError:
    """The error for a reply from something else than an API server, such as a gateway or a login page."""
    if location := response.get_redirect_location():
        what = f"a redirect to {location.partition('?')[0]}"
    elif response.data.lstrip().startswith(b"<"):
        title = _TITLE.search(response.data.decode(errors="replace"))
        what = f"the web page {title[1].strip()!r}" if title else "a web page"
    else:
        what = "something that is no Kubernetes object"
    # A gateway's 404 or 409 says nothing about an object, so it counts as no answer.
    is_telling = response.status in (401, 403, 407, 429) or response.status >= 500
    return ApiError(
        response.status if is_telling else 0,
        f"{server} answered {response.status} with {what}; check the kubeconfig's server, "
        "and any proxy or login in front of it",
    )


def _from_status(
    server: str, namespace: str | None, verb: str, plural: str, status: int, body: bytes, sent: object
) -> ApiError:
    try:
        reply = json.loads(body)
    except ValueError:
        reply = None
    reason, detail = str(dig(reply, "reason") or ""), redact(str(dig(reply, "message") or ""), sent)
    if status == 404 and not dig(reply, "details", "name"):
        return NotServedError(status, f"the API server at {server} has no {plural}", reason, detail)
    if status == 401:
        message = f"the API server at {server} does not accept the kubeconfig's credentials"
        if server.startswith("http:"):
            message += ", which are sent only to an https:// server"
    elif status == 403 and (denial := _DENIAL.match(detail)):
        user, verb, plural = denial.groups()
        if user == "system:anonymous":
            message = f"the API server at {server} got no credentials; check the kubeconfig's user. {detail}"
        elif verb == "impersonate":
            message = f"the kubeconfig's user may not act as the one that its `as` names. {detail}"
        else:
            where = f"in namespace {namespace}" if namespace else "cluster-wide"
            message = f"forbidden (403) to {verb} {plural} {where}; grant the verb {verb} on {plural}"
            return ForbiddenError(f"{message}. {detail}", detail, verb, plural)
    else:
        said = detail or redact(body.decode(errors="replace"), sent).strip()[:200]
        message = f"the API server answered {status} to {verb} {plural}: {said}"
    return ApiError(status, message, reason, detail)
