"""Small tables written without Spark, and ways to compare and search warehouses."""

from datetime import UTC, date, datetime

import pyarrow as pa
import pyarrow.parquet as pq
from deltalake import CommitProperties, write_deltalake

from whyrec import tables
from whyrec.storage.snapshot import Snapshot, cutoff_of

OF_THE_RUN = {"ingested_at", "decided_at", "run_id"}
BLANKS = {
    tables.TEXT: "",
    tables.BOOL: False,
    tables.DATE: date(2020, 1, 1),
    tables.TIME: datetime(2020, 1, 1, tzinfo=UTC),
}


def put(warehouse, table, *rows, note=None):
    """Append rows in one commit. Columns that they leave out are filled in."""
    blank = {
        field.name: [] if pa.types.is_nested(field.type) else BLANKS.get(field.type, 1)
        for field in table.schema
        if not field.nullable
    }
    warehouse.create(table)
    write_deltalake(
        warehouse.open(table),
        pa.Table.from_pylist([blank | row for row in rows], table.schema),
        mode="append",
        commit_properties=note and CommitProperties({"userMetadata": note}),
    )


def seal(warehouse, name, *examples, as_of=None, code="", content=""):
    """Make `name` a whole snapshot, with these further `examples`."""
    versions = {key: warehouse.version(table) for key, table in tables.TABLES.items()}
    with Snapshot(name, as_of or cutoff_of(name), versions, code, content).writing(warehouse):
        put(warehouse, tables.EXAMPLES, *({"snapshot": name} | row for row in examples))


def column(warehouse, table, name, **among):
    return sorted(warehouse.read(table, [name], **among)[name].to_pylist(), key=str)


def lasting_rows(warehouse, table, **among):
    """A table's rows without what tells one run from another."""
    columns = [name for name in table.schema.names if name not in OF_THE_RUN]
    return sorted(map(repr, warehouse.read(table, columns, **among).to_pylist()))


def files_holding(folder, *needles):
    """The files below `folder` with any of the texts in their name, bytes or decoded rows."""
    found = []
    for path in (path for path in folder.rglob("*") if path.is_file()):
        raw = path.read_bytes()
        text = f"{path.relative_to(folder)} {raw.decode(errors='replace')}"
        if raw.startswith(b"PAR1") and raw.endswith(b"PAR1"):
            text += str(pq.ParquetFile(path).read().to_pydict())
        if any(needle.lower() in text.lower() for needle in needles):
            found.append(path.relative_to(folder))
    return found
