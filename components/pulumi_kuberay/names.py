"""Kubernetes' rules for names and labels. Each check gives the problem and the fix, or None."""

import re

Problem = tuple[str, str] | None

_DNS_LABEL = r"[a-z0-9]([-a-z0-9]*[a-z0-9])?"
_DNS_SUBDOMAIN = rf"{_DNS_LABEL}(\.{_DNS_LABEL})*"
_LABEL_PART = r"[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?"


def dns_label_problem(name: str, longest: int = 63) -> Problem:
    if not re.fullmatch(_DNS_LABEL, name):
        return "is not a DNS label", "use lower-case letters, digits and inner dashes"
    if len(name) > longest:
        return f"has {len(name)} characters", f"use at most {longest}"
    return None


def service_name_problem(name: str, longest: int = 63) -> Problem:
    if name[:1].isdigit():
        return "starts with a digit, which a Service's name may not", "start it with a letter"
    return dns_label_problem(name, longest)


def object_name_problem(name: str) -> Problem:
    if len(name) > 253 or not re.fullmatch(_DNS_SUBDOMAIN, name):
        return "is not a Kubernetes name", "use at most 253 lower-case letters, digits, dashes and dots"
    return None


def label_key_problem(key: str) -> Problem:
    prefix, slash, name = key.rpartition("/")
    if (slash and object_name_problem(prefix)) or not re.fullmatch(_LABEL_PART, name):
        return "is not a label key", "write [domain/]name, with at most 63 letters, digits and inner - _ ."
    return None


def label_value_problem(value: str) -> Problem:
    if value and not re.fullmatch(_LABEL_PART, value):
        return "is not a label value", "use at most 63 letters, digits and inner - _ ."
    return None
