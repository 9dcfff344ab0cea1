"""Any model's lists. Metrics and serving both rank through this, so they judge the same ones."""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import torch
from torch import Tensor

from whyrec.models.base import Model, Ranks, Rates, Retrieves
from whyrec.models.data.chains import CAPPED_DEPTH, chains
from whyrec.models.data.dataset import UNKNOWN, Audience, Ids, Queries, days, stars
from whyrec.models.devices import headroom
from whyrec.models.nn.top_k import places_within, top, top_of_groups

SHORTLIST = 50
"""A model that only rates re-ranks this many of the items that it would give a new user."""
BLOCK_CELLS, BLOCK_ROWS = 1 << 23, 256
"""Users x items is never held, only blocks of at most this size."""
DISAPPOINTING = 3.0
"""Stars."""


class Block(NamedTuple):
    users: slice
    audience: Audience
    reviewed: tuple[Tensor, Tensor]
    """The rows and places of what they have reviewed."""


def block_rows(items: int, device: torch.device) -> int:
    return max(min(BLOCK_CELLS // items, BLOCK_ROWS) * headroom(device), 1)


def on_offer(items: pa.Table, excluded: Collection[str]) -> pa.Table:
    is_excluded = pc.field("item_id").isin(pa.array(excluded, pa.string()))
    return items.filter(pc.field("is_open") & ~is_excluded).combine_chunks()


class Ranker:
    """`items` has the ITEM columns, the most reviewed first: that order breaks ties."""

    def __init__(
        self,
        model: Model,
        items: pa.Table,
        context: Mapping[str, str] | None = None,
        shortlist: int = SHORTLIST,
        within_caps: Callable[[Tensor], Tensor] | None = None,
    ) -> None:
        self.model, self.items, self.shortlist = model, items, shortlist
        self.within_caps = within_caps
        """From one list's places, the best first, to whether each may stay."""
        self.places = Ids(items["item_id"].to_pylist())
        self.queries = _queries(model, items, context or {})
        """A new user's query of each item."""
        self.context = model.catalog.context(context or {})

    def lists(
        self, users: Sequence[str], history: pa.Table, k: int, passing: np.ndarray | None = None
    ) -> tuple[Tensor, Tensor, Tensor]:
        """The user, the place on offer and the score of each recommendation, in order.

        A filter, as whether each item is `passing`, leaves the scores as they are.
        """
        nothing = torch.empty(0, dtype=torch.long)
        found = [(nothing, nothing, torch.empty(0))]
        for block in self._blocks(users, history) if len(self.items) else ():
            own = users[block.users]
            row, place, score = self._listed(own, block, k, passing)
            found.append((block.users.start + row, place, score))
        owner, place, score = map(torch.cat, zip(*found, strict=True))
        return owner, place, score

    def _listed(
        self, users: Sequence[str], block: Block, k: int, passing: np.ndarray | None
    ) -> tuple[Tensor, Tensor, Tensor]:
        """From the model's candidates where they fill every list, and otherwise from all items."""
        if isinstance(self.model, Retrieves) and passing is None:
            places, scores = self._leading(self.model, block)
            row, column = self.cut(users, scores, k, places=places)
            if len(row) == k * len(users):
                return row, places[row, column], scores[row, column]
        scores = self._scores(block)
        if passing is not None:
            scores = scores.where(torch.from_numpy(passing), -torch.inf)
        row, place = self.cut(users, scores, k)
        return row, place, scores[row, place]

    def cut(
        self,
        users: Sequence[str],
        scores: Tensor,
        k: int,
        depth: int = 0,
        places: Tensor | None = None,
    ) -> tuple[Tensor, Tensor]:
        """Each row's best k columns that would not disappoint, with one branch of a chain.

        A column is a place on offer, unless `places` gives that of each score.
        """
        depth = depth or k + k // 2
        row, column = best(scores, depth)
        has_more = row.bincount(minlength=len(scores)) == depth
        has_more &= not (self.within_caps and depth >= CAPPED_DEPTH * k)
        kept = self._kept(users, row, column if places is None else places[row, column], k)
        row, column = row[kept], column[kept]

        short = (has_more & (row.bincount(minlength=len(scores)) < k)).nonzero()[:, 0]
        if not len(short):
            return row, column
        own = None if places is None else places[short]
        again, deeper = self.cut([users[n] for n in short], scores[short], k, 4 * depth, own)
        is_final = ~torch.isin(row, short)
        row, order = torch.cat([row[is_final], short[again]]).sort(stable=True)
        return row, torch.cat([column[is_final], deeper])[order]

    def _kept(self, users: Sequence[str], row: Tensor, place: Tensor, k: int) -> Tensor:
        """Which entries of ordered lists stay."""
        user = self.model.catalog.users.encode(users)
        kept = self._would_please(user, row, place).nonzero()[:, 0]
        branches = row[kept] * len(self.items) + self._chains[place[kept]]
        kept = kept[torch.from_numpy(np.sort(np.unique(branches, return_index=True)[1]))]
        if self.within_caps and len(kept):
            lists = place[kept].split(row[kept].unique_consecutive(return_counts=True)[1].tolist())
            kept = kept[torch.cat([self.within_caps(each) for each in lists])]
        return kept[places_within(row[kept]) < k]

    def _would_please(self, user: Tensor, row: Tensor, place: Tensor) -> Tensor:
        """Where a user would rate nearly everything low, their best tenth of the items will do."""
        if not isinstance(self.model, Rates):
            return torch.ones_like(row, dtype=torch.bool)
        good = self.queries[self._order[len(self.items) // 10].expand(len(user))]
        least = self.model.scores(replace(good, user=user)).clamp(max=DISAPPOINTING) - 1e-4
        return ~(self.model.scores(replace(self.queries[place], user=user[row])) < least[row])

    @cached_property
    def _chains(self) -> Tensor:
        return torch.tensor(chains(self.items), dtype=torch.long)

    def blocks(self, users: Sequence[str], history: pa.Table) -> Iterator[tuple[slice, Tensor]]:
        """The scores of the items for one slice of `users` after another; -inf where reviewed.

        `history` has their reviews' `user_id`, `item_id`, `rating` and `reviewed_at`.
        """
        return ((each.users, self._scores(each)) for each in self._blocks(users, history))

    def _blocks(self, users: Sequence[str], history: pa.Table) -> Iterator[Block]:
        catalog = self.model.catalog
        user = catalog.users.encode(users)
        row, order = (Ids(users).encode(history["user_id"]) - 1).sort(stable=True)
        place = self.places.encode(history["item_id"])[order] - 1
        item = catalog.items.encode(history["item_id"])[order]
        rating, day = stars(history)[order], days(history)[order]
        size = block_rows(len(catalog.items), self.model.device)
        for start in range(0, len(users), size):
            block = slice(start, min(start + size, len(users)))
            own = torch.arange(*torch.searchsorted(row, torch.tensor([start, block.stop])).tolist())
            offered, told = own[place[own] >= 0], own[item[own] != UNKNOWN]
            context = self.context.expand(block.stop - start, -1)
            past = (row[told] - start, item[told], rating[told], day[told])
            audience = Audience(user[block], context, *past)
            yield Block(block, audience, (row[offered] - start, place[offered]))

    @torch.inference_mode()
    def _scores(self, block: Block) -> Tensor:
        if isinstance(self.model, Ranks):
            scores = self.model.affinity(*self._question(block))
            scores = scores.index_select(1, self.queries.item.to(self.model.device)).cpu()
        elif isinstance(self.model, Rates):
            scores = self._shortlisted(self.model, block.audience, *block.reviewed)
        else:
            scores = self._prior.repeat(len(block.audience), 1)
        scores[block.reviewed] = -torch.inf
        return scores

    @torch.inference_mode()
    def _leading(self, model: Retrieves, block: Block) -> tuple[Tensor, Tensor]:
        """The candidates' places, in order, and their scores."""
        items, scores = (each.cpu() for each in model.leading(*self._question(block)))
        places, order = self._place_of[items].sort()
        return places, scores.gather(1, order)

    def _question(self, block: Block) -> tuple[Audience, Tensor]:
        """The audience and the items that each may get, on the model's device."""
        (row, place), device = block.reviewed, self.model.device
        allowed = (self._place_of >= 0).repeat(len(block.audience), 1)
        allowed[row, self.queries.item[place]] = False
        allowed[:, UNKNOWN] = True  # it stands for every item that is newer than the model
        there = Audience(*(each.to(device) for each in vars(block.audience).values()))
        return there, allowed.to(device)

    def _shortlisted(self, model: Rates, audience: Audience, row: Tensor, place: Tensor) -> Tensor:
        scores = (self._prior - 100).repeat(len(audience), 1)  # the rest keep a new user's order
        scores[row, place] = -torch.inf
        reach = self._order[: self.shortlist + int(row.bincount(minlength=1).max())]
        free = scores[:, reach].isfinite()
        row, column = (free & (free.cumsum(1) <= self.shortlist)).nonzero(as_tuple=True)
        asked = replace(self.queries[reach[column]], user=audience.user[row])
        scores[row, reach[column]] = model.scores(asked)
        return scores

    @cached_property
    def _place_of(self) -> Tensor:
        """That of each of the model's items; -1 if it is not on offer."""
        nowhere = torch.full([len(self.model.catalog.items)], -1)
        return nowhere.index_put_((self.queries.item,), torch.arange(len(self.items)))

    @cached_property
    def _order(self) -> Tensor:
        return self._prior.argsort(descending=True, stable=True)

    @cached_property
    def _prior(self) -> Tensor:
        """A new user's scores. A model that neither ranks nor rates keeps the items' order."""
        if isinstance(self.model, Rates):
            return self.model.scores(self.queries)
        return 1 / torch.arange(1, len(self.queries) + 1)


def best(scores: Tensor, k: int) -> tuple[Tensor, Tensor]:
    """The rows and places of each row's top k finite scores, in order. Earlier places win ties."""
    least = top(scores, k)[0][:, -1:].clamp(min=torch.finfo(scores.dtype).min)
    cells = torch.from_numpy(np.flatnonzero(scores.numpy() >= least.numpy()))
    row, place = cells // scores.shape[1], cells % scores.shape[1]
    kept, _ = top_of_groups(row, scores[row, place], k)
    return row[kept], place[kept]


def _queries(model: Model, items: pa.Table, context: Mapping[str, str]) -> Queries:
    catalog = model.catalog
    contexts = catalog.context(context).repeat(len(items), 1)
    if destinations := catalog.contexts.get("destination"):
        column = list(catalog.contexts).index("destination")
        contexts[:, column] = destinations.encode(pc.cast(items["destination"], pa.string()))
    item = catalog.items.encode(items["item_id"])
    return Queries(torch.full_like(item, UNKNOWN), item, contexts)
