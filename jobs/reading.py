"""A snapshot as models read it, with no JVM."""

import pyarrow as pa

from whyrec import tables
from whyrec.models.data import Dataset
from whyrec.models.encoding import build_dataset
from whyrec.settings import Settings
from whyrec.snapshot import Snapshot
from whyrec.tables import Table
from whyrec.warehouse import Warehouse

TEXT_COLUMNS = {"opening", "concepts", "sentence", "reference"}


def read_snapshot(
    settings: Settings, snapshot: Snapshot, with_text: bool = False
) -> tuple[Dataset, pa.Table]:
    """The data to fit on, and all the snapshot's examples."""

    def read(table: Table) -> pa.Table:
        unwanted = {"snapshot", "as_of"} | (set() if with_text else TEXT_COLUMNS)
        columns = [name for name in table.schema.names if name not in unwanted]
        version = snapshot.versions[table.name]
        return Warehouse.of(settings).read(
            table, columns, version=version, snapshot=[snapshot.name]
        )

    examples = read(tables.EXAMPLES)
    data = build_dataset(
        examples,
        read(tables.ANONYMOUS_REVIEWS),
        read(tables.FEATURE_WEIGHTS),
        settings.train.features_per_context,
        read(tables.VOCABULARY) if with_text else None,
    )
    return data, examples
