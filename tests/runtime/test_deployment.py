"""deploy/kubernetes.yaml, against the Kubernetes schemas and against the services. No cluster runs it."""

import copy
import re

import kubernetes_validate
import pytest
import yaml
from processes import ROOT

from intarsia.common.settings import DEFAULT_PORTS, Settings
from intarsia.rpc.reception import Reception
from intarsia.rpc.server import LIVENESS

KUBERNETES = "1.34"
OBJECTS = {
    (found["kind"], found["metadata"]["name"]): found
    for found in yaml.safe_load_all((ROOT / "deploy/kubernetes.yaml").read_text())
}


def container(kind, name):
    (only,) = OBJECTS[kind, name]["spec"]["template"]["spec"]["containers"]
    return only


@pytest.mark.parametrize("key", OBJECTS, ids="/".join)
def test_each_object_fits_its_schema(key):
    assert kubernetes_validate.validate(OBJECTS[key], KUBERNETES, strict=True) == KUBERNETES


def test_the_schema_notices_a_misspelt_field():
    wrong = copy.deepcopy(OBJECTS["Deployment", "matcher"])
    wrong["spec"]["template"]["spec"]["containers"][0]["readinesProbe"] = {}
    with pytest.raises(kubernetes_validate.ValidationError):
        kubernetes_validate.validate(wrong, KUBERNETES, strict=True)


@pytest.mark.parametrize("name", DEFAULT_PORTS)
def test_each_service_can_start_and_is_found_and_probed_where_it_listens(name, monkeypatch):
    own, service = container("Deployment", name), OBJECTS["Service", name]["spec"]
    environment = dict(OBJECTS["ConfigMap", "intarsia"]["data"])
    for variable in own["env"]:
        value = variable.get("value", "from-the-secret")
        environment[variable["name"]] = re.sub(r"\$\((\w+)\)", lambda found: environment[found[1]], value)
    for variable, value in environment.items():
        assert variable == "REDIS_PASSWORD" or variable.removeprefix("INTARSIA_").lower() in Settings.model_fields
        monkeypatch.setenv(variable, value)
    settings = Settings()
    port = settings.port_of(name)

    assert not Reception(name, settings).is_keyless
    assert own["command"] == ["intarsia", "service", name]
    assert service["selector"] == OBJECTS["Deployment", name]["spec"]["template"]["metadata"]["labels"]
    assert service["ports"][0]["port"] == own["readinessProbe"]["grpc"]["port"] == port
    assert own["livenessProbe"]["grpc"] == own["startupProbe"]["grpc"] == {"port": port, "service": LIVENESS}
    if name != "gateway":
        assert (service["clusterIP"], getattr(settings, name)) == ("None", f"dns:///{name}:{port}")


def test_secrets_are_references_that_the_docs_create():
    manual = (ROOT / "docs/deployment.md").read_text()
    for kind, name in OBJECTS:
        assert kind != "Secret"
        for variable in container(kind, name)["env"] if kind in ("Deployment", "StatefulSet") else []:
            if re.search("KEY|SECRET|PASSWORD|AUTH", variable["name"]):
                reference = variable["valueFrom"]["secretKeyRef"]
                assert reference.get("optional") or f"--from-literal={reference['key']}=" in manual


def test_redis_keeps_its_data_as_it_does_under_compose():
    command = yaml.safe_load((ROOT / "docker-compose.yml").read_text())["services"]["redis"]["command"]
    redis = container("StatefulSet", "redis")
    (claim,) = OBJECTS["StatefulSet", "redis"]["spec"]["volumeClaimTemplates"]
    assert redis["args"][: len(command)] == command
    assert redis["volumeMounts"] == [{"name": claim["metadata"]["name"], "mountPath": "/data"}]
