"""What a kubelet gives a container: its environment, its command line and its volumes' files."""

import base64
import math
import re
from collections.abc import Mapping
from dataclasses import dataclass
from fractions import Fraction
from http import HTTPStatus

from sandbox.api import Api, ApiError, Object

_UNITS: dict[str, int | Fraction] = {"": 1, "m": Fraction(1, 1000)}
_UNITS |= {unit: 1000**power for power, unit in enumerate("kMGTPE", 1)}
_UNITS |= {f"{unit}i": 1024**power for power, unit in enumerate("KMGTPE", 1)}


class ConfigError(Exception):
    """The container cannot be created as things stand; a kubelet reports that, and tries again."""


def expand(text: str, env: Mapping[str, str]) -> str:
    """Kubernetes' `$(VAR)`: an unknown name stays as written, and `$$` is one `$`."""
    return re.sub(r"\$\$|\$\(([^)]*)\)", lambda ref: "$" if ref[1] is None else env.get(ref[1], ref[0]), text)


def quantity(text: str) -> Fraction:
    number = text.rstrip("mkKMGTPEi")
    return Fraction(number) * _UNITS[text[len(number) :]]


@dataclass(frozen=True)
class Inputs:
    api: Api
    pod: Object
    node: Object

    def env(self, container: Object) -> dict[str, str]:
        env: dict[str, str] = {}
        for source in container.get("envFrom", []):
            kind = "secret" if "secretRef" in source else "configMap"
            data = self._data(kind, source[f"{kind}Ref"])
            env |= {source.get("prefix", "") + key: value.decode() for key, value in data.items()}
        for variable in container.get("env", []):
            if "valueFrom" not in variable:
                env[variable["name"]] = expand(variable.get("value", ""), env)
            elif (value := self._value(variable["valueFrom"], container)) is not None:
                env[variable["name"]] = value
        return env

    def files(self, volume: Object) -> dict[str, bytes]:
        """A volume's content by path. Storage of any other kind starts empty."""
        files: dict[str, bytes] = {}
        for source in volume["projected"]["sources"] if "projected" in volume else [volume]:
            for kind in source.keys() & {"secret", "configMap"}:
                data = self._data(kind, source[kind])
                paths = {item["key"]: item["path"] for item in source[kind].get("items", [])}
                files |= {paths.get(key, key): data[key] for key in data if key in paths or not paths}
            for item in source.get("downwardAPI", {}).get("items", []):
                files[item["path"]] = (self._value(item, self.pod["spec"]["containers"][0]) or "").encode()
            if "serviceAccountToken" in source:
                files[source["serviceAccountToken"]["path"]] = self._token().encode()
        return files

    def _value(self, source: Object, container: Object) -> str | None:
        if "fieldRef" in source:
            return self._field(source["fieldRef"]["fieldPath"])
        if "resourceFieldRef" in source:
            return self._resource(source["resourceFieldRef"], container)
        kind = "secret" if "secretKeyRef" in source else "configMap"
        ref = source[f"{kind}KeyRef"]
        value = self._data(kind, ref).get(ref["key"])
        if value is None and not ref.get("optional"):
            raise ConfigError(f"couldn't find key {ref['key']} in {kind} {ref['name']}")
        return None if value is None else value.decode()

    def _field(self, path: str) -> str:
        if entry := re.fullmatch(r"metadata\.(\w+)\['(.+)'\]", path):
            return str(self.pod["metadata"].get(entry[1], {}).get(entry[2], ""))
        section, field = path.split(".")
        value = self.pod[section].get(field.replace("IPs", "IP"), "")
        if isinstance(value, dict):
            return "\n".join(f'{key}="{text}"' for key, text in sorted(value.items()))
        return str(value)

    def _resource(self, ref: Object, container: Object) -> str:
        named = (c for c in self.pod["spec"]["containers"] if c["name"] == ref.get("containerName"))
        bound, _, resource = ref["resource"].partition(".")
        unset = self.node["status"]["allocatable"].get(resource, "0") if bound == "limits" else "0"
        amount = next(named, container).get("resources", {}).get(bound, {}).get(resource, unset)
        return str(math.ceil(quantity(amount) / (quantity(ref.get("divisor", "1")) or 1)))

    def _data(self, kind: str, ref: Object) -> dict[str, bytes]:
        name = ref.get("name") or ref["secretName"]
        try:
            data = self.api.get(f"{self._namespace}/{kind.lower()}s/{name}").get("data", {})
        except ApiError as error:
            if error.status != HTTPStatus.NOT_FOUND:
                raise
            if ref.get("optional"):
                return {}
            raise ConfigError(f'{kind.lower()} "{name}" not found') from error
        decode = base64.b64decode if kind == "secret" else str.encode
        return {key: decode(value) for key, value in data.items()}

    def _token(self) -> str:
        path = f"{self._namespace}/serviceaccounts/{self.pod['spec']['serviceAccountName']}/token"
        month = 30 * 24 * 3600  # nothing here renews it
        return str(self.api.request("POST", path, {"spec": {"expirationSeconds": month}})["status"]["token"])

    @property
    def _namespace(self) -> str:
        return f"/api/v1/namespaces/{self.pod['metadata']['namespace']}"
