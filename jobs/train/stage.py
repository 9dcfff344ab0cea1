"""The train stage: fits a model on a snapshot and registers it. It starts no JVM."""

import logging
import shutil
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict
from datetime import date, timedelta
from pathlib import Path

import mlflow
import pandas as pd
import pyarrow as pa
from tqdm import tqdm

from whyrec import tables
from whyrec.expectations.validation import validate
from whyrec.jobs.runtime.faults import full_disk_explained
from whyrec.jobs.shared.recipe import model_config, recipe_of
from whyrec.jobs.shared.training_data import TrainingData
from whyrec.jobs.train.packaging import log_model
from whyrec.models import zoo
from whyrec.models.base import Config, Model, Training, WritesSentences
from whyrec.models.data.dataset import Dataset
from whyrec.models.data.encoding import part
from whyrec.models.data.splits import Part
from whyrec.models.evaluation.evaluator import RATING, reported
from whyrec.settings import Settings, TrainSettings
from whyrec.storage.locks import lock
from whyrec.storage.registry import Registry, Version
from whyrec.storage.snapshot import Snapshot
from whyrec.storage.state import State
from whyrec.storage.warehouse import Warehouse

log = logging.getLogger(__name__)

SAMPLES, SAMPLES_FILE = 50, "samples.json"
ABANDONED = timedelta(days=7)


def train(settings: Settings, name: str, as_of: date) -> Version:
    model_config(settings, name)  # a mistake should not wait for the lock
    with lock(settings, f"train-{name}"):
        return train_on(settings, name, Snapshot.require(settings, as_of))


@full_disk_explained()
def train_on(settings: Settings, name: str, snapshot: Snapshot) -> Version:
    """The version of this data, these settings and this code, trained now unless there is one."""
    with lock(settings, f"train-{name}"):  # `forget` waits for it too
        registry = Registry(settings)
        recipe = recipe_of(settings, name, snapshot)
        checkpoint = settings.home / "checkpoints" / settings.dataset / name / recipe
        if version := registry.of_recipe(name, recipe, snapshot.as_of):
            log.info("Version %d of %s has this data, settings and code.", version.number, name)
            registry.finish(version)
        else:
            with registry.run(name, snapshot, recipe) as run_id:
                trial, served = _fit_and_measure(settings, name, snapshot, run_id, checkpoint)
                logged = log_model(settings, name, served, trial, snapshot)
                # Last, so that a version exists only for a run that did everything else.
                version = registry.register(name, logged, snapshot, recipe=recipe)
        _clear_checkpoints(checkpoint)
    return version


def _clear_checkpoints(finished: Path) -> None:
    """And those of the model's killed runs that nobody has resumed."""
    for each in finished.parent.glob("*"):
        if each == finished or time.time() - each.stat().st_mtime > ABANDONED.total_seconds():
            shutil.rmtree(each)


def _fit_and_measure(
    settings: Settings, name: str, snapshot: Snapshot, run_id: str, checkpoint: Path
) -> tuple[Model, Model]:
    """The trial fit, which has not seen the test rows, and the one that serves, which has.

    Every step may be repeated: a run that was killed comes through here again.
    """
    config, kind = model_config(settings, name), zoo.model_type(name)
    _log_params(settings, config)
    rows, seconds = TrainingData(settings, snapshot, [kind]), 0.0
    labels = {"run_id": run_id, "snapshot": snapshot.name, "model": name}
    tuning: list[Part] = ["train"] if kind.tunes else []
    fits: dict[Part, Model] = {}
    model = None
    for last in dict.fromkeys([*tuning, rows.before_test, "test"]):
        data, started = rows.dataset(last), time.perf_counter()
        with _tracked(name, settings.train, checkpoint / last, is_refit=bool(fits)) as training:
            model = fits[last] = zoo.fit(name, config, data, training, like=model)
        seconds += time.perf_counter() - started
        if last == "train":
            _evaluate(rows, last, data, model, "validation")
        if last == rows.before_test:
            _record_test(rows, data, model, labels)
        del data  # before the next is built
    mlflow.log_metric("training_seconds", seconds)
    return fits[rows.before_test], fits["test"]


