"""What all SQL targets share. One transaction replaces the rows and keeps the tables.

So views, grants and users' indexes survive, and readers see the old rows until the commit.
"""

import zlib
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from typing import Any

import pyarrow as pa
import sqlalchemy as sql
from sqlalchemy.dialects.postgresql import JSONB
from sqlalchemy.schema import CreateColumn
from sqlalchemy.types import TypeEngine

from whyrec.errors import TemporaryError, WhyrecError
from whyrec.jobs.export.cells import flat_rows
from whyrec.jobs.export.sources import Source
from whyrec.tables import Table

type Rows = Iterable[tuple[Any, ...]]

_MARK, _LONGEST_NAME = "whyrec:", 63
_TYPES: dict[Callable[[pa.DataType], bool], TypeEngine[Any]] = {
    pa.types.is_nested: sql.Text().with_variant(JSONB(), "postgresql"),
    pa.types.is_boolean: sql.Boolean(),
    pa.types.is_integer: sql.BigInteger(),
    pa.types.is_floating: sql.Double(),
    pa.types.is_date: sql.Date(),
    pa.types.is_timestamp: sql.DateTime(timezone=True),
}


class Database(ABC):
    def __init__(self, name: str, dataset: str, schema: str | None = None) -> None:
        """`name` is shown and stored, so it holds no password."""
        self.name, self._schema, self._mark = name, schema, _mark(dataset)

    @contextmanager
    def replacing(self, tables: Sequence[Table]) -> Iterator[Callable[[Source], int]]:
        """Gives a function that writes a table. It commits once the block has ended well."""
        with self._transaction() as connection:
            copies = {table: self._declared(table) for table in tables}
            for copy in copies.values():
                self._prepare(connection, copy)
            yield lambda source: self._refill(connection, copies[source.table], source)

    @abstractmethod
    def _transaction(self) -> AbstractContextManager[sql.Connection]:
        """One export at a time gets it. The driver's errors become `_failure`s."""

    @abstractmethod
    def _insert(self, connection: sql.Connection, copy: sql.Table, rows: Rows) -> None: ...

    def _failure(self, error: BaseException, may_pass: bool) -> Exception:
        cause = str(error).partition("\n")[0]  # further lines may quote a row
        kind = TemporaryError if may_pass else WhyrecError
        return kind(f"Cannot export to {self.name}: {cause}")

    def _declared(self, table: Table) -> sql.Table:
        # With `model` last, the index serves a look-up by user, whether or not it names a model.
        key = sorted(table.key, key=lambda name: name in table.partition)
        return sql.Table(
            table.name,
            sql.MetaData(self._schema),
            *(sql.Column(each.name, _sql_type(each.type)) for each in table.columns),
            sql.PrimaryKeyConstraint(*key),
            # SQLite has no comments, and a list of our tables would outlive one that is dropped.
            sql.CheckConstraint("1 = 1", name=self._mark),
        )

    def _prepare(self, connection: sql.Connection, copy: sql.Table) -> None:
        if sql.inspect(connection).has_table(copy.name, copy.schema):
            self._require_replaceable(connection, copy)
            _add_new_columns(connection, copy)
        else:
            copy.create(connection)

    def _require_replaceable(self, connection: sql.Connection, copy: sql.Table) -> None:
        marks = _marks(connection, copy)
        if not marks:
            raise WhyrecError(
                f"whyrec did not write the table {copy.name} in {self.name}, and will not "
                "replace it. Rename it, or export to another database or schema."
            )
        if self._mark not in marks:
            raise WhyrecError(
                f"{self.name} holds the export of dataset {marks[0].removeprefix(_MARK)}. Give "
                "each its own, as in postgresql://…?schema={dataset} or sqlite:///{dataset}.db."
            )

    def _refill(self, connection: sql.Connection, copy: sql.Table, source: Source) -> int:
        connection.execute(copy.delete())  # TRUNCATE would block readers, or show them no rows
        count = 0
        for batch in filter(len, source.batches()):
            self._insert(connection, copy, flat_rows(batch))
            count += len(batch)
        return count


def _mark(dataset: str) -> str:
    """The name of a constraint that checks nothing, and says whose table it is."""
    if len(mark := _MARK + dataset) <= _LONGEST_NAME:
        return mark
    return f"{mark[: _LONGEST_NAME - 9]}~{zlib.crc32(mark.encode()):08x}"


def _marks(connection: sql.Connection, copy: sql.Table) -> list[str]:
    try:
        checks = sql.inspect(connection).get_check_constraints(copy.name, copy.schema)
    except sql.exc.NoSuchTableError:  # SQLite has it under a name in another case
        return []
    return [name for each in checks if (name := each["name"] or "").startswith(_MARK)]


def _add_new_columns(connection: sql.Connection, copy: sql.Table) -> None:
    held = {each["name"] for each in sql.inspect(connection).get_columns(copy.name, copy.schema)}
    for column in copy.columns:
        if column.name not in held:
            definition = CreateColumn(column).compile(connection)
            statement = f"ALTER TABLE {quoted(connection, copy)} ADD COLUMN {definition}"
            connection.exec_driver_sql(statement)


def quoted(connection: sql.Connection, copy: sql.Table) -> str:
    return connection.dialect.identifier_preparer.format_table(copy)


def _sql_type(kind: pa.DataType) -> TypeEngine[Any]:
    return next((sql_type for fits, sql_type in _TYPES.items() if fits(kind)), sql.Text())
