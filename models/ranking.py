"""Any model's order of the items on offer. Metrics and serving both rank through this."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property

import pyarrow as pa
import pyarrow.compute as pc
import torch
from torch import Tensor

from whyrec.models.base import Model, Ranks, Rates
from whyrec.models.data import UNKNOWN, Audience, Ids, Queries, days, stars

SHORTLIST = 50
"""A model that only rates re-ranks this many of the items that it would give a new user."""
BLOCK_CELLS = 1 << 22
"""Users x items is never held, only blocks of about this size."""


class Ranker:
    """`items` has `item_id` and `destination`, the most reviewed first: that order breaks ties."""

    def __init__(
        self,
        model: Model,
        items: pa.Table,
        context: Mapping[str, str] | None = None,
        shortlist: int = SHORTLIST,
    ) -> None:
        self.model, self.shortlist = model, shortlist
        self.places = Ids(items["item_id"].to_pylist())
        self.queries = _queries(model, items, context or {})
        """A new user's query of each item."""
        self.context = model.catalog.context(context or {})

    def blocks(
        self, users: Sequence[str], history: pa.Table, known: Tensor | None = None
    ) -> Iterator[tuple[slice, Tensor]]:
        """The scores of the items for one slice of `users` after another; -inf where reviewed.

        `history` has their reviews' `user_id`, `item_id`, `rating` and `reviewed_at`. Users whom
        `known` does not mark are ranked for as strangers.
        """
        catalog = self.model.catalog
        known = torch.ones(len(users), dtype=torch.bool) if known is None else known
        user = catalog.users.encode(users) * known
        row, order = (Ids(users).encode(history["user_id"]) - 1).sort(stable=True)
        place = self.places.encode(_few(history["item_id"]))[order] - 1
        item = catalog.items.encode(_few(history["item_id"]))[order]
        rating, day = stars(history)[order], days(history)[order]
        size = max(BLOCK_CELLS // len(catalog.items), 1)
        for start in range(0, len(users), size):
            block = slice(start, min(start + size, len(users)))
            own = torch.arange(*torch.searchsorted(row, torch.tensor([start, block.stop])).tolist())
            unseen = torch.ones(block.stop - start, len(self.queries), dtype=torch.bool)
            offered, told = own[place[own] >= 0], own[(item[own] != UNKNOWN) & known[row[own]]]
            unseen[row[offered] - start, place[offered]] = False
            context = self.context.expand(len(unseen), -1)
            past = (row[told] - start, item[told], rating[told], day[told])
            scores = self._scores(Audience(user[block], context, *past), unseen)
            yield block, scores.masked_fill(~unseen, -torch.inf)

    @torch.inference_mode()
    def _scores(self, audience: Audience, unseen: Tensor) -> Tensor:
        if isinstance(self.model, Ranks):
            allowed = unseen.new_zeros(len(audience), len(self.model.catalog.items))
            allowed[:, self.queries.item] = unseen
            device = self.model.device
            there = Audience(*(each.to(device) for each in vars(audience).values()))
            return self.model.affinity(there, allowed.to(device))[:, self.queries.item].cpu()
        scores = self._prior.repeat(len(audience), 1)
        if isinstance(self.model, Rates):
            order = self._prior.argsort(descending=True, stable=True)
            reach = order[: self.shortlist + int((~unseen).sum(1).max())]
            free = unseen[:, reach]
            row, column = (free & (free.cumsum(1) <= self.shortlist)).nonzero(as_tuple=True)
            rated = self.model.scores(replace(self.queries[reach[column]], user=audience.user[row]))
            scores -= 100  # the rest follow the shortlist, in a new user's order
            scores[row, reach[column]] = rated
        return scores

    @cached_property
    def _prior(self) -> Tensor:
        """A new user's scores. A model that neither ranks nor rates keeps the items' order."""
        if isinstance(self.model, Rates):
            return self.model.scores(self.queries)
        return 1 / torch.arange(1, len(self.queries) + 1)


def best(scores: Tensor, k: int) -> tuple[Tensor, Tensor]:
    """The rows and places of each row's top k finite scores, in order. Earlier places win ties."""
    top, places = scores.topk(min(k + 1, scores.shape[1]))
    # topk breaks ties as it likes, so the few rows that have any are sorted whole.
    tied = ((top[:, 1:] == top[:, :-1]) & top[:, 1:].isfinite()).any(1)
    places[tied] = scores[tied].argsort(dim=1, descending=True, stable=True)[:, : k + 1]
    row, rank = top[:, :k].isfinite().nonzero(as_tuple=True)
    return row, places[row, rank]


def _queries(model: Model, items: pa.Table, context: Mapping[str, str]) -> Queries:
    catalog = model.catalog
    contexts = catalog.context(context).repeat(len(items), 1)
    if destinations := catalog.contexts.get("destination"):
        column = list(catalog.contexts).index("destination")
        contexts[:, column] = destinations.encode(pc.cast(items["destination"], pa.string()))
    item = catalog.items.encode(items["item_id"])
    return Queries(torch.full_like(item, UNKNOWN), item, contexts)


def _few(names: pa.ChunkedArray) -> pa.ChunkedArray | list[str]:
    """`Ids` looks a list up name by name, which is quicker for one user's reviews."""
    return names.to_pylist() if len(names) < 1000 else names
