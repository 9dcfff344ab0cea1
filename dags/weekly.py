"""A dataset's weekly Airflow DAG, which keeps its warehouse small."""

from airflow.sdk import DAG, CronTriggerTimetable

from whyrec.dags.operators import stage
from whyrec.dags.policy import FailureHook, new_dag
from whyrec.settings import Settings

DOC = "compacts the tables, drops old snapshots and vacuums, keeping what an aliased model needs."


def weekly(settings: Settings, on_failure: FailureHook | None) -> DAG:
    with new_dag(
        f"whyrec_{settings.dataset}.tidy",  # no dataset's name has a dot
        on_failure,
        schedule=CronTriggerTimetable(settings.airflow.tidy_schedule, timezone="UTC"),
        doc_md=f"Each week, `whyrec tidy` {DOC}",
    ) as dag:
        stage(settings, "tidy", DOC, hours=6)
    return dag
