"""A SQLite file as a target."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import sqlalchemy as sql

from whyrec.jobs.export.database import Database, Rows

_MAY_PASS = ("SQLITE_BUSY", "SQLITE_FULL", "SQLITE_IOERR")


class Sqlite(Database):
    def __init__(self, path: Path, dataset: str) -> None:
        super().__init__(f"sqlite:///{path}", dataset)
        self._path = path

    @contextmanager
    def _transaction(self) -> Iterator[sql.Connection]:
        url = sql.URL.create("sqlite", database=str(self._path))
        engine = sql.create_engine(url, poolclass=sql.NullPool, connect_args={"timeout": 60})
        try:
            self._path.parent.mkdir(parents=True, exist_ok=True)
            with engine.begin() as connection:
                # Or an erased user's words would stay in the file's free pages.
                connection.exec_driver_sql("PRAGMA secure_delete = ON")
                # The driver would begin only at the first DELETE, after the tables are made.
                connection.exec_driver_sql("BEGIN IMMEDIATE")
                yield connection
        except sql.exc.DBAPIError as error:
            code = getattr(error.orig, "sqlite_errorname", "")
            raise self._failure(error.orig or error, code.startswith(_MAY_PASS)) from None
        except (PermissionError, FileExistsError, NotADirectoryError) as error:
            raise self._failure(error, may_pass=False) from None

    def _insert(self, connection: sql.Connection, copy: sql.Table, rows: Rows) -> None:
        names = copy.columns.keys()
        connection.execute(copy.insert(), [dict(zip(names, row, strict=True)) for row in rows])
