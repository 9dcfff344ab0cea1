"""What `compare` has done so far. MLflow's runs are its only record, and hold no user's data."""

import json
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from typing import Any

import mlflow
import numpy as np
from mlflow.entities import Metric, Param, Run
from mlflow.exceptions import MlflowException
from mlflow.utils.mlflow_tags import MLFLOW_PARENT_RUN_ID

from whyrec.jobs.compare.search import Params, Trial
from whyrec.models.evaluation.bootstrap import Measurement
from whyrec.models.evaluation.metrics import Measurements
from whyrec.settings import Settings
from whyrec.storage.registry import Registry

RESULT = "result.json"
MOST_RUNS = 50_000


@dataclass(frozen=True)
class Result:
    """One model on one split's test rows."""

    run_id: str
    trials: int
    params: Params
    measurements: Measurements


class Journal:
    def __init__(self, settings: Settings) -> None:
        registry = Registry(settings)
        registry.require_experiment()
        self.client, self.experiment = registry.client, registry.experiment

    def result(self, recipe: str) -> Result | None:
        for run in self._runs(f"tags.compare_recipe = '{recipe}' AND status = 'FINISHED'"):
            try:
                stored = mlflow.artifacts.load_dict(f"{run.info.artifact_uri}/{RESULT}")
            except MlflowException:  # the artifacts were cleared away
                continue
            measurements = {
                name: Measurement(np.array(each["values"], float), each["users"])
                for name, each in stored["measurements"].items()
            }
            return Result(run.info.run_id, stored["trials"], _params(stored), measurements)
        return None

    def trials(self, study: str) -> list[Trial]:
        """In order, up to the first that is missing. If all failed, they deserve another try."""
        trials: list[Trial] = []
        for run in self._runs(f"tags.compare_study = '{study}'"):
            before, outcome = int(run.data.tags["trial"]) - 1, run.data.tags.get("outcome")
            if outcome and before <= len(trials):  # a second try replaces what followed the first
                stored = json.loads(outcome)
                trials[before:] = [Trial(**stored | {"params": _params(stored)})]
            elif run.info.status == "RUNNING":  # its process was killed
                self.client.set_terminated(run.info.run_id, "KILLED")
        return [] if all(trial.error for trial in trials) else trials

    @contextmanager
    def parent_run(self, name: str, recipe: str, **tags: str) -> Iterator[str]:
        """The run of a model on a split: the one that was cut short, if there is one."""
        if unfinished := self._runs(f"tags.compare_recipe = '{recipe}' AND status != 'FINISHED'"):
            run_id = unfinished[0].info.run_id
            self.client.update_run(run_id, "RUNNING")
        else:
            run_id = self._create(name, {**tags, "compare_recipe": recipe})
        with self._ending(run_id):
            yield run_id

    @contextmanager
    def trial_run(self, parent: str, study: str, number: int) -> Iterator[str]:
        tags = {MLFLOW_PARENT_RUN_ID: parent, "compare_study": study, "trial": str(number)}
        with self._ending(run_id := self._create(f"trial-{number}", tags)):
            yield run_id

    def log(
        self, run_id: str, params: Mapping[str, Any] = {}, steps: Sequence[Mapping[str, float]] = ()
    ) -> None:
        now = int(time.time() * 1000)
        metrics = [
            Metric(name, value, now, step)
            for step, values in enumerate(steps, 1)
            for name, value in values.items()
        ]
        self.client.log_batch(run_id, metrics, [Param(key, str(params[key])) for key in params])

    def keep_trial(self, run_id: str, trial: Trial) -> None:
        self.client.set_tag(run_id, "outcome", json.dumps(asdict(trial)))
        if trial.error:
            self.client.set_terminated(run_id, "FAILED")

    def keep_result(self, result: Result) -> None:
        measurements = {
            name: {"values": each.values.tolist(), "users": each.users}
            for name, each in result.measurements.items()
        }
        stored = {"trials": result.trials, "params": result.params, "measurements": measurements}
        self.client.log_text(result.run_id, json.dumps(stored), RESULT)

    def _create(self, name: str, tags: dict[str, str]) -> str:
        return str(self.client.create_run(self.experiment, tags=tags, run_name=name).info.run_id)

    @contextmanager
    def _ending(self, run_id: str) -> Iterator[None]:
        try:
            yield
        except BaseException as error:
            status = "FAILED" if isinstance(error, Exception) else "KILLED"
            self.client.set_terminated(run_id, status)
            raise
        if self.client.get_run(run_id).info.status == "RUNNING":
            self.client.set_terminated(run_id)

    def _runs(self, condition: str) -> list[Run]:
        """The oldest first."""
        return self.client.search_runs(
            [self.experiment], condition, max_results=MOST_RUNS, order_by=["start_time ASC"]
        )


def _params(stored: Mapping[str, Any]) -> Params:
    """JSON has made lists of tuples."""
    params = stored["params"].items()
    return {name: tuple(value) if isinstance(value, list) else value for name, value in params}
