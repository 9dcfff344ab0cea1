"""A snapshot as models read it, with no JVM."""

from collections.abc import Sequence
from dataclasses import replace

import pyarrow as pa

from whyrec import tables
from whyrec.jobs.shared.quotes import candidates
from whyrec.jobs.text.vectors import phrase_vectors
from whyrec.models.base import Model, PicksSentences
from whyrec.models.data.dataset import Dataset
from whyrec.models.data.encoding import build_dataset
from whyrec.settings import Settings
from whyrec.storage.snapshot import Snapshot
from whyrec.storage.warehouse import Warehouse
from whyrec.tables import Table

TEXT_COLUMNS = {"opening", "concepts", "sentence", "reference"}


def read_snapshot(
    settings: Settings, snapshot: Snapshot, model_types: Sequence[type[Model]] = ()
) -> tuple[Dataset, pa.Table]:
    """The data to fit on, and all the snapshot's examples. Text only if a model needs it."""
    warehouse = Warehouse.of(settings)
    with_sentences = any(issubclass(each, PicksSentences) for each in model_types)
    with_text = with_sentences or any(each.reads_text for each in model_types)
    unwanted = {"snapshot", "as_of"} | (set() if with_text else TEXT_COLUMNS)

    def read(table: Table, *only: str) -> pa.Table:
        columns = only or [name for name in table.schema.names if name not in unwanted]
        version = snapshot.versions[table.name]
        return warehouse.read(table, columns, version=version, snapshot=[snapshot.name])

    examples = read(tables.EXAMPLES)
    vocabulary = read(tables.VOCABULARY) if with_text else None
    data = build_dataset(
        examples,
        read(tables.ANONYMOUS_REVIEWS),
        read(tables.FEATURE_WEIGHTS),
        settings.train.features_per_context,
        vocabulary,
        items=read(tables.SNAPSHOT_PROFILES, "item_id", "name", "categories", "destination"),
        sentences=candidates(warehouse, snapshot, vocabulary) if with_sentences else None,
    )
    vectors = phrase_vectors(["", *data.catalog.features.names])
    return replace(data, feature_vectors=vectors), examples
