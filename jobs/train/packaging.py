"""Logs a model to the active MLflow run, with all that it needs to answer by itself."""

import warnings
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import mlflow
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from mlflow.models.model import ModelInfo

from whyrec.jobs.reviews import counted_at
from whyrec.jobs.serving import pyfunc
from whyrec.jobs.serving.requests import HISTORY, OPINED
from whyrec.jobs.train.wheel import requirements, write_wheel
from whyrec.models.base import Model
from whyrec.settings import Settings
from whyrec.storage import serialise
from whyrec.storage.snapshot import Snapshot
from whyrec.storage.warehouse import Warehouse
from whyrec.tables import EXAMPLES, PROFILE, REVIEWS, SNAPSHOT_PROFILES, Table

# With an example, MLflow would load each version again to try it.
warnings.filterwarnings("ignore", ".*An input example was not provided")


def log_model(
    settings: Settings, name: str, model: Model, trial: Model, snapshot: Snapshot
) -> ModelInfo:
    """`trial` goes along for the gate, which needs a fit that has not seen the latest reviews."""

    def read(table: Table, columns: list[str], **among: Any) -> pa.Table:
        pinned = snapshot.versions[table.name]
        return Warehouse.of(settings).read(table, columns, version=pinned, **among)

    profiles = read(SNAPSHOT_PROFILES, [c.name for c in PROFILE], snapshot=[snapshot.name])
    columns = ["review_id", *HISTORY.names]
    examples = read(EXAMPLES, ["review_id", *OPINED.names, "split"], snapshot=[snapshot.name])
    # The snapshot leaves out users beyond the k-core, whose histories still count.
    others = read(REVIEWS, columns, view=counted_at(snapshot.as_of)).filter(
        pc.field("user_id").is_valid() & ~pc.field("review_id").isin(examples["review_id"])
    )
    reviews = pa.concat_tables([examples, others], promote_options="default")
    is_train = pc.not_equal(reviews["split"], "test").fill_null(False)  # or was tuned on
    reviews = reviews.select(OPINED.names).append_column("is_train", is_train)

    with TemporaryDirectory() as scratch:
        (folder := Path(scratch, "model")).mkdir()
        serialise.save(name, model, folder)
        (folder / pyfunc.TRIAL).mkdir()
        serialise.save(name, trial, folder / pyfunc.TRIAL)
        pq.write_table(profiles, folder / pyfunc.PROFILES)
        pq.write_table(reviews.sort_by("user_id"), folder / pyfunc.REVIEWS)
        (folder / pyfunc.RULES).write_bytes(settings.score.rules.model_dump_json().encode())
        logged: ModelInfo = mlflow.pyfunc.log_model(
            name=name,
            loader_module=pyfunc.__name__,
            data_path=str(folder),
            signature=pyfunc.signature(model, profiles),
            pip_requirements=[*requirements(), f"data/model/{write_wheel(folder).name}"],
        )
    return logged