def _record_test(rows: TrainingData, data: Dataset, model: Model, labels: dict[str, str]) -> None:
    test = part(rows.examples, "test")
    outputs = _evaluate(rows, rows.before_test, data, model, "test")
    _write_predictions(rows.warehouse, test, outputs, labels)
    if isinstance(model, WritesSentences) and not _has_samples(labels["run_id"]):
        _log_samples(model, data, test[:SAMPLES])


def _log_params(settings: Settings, config: Config) -> None:
    sections = {
        "model": asdict(config),
        "train": settings.train.model_dump(),
        "features": settings.features.model_dump(),
    }
    mlflow.log_params({f"{s}.{key}": sections[s][key] for s in sections for key in sections[s]})


@contextmanager
def _tracked(
    name: str, settings: TrainSettings, checkpoint: Path, is_refit: bool
) -> Iterator[Training]:
    """Training that shows its progress. MLflow gets the losses of the fit that chose the epochs."""
    with tqdm(desc=name, unit=" examples", unit_scale=True, leave=False, disable=None) as bar:

        def on_step(epoch: int, done: int, total: int) -> None:
            if done <= bar.n or bar.total != total:
                bar.reset(total)
                bar.set_description(f"{name}, epoch {epoch}")
            bar.update(done - bar.n)

        def on_epoch(epoch: int, losses: dict[str, float]) -> None:
            if not is_refit:
                mlflow.log_metrics(losses, step=epoch)
            bar.clear()
            listed = ", ".join(f"{term} {loss:.4f}" for term, loss in losses.items())
            log.info("%s%s, epoch %d: %s", name, ", refit" * is_refit, epoch, listed)

        yield Training(
            **settings.schedule, checkpoint=checkpoint, on_step=on_step, on_epoch=on_epoch
        )


def _evaluate(rows: TrainingData, last: Part, data: Dataset, model: Model, split: Part) -> pa.Table:
    """Log the metrics of a fit on `data`, and those of biases. Returns the model's outputs."""
    evaluator, held_out = rows.evaluator(data, last), part(rows.examples, split)

    def log_metrics(prefix: str, each: Model, wanted: list[str]) -> pa.Table:
        outputs = evaluator.outputs(each, held_out, wanted, whole=split == "test")
        found = evaluator.report(each, held_out, outputs, wanted)
        mlflow.log_metrics({f"{prefix}{split}_{metric}": found[metric] for metric in found})
        return outputs

    log_metrics("bias_", rows.biases(data), [*RATING])
    return log_metrics("", model, reported(type(model)))


def _has_samples(run_id: str) -> bool:
    """A second `log_table` would add to the rows of the first."""
    return SAMPLES_FILE in [file.path for file in mlflow.MlflowClient().list_artifacts(run_id)]


def _log_samples(model: WritesSentences, data: Dataset, rows: pa.Table) -> None:
    """A table in the run's artifacts: sentences beside the truth and what they drew on."""
    queries = model.catalog.queries(rows)
    sources = [each for batch in model.batches(queries) for each in model.sources(batch, data)]
    samples = rows.select(["review_id", "user_id", "item_id", "reference"]).to_pandas()
    samples["explanation"] = model.explanations(queries)
    mlflow.log_table(samples.join(pd.DataFrame(sources)), SAMPLES_FILE)


def _write_predictions(
    warehouse: Warehouse, test: pa.Table, outputs: pa.Table, labels: dict[str, str]
) -> None:
    columns = {
        **dict.fromkeys(tables.PREDICTIONS.schema.names, pa.nulls(len(test))),
        **{name: test[name] for name in ("review_id", "user_id", "item_id", "rating")},
        **{name: outputs[name] for name in outputs.column_names},
        **{name: pa.repeat(value, len(test)) for name, value in labels.items()},
    }
    rows = pa.table(columns, tables.PREDICTIONS.schema)
    validate(tables.PREDICTIONS, rows)
    warehouse.overwrite(tables.PREDICTIONS, rows, run_id=labels["run_id"])
    State(warehouse).record(tables.PREDICTIONS, labels, labels["model"])
