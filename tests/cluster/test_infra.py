"""The image, the compose file and the KubeRay manifests, as far as they can be checked unrun."""

import json
import shlex
import shutil
import stat
import subprocess
from configparser import ConfigParser
from urllib.parse import urlsplit

import kubernetes_validate
import pytest
import typer
import yaml
from mlflow.server.security_utils import get_default_allowed_hosts, is_allowed_host_header

from clearway.cli.app import build_app
from cluster.servers import program
from support import ROOT

INFRA = ROOT / "infra"
SECRETS = ("RAY_AUTH_TOKEN", "POSTGRES_PASSWORD", "S3_KEY", "S3_SECRET")


def run(*command):
    return subprocess.run(command, capture_output=True, text=True, env={"PATH": "/usr/bin:/bin"})


def manifest(name):
    return yaml.safe_load((INFRA / "kuberay" / name).read_text())


@pytest.fixture
def infra(tmp_path):
    return shutil.copytree(INFRA, tmp_path / "infra", ignore=shutil.ignore_patterns(".env"))


def compose(infra):
    file = ["-f", infra / "compose.yaml", "--profile=serve"]
    return run(program("docker-compose"), *file, "config", "--format=json")


def test_the_dockerfile_passes_hadolint():
    done = run(program("hadolint"), INFRA / "Dockerfile")
    assert done.returncode == 0, done.stdout


def test_compose_has_no_default_secret(infra):
    assert run(infra / "make-env").returncode == 0
    made = (infra / ".env").read_text()
    assert stat.S_IMODE((infra / ".env").stat().st_mode) == 0o600
    assert len({line.partition("=")[2] for line in made.splitlines()}) == len(SECRETS) + 1
    assert run(infra / "make-env").returncode != 0 and (infra / ".env").read_text() == made
    for name in SECRETS:
        (infra / ".env").write_text(made.replace(f"{name}=", "UNUSED="))
        done = compose(infra)
        assert done.returncode != 0 and name in done.stderr


def test_compose_publishes_on_loopback_only(infra):
    run(infra / "make-env")
    done = compose(infra)
    assert done.returncode == 0, done.stderr
    services = json.loads(done.stdout)["services"]
    ports = [port for service in services.values() for port in service.get("ports", [])]
    assert {port["target"] for port in ports} == {5000, 8080, 8090, 8265, 8333}
    assert {port["host_ip"] for port in ports} == {"127.0.0.1"}
    assert all(services[n]["environment"]["RAY_AUTH_TOKEN"] for n in ("ray-head", "ray-worker"))


def test_the_service_and_the_unit_run_a_command_that_exists(infra):
    run(infra / "make-env")
    service = json.loads(compose(infra).stdout)["services"]["serve"]
    assert len(service["environment"]["CLEARWAY_TOKEN"]) >= 16
    unit = ConfigParser(strict=False)
    unit.read(INFRA / "clearway.service")
    serve = typer.main.get_command(build_app()).commands["serve"]
    for _, verb, *arguments in (service["command"], shlex.split(unit["Service"]["ExecStart"])):
        given = serve.make_context(verb, arguments).params
        assert (verb, given["port"]) == ("serve", 8090) and given["file"].endswith("cameras.yaml")
    assert given["host"] == "127.0.0.1"


def test_the_pods_fit_the_kubernetes_schema():
    spec = manifest("cluster.yaml")["spec"]
    assert spec["authOptions"] == {"mode": "token"}
    for group in (spec["headGroupSpec"], *spec["workerGroupSpecs"]):
        pod = {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "ray"}, **group["template"]}
        kubernetes_validate.validate(pod, "1.34", strict=True)


def test_a_default_mlflow_server_accepts_the_name_that_the_pods_call_it_by():
    (settings,) = manifest("kustomization.yaml")["configMapGenerator"]
    address = dict(each.split("=") for each in settings["literals"])["MLFLOW_TRACKING_URI"]
    assert is_allowed_host_header(get_default_allowed_hosts(), urlsplit(address).netloc)


def test_the_declared_gpus_are_those_that_the_cluster_can_reach():
    most = sum(
        group["maxReplicas"] * int(container["resources"]["limits"].get("nvidia.com/gpu", 0))
        for group in manifest("cluster.yaml")["spec"]["workerGroupSpecs"]
        for container in group["template"]["spec"]["containers"]
    )
    (settings,) = manifest("kustomization.yaml")["configMapGenerator"]
    assert f"CLEARWAY_AUTOSCALED_GPUS={most}" in settings["literals"]
    _, script, *arguments = shlex.split(manifest("job.yaml")["spec"]["entrypoint"])
    train = typer.main.get_command(build_app()).commands["train"]
    assert (ROOT / script).exists()
    assert 1 < train.make_context("train", arguments).params["workers"] <= most
