"""Where a model puts held-out items, among candidates that are the same for every model."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import torch
from numpy.typing import NDArray

from whyrec.models.base import Model
from whyrec.models.data.dataset import Dataset
from whyrec.models.evaluation.metrics import TOP
from whyrec.models.ranker import Ranker

type Place = tuple[int, list[str]]
"""A held-out item's rank, and the list."""


def candidates(data: Dataset) -> pa.Table:
    """The catalog's items as `Ranker` takes them."""
    item = torch.cat([data.train.item, data.anonymous.item])
    reviews = item.bincount(minlength=len(data.catalog.items))[1:]
    return data.described.take(reviews.argsort(descending=True, stable=True).numpy())


def held_out_ranks(
    model: Model, rows: pa.Table, items: pa.Table, history: pa.Table, within_destination: bool
) -> pa.Table:
    """Each row's user's `list`, and its `item_rank` among the `items` not in their `history`.

    The list comes first. An item that is not on offer comes last. `among` is the destination that
    the list was limited to.
    """
    among, located = pa.nulls(len(rows), pa.string()), pa.nulls(len(items), pa.string())
    if within_destination:
        among, located = (
            pc.map_lookup(rows["context"], "destination", "first"),
            items["destination"],
        )
    found: dict[int, Place] = {}
    asked, offers = _positions(among.to_pylist()), _positions(located.to_pylist())
    pairs = rows.select(["user_id", "item_id"])
    for destination in asked.keys() & offers.keys():
        ranker, own = Ranker(model, items.take(offers[destination])), asked[destination]
        found |= {own[row]: place for row, place in _locate(ranker, pairs.take(own), history)}
    places = [found.get(row, (1, [])) for row in range(len(rows))]
    return pa.table(
        {
            "item_rank": pa.array([rank for rank, _ in places], pa.int32()),
            "list": pa.array([names for _, names in places], pa.list_(pa.string())),
            "among": among,
        }
    )


def _positions[Name](names: Sequence[Name]) -> dict[Name, list[int]]:
    positions = defaultdict(list)
    for position, name in enumerate(names):
        positions[name].append(position)
    return positions


def _locate(ranker: Ranker, rows: pa.Table, history: pa.Table) -> Iterator[tuple[int, Place]]:
    places = (ranker.places.encode(rows["item_id"]) - 1).tolist()
    asked = _positions(rows["user_id"].to_pylist())
    users = list(asked)
    history = history.filter(pc.is_in(history["user_id"], pc.unique(rows["user_id"])))
    for block, scores in ranker.blocks(users, history):
        owner, listed = ranker.cut(users[block], scores, TOP)
        lists = listed.split(owner.bincount(minlength=len(scores)).tolist())
        for user, own, top in zip(users[block], scores.contiguous().numpy(), lists, strict=True):
            names = ranker.places.decode((top + 1).tolist())
            yield from (
                (row, (_rank(own, top.tolist(), places[row]), names)) for row in asked[user]
            )


def _rank(scores: NDArray[np.float32], listed: list[int], place: int) -> int:
    """Past the list, places are ordered as by `ranker.best`. -1 is no place."""
    if place in listed:
        return 1 + listed.index(place)
    if place < 0 or not np.isfinite(own := scores[place]):
        return 1 + int(np.isfinite(scores).sum())
    ahead = np.count_nonzero(scores[:place] >= own) + np.count_nonzero(scores[place:] > own)
    return 1 + max(int(ahead), len(listed))
