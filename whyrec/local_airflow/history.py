"""Carries Airflow's history from SQLite, where whyrec 0.2 kept it, into PostgreSQL."""

import logging
import shutil
import sqlite3
from collections.abc import Callable
from contextlib import closing
from pathlib import Path
from tempfile import TemporaryDirectory

from psycopg import Connection, Error
from psycopg.sql import SQL, Identifier

from whyrec.errors import WhyrecError

log = logging.getLogger(__name__)

ANY_USE = "SELECT 1 FROM job UNION ALL SELECT 1 FROM dag_run LIMIT 1"
TABLES = "SELECT tablename FROM pg_tables WHERE schemaname = 'public'"
COUNTERS = """
SELECT table_name, column_name, pg_get_serial_sequence(quote_ident(table_name), column_name)
FROM information_schema.columns
WHERE table_schema = 'public' AND (column_default LIKE 'nextval%' OR is_identity = 'YES')
"""


def carry_over(old: Path, database: Connection, migrate: Callable[[str], None]) -> None:
    """Only into a database that Airflow has never run on. `old` stays as it is."""
    if not old.exists() or database.execute(ANY_USE).fetchone():
        return
    log.info("Carrying over the history in %s", old)
    try:
        with TemporaryDirectory() as scratch:
            for file in old.parent.glob(f"{old.name}*"):  # with its write-ahead log
                shutil.copyfile(file, Path(scratch, file.name))
            migrate(f"sqlite:///{scratch}/{old.name}")
            _replace_rows(Path(scratch, old.name), database)
    except (WhyrecError, Error, sqlite3.Error) as error:
        advice = f"To start without it, move {old} away."
        raise WhyrecError(f"The history was not carried over: {error}\n{advice}") from None


def _replace_rows(file: Path, database: Connection) -> None:
    database.execute("SET LOCAL session_replication_role = replica")  # tables come in any order
    with closing(sqlite3.connect(file)) as source:
        old = source.execute("SELECT name FROM sqlite_master WHERE type = 'table'").fetchall()
        for (table,) in set(old).intersection(database.execute(TABLES)):
            _copy_table(table, source, database)
    for table, column, counter in database.execute(COUNTERS).fetchall():
        catch_up = SQL("SELECT setval(%s, greatest(max({}), 1)) FROM {}")
        database.execute(catch_up.format(Identifier(column), Identifier(table)), [counter])


def _copy_table(table: str, source: sqlite3.Connection, database: Connection) -> None:
    """PostgreSQL reads SQLite's text for times, ids and JSON as it is, and 0 or 1 as a boolean."""
    name = Identifier(table)
    rows = source.execute(f"SELECT * FROM {name.as_string()}")
    columns = SQL(", ").join(Identifier(column) for column, *_ in rows.description)
    database.execute(SQL("DELETE FROM {}").format(name))
    with database.cursor().copy(SQL("COPY {} ({}) FROM STDIN").format(name, columns)) as target:
        for row in rows:
            target.write_row(row)
