"""Writes what the tests ask about the DAGs. Importing Airflow takes over a process's logging."""

import json
import sys
from pathlib import Path
from types import SimpleNamespace

from airflow.dag_processing.dagbag import DagBag
from airflow.sdk.exceptions import AirflowException, AirflowFailException, AirflowSkipException
from pendulum import datetime

from whyrec import dags
from whyrec.dags import nightly

OUTCOMES = (AirflowException, AirflowFailException, AirflowSkipException, ValueError)


def outcome(function, *arguments):
    try:
        return function(*arguments)
    except OUTCOMES as error:
        return f"{type(error).__name__}: {error}"


def describe(task):
    return {
        "after": sorted(task.upstream_task_ids),
        "is_last": not task.downstream_task_ids,
        "is_mapped": task.get_closest_mapped_task_group() is not None,
        "rule": task.trigger_rule,
        "place": [task.queue, task.pool],
        "has_policy": bool(task.retries and task.execution_timeout and task.doc_md),
        "hooks": [hook.__name__ for hook in task.on_failure_callback],
        "assets": {asset.name: asset.uri for asset in task.outlets},
    }


def decisions(run_type="manual", end=None, cutoff=None):
    late = datetime(2024, 3, 1, 23, tz="America/Chicago")
    run = SimpleNamespace(run_type=run_type, data_interval_end=end, run_after=late)
    tasks = (nightly.cutoff, nightly.is_live)
    return [outcome(task.function, run, {"cutoff": cutoff}) for task in tasks]


def is_valid(dag, **conf):
    return all(not isinstance(outcome(check, dag, *item), str) for item in conf.items())


def check(dag, name, value):
    dag.params.get_param(name).resolve(value)


bag = DagBag(str(Path(dags.__file__).parent))
hotels = bag.dags["whyrec_hotels"]
described = {
    "errors": bag.import_errors,
    "heavy": sorted({"mlflow", "pyspark", "torch"} & set(sys.modules)),
    "dags": {
        dag_id: {task.task_id: describe(task) for task in dag.tasks}
        for dag_id, dag in bag.dags.items()
    },
    "mistakes": {
        dag_id: outcome(dag.get_task("check_settings").python_callable)
        for dag_id, dag in bag.dags.items()
        if dag.has_task("check_settings")
    },
    "runs": {
        "scheduled": decisions("scheduled", datetime(2020, 1, 2)),
        "backfill": decisions("backfill", datetime(2020, 1, 2)),
        "manual": decisions(),
        "chosen": decisions(cutoff="2019-05-06"),
        "future": decisions(cutoff="2999-01-01"),
        "chosen backfill": decisions("backfill", datetime(2020, 1, 2), "2019-05-06"),
    },
    "valid": [is_valid(hotels, **conf) for conf in json.loads(sys.argv[1])],
}
Path("described.json").write_text(json.dumps(described))
