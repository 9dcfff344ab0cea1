"""A model's outputs and metrics, which follow from the abilities that it declares."""

import math

import numpy as np
import pyarrow as pa
import torch

from whyrec.models import metrics
from whyrec.models.base import Explains, Model, NamesFeatures, Rates
from whyrec.models.data import UNKNOWN


def predict(model: Model, rows: pa.Table) -> pa.Table:
    """What `model` can say of rows with `user_id`, `item_id` and `context`; null for the rest."""
    queries, nothing = model.catalog.queries(rows), [None] * len(rows)
    ratings = model.ratings(queries).double().numpy() if isinstance(model, Rates) else nothing
    features = model.top_features(queries) if isinstance(model, NamesFeatures) else nothing
    explanations = model.explanations(queries) if isinstance(model, Explains) else nothing
    return pa.table(
        {
            "predicted": pa.array(ratings, pa.float64()),
            "features": pa.array(features, pa.list_(pa.string())),
            "explanation": pa.array(explanations, pa.string()),
        }
    )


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
    return found
