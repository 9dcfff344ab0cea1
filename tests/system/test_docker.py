"""What can be checked of the image and the Compose stack without a Docker engine."""

import re
import shutil
import subprocess
from pathlib import Path

import pytest
import yaml
from cryptography.fernet import Fernet
from setuptools.config.setupcfg import read_configuration

from whyrec.local_airflow.files import DAG_FILE, POLICY
from whyrec.settings import load

ROOT = Path(__file__).parents[2]
COMPOSE = (ROOT / "docker/compose.yaml").read_text()
SERVICES = yaml.safe_load(COMPOSE)["services"]
REQUIRED = re.compile(r"\$\{(\w+):\?[^}]*\}")


def initialised(folder):
    for name in ("init", "whyrec.toml"):
        shutil.copy(ROOT / "docker" / name, folder)
    subprocess.run([folder / "init"], check=True)
    return dict(line.split("=", 1) for line in (folder / ".env").read_text().splitlines())


def test_ports_are_published_on_loopback_only():
    ports = [port for service in SERVICES.values() for port in service.get("ports", ())]

    assert [port.split(":")[0] for port in ports] == ["127.0.0.1"] * 2
    assert "network_mode" not in COMPOSE


@pytest.mark.parametrize("name", SERVICES)
def test_no_secret_has_a_default(name):
    for key, value in SERVICES[name].get("environment", {}).items():
        if re.search("(PASSWORD|SECRET|KEY)$", key):
            assert REQUIRED.fullmatch(value)
        for password in re.findall(r"://\w*:(.*)@", value):
            assert REQUIRED.fullmatch(password)


def test_init_makes_each_secret_once_and_privately(tmp_path, tmp_path_factory):
    values, others = initialised(tmp_path), initialised(tmp_path_factory.mktemp("other"))

    assert values.keys() == set(REQUIRED.findall(COMPOSE))
    assert [key for key in values if values[key] == others[key]] == ["WHYREC_UID"]
    assert values["WHYREC_UID"] != "0"
    assert (tmp_path / ".env").stat().st_mode & 0o777 == 0o600
    assert initialised(tmp_path) == values
    Fernet(values["AIRFLOW_FERNET_KEY"])


def test_the_settings_name_the_stacks_services():
    settings = load(home=ROOT / "docker")

    assert settings.spark.master in SERVICES["spark-worker"]["command"]
    assert settings.tracking_uri.removeprefix("http://") in SERVICES["mlflow"]["command"]
    assert settings.airflow.train_queue in SERVICES["airflow-gpu-worker"]["command"].split()


def test_the_image_holds_every_package_and_the_dags():
    folders = read_configuration(ROOT / "setup.cfg")["options"]["package_dir"].values()
    allowed = re.findall(r"^!(.*)", (ROOT / ".dockerignore").read_text(), re.MULTILINE)

    assert set(folders) <= set(allowed)
    assert all((ROOT / path).exists() for path in allowed)
    for line in (DAG_FILE, POLICY):
        assert line.strip() in (ROOT / "docker/Dockerfile").read_text()


def test_each_task_that_is_queued_finds_a_slot_and_its_pool():
    environment = SERVICES["airflow-scheduler"]["environment"]
    slots = environment["AIRFLOW__CORE__PARALLELISM"]

    assert f"--concurrency {slots} " in SERVICES["airflow-worker"]["command"]
    for pool in ("WHYREC_TRAIN_POOL", "WHYREC_BACKFILL_POOL"):
        assert f"pools set {environment[pool]} " in SERVICES["airflow-init"]["command"][-1]
