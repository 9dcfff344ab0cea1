import lzma
import signal
import socket
import sqlite3
import sys
from contextlib import closing
from datetime import date
from itertools import pairwise
from operator import itemgetter
from pathlib import Path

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
HISTORY = Path(__file__).with_name("airflow-0.2.0.sql.xz")
"""What 0.2.0 stored of one night, in a workspace elsewhere, with its dates set back two years."""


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
    home = tmp_path_factory.mktemp("""it's a "live" home""")
    (home / "whyrec.toml").write_text(SETTINGS)
    sample.write_dump(home / "landing", users=100)
    (home / "landing" / "cut.json.gz").write_bytes(b"\x1f\x8b\x08\x00 cut short")
    (home / "airflow" / "plugins").mkdir(parents=True)
    (home / "airflow" / "plugins" / "alerts.py").write_text(ALERTS)
    with closing(sqlite3.connect(home / "airflow" / "airflow.db")) as old:
        old.executescript(lzma.decompress(HISTORY.read_bytes()).decode())
    return home


@pytest.fixture(scope="module")
def story(home):
    """One night with a refused file and an unknown model, beside a backfill of another model.

    It is the first since an upgrade and a move, and the scheduler is killed on the way.
    """
    sqlite = (home / "airflow" / "airflow.db").read_bytes()
    with started(home) as live:
        seen = {"anonymous": live.api.get(RUNS).status_code, "guessed": live.sign_in("admin")}
        assert live.sign_in()
        live.wait(lambda: len(live.runs("scheduled")) == 2)
        old, night = sorted(live.runs("scheduled"), key=itemgetter("run_after"))
        seen |= {"old": (old["state"], live.tasks(old)), "sqlite": sqlite}
        live.wait(lambda: live.tasks(night)["ingest", -1]["end_date"])
        backfill = {
            "dag_id": "whyrec_hotels",
            "from_date": "2024-06-01T00:00:00Z",
            "to_date": "2024-06-03T00:00:00Z",
            "dag_run_conf": {"models": ["popular"]},
        }
        live.api.post("/api/v2/backfills", json=backfill).raise_for_status()
        live.wait(lambda: live.tasks(night)["extract", -1]["start_date"])
        live.kill("airflow scheduler")
        for kind, count in (("backfill", 3), ("scheduled", 2)):
            runs = [
                run for run in live.finished(kind, count) if run["run_after"] != old["run_after"]
            ]
            seen[kind] = [(run["state"], live.tasks(run)) for run in runs]
        live.api.post(TIDY_RUNS, json={"logical_date": None}).raise_for_status()
        live.finished("manual", 1, TIDY_RUNS)
        tidyings = live.api.get(TIDY_RUNS).json()["dag_runs"]
        seen["tidy"] = {run["run_type"]: (run["state"], live.tasks(run)) for run in tidyings}
        seen["dags"] = {dag["dag_id"] for dag in live.api.get("/api/v2/dags").json()["dags"]}
        seen["pools"] = live.api.get("/api/v2/pools").json()["pools"]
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
def test_a_killed_scheduler_is_restarted_and_its_task_is_run_again(story, home):
    [(_, tasks)] = story["scheduled"]

    assert "scheduler ended with exit code -9. Restarting it" in (home / "output.txt").read_text()
    assert (tasks["extract", -1]["state"], tasks["extract", -1]["try_number"]) == ("success", 2)


@pytest.mark.slow
def test_a_backfill_ranks_below_the_night_and_leaves_it_slots(story):
    [(_, night)] = story["scheduled"]
    backfill = [task for _, tasks in story["backfill"] for task in tasks.values()]
    pooled = [task for task in backfill if task["pool"] == "backfill" and task["duration"]]
    in_turn = pairwise(sorted(pooled, key=itemgetter("start_date")))
    ranks = [{task["priority_weight"] for task in tasks} for tasks in (backfill, night.values())]

    assert max(ranks[0]) < min(ranks[1])
    assert {task["pool"] for task in backfill} == {"backfill", "gpu"}
    assert {task["pool"] for task in night.values()} == {"default_pool", "gpu"}
    assert all(first["end_date"] <= second["start_date"] for first, second in in_turn)


@pytest.mark.slow
def test_the_history_in_sqlite_is_carried_over_and_its_file_kept(story, home):
    state, tasks = story["old"]
    slots = {pool["name"]: pool["slots"] for pool in story["pools"]}

    assert [state, *(task["state"] for task in tasks.values())] == ["success"] * 11
    assert slots == {"default_pool": 128, "gpu": 2, "backfill": 1}
    assert (home / "airflow" / "airflow.db").read_bytes() == story["sqlite"]
