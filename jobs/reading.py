"""A snapshot as models read it, with no JVM."""

import pyarrow as pa

from whyrec import tables
from whyrec.models.data import Dataset
from whyrec.models.encoding import build_dataset
from whyrec.settings import Settings
from whyrec.snapshot import Snapshot
from whyrec.warehouse import Warehouse


def read_snapshot(settings: Settings, snapshot: Snapshot) -> tuple[Dataset, pa.Table]:
    """The data to fit on, and all the snapshot's examples."""
    examples, anonymous, weights = (
        Warehouse.of(settings).read(
            table, version=snapshot.versions[table.name], snapshot=[snapshot.name]
        )
        for table in (tables.EXAMPLES, tables.ANONYMOUS_REVIEWS, tables.FEATURE_WEIGHTS)
    )
    data = build_dataset(examples, anonymous, weights, settings.train.features_per_context)
    return data, examples
