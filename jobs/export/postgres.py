"""A PostgreSQL database as a target, through psycopg."""

import re
from collections.abc import Iterator
from contextlib import closing, contextmanager
from typing import Any

import sqlalchemy as sql
from sqlalchemy.schema import CreateSchema

from whyrec.errors import WhyrecError
from whyrec.jobs.export.database import Database, Rows, quoted

_SHOWN_OPTIONS = ("host", "port", "dbname", "user", "service", "options", "schema")
# A failed connection has no SQLSTATE, so only its words tell a refusal from a server that is down.
_REFUSED = re.compile(r"authentication failed|no password|pg_hba|does not exist|denied for|invalid")
_CASCADES = sql.text(
    "SELECT CAST(conrelid AS regclass) FROM pg_constraint "
    "WHERE confrelid = to_regclass(:name) AND confdeltype IN ('c', 'n', 'd')"
)


class Postgres(Database):
    def __init__(self, url: sql.URL, dataset: str) -> None:
        super().__init__(_shown(url), dataset, url.normalized_query.get("schema", [None])[-1])
        options = {"connect_timeout": "10", **url.difference_update_query(["schema"]).query}
        self._url = url.set(drivername="postgresql+psycopg", query=options)

    @contextmanager
    def _transaction(self) -> Iterator[sql.Connection]:
        engine = self._engine()
        driver = engine.dialect.loaded_dbapi
        try:
            with engine.begin() as connection:
                connection.exec_driver_sql("SELECT pg_advisory_xact_lock(hashtext('whyrec'))")
                # While ALTER TABLE waits for one slow reader, all later ones wait behind it.
                connection.exec_driver_sql("SET LOCAL lock_timeout = '60s'")
                if self._schema and not sql.inspect(connection).has_schema(self._schema):
                    connection.execute(CreateSchema(self._schema))
                yield connection
        except (sql.exc.DBAPIError, driver.Error) as error:  # COPY's come unwrapped
            cause = getattr(error, "orig", error)
            is_down = isinstance(cause, driver.OperationalError) and not _REFUSED.search(str(cause))
            raise self._failure(cause, may_pass=is_down) from None

    def _engine(self) -> sql.Engine:
        try:
            return sql.create_engine(self._url, poolclass=sql.NullPool)
        except ImportError:
            raise WhyrecError(
                "Exporting to PostgreSQL needs its driver: pip install 'psycopg[binary]'."
            ) from None
        except sql.exc.ArgumentError as error:
            raise self._failure(error, may_pass=False) from None

    def _require_replaceable(self, connection: sql.Connection, copy: sql.Table) -> None:
        super()._require_replaceable(connection, copy)
        if dependant := connection.scalar(_CASCADES, {"name": quoted(connection, copy)}):
            raise WhyrecError(
                f"Replacing the rows of {copy.name} in {self.name} would delete or change those "
                f"of {dependant}. Make its foreign key NO ACTION DEFERRABLE INITIALLY DEFERRED."
            )

    def _insert(self, connection: sql.Connection, copy: sql.Table, rows: Rows) -> None:
        names = ", ".join(f'"{column.name}"' for column in copy.columns)
        statement = f"COPY {quoted(connection, copy)} ({names}) FROM STDIN"
        cursor: Any = connection.connection.cursor()
        with closing(cursor), cursor.copy(statement) as stream:
            for row in rows:
                stream.write_row(row)


def _shown(url: sql.URL) -> str:
    """Without the password, and without the options, which may hold one, but for the address."""
    address = {key: url.query[key] for key in _SHOWN_OPTIONS if key in url.query}
    return str(
        sql.URL.create("postgresql", url.username, None, url.host, url.port, url.database, address)
    )
