"""A dataset's weekly Airflow DAG, which keeps its warehouse small."""

from airflow.sdk import DAG, CronTriggerTimetable, chain, task
from airflow.sdk.exceptions import AirflowFailException, AirflowSkipException

from whyrec.dags.operators import stage
from whyrec.dags.policy import FailureHook, new_dag
from whyrec.errors import WhyrecError
from whyrec.settings import Settings, load
from whyrec.storage.warehouse import Warehouse
from whyrec.tables import REVIEWS

DOC = "compacts the tables, drops old snapshots and vacuums, keeping what an aliased model needs."


def weekly(settings: Settings, on_failure: FailureHook | None) -> DAG:
    with new_dag(
        f"whyrec_{settings.dataset}.tidy",  # no dataset's name has a dot
        on_failure,
        schedule=CronTriggerTimetable(settings.airflow.tidy_schedule, timezone="UTC"),
        doc_md=f"Each week, `whyrec tidy` {DOC}",
    ) as dag:
        chain(has_reviews(settings.dataset), stage(settings, "tidy", DOC, hours=6))
    return dag


@task
def has_reviews(dataset: str) -> None:
    """Skips a new dataset, whose first weekly run may start before its first night has ended."""
    try:
        version = Warehouse.of(load(dataset)).version(REVIEWS)
    except WhyrecError as error:
        raise AirflowFailException(str(error)) from None
    if not version:
        raise AirflowSkipException("There is nothing to tidy yet.")
