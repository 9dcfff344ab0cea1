"""One model on one split: tuned on the validation rows, then measured once on the test rows."""

import logging
import math
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict, dataclass, replace
from functools import cached_property

import pyarrow as pa
import torch
from tqdm import tqdm

from whyrec.errors import WhyrecError
from whyrec.jobs.compare.journal import Journal, Result
from whyrec.jobs.compare.search import Params, Trial, propose
from whyrec.jobs.shared import fingerprints
from whyrec.jobs.shared.recipe import model_config
from whyrec.jobs.shared.training_data import TrainingData
from whyrec.models import zoo
from whyrec.models.base import Model, Training
from whyrec.models.data.dataset import Dataset
from whyrec.models.data.encoding import part
from whyrec.models.data.splits import Part
from whyrec.models.evaluation.bootstrap import Measurement
from whyrec.models.evaluation.evaluator import Evaluator, reported
from whyrec.models.evaluation.metrics import Measurements, sign
from whyrec.settings import Settings
from whyrec.storage.locks import lock
from whyrec.storage.snapshot import Snapshot, digest

log = logging.getLogger(__name__)

TIMES = ("training_seconds", "training_cpu_seconds")
LONGEST_REASON = 500


class UnfitError(WhyrecError):
    """A model, or one trial of it, cannot run on this data. The others still can."""


@dataclass(frozen=True)
class Fitted:
    model: Model
    times: dict[str, float]
    epochs: list[dict[str, float]]


