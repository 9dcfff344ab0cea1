"""Turns a snapshot's Arrow tables into a Dataset."""

import re
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import torch
from torch import Tensor
from torch.nn.functional import pad

from whyrec.models.data.dataset import (
    ITEM,
    PRAISE,
    UNKNOWN,
    Catalog,
    Corpus,
    Dataset,
    FeaturesByContext,
    Ids,
    Ragged,
    Sentences,
    Vocabulary,
)
from whyrec.models.data.item_words import GENERIC
from whyrec.models.data.tokens import RESERVED

COMMON_FEATURES = 1000


def build_dataset(
    examples: pa.Table,
    anonymous: pa.Table,
    weights: pa.Table,
    features_per_context: int,
    vocabulary: pa.Table | None = None,
    items: pa.Table | None = None,
    sentences: pa.Table | None = None,
) -> Dataset:
    """With a vocabulary, the tables' token ids are read too.

    `items` are profiles. `sentences` needs a vocabulary, and has `key`, `item_id`, `review_id`,
    `polarity` and `words`, the latest first.
    """
    train, validation = (part(examples, split) for split in ("train", "validation"))
    anonymous = anonymous.sort_by("review_id")
    anonymous = anonymous.append_column("user_id", pa.nulls(len(anonymous), pa.string()))
    evidence = pa.concat_tables([train, anonymous], promote_options="default")
    catalog = _catalog(evidence, weights, features_per_context, _vocabulary(vocabulary))
    if items is not None:  # an item that only held-out reviews tell of must stay unknown
        unreviewed = items.filter(pc.field("reviews") == 0)["item_id"].to_pylist()
        catalog = replace(catalog, items=Ids(sorted({*catalog.items.names, *unreviewed})))
    encode = catalog.examples
    data = Dataset(catalog, encode(train), encode(validation), encode(anonymous))
    data = replace(data, praise=evidence.select(PRAISE.names))
    if items is not None:
        described = items.select(ITEM.names).cast(ITEM)
        data = replace(data, labels=_labels(items, catalog.items), items=described)
    if vocabulary is not None:
        data = _with_corpus(data, evidence)
    return data if sentences is None else _with_sentences(data, evidence, sentences)


def bare_dataset(reviews: pa.Table, items: pa.Table) -> Dataset:
    """To fit on ids, ratings and dates alone. `items` has the ITEM columns."""
    users, places = Ids.of(reviews["user_id"]), {"destination": Ids.of(items["destination"])}
    known = Ids.of(reviews["item_id"])
    catalog = Catalog(users, known, Ids([]), places, {}, {}, [], Vocabulary())
    rows = catalog.examples(featureless(reviews))
    is_signed = rows.user != UNKNOWN
    return Dataset(catalog, rows[is_signed], rows[:0], rows[~is_signed], items=items)


def featureless(reviews: pa.Table) -> pa.Table:
    """As if they had no context, and named no feature."""
    nothing = pa.ListArray.from_arrays(np.zeros(len(reviews) + 1, int), pa.array([], pa.string()))
    blank = dict.fromkeys(["features", "praised", "faulted"], nothing)
    blank["context"] = pa.nulls(len(reviews), pa.map_(pa.string(), pa.string()))
    return pa.table({name: reviews[name] for name in reviews.column_names} | blank)


def part(examples: pa.Table, split: str) -> pa.Table:
    """One split, in an order that does not depend on how Spark wrote it."""
    rows = pc.indices_nonzero(pc.equal(examples["split"], split).combine_chunks())
    return examples.take(rows.take(pc.sort_indices(examples["review_id"].take(rows))))


def _catalog(evidence: pa.Table, weights: pa.Table, count: int, vocabulary: Vocabulary) -> Catalog:
    top = weights.filter(pc.field("rank") <= count)
    top = top.sort_by([(name, "ascending") for name in ("category", "context", "rank")])
    mentioned, praised = (pc.list_flatten(evidence[name]) for name in ("features", "praised"))
    nameable = pa.array(set(pc.unique(mentioned).to_pylist()) - GENERIC, pa.string())
    top = top.filter(pc.is_in(top["feature"], nameable))
    common = _most_frequent(mentioned.filter(pc.is_in(mentioned, nameable)), COMMON_FEATURES)
    popular = _most_frequent(praised.filter(pc.is_in(praised, nameable)), count)
    return Catalog(
        users=Ids.of(evidence["user_id"]),
        items=Ids.of(evidence["item_id"]),
        features=Ids(sorted({*common, *popular, *top["feature"].to_pylist()})),
        contexts=_contexts(evidence["context"]),
        ranked=_by_context(top),
        distinctive=_by_context(top.filter(pc.field("is_distinctive"))),
        popular=popular,
        vocabulary=vocabulary,
    )


