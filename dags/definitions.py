"""The Airflow DAGs of each dataset in whyrec.toml."""

import re

from airflow.sdk import DAG, task
from airflow.sdk.exceptions import AirflowFailException
from croniter import croniter

from whyrec.dags.nightly import nightly
from whyrec.dags.policy import FailureHook, failure_hook, new_dag
from whyrec.dags.weekly import weekly
from whyrec.errors import WhyrecError
from whyrec.settings import load, require_datasets, workspace

WIRING = ("models", "schedule", "warehouse", "airflow", "export")
"""The settings that shape a DAG. A mistake in any other fails the commands, which report it."""


def dataset_dags(dataset: str) -> list[DAG]:
    """Raising would take every other dataset's DAGs out of Airflow too."""
    hook = None
    try:
        hook = failure_hook(load(dataset, only=["airflow"]).airflow.on_failure)
        settings = load(dataset, only=WIRING)
        _check_cron("schedule", settings.schedule)
        _check_cron("airflow.tidy_schedule", settings.airflow.tidy_schedule)
        return [nightly(settings, hook), weekly(settings, hook)]
    except WhyrecError as error:
        return [_misconfigured(dataset, str(error), hook)]


def _check_cron(key: str, expression: str) -> None:
    if not croniter.is_valid(expression):
        raise WhyrecError(f"Setting {key} = {expression!r}: it is not a cron expression.")


def _misconfigured(dataset: str, mistake: str, on_failure: FailureHook | None) -> DAG:
    """Stands in for the nightly DAG, and fails each night until the mistake is mended."""

    @task
    def check_settings() -> None:
        """Fails with the mistake in whyrec.toml."""
        raise AirflowFailException(mistake)

    dag_id = "whyrec_" + re.sub(r"[^\w-]", "_", dataset, flags=re.ASCII)[:100]
    with new_dag(dag_id, on_failure, schedule="@daily", description=mistake) as dag:
        check_settings()
    return dag


for name in require_datasets(workspace()):
    globals().update({dag.dag_id: dag for dag in dataset_dags(name)})
