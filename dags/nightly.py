"""One nightly Airflow DAG, `whyrec_<dataset>`, for each dataset in whyrec.toml."""

from datetime import UTC, datetime, timedelta
from typing import Any

from airflow.sdk import DAG, CronDataIntervalTimetable, chain, task

from whyrec.dags.operators import WhyrecOperator
from whyrec.settings import Settings, configured_datasets, load, workspace

DOC = """
Turns the dataset's dumps into explained recommendations, one `whyrec` command a task.

The cutoff is the day on which the run's data interval ends. A backfill stops after training,
and leaves champions and recommendations as they are.
"""


@task
def cutoff(dag_run: Any = None) -> str:
    """Resolve the cutoff once, so that a run which crosses midnight keeps to one snapshot."""
    moment = dag_run.data_interval_end or dag_run.run_after  # a manual run may have no interval
    return str(moment.astimezone(UTC).date())


@task.short_circuit
def is_live(dag_run: Any = None) -> bool:
    """Skip promotion and scoring in a backfill."""
    return bool(dag_run.run_type != "backfill")


def nightly(settings: Settings) -> DAG:
    def stage(command: str, *arguments: Any, model: str = "") -> WhyrecOperator:
        chosen = ["--model", model] if model else []
        return WhyrecOperator(
            task_id="_".join(filter(None, [command, model])),
            arguments=[command, "--dataset", settings.dataset, *chosen, *arguments],
            home=str(settings.home),
            doc_md=f"Runs `whyrec {command}`.",
        )

    with DAG(
        f"whyrec_{settings.dataset}",
        schedule=CronDataIntervalTimetable(settings.schedule, timezone="UTC"),
        start_date=datetime(2000, 1, 1, tzinfo=UTC),  # early enough for any backfill
        catchup=False,
        max_active_runs=1,
        default_args={"retries": 2, "execution_timeout": timedelta(hours=12)},
        doc_md=DOC,
        tags={"whyrec"},
    ) as dag:
        as_of = ["--as-of", cutoff()]
        features = stage("features", *as_of)
        chain(stage("ingest"), stage("extract"), features)
        for model in dict.fromkeys(settings.models):
            train, promote, score = (
                stage(command, *as_of, model=model) for command in ("train", "promote", "score")
            )
            chain(features, train, is_live.override(task_id=f"is_live_{model}")(), promote, score)
    return dag


for name in configured_datasets(workspace()):
    globals()[f"whyrec_{name}"] = nightly(load(name))
