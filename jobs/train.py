"""The train stage: fits a model on a snapshot and registers it. It starts no JVM."""

import logging
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict
from datetime import date

import mlflow
import pandas as pd
import pyarrow as pa
from tqdm import tqdm

from whyrec import tables
from whyrec.expectations.validation import validate
from whyrec.jobs.reading import read_snapshot
from whyrec.jobs.serving.package import log_model
from whyrec.models import zoo
from whyrec.models.base import Config, Model, Training, WritesSentences
from whyrec.models.bias import floor
from whyrec.models.data import Dataset
from whyrec.models.encoding import part
from whyrec.models.evaluation import Evaluator, measure
from whyrec.registry import Registry, Version
from whyrec.serialise import parse_config
from whyrec.settings import Settings, TrainSettings
from whyrec.snapshot import Snapshot, code_digest, digest
from whyrec.warehouse import Warehouse

log = logging.getLogger(__name__)

HELD_OUT = ("validation", "test")
SAMPLES = 50


def train(settings: Settings, name: str, as_of: date) -> Version:
    """The snapshot's newest version, trained now unless its data, settings and code are these."""
    config, snapshot = model_config(settings, name), Snapshot.require(settings, as_of)
    registry = Registry(settings)
    recipe = digest(snapshot, config, settings.train, code_digest("models/*.py", "jobs/train.py"))
    if (latest := registry.latest(name, snapshot.name)) and latest.tags["recipe"] == recipe:
        return latest

    data, examples = read_snapshot(settings, snapshot, [zoo.model_type(name)])
    with registry.run(name, snapshot) as run_id:
        _log_params(settings, config)
        started = time.perf_counter()
        with _tracked(name, settings.train) as training:
            model = zoo.fit(name, config, data, training)
        mlflow.log_metric("training_seconds", time.perf_counter() - started)
        evaluator = Evaluator.of(data, examples)
        outputs = _evaluate(evaluator, model, examples)
        _evaluate(evaluator, floor(data), examples, prefix="bias_")
        if isinstance(model, WritesSentences):
            _log_samples(model, data, part(examples, "validation")[:SAMPLES])
        labels = {"run_id": run_id, "snapshot": snapshot.name, "model": name}
        _write_predictions(Warehouse.of(settings), part(examples, "test"), outputs["test"], labels)
        # Last, so that a version exists only for a run that did everything else.
        return registry.register(
            name, log_model(settings, name, model, snapshot), snapshot, recipe=recipe
        )


def model_config(settings: Settings, name: str) -> Config:
    for configured in settings.model:
        zoo.model_type(configured)  # a misspelt section must not be passed over
    preset = zoo.model_type(name).config_type.PAPER if settings.preset == "paper" else {}
    return parse_config(name, {**preset, **settings.model.get(name, {})})


def _log_params(settings: Settings, config: Config) -> None:
    sections = {
        "model": asdict(config),
        "train": settings.train.model_dump(),
        "features": settings.features.model_dump(),
    }
    mlflow.log_params({f"{s}.{key}": sections[s][key] for s in sections for key in sections[s]})


@contextmanager
def _tracked(name: str, settings: TrainSettings) -> Iterator[Training]:
    """Training that shows a progress bar on a terminal, and logs each epoch's losses."""
    with tqdm(desc=name, unit=" examples", unit_scale=True, leave=False, disable=None) as bar:

        def on_step(epoch: int, done: int, total: int) -> None:
            if done <= bar.n or bar.total != total:
                bar.reset(total)
                bar.set_description(f"{name}, epoch {epoch}")
            bar.update(done - bar.n)

        def on_epoch(epoch: int, losses: dict[str, float]) -> None:
            mlflow.log_metrics(losses, step=epoch)
            bar.clear()
            listed = ", ".join(f"{term} {loss:.4f}" for term, loss in losses.items())
            log.info("%s, epoch %d: %s", name, epoch, listed)

        schedule = settings.model_dump(exclude={"features_per_context"})
        yield Training(**schedule, on_step=on_step, on_epoch=on_epoch)


def _evaluate(
    evaluator: Evaluator, model: Model, examples: pa.Table, prefix: str = ""
) -> dict[str, pa.Table]:
    """Log the metrics of each held-out split, and return the model's outputs for it."""
    outputs = {}
    for split in HELD_OUT:
        rows = part(examples, split)
        outputs[split] = evaluator.outputs(model, rows)
        found = measure(model, rows, outputs[split])
        mlflow.log_metrics({f"{prefix}{split}_{metric}": found[metric] for metric in found})
    return outputs


def _log_samples(model: WritesSentences, data: Dataset, rows: pa.Table) -> None:
    """A table in the run's artifacts: sentences beside the truth and what they drew on."""
    queries = model.catalog.queries(rows)
    sources = [each for batch in model.batches(queries) for each in model.sources(batch, data)]
    samples = rows.select(["review_id", "user_id", "item_id", "reference"]).to_pandas()
    samples["explanation"] = model.explanations(queries)
    mlflow.log_table(samples.join(pd.DataFrame(sources)), "samples.json")


def _write_predictions(
    warehouse: Warehouse, test: pa.Table, outputs: pa.Table, labels: dict[str, str]
) -> None:
    columns = {
        "item_rank": pa.nulls(len(test)),
        **{name: test[name] for name in ("review_id", "user_id", "item_id", "rating")},
        **{name: outputs[name] for name in outputs.column_names},
        **{name: pa.repeat(value, len(test)) for name, value in labels.items()},
    }
    rows = pa.table(columns, tables.PREDICTIONS.schema)
    validate(tables.PREDICTIONS, rows.to_pandas())
    warehouse.append(tables.PREDICTIONS, rows)
