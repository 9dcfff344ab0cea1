"""What the warehouse serves: one version of the items' profiles, with their quotes."""

from collections.abc import Sequence
from datetime import date, timedelta
from functools import partial
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from whyrec.dates import today
from whyrec.errors import WhyrecError
from whyrec.jobs.serving.catalogue import Catalogue
from whyrec.jobs.serving.questions import Questions
from whyrec.settings import Rules
from whyrec.storage.state import State
from whyrec.storage.warehouse import Warehouse
from whyrec.tables import ITEM_PROFILES, RECOMMENDATIONS, SIMILAR_ITEMS, conformed

if TYPE_CHECKING:  # it imports MLflow
    from whyrec.storage.registry import Version

HELD_BYTES, BULK_ITEMS = 1 << 28, 200_000


class Shelf(Questions):
    def __init__(
        self, warehouse: Warehouse, version: int, rules: Rules, in_bulk: bool = False
    ) -> None:
        self.warehouse, self.version = warehouse, version
        self._read = partial(warehouse.read, ITEM_PROFILES, version=version)
        if not len(cutoffs := self._read(["as_of"])):
            raise WhyrecError("Nothing has been scored yet. Run `whyrec score` first.")
        self.as_of: date = cutoffs["as_of"][0].as_py()
        self._held: dict[str, pa.Table] = {}
        self.in_bulk = in_bulk and len(cutoffs) <= BULK_ITEMS
        """Whether most items will come up, and are few enough to read all their quotes at once."""
        super().__init__(Catalogue(self._read, rules))

    @classmethod
    def latest(cls, warehouse: Warehouse, rules: Rules, in_bulk: bool = False) -> Self:
        return cls(warehouse, warehouse.version(ITEM_PROFILES), rules, in_bulk)

    def quoted(self, lists: pa.Table, column: str = "evidence") -> pa.Table:
        """With the `evidence` for each row's `features`, in their place."""
        evidence = _evidence(lists, self._quotes(column, pc.unique(lists["item_id"])))
        return lists.drop_columns("features").append_column("evidence", evidence)

    def _quotes(self, column: str, items: pa.Array) -> pa.Table:
        """The same items come up again and again, so their quotes are kept, up to a bound."""
        held = self._held.get(column)
        if self.in_bulk:
            held = self._read(["item_id", column]) if held is None else held
        elif held is None or held.nbytes > HELD_BYTES:
            held = self._read(["item_id", column], item_id=[])
        if len(new := items.filter(pc.invert(pc.is_in(items, held["item_id"])))):
            held = pa.concat_tables([held, self._read(held.column_names, item_id=new.to_pylist())])
        self._held[column] = held
        return held.filter(pc.is_in(held["item_id"], items))

    def similar_items(self, places: Sequence[int], k: int) -> pa.Table:
        lists = self.likeness.similar(places, k, self.catalogue.is_offered)
        rows = self.quoted(pa.concat_tables(lists).combine_chunks())
        rows = rows.rename_columns({"item_id": "similar_item_id", "item_name": "similar_item_name"})
        owners = self.catalogue.items["item_id"].take(np.repeat(places, list(map(len, lists))))
        rows = rows.append_column("item_id", owners)
        dated = rows.append_column("as_of", pa.repeat(self.as_of, len(rows)))
        return conformed(dated, SIMILAR_ITEMS.schema)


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
    features, evidence = lists["features"].combine_chunks(), profiles[1].combine_chunks()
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
