"""A Delta table as its Parquet files, on any storage.

Delta's own commands would not do for erasure. DELETE and MERGE copy the values that they match
into the log, and VACUUM passes over hidden and half-written files.
"""

import json
import re
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import PurePosixPath
from urllib.parse import unquote
from uuid import uuid4

import pyarrow as pa
import pyarrow.parquet as pq
from deltalake.fs import DeltaStorageHandler
from deltalake.transaction import AddAction, RemoveAction
from pyarrow import fs

from whyrec.errors import WhyrecError
from whyrec.storage.warehouse import Warehouse
from whyrec.tables import Table, conformed

ROWS_A_BATCH = 1 << 16
_CHECKSUM = re.compile(r"(^|/)\.([^/]+)\.crc$")  # Hadoop hides one beside each local file
_DATA = re.compile(r"\.parquet[^/]*$|(^|/)_temporary/")
_FOREIGN = re.compile(r"(?!_temporary/)[_.][^/]*/")

Change = Callable[[pa.Table], pa.Table]


@dataclass(frozen=True)
class DataFile:
    path: str
    size: int
    partition: dict[str, str]
    made_at: datetime


class TableFiles:
    def __init__(self, warehouse: Warehouse, table: Table) -> None:
        self.warehouse, self.table = warehouse, table
        self.storage = _storage(warehouse, table)
        if warehouse.open(table).protocol().min_reader_version > 1:
            raise WhyrecError(
                f"{table.name} has Delta features, such as deletion vectors, with which its files "
                "no longer are its rows. Drop them with ALTER TABLE … DROP FEATURE."
            )

    def live(self, version: int | None = None) -> list[DataFile]:
        """The files that make up the table now, or at `version`."""
        added = pa.table(self.warehouse.open(self.table, version).get_add_actions(flatten=True))
        return [
            DataFile(
                unquote(row["path"]),
                row["size_bytes"],
                {name: row[f"partition.{name}"] for name in self.table.partition},
                datetime.fromtimestamp(row["modification_time"] / 1000, UTC),
            )
            for row in added.to_pylist()
        ]

    def versions_since(self, moment: datetime) -> Iterator[int]:
        """Each version that was the latest at some time after `moment`."""
        for commit in self.warehouse.open(self.table).history():
            yield commit["version"]
            if commit["timestamp"] <= moment.timestamp() * 1000:
                return

    def every_row(self, columns: Sequence[str]) -> Iterator[pa.Table]:
        """The rows of all files: live, replaced, or left by a write that never committed."""
        for file in self._stored():
            if ".parquet" in file.base_name:
                with suppress(pa.ArrowInvalid):  # a checksum, or half a file: `sweep` takes both
                    yield from self._read(file.path, columns)

    def rewrite(self, change: Change) -> int:
        """Replace the files that `change` alters, in one commit. Returns the rows that went."""
        actions: list[AddAction | RemoveAction] = []
        deleted, now = 0, _milliseconds(datetime.now(UTC))
        for file in self.live():
            if any(not change(rows).equals(rows) for rows in self._rows(file)):
                added, lost = self._copy(file, change)
                removed = RemoveAction(file.path, True, now, file.size, dict(file.partition))
                actions += [removed, added]
                deleted += lost
        if actions:
            self.commit(actions)
        return deleted

    def drop(self, partitions: Collection[str]) -> None:
        now = _milliseconds(datetime.now(UTC))
        files = [file for file in self.live() if set(file.partition.values()) & set(partitions)]
        if files:
            self.commit([RemoveAction(f.path, True, now, f.size, dict(f.partition)) for f in files])

    def commit(self, actions: Sequence[AddAction | RemoveAction]) -> None:
        delta, partition = self.warehouse.open(self.table), list(self.table.partition)
        delta.create_write_transaction(list(actions), "append", delta.schema(), partition)

    def sweep(self, spared: Collection[str] = (), before: datetime | None = None) -> list[int]:
        """Delete the data files that are neither live, `spared` nor later. Returns their sizes.

        Given `before`, it is tidying and not erasing, and leaves other tools' hidden folders alone.
        """
        kept = {*spared, *(file.path for file in self.live())}
        gone = [
            file
            for file in self._stored()
            if _DATA.search(file.path)
            and _CHECKSUM.sub(r"\1\2", file.path) not in kept
            and not (before and (file.mtime > before or _FOREIGN.match(file.path)))
        ]
        for file in gone:
            self.storage.delete_file(file.path)
        return [file.size for file in gone]

    def _stored(self) -> list[fs.FileInfo]:
        found = self.storage.get_file_info(fs.FileSelector("", recursive=True))
        return [each for each in found if each.is_file and not each.path.startswith("_delta_log/")]

    def _read(self, path: str, columns: Sequence[str]) -> Iterator[pa.Table]:
        schema = pa.schema(map(self.table.schema.field, columns))
        with self.storage.open_input_file(path) as source:
            for batch in pq.ParquetFile(source).iter_batches(ROWS_A_BATCH, columns=columns):
                yield conformed(pa.table(batch), schema)

    def _rows(self, file: DataFile) -> Iterator[pa.Table]:
        """With the partition's columns, which the file does not hold."""
        for rows in self._read(file.path, self._schema().names):
            for name, value in file.partition.items():
                rows = rows.append_column(name, pa.repeat(value, len(rows)))
            yield rows

    def _copy(self, file: DataFile, change: Change) -> tuple[AddAction, int]:
        """The copy keeps the file's age, by which `tidy` goes."""
        path = str(PurePosixPath(file.path).with_name(f"part-{uuid4()}.snappy.parquet"))
        schema, read, written = self._schema(), 0, 0
        with self.storage.open_output_stream(path) as sink, pq.ParquetWriter(sink, schema) as out:
            for rows in self._rows(file):
                kept = change(rows).select(schema.names).cast(schema)
                out.write_table(kept)
                read, written = read + len(rows), written + len(kept)
        size, stats = self.storage.get_file_info(path).size, json.dumps({"numRecords": written})
        added = AddAction(path, size, file.partition, _milliseconds(file.made_at), True, stats)
        return added, read - written

    def _schema(self) -> pa.Schema:
        return pa.schema(f for f in self.table.schema if f.name not in self.table.partition)


def _storage(warehouse: Warehouse, table: Table) -> fs.FileSystem:
    """A folder is read directly, since delta-rs hides its own half-written files there."""
    location = warehouse.location(table)
    if "://" not in location:
        return fs.SubTreeFileSystem(location, fs.LocalFileSystem())
    if location.startswith("file://"):
        return fs.SubTreeFileSystem(fs.FileSystem.from_uri(location)[1], fs.LocalFileSystem())
    return fs.PyFileSystem(DeltaStorageHandler(location, warehouse.storage_options))


def _milliseconds(moment: datetime) -> int:
    return round(moment.timestamp() * 1000)
