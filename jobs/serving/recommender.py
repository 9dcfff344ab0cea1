"""Ranks and explains. `score`, `recommend` and a registered version all answer through this."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace

import pyarrow as pa
import pyarrow.compute as pc
from torch import Tensor

from whyrec.jobs.serving.reasons import LookUp, Reasons
from whyrec.jobs.serving.requests import HISTORY, latest, resolve_context
from whyrec.jobs.serving.wording import FOR_ANYONE
from whyrec.models.base import Model, Ranks, Rates
from whyrec.models.data.dataset import ITEM, UNKNOWN, Ids, Queries
from whyrec.models.nn.top_k import places_within
from whyrec.models.ranker import SHORTLIST, Ranker, on_offer

OFFERS_KEPT = 32
VISITOR = ""


class Recommender:
    """A model with the profiles of the items. It holds counts, and no quotes."""

    def __init__(
        self,
        model: Model,
        profiles: pa.Table,
        exclude: Collection[str] = (),
        look_up: LookUp | None = None,
    ) -> None:
        profiles = profiles.sort_by([("reviews", "descending"), ("item_id", "ascending")])
        self.model, self.reasons = model, Reasons(model, profiles, look_up)
        self.items = profiles.select(ITEM.names)
        self.offered = on_offer(self.items, exclude)
        self.contexts = {name: ids.names for name, ids in model.catalog.contexts.items()}
        if destinations := pc.unique(profiles["destination"]).drop_null().to_pylist():
            self.contexts["destination"] = destinations
        self._offers: dict[object, Ranker] = {}

    def recommend(
        self,
        users: Sequence[str],
        history: pa.Table,
        k: int,
        context: Mapping[str, str] | None = None,
        liked: Sequence[str] = (),
    ) -> pa.Table:
        """Each user's list, given their reviews. `liked` items count as a five-star review each."""
        context = resolve_context(context or {}, self.contexts)
        ranker = self._offer(context, k)
        likes = [{"user_id": u, "item_id": item, "rating": 5.0} for u in users for item in liked]
        history = latest(pa.concat_tables([history, pa.Table.from_pylist(likes, HISTORY)]))
        user = self.model.catalog.users.encode(users)
        known = self._usable_reviews(users, history) > 0
        if not isinstance(self.model, Ranks):  # it knows only those whom it was trained on
            known = user != UNKNOWN
        owner, place, score = ranker.lists(users, history, k)

        queries = replace(ranker.queries[place], user=user[owner])
        rows = self._answers(ranker.items.take(place.numpy()), queries, context)
        note = pc.if_else(known[owner].numpy(), "", f" {FOR_ANYONE}")
        rank = 1 + places_within(owner)
        return pa.table(
            rows
            | {
                "user_id": pa.array(users, pa.string()).take(owner.numpy()),
                "rank": rank.int().numpy(),
                "score": score.double().numpy(),
                "explanation": pc.binary_join_element_wise(rows["explanation"], note, ""),
            }
        )

    def explain(self, pairs: pa.Table, context: Mapping[str, str]) -> pa.Table:
        """The rating of each `user_id` for its `item_id`, and what can be said of the item."""
        context = resolve_context(context, self.contexts)
        items = self.items.take(pc.index_in(pairs["item_id"], self.items["item_id"]))
        items = items.set_column(0, "item_id", pairs["item_id"])
        user = self.model.catalog.users.encode(pairs["user_id"].to_pylist())
        queries = replace(Ranker(self.model, items, context).queries, user=user)
        return pa.table(self._answers(items, queries, context) | {"user_id": pairs["user_id"]})

    def _usable_reviews(self, users: Sequence[str], history: pa.Table) -> Tensor:
        """How many of each user's reviews are of items that the model knows."""
        is_usable = self.model.catalog.items.encode(history["item_id"]) != UNKNOWN
        authors = Ids(users).encode(history["user_id"])[is_usable]
        return authors.bincount(minlength=len(users) + 1)[1:]

    def _answers(
        self, items: pa.Table, queries: Queries, context: Mapping[str, str]
    ) -> dict[str, pa.Array]:
        reasons = self.reasons.give(items["item_id"].to_pylist(), queries, context)
        predicted = pa.nulls(len(items), pa.float64())
        if isinstance(self.model, Rates):
            predicted = pa.array(self.model.ratings(queries).double().numpy())
        named = {"item_id": items["item_id"], "item_name": items["name"], "predicted": predicted}
        return named | {name: reasons[name] for name in reasons.column_names}

    def _offer(self, context: Mapping[str, str], k: int) -> Ranker:
        """The items that may be recommended in a context. Requests repeat few contexts."""
        shortlist = max(SHORTLIST, 3 * k)
        key = (frozenset(context.items()), shortlist)
        if offer := self._offers.get(key):
            return offer
        items = self.offered
        if "destination" in context:
            items = items.filter(pc.field("destination") == context["destination"])
        offer = Ranker(self.model, items, context, shortlist)
        self._offers = dict([*self._offers.items(), (key, offer)][-OFFERS_KEPT:])
        return offer
