"""Turns a snapshot's Arrow tables into a Dataset."""

import pyarrow as pa
import pyarrow.compute as pc

from whyrec.models.data import Catalog, Dataset, FeaturesByContext, Ids


def build_dataset(
    examples: pa.Table, anonymous: pa.Table, weights: pa.Table, features_per_context: int
) -> Dataset:
    train, validation = (part(examples, split) for split in ("train", "validation"))
    anonymous = anonymous.sort_by("review_id")
    anonymous = anonymous.append_column("user_id", pa.nulls(len(anonymous), pa.string()))
    evidence = pa.concat_tables([train, anonymous], promote_options="default")
    catalog = _catalog(evidence, weights, features_per_context)
    return Dataset(catalog, *map(catalog.examples, (train, validation, anonymous)))


def part(examples: pa.Table, split: str) -> pa.Table:
    """One split, in an order that does not depend on how Spark wrote it."""
    return examples.filter(pc.field("split") == split).sort_by("review_id")


def _catalog(evidence: pa.Table, weights: pa.Table, count: int) -> Catalog:
    top = weights.filter(pc.field("rank") <= count)
    top = top.sort_by([(name, "ascending") for name in ("category", "context", "rank")])
    popular = _most_frequent(pc.list_flatten(evidence["praised"]), count)
    return Catalog(
        users=Ids.of(evidence["user_id"]),
        items=Ids.of(evidence["item_id"]),
        features=Ids(sorted({*popular, *top["feature"].to_pylist()})),
        contexts=_contexts(evidence["context"]),
        ranked=_by_context(top),
        distinctive=_by_context(top.filter(pc.field("is_distinctive"))),
        popular=popular,
    )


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