class Study:
    def __init__(
        self, settings: Settings, snapshot: Snapshot, label: str, name: str, journal: Journal
    ) -> None:
        self.settings, self.name, self.snapshot, self.journal = settings, name, snapshot, journal
        self.kind, self.config = zoo.model_type(name), model_config(settings, name)
        self.label = f"{name}, {label}"
        fixed, budget = settings.model.get(name, {}), settings.compare
        self.space = {key: values for key, values in self.config.SPACE.items() if key not in fixed}
        lists = budget.within_destination, settings.score.rules
        setup = (self.config, self.space, settings.train, lists)
        self.key = digest(name, snapshot.content, setup, fingerprints.comparing(self.kind))
        """Names the sequence of trials, of which any budget takes a start."""
        self.recipe = digest(self.key, self.space and (budget.trials, budget.seconds))
        self._datasets: dict[Part, Dataset] = {}

    def result(self) -> Result:
        """Computed now, unless an earlier command, or one that is running beside this, has."""
        with lock(self.settings, f"compare-{self.key}"):
            if held := self.journal.result(self.recipe):
                log.info("%s: measured before", self.label)
                return held
            torch.optim.Adam([torch.zeros(1)])  # the first takes seconds, which are no model's
            tags = {"compared": self.name, "compared_on": self.snapshot.name}
            with self.journal.parent_run(f"compare {self.label}", self.recipe, **tags) as run_id:
                return self._conclude(run_id, *self._tune(run_id))

    def _tune(self, parent: str) -> tuple[list[Trial], Fitted | None]:
        """The trials within the budget, and the best one's model if it was fitted just now."""
        earlier, best = self.journal.trials(self.key), None
        trials: list[Trial] = []
        while (params := self._next(trials)) is not None:
            if len(trials) < len(earlier):
                trials.append(earlier[len(trials)])
                continue
            trial, fitted = self._try(parent, len(trials) + 1, params)
            trials.append(trial)
            best = fitted if _best(trials) is trial else best
        return trials, best

    def _next(self, trials: Sequence[Trial]) -> Params | None:
        budget, spent = self.settings.compare, sum(trial.seconds for trial in trials)
        is_blind = any(math.isnan(trial.loss) for trial in trials)
        if len(trials) >= budget.trials or spent >= (budget.seconds or math.inf) or is_blind:
            return None
        seed = self.settings.train.seed + self.settings.features.seed
        return propose(self.space, asdict(self.config), trials, seed)

    def _try(self, parent: str, number: int, params: Params) -> tuple[Trial, Fitted | None]:
        goal, evaluator = self.kind.goal, self._evaluator("train")
        with self.journal.trial_run(parent, self.key, number) as run_id:
            self.journal.log(run_id, asdict(self.config) | params)
            started, fitted = time.perf_counter(), None
            try:
                fitted = self._fit(params)
                found = _measure(evaluator, fitted, self._rows("validation"), [goal])
            except UnfitError as error:
                trial = Trial(params, seconds=time.perf_counter() - started, error=str(error))
            else:
                score = found[goal].estimate if found else math.nan
                trial = Trial(params, -sign(goal) * score, time.perf_counter() - started)
                self.journal.log(run_id, steps=fitted.epochs)
                self.journal.log(run_id, steps=[{**fitted.times, f"validation_{goal}": score}])
            self.journal.keep_trial(run_id, trial)
        outcome = trial.error or f"validation {goal} {abs(trial.loss):.4f}"
        log.info("%s, trial %d: %s (%.1f s) %s", self.label, number, outcome, trial.seconds, params)
        return trial, fitted

    def _conclude(self, run_id: str, trials: list[Trial], fitted: Fitted | None) -> Result:
        if not (best := _best(trials)):
            raise UnfitError(trials[0].error)
        fitted = fitted or self._fit(best.params)  # no weights are kept: they name users
        if (last := self._data.before_test) != "train":
            fitted = replace(fitted, model=self._fit(best.params, last, fitted.model).model)
        found = _measure(self._evaluator(last), fitted, self._rows("test"), reported(self.kind))
        estimates = {f"test_{name}": each.estimate for name, each in found.items()}
        summary = {**estimates, **fitted.times, "trials": len(trials)}
        times = {name: Measurement.point(value, 0) for name, value in fitted.times.items()}
        result = Result(run_id, len(trials), best.params, found | times)
        self.journal.log(run_id, asdict(self.config) | best.params, [summary])
        self.journal.keep_result(result)
        return result

    def _fit(self, params: Params, last: Part = "train", like: Model | None = None) -> Fitted:
        data, schedule = self._dataset(last), self.settings.train.schedule
        epochs: list[dict[str, float]] = []
        with _contained(), tqdm(desc=self.label, unit=" epochs", leave=False, disable=None) as bar:

            def on_epoch(epoch: int, losses: dict[str, float]) -> None:
                epochs.append(losses)
                bar.update()

            config = replace(self.config, **params)
            wall, cpu = time.perf_counter(), time.process_time()
            model = zoo.fit(self.name, config, data, Training(**schedule, on_epoch=on_epoch), like)
            times = (time.perf_counter() - wall, time.process_time() - cpu)
        return Fitted(model, dict(zip(TIMES, times, strict=True)), epochs)

    def _rows(self, split: str) -> pa.Table:
        return part(self._data.examples, split)

    @cached_property
    def _data(self) -> TrainingData:
        data = TrainingData(self.settings, self.snapshot, [self.kind])
        if not len(part(data.examples, "test")):
            raise UnfitError(f"Snapshot {self.snapshot.name} has too few reviews to hold any out.")
        return data

    def _dataset(self, last: Part) -> Dataset:
        if last not in self._datasets:
            with _contained():
                self._datasets = {last: self._data.dataset(last)}
        return self._datasets[last]

    def _evaluator(self, last: Part) -> Evaluator:
        within_destination = self.settings.compare.within_destination
        return self._data.evaluator(self._dataset(last), last, within_destination)


def _best(trials: Sequence[Trial]) -> Trial | None:
    """The earliest wins a tie."""
    return min((each for each in trials if not each.error), key=lambda t: t.loss, default=None)


def _measure(
    evaluator: Evaluator, fitted: Fitted, rows: pa.Table, wanted: Sequence[str]
) -> Measurements:
    with _contained():
        found = evaluator.measure(fitted.model, rows, wanted)
    if not all(math.isfinite(each.estimate) for each in found.values()):
        raise UnfitError("Training diverged: its predictions are not numbers.")
    return found


@contextmanager
def _contained() -> Iterator[None]:
    """Whatever one model raises, hours of work on the others must not be held up by it."""
    try:
        yield
    except Exception as error:
        reason = str(error) if isinstance(error, WhyrecError) else repr(error)
        raise UnfitError(reason[:LONGEST_REASON]) from error
