"""The package's schema follows from the models. tests/unit/kinds/test_schema.py checks that it is current."""

import json
import re

import pytest

from pulumi_kuberay.package.resources import RESOURCES
from pulumi_kuberay.package.schema import package_schema
from pulumi_kuberay.package.server import served_schema
from pulumi_kuberay.spec.base import snake_case
from tests.support.docs import CHECKOUT

SCHEMA = package_schema()
TYPES = {token.rpartition(":")[2]: declared for token, declared in SCHEMA["types"].items()}
TEXT, WHOLE, ANY = {"type": "string"}, {"type": "integer"}, {"$ref": "pulumi.json#/Any"}
FREE = {"type": "object", "additionalProperties": ANY}


def ref(name):
    return {"$ref": f"#/types/kuberay:index:{name}"}


def properties(name):
    return (
        TYPES[name]["properties"]
        if name in TYPES
        else SCHEMA["resources"][f"kuberay:index:{name}"]["inputProperties"]
    )


@pytest.mark.parametrize("token", RESOURCES)
def test_a_resource_has_its_specs_keys_and_its_classs_outputs(token):
    resource, own = SCHEMA["resources"][token], RESOURCES[token]
    assert set(map(snake_case, resource["inputProperties"])) == {*own._KIND.model.model_fields, "extends"}
    assert list(map(snake_case, resource["properties"])) == list(own.__annotations__)
    assert all(each["description"] for each in resource["inputProperties"].values())


@pytest.mark.parametrize(
    ("owner", "key", "expected"),
    [
        ("RayCluster", "platform", ref("Platform")),
        ("RayCluster", "workerGroups", {"type": "array", "items": ref("WorkerGroup")}),
        ("RayCluster", "name", TEXT),
        ("RayCluster", "tolerations", {"type": "array", "items": FREE}),
        ("WorkerGroup", "accelerator", ref("Accelerator")),
        ("WorkerGroup", "capacity", {"oneOf": [TEXT, ref("Capacity")]}),
        (
            "WorkerGroup",
            "env",
            {"type": "object", "additionalProperties": {"oneOf": [TEXT, WHOLE, ref("EnvSource")]}},
        ),
        ("Update", "maxSurge", {"oneOf": [WHOLE, TEXT]}),
        ("RayJob", "runtimeEnv", FREE),
        ("RayService", "serveConfig", FREE),
    ],
)
def test_the_type_of_a_key(owner, key, expected):
    assert {
        name: value for name, value in properties(owner)[key].items() if name != "description"
    } == expected


def test_one_type_has_the_keys_of_every_accelerator():
    assert {"topology", "mig", "rayResource"} <= properties("Accelerator").keys()
    assert TYPES["Accelerator"]["required"] == ["kind"]
    assert {"tpu", "nvidia", "custom"} <= {each["value"] for each in TYPES["AcceleratorKind"]["enum"]}


def test_every_type_is_declared_and_used():
    assert set(re.findall(r'#/types/([^"]+)', json.dumps(SCHEMA))) == SCHEMA["types"].keys()


def test_descriptions_name_keys_in_camel_case():
    assert "`minReplicas`" in properties("WorkerGroup")["replicas"]["description"]


def test_the_provider_serves_it_with_a_version():
    served = json.loads(served_schema())
    assert re.fullmatch(r"\d+\.\d+\.\d+", served.pop("version"))
    assert served == SCHEMA


def test_the_provider_runs_on_the_sdk_that_the_tests_do():
    pins = [
        re.findall("^pulumi==.*", (CHECKOUT / name).read_text(), re.MULTILINE)
        for name in ("requirements.txt", "provider/requirements.txt")
    ]
    assert pins[0] == pins[1] != []
