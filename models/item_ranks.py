"""Where a model puts held-out items, among candidates that are the same for every model."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import torch
from torch import Tensor

from whyrec.models.base import Model
from whyrec.models.data import Dataset, Ids
from whyrec.models.ranking import BLOCK_CELLS, Ranker


def candidates(data: Dataset) -> pa.Table:
    """The items of the training and anonymous reviews as `Ranker` takes them."""
    catalog, evidence = data.catalog, (data.train, data.anonymous)
    item = torch.cat([each.item for each in evidence])
    place = torch.zeros(len(catalog.items), dtype=torch.long)
    if destinations := catalog.contexts.get("destination"):
        column = list(catalog.contexts).index("destination")
        named = torch.cat([each.context[:, column] for each in evidence])
        place.scatter_reduce_(0, item, named, "amax")
    names = pa.array([None, *(destinations.names if destinations else ())], pa.string())
    items = pa.table({"item_id": catalog.items.names, "destination": names.take(place[1:].numpy())})
    reviews = item.bincount(minlength=len(place))[1:]
    return items.take(reviews.argsort(descending=True, stable=True).numpy())


def item_ranks(
    model: Model, rows: pa.Table, items: pa.Table, history: pa.Table, within_destination: bool
) -> pa.Table:
    """Each row's `item_rank` among the `items` that are not in its user's `history`.

    An item that is not one of them comes after them all, and `is_offered` is false: a short list
    must not make a hit of it. `among` is the destination that the list was limited to.
    """
    among, located = pa.nulls(len(rows), pa.string()), pa.nulls(len(items), pa.string())
    if within_destination:
        among, located = (
            pc.map_lookup(rows["context"], "destination", "first"),
            items["destination"],
        )
    rank, is_offered = np.ones(len(rows), np.int32), np.zeros(len(rows), bool)
    asked, offers = _positions(among.to_pylist()), _positions(located.to_pylist())
    pairs = rows.select(["user_id", "item_id"])
    for destination in asked.keys() & offers.keys():
        ranker, own = Ranker(model, items.take(offers[destination])), asked[destination]
        rank[own], is_offered[own] = _locate(ranker, pairs.take(own), history)
    return pa.table({"item_rank": rank, "is_offered": is_offered, "among": among})


def _positions(names: Sequence[str | None]) -> dict[str | None, list[int]]:
    positions = defaultdict(list)
    for position, name in enumerate(names):
        positions[name].append(position)
    return positions


def _locate(ranker: Ranker, rows: pa.Table, history: pa.Table) -> tuple[Tensor, Tensor]:
    users = Ids.of(rows["user_id"])
    user, place = users.encode(rows["user_id"]) - 1, ranker.places.encode(rows["item_id"]) - 1
    history = history.filter(pc.is_in(history["user_id"], pc.unique(rows["user_id"])))
    rank, is_offered = torch.empty_like(user), torch.empty_like(user, dtype=torch.bool)
    for block, scores in ranker.blocks(users.names, history):
        inside = ((user >= block.start) & (user < block.stop)).nonzero()[:, 0]
        for some in inside.split(max(BLOCK_CELLS // scores.shape[1], 1)):
            rank[some], is_offered[some] = _rank(scores[user[some] - block.start], place[some])
    return rank, is_offered


def _rank(scores: Tensor, place: Tensor) -> tuple[Tensor, Tensor]:
    """The rank of one place in each row, as `ranking.best` orders them. -1 is no place."""
    own = scores.gather(1, place.clamp(min=0)[:, None])
    is_offered = (place >= 0) & own[:, 0].isfinite()
    own[~is_offered] = -torch.inf
    is_earlier = torch.arange(scores.shape[1]) < (place * is_offered)[:, None]
    is_ahead = (scores > own) | (scores == own) & is_earlier
    return 1 + is_ahead.count_nonzero(1), is_offered
