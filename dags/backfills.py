"""An Airflow cluster policy that lets the night go first. A DAG cannot treat its runs apart.

Import `task_instance_mutation_hook` in airflow_local_settings.py. Airflow reads that file while it
is still being imported, so this one must not import Airflow.
"""

import os
from typing import Any

BACKFILL, RERUN = -1, 0
"""Priorities, below that of any other task. Among equals, the earliest day goes first."""


def task_instance_mutation_hook(task_instance: Any, dag_run: Any) -> None:
    if not (dag_run and dag_run.dag_id.startswith("whyrec_")):
        return
    if dag_run.run_type == "backfill":
        _hold_back(task_instance, BACKFILL)
    elif dag_run.state in ("success", "failed"):
        # A backfill clears a past night's tasks before it marks the run as its own.
        _hold_back(task_instance, RERUN)


def _hold_back(task_instance: Any, priority: int) -> None:
    """Priority alone would let backfills take every slot, and queue there for the stages' locks."""
    task_instance.priority_weight = priority
    if task_instance.pool == "default_pool":
        task_instance.pool = os.environ.get("WHYREC_BACKFILL_POOL") or task_instance.pool
