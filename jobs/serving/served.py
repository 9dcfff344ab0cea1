"""What the warehouse serves: a recommender's lists as rows of `recommendations`, with quotes."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from datetime import date, timedelta
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from whyrec.dates import today
from whyrec.errors import WhyrecError
from whyrec.jobs.serving.recommender import Recommender
from whyrec.jobs.shared.quotes import look_up
from whyrec.models.base import Model
from whyrec.storage.state import State
from whyrec.storage.warehouse import Warehouse
from whyrec.tables import ITEM_PROFILES, PROFILE, RECOMMENDATIONS

if TYPE_CHECKING:  # it imports MLflow
    from whyrec.storage.registry import Version


@dataclass(frozen=True)
class Served:
    """A version of a model beside one version of `item_profiles`."""

    recommender: Recommender
    warehouse: Warehouse
    profiles: int
    as_of: date
    labels: Mapping[str, Any]

    def rows(self, lists: pa.Table) -> pa.Table:
        items = pc.unique(lists["item_id"]).to_pylist()
        columns = ["item_id", "evidence"]
        profiles = self.warehouse.read(ITEM_PROFILES, columns, version=self.profiles, item_id=items)
        labels = {name: pa.repeat(value, len(lists)) for name, value in self.labels.items()}
        found = {name: lists[name] for name in lists.column_names} | labels
        return pa.table(found | {"evidence": _evidence(lists, profiles)}, RECOMMENDATIONS.schema)


def serve(
    warehouse: Warehouse, model: Model, name: str, version: int, exclude: Collection[str]
) -> Served:
    latest = warehouse.version(ITEM_PROFILES)
    profiles = warehouse.read(ITEM_PROFILES, ["as_of", *(c.name for c in PROFILE)], version=latest)
    if not len(profiles):
        raise WhyrecError("Nothing has been scored yet. Run `whyrec score` first.")
    as_of = profiles["as_of"][0].as_py()
    recommender = Recommender(model, profiles, exclude, partial(look_up, warehouse))
    labels = {"model": name, "model_version": version, "as_of": as_of}
    return Served(recommender, warehouse, latest, as_of, labels)


def last_scoring(warehouse: Warehouse, name: str) -> dict[str, Any] | None:
    """What a model's recommendations were made from."""
    return State(warehouse).basis(RECOMMENDATIONS, name)


def served_cutoff(warehouse: Warehouse) -> date | None:
    profiled = State(warehouse).basis(ITEM_PROFILES)
    return date.fromisoformat(profiled["as_of"]) if profiled else None


def object_to_cutoff(as_of: date, champion: Version | None, warehouse: Warehouse) -> str | None:
    """Why a cutoff may not change what is served, if it may not."""
    trained = champion.snapshot.as_of if champion else date.min
    if as_of < (served := max(trained, served_cutoff(warehouse) or date.min)):
        return f"The cutoff {as_of} is older than the one being served, {served}."
    if as_of > today() + timedelta(days=1):
        return f"The cutoff {as_of} is in the future, and would block every night until then."
    return None


def _evidence(lists: pa.Table, profiles: pa.Table) -> pa.Array:
    """Each row's quotes, in the order of its claims."""
    features, evidence = lists["features"].combine_chunks(), profiles["evidence"].combine_chunks()
    quotes, row = evidence.flatten(), features.value_parent_indices()
    claims = {"item": lists["item_id"].take(row), "feature": features.flatten(), "row": row}
    held = {
        "item": profiles["item_id"].take(evidence.value_parent_indices()),
        "feature": quotes.field("feature"),
        "quote": np.arange(len(quotes)),
    }
    claimed = pa.table(claims | {"claim": np.arange(len(row))})
    pairs = claimed.join(pa.table(held), ["item", "feature"], join_type="inner")
    pairs = pairs.sort_by([("claim", "ascending"), ("quote", "ascending")])
    offsets = np.searchsorted(pairs["row"].to_numpy(), np.arange(len(lists) + 1))
    return pa.ListArray.from_arrays(offsets, quotes.take(pairs["quote"].combine_chunks()))
