import signal
import socket
import sys
from datetime import date

import psutil
import pytest
from click.testing import CliRunner
from filelock import FileLock

from tests.conftest import QUICK_SPARK
from tests.support.live_airflow import RUNS, started
from whyrec import sample, tables
from whyrec.cli import main, scheduling
from whyrec.dates import today
from whyrec.settings import load
from whyrec.storage.registry import Registry
from whyrec.storage.snapshot import Snapshot
from whyrec.storage.warehouse import Warehouse

AWKWARD = "--help {{ 6 * 7 }} $(echo hi)"
SETTINGS = f"""
[datasets.hotels]
inputs = ["landing"]
models = ["bias", "{AWKWARD}"]
airflow.on_failure = "alerts.note"
train.epochs = 2

[spark.conf]
""" + "\n".join(f'"{key}" = "{value}"' for key, value in QUICK_SPARK.items())
ALERTS = """
import os

def note(context):
    with open(os.environ["WHYREC_HOME"] + "/alerts.txt", "a") as alerts:
        print(context["ti"].task_id, file=alerts)
"""
TIDY_RUNS = "/api/v2/dags/whyrec_hotels.tidy/dagRuns"


@pytest.fixture
def refusal(tmp_path):
    """The message with which `whyrec airflow` refuses to start."""
    (tmp_path / "whyrec.toml").write_text("[datasets.hotels]")

    def start(*options):
        result = CliRunner(env={"WHYREC_HOME": str(tmp_path)}).invoke(main, ["airflow", *options])
        assert result.exit_code == 2
        return result.stderr

    return start


def test_a_busy_port_is_refused(refusal):
    with socket.create_server(("127.0.0.1", 0)) as busy:
        assert "Choose another with --port" in refusal("--port", str(busy.getsockname()[1]))
    assert "airflow" not in sys.modules


def test_a_workspace_without_datasets_is_refused(refusal, tmp_path):
    (tmp_path / "whyrec.toml").unlink()
    assert "no dataset to schedule" in refusal()


def test_a_second_airflow_in_one_workspace_is_refused(refusal, tmp_path):
    with FileLock(tmp_path / "airflow" / ".lock"):
        assert "already" in refusal()


def test_a_missing_airflow_is_named(refusal, monkeypatch):
    monkeypatch.setattr(scheduling, "distributions", lambda name: [])
    assert "not installed" in refusal()


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    home = tmp_path_factory.mktemp("live")
    (home / "whyrec.toml").write_text(SETTINGS)
    sample.write_dump(home / "landing", users=100)
    (home / "landing" / "cut.json.gz").write_bytes(b"\x1f\x8b\x08\x00 cut short")
    (home / "airflow" / "plugins").mkdir(parents=True)
    (home / "airflow" / "plugins" / "alerts.py").write_text(ALERTS)
    return home


@pytest.fixture(scope="module")
def story(home):
    """One night with a refused file and an unknown model, beside a backfill of another model."""
    with started(home) as live:
        seen = {"anonymous": live.api.get(RUNS).status_code, "guessed": live.sign_in("admin")}
        assert live.sign_in()
        [night] = live.wait(lambda: live.runs("scheduled"))
        live.wait(lambda: live.tasks(night)["ingest", -1]["end_date"])
        backfill = {
            "dag_id": "whyrec_hotels",
            "from_date": "2024-06-01T00:00:00Z",
            "to_date": "2024-06-03T00:00:00Z",
            "dag_run_conf": {"models": ["popular"]},
        }
        live.api.post("/api/v2/backfills", json=backfill).raise_for_status()
        for kind, count in (("backfill", 3), ("scheduled", 1)):
            seen[kind] = [(run["state"], live.tasks(run)) for run in live.finished(kind, count)]
        live.api.post(TIDY_RUNS, json={"logical_date": None}).raise_for_status()
        live.finished("manual", 1, TIDY_RUNS)
        tidyings = live.api.get(TIDY_RUNS).json()["dag_runs"]
        seen["tidy"] = {run["run_type"]: (run["state"], live.tasks(run)) for run in tidyings}
        seen["dags"] = {dag["dag_id"] for dag in live.api.get("/api/v2/dags").json()["dags"]}
        live.launcher.send_signal(signal.SIGINT)
        return seen | {"end": live.end(), "listeners": live.listeners}


@pytest.mark.slow
def test_airflow_is_private_and_stops_cleanly(story, home):
    assert story["listeners"] - {"::ffff:127.0.0.1", "::1"} == {"127.0.0.1"}
    assert (story["anonymous"], story["guessed"]) == (401, False)
    for name in ("passwords.json", "airflow.cfg"):
        assert (home / "airflow" / name).stat().st_mode & 0o777 == 0o600
    assert story["dags"] == {"whyrec_hotels", "whyrec_hotels.tidy"}
    assert not (home / "other.db").exists()
    assert story["end"] == (0, [])


@pytest.mark.slow
def test_a_backfill_trains_each_day_and_promotes_nothing(story, home):
    settings = load("hotels", home=home)
    registry = Registry(settings)

    assert [state for state, _ in story["backfill"]] == ["success"] * 3
    for _, tasks in story["backfill"]:
        assert tasks["model.train", 0]["pool"] == "gpu"
        assert tasks["model.promote", 0]["state"] == tasks["model.score", 0]["state"] == "skipped"
    days = {Snapshot.require(settings, date(2024, 6, day)).content for day in (2, 3, 4)}
    trained = [version.snapshot.content for version in registry.versions("popular")]
    assert sorted(trained) == sorted(days)
    assert registry.champion("popular") is None


@pytest.mark.slow
def test_a_night_serves_what_is_good_and_fails_for_what_is_not(story, home):
    settings, [(state, tasks)] = load("hotels", home=home), story["scheduled"]
    failed = {key: task["try_number"] for key, task in tasks.items() if task["state"] == "failed"}
    served = Warehouse.of(settings).read(tables.RECOMMENDATIONS, ["model", "as_of"]).to_pylist()
    as_of = Registry(settings).champion("bias").snapshot.as_of

    assert state == "failed"
    assert failed == {("ingest", -1): 1, ("model.train", 1): 1}
    assert (home / "alerts.txt").read_text().split() == ["ingest", "model.train"]
    assert (today() - as_of).days in (0, 1)
    assert {(row["model"], row["as_of"]) for row in served} == {("bias", as_of)}


@pytest.mark.slow
def test_the_weekly_dag_tidies_and_does_not_fail_a_new_dataset(story):
    assert {state for state, _ in story["tidy"].values()} == {"success"}
    assert story["tidy"]["manual"][1]["tidy", -1]["state"] == "success"


@pytest.mark.slow
def test_a_param_reaches_the_command_as_text(story, home):
    [log] = home.glob("airflow/logs/*/*scheduled*/task_id=model.train/map_index=1/*.log")
    assert f"Unknown model '{AWKWARD}'" in log.read_text()


@pytest.mark.slow
def test_a_part_that_dies_stops_the_rest(story, home):
    with started(home) as live:
        live.look()
        parts = live.launcher.children()
        max(parts, key=psutil.Process.create_time).kill()

        assert live.end() == (2, [])
        assert "scheduler ended with exit code -9" in live.output.read_text()
