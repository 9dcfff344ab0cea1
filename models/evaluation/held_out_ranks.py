"""Where a model puts held-out items, among candidates that are the same for every model."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import torch
from numpy.typing import NDArray

from whyrec.models.base import Model
from whyrec.models.data.dataset import Dataset
from whyrec.models.ranker import Ranker


def candidates(data: Dataset) -> pa.Table:
    """The items of the training and anonymous reviews as `Ranker` takes them."""
    names, item = data.catalog.items.names, torch.cat([data.train.item, data.anonymous.item])
    destinations = pa.array(map(data.located.get, names), pa.string())
    items = pa.table({"item_id": names, "destination": destinations})
    reviews = item.bincount(minlength=len(data.catalog.items))[1:]
    return items.take(reviews.argsort(descending=True, stable=True).numpy())


def held_out_ranks(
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
        rank[own], is_offered[own] = zip(*_locate(ranker, pairs.take(own), history), strict=True)
    return pa.table({"item_rank": rank, "is_offered": is_offered, "among": among})


def _positions[Name](names: Sequence[Name]) -> dict[Name, list[int]]:
    positions = defaultdict(list)
    for position, name in enumerate(names):
        positions[name].append(position)
    return positions


def _locate(ranker: Ranker, rows: pa.Table, history: pa.Table) -> list[tuple[int, bool]]:
    places = (ranker.places.encode(rows["item_id"]) - 1).tolist()
    asked = _positions(rows["user_id"].to_pylist())
    found: dict[int, tuple[int, bool]] = {}
    users = list(asked)
    history = history.filter(pc.is_in(history["user_id"], pc.unique(rows["user_id"])))
    for block, scores in ranker.blocks(users, history):
        for user, own in zip(users[block], scores.contiguous().numpy(), strict=True):
            found |= {row: _rank(own, places[row]) for row in asked[user]}
    return [found[row] for row in range(len(rows))]


def _rank(scores: NDArray[np.float32], place: int) -> tuple[int, bool]:
    """A place's rank as `ranker.best` orders them, and whether it is offered. -1 is no place."""
    if place < 0 or not np.isfinite(own := scores[place]):
        return 1 + int(np.isfinite(scores).sum()), False
    ahead = np.count_nonzero(scores[:place] >= own) + np.count_nonzero(scores[place:] > own)
    return 1 + int(ahead), True
