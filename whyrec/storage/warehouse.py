"""A dataset's Delta tables through delta-rs: everything that needs no JVM."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass, field
from functools import partial
from typing import Self
from urllib.parse import unquote

import pyarrow as pa
from deltalake import DeltaTable, Field, QueryBuilder, Schema, WriterProperties, write_deltalake

from whyrec.errors import WhyrecError
from whyrec.settings import Settings
from whyrec.storage.locks import lock
from whyrec.storage.s3 import S3, require_bucket
from whyrec.tables import REVIEWS, TABLES, Table, conformed

# Statistics would copy review texts into the log.
PROPERTIES = {"delta.dataSkippingNumIndexedCols": "0"}
# Spark's tasks share a file by its row groups.
WRITER = WriterProperties(compression="SNAPPY", max_row_group_size=16_384)
UPKEEP = ("OPTIMIZE", "SET TBLPROPERTIES", "VACUUM START", "VACUUM END")
QUERY = re.compile(r"(?:[\s(]|--.*|/\*(?s:.*?)\*/)*+(?:select|with|show|describe)\b", re.IGNORECASE)


@dataclass(frozen=True)
class Warehouse:
    root: str
    s3: S3 | None = None
    locks: Callable[[str], AbstractContextManager[object]] = field(
        default=nullcontext, compare=False, repr=False
    )

    @classmethod
    def of(cls, settings: Settings) -> Self:
        root = f"{settings.locate(settings.warehouse).rstrip('/')}/{settings.dataset}"
        return cls(root, S3.of(settings), partial(lock, settings))

    @property
    def storage_options(self) -> dict[str, str] | None:
        """For delta-rs. They hold this process's keys, so never log or store them."""
        if not self.s3:
            return None
        require_bucket(self.s3, self.root)
        return self.s3.delta_options()

    def writing(self, table: Table) -> AbstractContextManager[object]:
        """Hold this for a commit: in S3, Spark's would overwrite another of the same version."""
        return self.locks(f"write-{table.name}")

    def location(self, table: Table) -> str:
        return f"{self.root}/{table.name}"

    def exists(self, table: Table) -> bool:
        return DeltaTable.is_deltatable(self.location(table), self.storage_options)

    def open(self, table: Table, version: int | None = None) -> DeltaTable:
        """`table`, which must exist, as it is now or as it was at `version`."""
        return DeltaTable(self.location(table), version, self.storage_options)

    def create(self, table: Table) -> str:
        """Create `table`, empty, unless it exists. Returns its location."""
        if not self.exists(table):
            DeltaTable.create(
                self.location(table),
                table.schema,
                mode="ignore",
                partition_by=list(table.partition),
                description=table.comment,
                configuration=PROPERTIES,
                storage_options=self.storage_options,
            )
        return self.location(table)

    def is_plain(self, table: Table, version: int | None = None) -> bool:
        """Whether nobody has added columns, partitions, or features such as deletion vectors."""
        if not self.exists(table):
            return True
        stored = self.open(table, version)
        names = {each.name for each in stored.schema().fields}
        return (
            stored.protocol().min_writer_version <= 2
            and names <= {*table.schema.names}
            and stored.metadata().partition_columns == list(table.partition)
        )

    def files(self, table: Table, version: int | None = None, **partition: str) -> list[str]:
        """The locations of the Parquet files of a table, or of one of its partitions."""
        added = pa.table(self.open(table, version).get_add_actions(flatten=True))
        return [
            f"{self.location(table)}/{unquote(row['path'])}"
            for row in added.to_pylist()
            if all(row[f"partition.{name}"] == value for name, value in partition.items())
        ]

    @contextmanager
    def up_to_date(self, table: Table) -> Iterator[DeltaTable]:
        """The table with today's columns, for one commit."""
        with self.writing(table):
            self.create(table)
            self.migrate(table)
            yield self.open(table)

    def migrate(self, table: Table) -> None:
        """Give an earlier release's table today's columns and fields. Hold `writing` for this."""
        stored = self.open(table)
        held = {each.name: each for each in stored.schema().fields}
        for column, wanted in zip(
            table.columns, Schema.from_arrow(table.schema).fields, strict=True
        ):
            if column.name not in held:
                stored.alter.add_columns(wanted)
                continue
            if wanted.type != held[column.name].type:  # delta-rs merges the two types' fields
                stored.alter.add_columns(
                    Field(wanted.name, wanted.type, nullable=held[column.name].nullable)
                )
            if column.nullable and not held[column.name].nullable:
                stored.alter.drop_column_not_null(column.name)

    def require_reviews(self) -> None:
        if not self.version(REVIEWS):
            raise WhyrecError(f"There are no reviews in {self.root}. Run `whyrec ingest` first.")

    def version(self, table: Table) -> int:
        """The latest commit; 0, as when just created, for a table that does not exist."""
        return self.open(table).version() if self.exists(table) else 0

    def is_unchanged(self, table: Table, since: int) -> bool:
        """Whether the log shows that only upkeep, which leaves the rows as they are, came since."""
        later = self.version(table) - since
        commits = list(self.open(table).history(later)) if later > 0 else []
        return len(commits) == later and all(each.get("operation") in UPKEEP for each in commits)

    def read(
        self,
        table: Table,
        columns: Sequence[str] = (),
        *,
        version: int | None = None,
        view: str | None = None,
        **among: Sequence[str],
    ) -> pa.Table:
        """The rows whose columns are `among` the given values, in the declared types.

        `view` is a subquery of the table, to be read in its place.
        """
        schema = pa.schema(map(table.schema.field, columns or table.schema.names))
        if not self.exists(table) or not all(among.values()):
            return schema.empty_table()
        stored = self.open(table, version)
        held = {each.name for each in stored.schema().fields}
        selected = ", ".join(f'"{name}"' for name in schema.names if name in held)
        query = f"SELECT {selected} FROM {view or table.name} WHERE {_condition(among)}"
        rows = QueryBuilder().register(table.name, stored).execute(query)
        # Batch by batch, since the cast makes a copy.
        parts = [
            conformed(pa.table(each), schema) for each in pa.RecordBatchReader.from_stream(rows)
        ]
        return pa.concat_tables(parts) if parts else schema.empty_table()

    def append(self, table: Table, rows: pa.Table) -> None:
        with self.up_to_date(table) as stored:
            write_deltalake(stored, _bare(rows), mode="append", writer_properties=WRITER)

    def overwrite(self, table: Table, rows: pa.Table, **scope: str) -> None:
        """Replace the table, or only its rows with the values in `scope`, in one commit."""
        replaced = _condition({name: [value] for name, value in scope.items()}) if scope else None
        with self.up_to_date(table) as stored:
            write_deltalake(
                stored, _bare(rows), mode="overwrite", predicate=replaced, writer_properties=WRITER
            )

    def stream(self, sql: str, versions: Mapping[Table, int]) -> pa.RecordBatchReader:
        """The batches of one of our own queries, over these versions of its tables."""
        builder = QueryBuilder()
        for table, version in versions.items():
            builder.register(table.name, self.open(table, version))
        return pa.RecordBatchReader.from_stream(builder.execute(sql))

    def query(self, sql: str) -> pa.Table:
        """Run a read-only query over the dataset's tables, by name."""
        if not QUERY.match(sql):
            raise WhyrecError(f"Only a query may be run, such as SELECT, not {sql[:40]!r}.")
        builder = QueryBuilder()
        for table in filter(self.exists, TABLES.values()):
            builder.register(table.name, self.open(table))
        try:
            return pa.table(builder.execute(sql).read_all())
        except Exception as error:  # delta-rs has no class for an error during execution
            raise WhyrecError(str(error)) from None


def _bare(rows: pa.Table) -> pa.Table:
    """Without column comments: delta-rs refuses any that differ from those of an older table."""
    return rows.cast(pa.schema(each.remove_metadata() for each in rows.schema))


def _condition(among: Mapping[str, Sequence[str]]) -> str:
    def quoted(values: Sequence[str]) -> str:
        return ", ".join("'{}'".format(value.replace("'", "''")) for value in values)

    return " AND ".join(f'"{name}" IN ({quoted(among[name])})' for name in among) or "true"
