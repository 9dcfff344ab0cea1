from types import SimpleNamespace

import pytest

from whyrec.dags.backfills import task_instance_mutation_hook


def place(pool="default_pool", dag_id="whyrec_hotels", run_type="backfill", state="queued"):
    task = SimpleNamespace(pool=pool, priority_weight=1)
    task_instance_mutation_hook(task, None)
    run = SimpleNamespace(dag_id=dag_id, run_type=run_type, state=state)
    task_instance_mutation_hook(task, run)
    return task.pool, task.priority_weight


@pytest.mark.parametrize(
    ("case", "expected"),
    [
        ({}, ("slow", -1)),
        ({"pool": "gpu"}, ("gpu", -1)),
        ({"run_type": "scheduled", "state": "success"}, ("slow", 0)),
        ({"run_type": "scheduled"}, ("default_pool", 1)),
        ({"run_type": "manual", "state": "running"}, ("default_pool", 1)),
        ({"dag_id": "payroll"}, ("default_pool", 1)),
    ],
)
def test_only_backfills_and_reruns_of_ours_are_held_back(monkeypatch, case, expected):
    monkeypatch.setenv("WHYREC_BACKFILL_POOL", "slow")
    assert place(**case) == expected


def test_no_pool_is_assumed(monkeypatch):
    monkeypatch.delenv("WHYREC_BACKFILL_POOL", raising=False)
    assert place() == ("default_pool", -1)
