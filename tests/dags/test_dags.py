import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

SETTINGS = """
airflow.on_failure = "pprint.pprint"

[datasets.hotels]
models = ["bias", "popular"]

[datasets.pooled]
airflow = {train_pool = "cards", train_queue = "big"}

[datasets.exported]
export.targets = ["exports"]

[datasets.misspelt]
train.epoch = 2

[datasets.no-cron]
schedule = "nightly"

[datasets.no-models]
models = []

[datasets.no-hook]
airflow.on_failure = "pprint.nothing"

[datasets."no name"]
"""
PARAMS = [
    ({"models": ["bias"], "cutoff": "2024-02-29"}, True),
    ({"cutoff": None}, True),
    ({"cutoff": "2023-02-29"}, False),
    ({"cutoff": "--help"}, False),
    ({"models": "bias"}, False),
    ({"models": []}, False),
    ({"models": ["bias", "bias"]}, False),
    ({"models": [{"name": "bias"}]}, False),
]


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    return tmp_path_factory.mktemp("a home")


@pytest.fixture(scope="module")
def found(home):
    (home / "whyrec.toml").write_text(SETTINGS)
    environment = os.environ | {
        "WHYREC_HOME": str(home),
        "AIRFLOW_HOME": str(home / "airflow"),
        "AIRFLOW__CORE__LOAD_EXAMPLES": "false",
        "AIRFLOW__CORE__DAGBAG_IMPORT_TIMEOUT": "0",
    }
    script = Path(__file__).parents[1] / "support/describe_dags.py"
    command = [sys.executable, script, json.dumps([conf for conf, _ in PARAMS])]
    subprocess.run(command, env=environment, cwd=home, check=True, timeout=300)
    return json.loads((home / "described.json").read_text())


@pytest.fixture
def tasks(found):
    return found["dags"]["whyrec_hotels"]


def test_the_dags_parse_without_spark_or_torch(found):
    assert found["errors"] == {}
    assert found["heavy"] == []
    assert list(found["dags"]["whyrec_hotels.tidy"]) == ["has_reviews", "tidy"]


def test_every_task_has_retries_a_timeout_docs_and_the_failure_hook(found):
    for dag_id, tasks in found["dags"].items():
        assert all(task["has_policy"] for task in tasks.values())
        hooks = [] if dag_id in ("whyrec_no-hook", "whyrec_no_name") else ["pprint"]
        assert all(task["hooks"] == hooks for task in tasks.values())


def test_bad_settings_fail_their_own_dataset_alone(found):
    mistakes = found["mistakes"]

    assert len(mistakes) == 4
    assert all(mistake.startswith("AirflowFailException") for mistake in mistakes.values())
    assert "not a cron expression" in mistakes["whyrec_no-cron"]
    assert "Setting models" in mistakes["whyrec_no-models"]
    assert "airflow.on_failure" in mistakes["whyrec_no-hook"]
    assert "Dataset name" in mistakes["whyrec_no_name"]
    assert found["dags"]["whyrec_misspelt"].keys() == found["dags"]["whyrec_hotels"].keys()


def test_training_is_mapped_and_assumes_no_pool(found, tasks):
    mapped = {name for name, task in tasks.items() if task["is_mapped"]}

    assert mapped == {"model.train", "model.is_live", "model.promote", "model.score"}
    assert tasks["model.train"]["place"] == ["gpu", "default_pool"]
    assert found["dags"]["whyrec_pooled"]["model.train"]["place"] == ["big", "cards"]


@pytest.mark.parametrize("dag_id", ["whyrec_hotels", "whyrec_exported"])
def test_no_failure_is_hidden_from_the_last_tasks(found, dag_id):
    tasks = found["dags"][dag_id]

    def fails_the_run(name):
        followers = [key for key in tasks if name in tasks[key]["after"]]
        strict = [key for key in followers if tasks[key]["rule"] == "all_success"]
        return tasks[name]["is_last"] or any(map(fails_the_run, strict))

    assert tasks["extract"]["rule"] == "all_done"
    assert all(map(fails_the_run, tasks))
    assert "model.train" in tasks["model.is_live"]["after"]


def test_a_dataset_with_targets_is_exported_once_after_its_models(found, tasks):
    export = found["dags"]["whyrec_exported"]["export"]

    assert "export" not in tasks
    assert (export["after"], export["rule"]) == (["model.score"], "all_done_min_one_success")
    assert (export["is_last"], export["is_mapped"]) == (True, False)


def test_tables_are_assets(tasks, home):
    uri = (home / "warehouse/hotels/recommendations").as_uri()
    assert tasks["model.score"]["assets"] == {"hotels.recommendations": uri}


def test_a_runs_cutoff_and_whether_it_serves(found):
    runs, skipped = found["runs"], "AirflowSkipException: This run stops after training."

    assert runs["scheduled"] == ["2020-01-02", None]
    assert runs["manual"] == ["2024-03-02", None]
    assert runs["backfill"] == ["2020-01-02", skipped]
    assert runs["chosen"] == ["2019-05-06", skipped]
    assert runs["future"][0].startswith("AirflowFailException")
    assert runs["chosen backfill"][0].startswith("AirflowFailException")


def test_params_are_typed(found):
    assert found["valid"] == [is_valid for _, is_valid in PARAMS]
