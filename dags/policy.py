"""What every one of whyrec's Airflow DAGs has in common."""

from collections.abc import Callable
from datetime import UTC, datetime, timedelta
from pkgutil import resolve_name
from typing import Any

from airflow.sdk import DAG, Context

from whyrec.errors import WhyrecError

FailureHook = Callable[[Context], None]


def new_dag(dag_id: str, on_failure: FailureHook | None, **kwargs: Any) -> DAG:
    return DAG(
        dag_id,
        start_date=datetime(1990, 1, 1, tzinfo=UTC),  # early enough for any backfill
        catchup=False,
        auto_register=False,  # or one that a mistake left half built would be loaded too
        max_active_runs=1,
        default_args={
            "retries": 2,
            "retry_delay": timedelta(minutes=2),
            "execution_timeout": timedelta(minutes=10),
            "on_failure_callback": on_failure,
        },
        tags={"whyrec"},
        **kwargs,
    )


def failure_hook(name: str | None) -> FailureHook | None:
    """Imported now, since a hook that fails on the night of a failure tells nobody."""
    if not name:
        return None
    try:
        hook: FailureHook = resolve_name(name)
    except Exception as error:  # importing the user's module may raise anything
        raise WhyrecError(f"Setting airflow.on_failure = {name!r}: {error}.") from None
    if not callable(hook):
        raise WhyrecError(f"Setting airflow.on_failure = {name!r}: it is not a function.")
    return hook