def _vocabulary(rows: pa.Table | None) -> Vocabulary:
    if rows is None:
        return Vocabulary()
    entries = rows.sort_by("token_id").to_pylist()
    return Vocabulary(
        tokens=Ids([*RESERVED, *(entry["token"] for entry in entries)]),
        concepts=sum(entry["is_concept"] for entry in entries),
        spellings={entry["token"]: entry["spelling"] for entry in entries if entry["spelling"]},
    )


def _with_corpus(data: Dataset, evidence: pa.Table) -> Dataset:
    """Reviews that open alike share a row, so that hiding an example's own hides its copies."""
    latest_first = torch.tensor(
        pc.sort_indices(evidence, [("reviewed_at", "descending")]).cast("int64").to_numpy()
    )
    words, concepts = (_matrix(evidence[name], latest_first) for name in ("opening", "concepts"))
    whole = pa.py_buffer(words.numpy())
    openings = pa.Array.from_buffers(pa.binary(whole.size // len(words)), len(words), [None, whole])
    group = torch.tensor(openings.dictionary_encode().indices.to_numpy()).long()  # as first met
    kept = torch.searchsorted(group.cummax(0).values, torch.arange(int(group.max()) + 1))
    rows = torch.empty_like(latest_first)
    rows[latest_first] = group[1:]
    signed, unsigned = rows.split([len(data.train), len(data.anonymous)])
    return replace(
        data,
        train=replace(data.train, review=signed),
        anonymous=replace(data.anonymous, review=unsigned),
        corpus=Corpus(words[kept], concepts[kept]),
    )


def _with_sentences(data: Dataset, evidence: pa.Table, rows: pa.Table) -> Dataset:
    rows = rows.sort_by("item_id")  # stable, so each item's stay in order
    reviews = torch.cat([data.train.review, data.anonymous.review])
    source = np.asarray(pc.index_in(rows["review_id"], evidence["review_id"]), np.int64)
    words = pa.chunked_array([[[]], *rows["words"].chunks], rows["words"].type)
    sentences = Sentences(
        item=pad(data.catalog.items.encode(rows["item_id"]), (1, 0)),
        review=pad(reviews[torch.tensor(source)], (1, 0)),
        polarity=pad(torch.tensor(np.asarray(rows["polarity"], np.int64)), (1, 0)),
        words=Ragged.of(words),
    )
    catalog = replace(data.catalog, sentences=Ids(rows["key"].to_pylist()))
    return replace(data, catalog=catalog, sentences=sentences)


def _labels(items: pa.Table, known: Ids) -> Ragged:
    """Each word of a name is a label, and so is each category as a whole."""
    described = {
        row["item_id"]: {
            *re.findall(r"\w+", (row["name"] or "").lower()),
            *(category.lower() for category in row["categories"] or () if category),
        }
        for row in items.to_pylist()
    }
    rows = [[], *(sorted(described.get(item, ())) for item in known.names)]
    labels = pa.chunked_array([rows], pa.list_(pa.string()))
    return Ragged.of(labels, Ids.of(pc.list_flatten(labels)))


def _matrix(lists: pa.ChunkedArray, order: Tensor) -> Tensor:
    """The lists as padded rows, under an empty one that reviews without text share."""
    lists = lists.take(order.numpy())
    lengths = np.asarray(pc.list_value_length(lists))
    rows = np.zeros((1 + len(lists), lengths.max(initial=1)), np.int32)
    rows[1:][np.arange(rows.shape[1]) < lengths[:, None]] = pc.list_flatten(lists)
    return torch.from_numpy(rows)


def _contexts(maps: pa.ChunkedArray) -> dict[str, Ids]:
    categories = Ids.of(pa.chunked_array([chunk.keys for chunk in maps.chunks], pa.string()))
    return {name: Ids.of(pc.map_lookup(maps, name, "first")) for name in categories.names}


def _most_frequent(names: pa.ChunkedArray, count: int) -> list[str]:
    counted = pa.Table.from_struct_array(pc.value_counts(names))
    top = counted.sort_by([("counts", "descending"), ("values", "ascending")]).slice(0, count)
    return list(top["values"].to_pylist())


def _by_context(weights: pa.Table) -> FeaturesByContext:
    grouped: FeaturesByContext = {}
    for row in weights.to_pylist():
        features = grouped.setdefault(row["category"], {}).setdefault(row["context"], [])
        features.append(row["feature"])
    return grouped
