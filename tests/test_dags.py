import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from whyrec import dags, sample, tables
from whyrec.settings import load
from whyrec.warehouse import Warehouse

SETTINGS = """
train.epochs = 2
spark.conf."spark.driver.extraJavaOptions" = "-XX:TieredStopAtLevel=1"

[datasets.hotels]
inputs = ["landing"]
models = ["caesar"]

[datasets.cafes]
models = ["caesar", "bias"]
"""
DESCRIBE = """
import json, sys
from types import SimpleNamespace as Run
from pendulum import datetime
from whyrec.dags import nightly

late = datetime(2024, 3, 1, 23, tz="America/Chicago")
json.dump({
    "heavy": sorted({"mlflow", "pyspark", "torch"} & set(sys.modules)),
    "tasks": {
        task.task_id: [sorted(task.upstream_task_ids), bool(task.execution_timeout and task.doc_md)]
        for task in nightly.whyrec_cafes.tasks
    },
    "cutoffs": [
        nightly.cutoff.function(Run(data_interval_end=end, run_after=late))
        for end in (datetime(2020, 1, 2), None)
    ],
    "live": [nightly.is_live.function(Run(run_type=kind)) for kind in ("scheduled", "backfill")],
}, open("described.json", "w"))
"""


@pytest.fixture
def python(tmp_path):
    """Runs Python with a workspace and an Airflow of its own."""
    (tmp_path / "whyrec.toml").write_text(SETTINGS)
    environment = os.environ | {
        "WHYREC_HOME": str(tmp_path),
        "AIRFLOW_HOME": str(tmp_path / "airflow"),
        "AIRFLOW__CORE__DAGS_FOLDER": str(Path(dags.__file__).parent),
        "AIRFLOW__CORE__LOAD_EXAMPLES": "false",
    }
    return lambda *arguments: subprocess.run(
        [sys.executable, *arguments], env=environment, cwd=tmp_path, check=True, timeout=900
    )


def test_each_dataset_has_a_dag_that_parses_without_spark_or_torch(python, tmp_path):
    python("-c", DESCRIBE)
    found = json.loads((tmp_path / "described.json").read_text())

    assert found["heavy"] == []
    assert found["cutoffs"] == ["2020-01-02", "2024-03-02"]
    assert found["live"] == [True, False]
    assert all(
        is_bounded_and_documented for _, is_bounded_and_documented in found["tasks"].values()
    )
    assert found["tasks"]["train_bias"][0] == ["cutoff", "features"]
    assert found["tasks"]["promote_bias"][0] == ["cutoff", "is_live_bias"]


@pytest.mark.slow
def test_airflow_runs_the_dag_green(python, tmp_path):
    sample.write_dump(tmp_path / "landing", users=100)
    python("-m", "airflow", "db", "migrate")
    python("-m", "airflow", "dags", "test", "whyrec_hotels", "2024-06-01")

    rows = Warehouse.of(load("hotels", home=tmp_path)).read(tables.RECOMMENDATIONS, ["as_of"])
    assert set(map(str, rows["as_of"].to_pylist())) == {"2024-06-01"}
