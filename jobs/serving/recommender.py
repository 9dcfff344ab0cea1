"""Ranks and explains. `score`, `recommend` and a registered version all answer through this."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np
import pyarrow as pa
import torch
from torch import Tensor

from whyrec.errors import WhyrecError
from whyrec.jobs.serving.catalogue import Catalogue
from whyrec.jobs.serving.links import Person, Review
from whyrec.jobs.serving.reasons import LookUp, Reasons
from whyrec.jobs.serving.requests import OPINED, latest, resolve_context
from whyrec.models.base import Model, Ranks, Rates
from whyrec.models.data.dataset import ITEM, Queries
from whyrec.models.nn.top_k import places_within
from whyrec.models.ranker import SHORTLIST, Ranker
from whyrec.settings import NO_FILTERS, Filters
from whyrec.tables import conformed

OFFERS_KEPT = 32


class Recommender:
    """A model with the profiles of the items. It holds counts, and no quotes."""

    def __init__(self, model: Model, catalogue: Catalogue, look_up: LookUp | None = None) -> None:
        self.model, self.catalogue, self.reasons = model, catalogue, Reasons(model, look_up)
        self.contexts = {name: ids.names for name, ids in model.catalog.contexts.items()}
        if catalogue.destinations:
            self.contexts["destination"] = catalogue.destinations
        self._offers: dict[object, tuple[Ranker, np.ndarray]] = {}

    def recommend(
        self,
        users: Sequence[str],
        history: pa.Table,
        k: int,
        context: Mapping[str, str] | None = None,
        liked: Sequence[str] = (),
        filters: Filters = NO_FILTERS,
    ) -> pa.Table:
        """Each user's list, given their reviews. `liked` items count as a five-star review each."""
        require_ranking(type(self.model), liked)
        context = resolve_context(context or {}, self.contexts)
        ranker, offered = self._offer(context, k)
        ids = [self.catalogue.items["item_id"][self.catalogue.find(each)].as_py() for each in liked]
        likes = [{"user_id": u, "item_id": item, "rating": 5.0} for u in users for item in ids]
        history = latest(
            pa.concat_tables([conformed(history, OPINED), pa.Table.from_pylist(likes, OPINED)])
        )
        passing = None if filters == NO_FILTERS else self.catalogue.facts.passing(filters)[offered]
        owner, place, score = ranker.lists(users, history, k, passing)

        queries = replace(ranker.queries[place], user=self.model.catalog.users.encode(users)[owner])
        askers = pa.array(users, pa.string()).take(owner.numpy())
        people = self._people(history, ids)
        rows = self._answers(offered[place.numpy()], askers, people, queries, context)
        ranks = 1 + places_within(owner)
        return pa.table(rows | {"rank": ranks.int().numpy(), "score": score.double().numpy()})

    def explain(self, pairs: pa.Table, history: pa.Table, context: Mapping[str, str]) -> pa.Table:
        """The rating of each `user_id` for its `item_id`, and what can be said of the item."""
        context = resolve_context(context, self.contexts)
        places = np.array(list(map(self.catalogue.find, pairs["item_id"].to_pylist())))
        items = self.catalogue.items.select(ITEM.names).take(places)
        user = self.model.catalog.users.encode(pairs["user_id"].to_pylist())
        queries = replace(Ranker(self.model, items, context).queries, user=user)
        people = self._people(latest(conformed(history, OPINED)), ())
        return pa.table(self._answers(places, pairs["user_id"], people, queries, context))

    def affinities(self, user: str, history: pa.Table, context: Mapping[str, str]) -> np.ndarray:
        """One user's score of each of the catalogue's items; -inf if reviewed or not on offer."""
        ranker, offered = self._offer(resolve_context(context, self.contexts), 1)
        scores = np.full(len(self.catalogue.items), -np.inf)
        if len(offered):
            scores[offered] = next(ranker.blocks([user], latest(history)))[1][0].numpy()
        return scores

    def _people(self, history: pa.Table, liked: Sequence[str]) -> Mapping[str, Person]:
        reviews: defaultdict[str, list[Review]] = defaultdict(list)
        history = history.sort_by([("reviewed_at", "descending")]).drop_columns("reviewed_at")
        rows = [row for row in history.to_pylist() if row["item_id"] in self.catalogue.places]
        items = self.catalogue.profiles([self.catalogue.places[row["item_id"]] for row in rows])
        for row, item in zip(rows, items, strict=True):
            said = row["rating"], row["praised"], row["faulted"], item.item_id in liked
            reviews[row["user_id"]].append(Review(item, *said))
        return {user: Person(own, self.catalogue) for user, own in reviews.items()}

    def _answers(
        self,
        places: np.ndarray,
        users: pa.Array,
        people: Mapping[str, Person],
        queries: Queries,
        context: Mapping[str, str],
    ) -> dict[str, pa.Array]:
        profiles = self.catalogue.profiles(places.tolist())
        asking = zip(map(people.get, users.to_pylist()), profiles, strict=True)
        links = [person.link(item) if person else None for person, item in asking]
        reasons = self.reasons.give(profiles, links, queries, context)
        predicted = pa.nulls(len(places), pa.float64())
        if isinstance(self.model, Rates):
            predicted = pa.array(self.model.ratings(queries).double().numpy())
        items = self.catalogue.items.select(["item_id", "name"]).take(places)
        named = {"item_id": items["item_id"], "item_name": items["name"], "predicted": predicted}
        return named | {"user_id": users} | {name: reasons[name] for name in reasons.column_names}

    def _offer(self, context: Mapping[str, str], k: int) -> tuple[Ranker, np.ndarray]:
        """A ranker of the items on offer in a context, and their places. Contexts repeat."""
        shortlist = max(SHORTLIST, 3 * k)
        key = (frozenset(context.items()), shortlist)
        if offer := self._offers.get(key):
            return offer
        offered = np.flatnonzero(self.catalogue.passing(NO_FILTERS, context))
        items = self.catalogue.items.select(ITEM.names).take(offered)
        caps = _Caps(self.catalogue, offered) if self.catalogue.has_caps else None
        offer = Ranker(self.model, items, context, shortlist, caps), offered
        self._offers = dict([*self._offers.items(), (key, offer)][-OFFERS_KEPT:])
        return offer


def require_ranking(kind: type[Model], liked: Sequence[str]) -> None:
    if liked and not issubclass(kind, Ranks):
        raise WhyrecError("This model cannot rank from liked items. `grounded` and `ease` can.")


class _Caps:
    def __init__(self, catalogue: Catalogue, offered: np.ndarray) -> None:
        self.catalogue, self.offered = catalogue, offered

    def __call__(self, ranked: Tensor) -> Tensor:
        """Whether each entry of one list is within the caps."""
        places = self.offered[ranked.numpy()]
        return torch.from_numpy(np.isin(places, list(self.catalogue.capped(places.tolist()))))
