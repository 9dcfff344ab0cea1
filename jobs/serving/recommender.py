"""Ranks items for users. `score` runs it in Spark's workers, and `recommend` with no JVM."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from itertools import islice

import pyarrow as pa
import pyarrow.compute as pc
import torch

from whyrec.errors import WhyrecError, unknown
from whyrec.jobs.serving.reasons import Reasons
from whyrec.models.base import STARS, Rates
from whyrec.models.data import Queries
from whyrec.registry import Version
from whyrec.tables import ITEM_PROFILES, RECOMMENDATIONS
from whyrec.warehouse import Warehouse

MIN_SHORTLIST = 30
"""A model that only rates re-ranks this many, or 3k, of the items that a new user would get."""


class Recommender:
    """A champion with the current item profiles, for one request context."""

    def __init__(
        self, model: Rates, version: Version, warehouse: Warehouse, context: Mapping[str, str]
    ) -> None:
        profiles = warehouse.version(ITEM_PROFILES)
        columns = ["item_id", "name", "destination", "is_open", "as_of"]
        items = warehouse.read(ITEM_PROFILES, columns, version=profiles).sort_by("item_id")
        if not len(items):
            raise WhyrecError("Nothing has been scored yet. Run `whyrec score` first.")
        self.model, self.reasons = model, Reasons(model, warehouse, profiles)
        self.as_of = items["as_of"][0].as_py()
        self.labels = {"model": version.model, "model_version": version.number, "as_of": self.as_of}
        self.context = _resolve(context, _known_contexts(model, items))
        self.items, self.queries = self._candidates(items)
        self.item_ids: list[str] = self.items["item_id"].to_pylist()

    def recommend(self, reviewed: Mapping[str, Collection[str]], k: int) -> pa.Table:
        """Rows of `recommendations` for each user, leaving out the items that they reviewed."""
        users = list(reviewed)
        shortlists = [self._shortlist(set(reviewed[user]), k) for user in users]
        sizes = torch.tensor(list(map(len, shortlists)), dtype=torch.long)
        owner = torch.arange(len(users)).repeat_interleave(sizes)
        place = torch.tensor([each for row in shortlists for each in row], dtype=torch.long)
        queries = replace(self.queries[place], user=self.model.catalog.users.encode(users)[owner])

        scores = self.model.scores(queries)
        by_score = scores.argsort(descending=True, stable=True)
        order = by_score[owner[by_score].argsort(stable=True)]
        rank = 1 + torch.arange(len(order)) - (sizes.cumsum(0) - sizes)[owner]
        top = order[rank <= k]

        items = self.items.take(place[top].numpy())
        reasons = self.reasons.give(items["item_id"].to_pylist(), queries[top], self.context)
        columns = {
            "user_id": pa.array(users, pa.string()).take(owner[top].numpy()),
            "rank": rank[rank <= k].numpy(),
            "item_id": items["item_id"],
            "item_name": items["name"],
            "score": scores[top].clamp(*STARS).numpy(),
            **{name: reasons[name] for name in reasons.column_names},
            **{name: pa.repeat(value, len(top)) for name, value in self.labels.items()},
        }
        return pa.table(columns, RECOMMENDATIONS.schema)

    def _shortlist(self, reviewed: set[str], k: int) -> list[int]:
        unseen = (place for place, item in enumerate(self.item_ids) if item not in reviewed)
        return list(islice(unseen, max(MIN_SHORTLIST, 3 * k)))

    def _candidates(self, items: pa.Table) -> tuple[pa.Table, Queries]:
        """The items on offer, in the order that a new user would get, and a query for each."""
        items = items.filter(pc.field("is_open"))
        if destination := self.context.get("destination"):
            items = items.filter(pc.field("destination") == destination)
        contexts = [{**self.context, "destination": d} for d in items["destination"].to_pylist()]
        rows = {
            "user_id": pa.nulls(len(items), pa.string()),
            "item_id": items["item_id"],
            "context": pa.array(contexts, pa.map_(pa.string(), pa.string())),
        }
        queries = self.model.catalog.queries(pa.table(rows))
        order = self.model.scores(queries).argsort(descending=True, stable=True)
        return items.take(order.numpy()), queries[order]


def _known_contexts(model: Rates, items: pa.Table) -> dict[str, Sequence[str]]:
    known: dict[str, Sequence[str]] = {c: ids.names for c, ids in model.catalog.contexts.items()}
    if destinations := pc.unique(items["destination"]).drop_null().to_pylist():
        known["destination"] = destinations
    return known


def _resolve(context: Mapping[str, str], known: Mapping[str, Sequence[str]]) -> dict[str, str]:
    """The request's context in the data's spelling."""
    resolved = {}
    for name, value in context.items():
        category = _spelling("context category", name, known)
        resolved[category] = _spelling(category, value, known[category])
    return resolved


def _spelling(kind: str, name: str, known: Collection[str]) -> str:
    alike = [each for each in known if each.casefold() == name.casefold()]
    if not alike:
        raise unknown(kind, name, known)
    return name if name in alike else alike[0]
