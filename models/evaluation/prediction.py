"""A model's raw outputs, which follow from the abilities that it declares."""

import pyarrow as pa

from whyrec.models.base import Explains, Model, NamesFeatures, Rates


def predict(model: Model, rows: pa.Table, explain: bool = True) -> pa.Table:
    """What `model` can say of rows with `user_id`, `item_id` and `context`; null for the rest."""
    queries, nothing = model.catalog.queries(rows), [None] * len(rows)
    ratings = model.ratings(queries).double().numpy() if isinstance(model, Rates) else nothing
    features = model.top_features(queries) if isinstance(model, NamesFeatures) else nothing
    explanations = (
        model.explanations(queries) if explain and isinstance(model, Explains) else nothing
    )
    return pa.table(
        {
            "predicted": pa.array(ratings, pa.float64()),
            "features": pa.array(features, pa.list_(pa.string())),
            "explanation": pa.array(explanations, pa.string()),
        }
    )
