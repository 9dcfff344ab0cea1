"""A model's metrics, which follow from the abilities that it declares."""

import math

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import torch

from whyrec.models import metrics, text_metrics
from whyrec.models.base import Model, NamesFeatures, Rates, WritesSentences
from whyrec.models.data import UNKNOWN
from whyrec.models.text import readable


def measure(model: Model, examples: pa.Table, outputs: pa.Table) -> dict[str, float]:
    """Metrics over all examples, and over those of known and of new users apart."""
    is_new = (model.catalog.users.encode(examples["user_id"]) == UNKNOWN).numpy()
    groups = {"": np.ones_like(is_new), "_known_users": ~is_new, "_new_users": is_new}
    return {
        name + suffix: value
        for suffix, rows in groups.items()
        for name, value in _measure(model, examples.filter(rows), outputs.filter(rows)).items()
        if not math.isnan(value)
    }


def _measure(model: Model, examples: pa.Table, outputs: pa.Table) -> dict[str, float]:
    found: dict[str, float] = {"rows": len(examples)}
    if isinstance(model, Rates):
        stars = [torch.tensor(c.to_numpy()) for c in (outputs["predicted"], examples["rating"])]
        found |= {"rmse": metrics.rmse(*stars), "mae": metrics.mae(*stars)}
    if isinstance(model, NamesFeatures):
        named, mentioned = outputs["features"].to_pylist(), examples["features"].to_pylist()
        found |= {"acc": metrics.accuracy(named, mentioned), "div": metrics.diversity(named)}
    if isinstance(model, WritesSentences):
        found |= measure_sentences(outputs["explanation"].fill_null("").to_pylist(), examples)
    return found


def measure_sentences(written: list[str], examples: pa.Table) -> dict[str, float]:
    """Text metrics over the examples that have a first sentence."""
    rows = examples.select(["reference", "features"]).append_column(
        "written", pa.array(written, pa.string())
    )
    texts = rows.filter(pc.field("reference") != "").to_pydict()
    references = [readable([each], {}) for each in texts["reference"]]
    overlap = text_metrics.overlap(texts["written"], references)
    return overlap | text_metrics.feature_use(texts["written"], texts["features"])
