"""A dataset's nightly Airflow DAG, from dumps to recommendations."""

import os
from datetime import UTC, date
from typing import Any

from airflow.providers.standard.operators.empty import EmptyOperator
from airflow.sdk import DAG, CronDataIntervalTimetable, Param, chain, task, task_group
from airflow.sdk.exceptions import AirflowFailException, AirflowSkipException

from whyrec import tables
from whyrec.dags.operators import stage
from whyrec.dags.policy import FailureHook, new_dag
from whyrec.dates import today
from whyrec.settings import Settings

DOC = """
Turns the dataset's dumps into explained recommendations, one `whyrec` command a task.

The cutoff is the day on which the run's data interval ends. A backfill, or a run with a chosen
cutoff, stops after training and leaves champions and recommendations as they are.
"""
SNAPSHOT_TABLES = (tables.EXAMPLES, tables.FEATURE_WEIGHTS, tables.VOCABULARY)


def nightly(settings: Settings, on_failure: FailureHook | None) -> DAG:
    with new_dag(
        f"whyrec_{settings.dataset}",
        on_failure,
        schedule=CronDataIntervalTimetable(settings.schedule, timezone="UTC"),
        params=_params(settings),
        doc_md=DOC,
    ) as dag:
        as_of = cutoff()
        features = _prepare(settings, as_of)

        @task_group(group_id="model")
        def each_model(name: Any) -> None:
            _train_and_serve(settings, features, {"model": name, "as_of": as_of})

        each_model.expand(name=models())
        if settings.export.targets:
            _export(settings, dag.get_task("model.score"))
    return dag


def _params(settings: Settings) -> dict[str, Param]:
    names = list(dict.fromkeys(settings.models))
    return {
        "models": Param(
            names,
            "The models to train.",
            title="Models",
            type="array",
            items={"type": "string"},
            examples=names,
            minItems=1,
            uniqueItems=True,
        ),
        "cutoff": Param(
            None,
            "Train on the reviews before this day, and promote nothing. Not for backfills.",
            title="Cutoff",
            type=["null", "string"],
            format="date",
        ),
    }


@task
def cutoff(dag_run: Any = None, params: Any = None) -> str:
    """Resolves the cutoff once, so that a run which crosses midnight keeps to one snapshot."""
    if not (chosen := params["cutoff"]):
        moment = dag_run.data_interval_end or dag_run.run_after  # a manual run may have no interval
        return str(moment.astimezone(UTC).date())
    if dag_run.run_type == "backfill":
        raise AirflowFailException("Each run of a backfill has its own cutoff: leave it empty.")
    if date.fromisoformat(chosen) > today():
        raise AirflowFailException(f"The cutoff {chosen} is in the future.")
    return str(chosen)


@task
def models(params: Any = None) -> list[str]:
    """Lists the models of this run."""
    return list(params["models"])


@task
def is_live(dag_run: Any = None, params: Any = None) -> None:
    """Skips promotion and scoring in a backfill, and where the cutoff was chosen."""
    if dag_run.run_type == "backfill" or params["cutoff"]:
        raise AirflowSkipException("This run stops after training.")


def _prepare(settings: Settings, as_of: Any) -> Any:
    """The tasks that all models share. Returns the last."""
    ingest = stage(
        settings,
        "ingest",
        "reads the new and changed dumps. A refused file fails it, after the others are in.",
        hours=6,
        writes=[tables.REVIEWS, tables.ITEMS, tables.REJECTS],
    )
    extract = stage(
        settings,
        "extract",
        "finds the opinions in new reviews. It runs even if `ingest` failed.",
        hours=12,
        writes=[tables.MENTIONS],
        trigger_rule="all_done",
    )
    features = stage(
        settings,
        "features",
        "writes the cutoff's snapshot.",
        {"as_of": as_of},
        hours=6,
        writes=SNAPSHOT_TABLES,
    )
    # A run's state is that of its last tasks, and `extract` hides a failed `ingest` from them.
    all_read = EmptyOperator(task_id="all_read", doc_md="Fails the run if `ingest` failed.")
    chain(ingest, all_read)
    chain(ingest, extract, features)
    return features


def _train_and_serve(settings: Settings, features: Any, options: dict[str, Any]) -> None:
    """One model's tasks. `is_live` follows `train`, or its skip would hide a failed training."""
    named = {"map_index_template": "{{ task.options.model }}"}
    train = stage(
        settings,
        "train",
        "fits the model and registers a version, unless nothing has changed.",
        options,
        hours=12,
        writes=[tables.PREDICTIONS],
        queue=settings.airflow.train_queue,
        # Airflow never starts a task whose pool is missing, so no name is assumed.
        pool=settings.airflow.train_pool or os.environ.get("WHYREC_TRAIN_POOL"),
        **named,
    )
    promote = stage(
        settings,
        "promote",
        "makes the version the champion if it has earned it. A rejection is no failure.",
        options,
        hours=3,
        writes=[tables.PROMOTIONS],
        **named,
    )
    score = stage(
        settings,
        "score",
        "stores the champion's recommendations.",
        options,
        hours=6,
        writes=[tables.RECOMMENDATIONS],
        **named,
    )
    chain(features, train, is_live(), promote, score)


def _export(settings: Settings, score: Any) -> None:
    """It is skipped along with `score`. It reads the targets itself, so Airflow stores no URL."""
    export = stage(
        settings,
        "export",
        "copies the served tables to `export.targets`. It runs even if one of the models failed.",
        hours=6,
        trigger_rule="all_done_min_one_success",
    )
    all_scored = EmptyOperator(task_id="all_scored", doc_md="Fails the run if a model failed.")
    chain(score, [export, all_scored])
