"""On a few tables of its own. test_launcher.py starts from a whole database of 0.2.0."""

import sqlite3
from contextlib import closing
from datetime import UTC, datetime
from uuid import uuid4

import pytest

from whyrec.errors import WhyrecError
from whyrec.local_airflow.history import carry_over

SCHEMA = """
CREATE TABLE job (id serial PRIMARY KEY);
CREATE TABLE dag_run (
    id serial PRIMARY KEY, job int REFERENCES job,
    version uuid, day timestamptz, conf jsonb, is_new boolean, packed bytea, note text
);
"""
VERSION, NOTE = uuid4(), "tab\t, back\\slash, été\n"
AS_SQLITE_HAS_IT = (41, 5, VERSION.hex, "2024-06-01 23:30:00.000000", '{"k": [1]}', 1, b"\0", NOTE)
RUN = (41, 5, VERSION, datetime(2024, 6, 1, 23, 30, tzinfo=UTC), {"k": [1]}, True, b"\0", NOTE)


def migrate(url):
    with closing(sqlite3.connect(url.removeprefix("sqlite:///"))) as copy:
        copy.execute("ALTER TABLE dag_run RENAME old_note TO note")


@pytest.fixture
def source(tmp_path):
    """Still open, as if killed: its rows are in its write-ahead log."""
    with closing(sqlite3.connect(tmp_path / "airflow.db", autocommit=True)) as source:
        source.execute("PRAGMA journal_mode = WAL")
        source.executescript(SCHEMA.replace("note", "old_note").replace("uuid", "text"))
        source.execute("INSERT INTO job VALUES (5)")
        source.execute("INSERT INTO dag_run VALUES (?, ?, ?, ?, ?, ?, ?, ?)", AS_SQLITE_HAS_IT)
        yield source


@pytest.fixture
def runs_after_a_start(postgres, tmp_path):
    with postgres.connect() as database:
        database.execute(SCHEMA)

    def start():
        with postgres.connect() as database:
            carry_over(tmp_path / "airflow.db", database, migrate)
            database.execute("INSERT INTO dag_run DEFAULT VALUES")
            return database.execute("SELECT * FROM dag_run ORDER BY id").fetchall()

    return start


def test_rows_are_carried_over_once_and_new_ones_follow(source, runs_after_a_start):
    assert runs_after_a_start()[0] == RUN
    assert [run[0] for run in runs_after_a_start()] == [41, 42, 43]
    assert source.execute("SELECT old_note FROM dag_run").fetchall() == [(NOTE,)]


def test_a_failure_is_explained_and_the_next_start_tries_again(source, runs_after_a_start):
    source.execute("UPDATE dag_run SET is_new = 'perhaps'")
    with pytest.raises(WhyrecError, match=r"(?s)perhaps.*move .*airflow\.db away"):
        runs_after_a_start()

    source.execute("UPDATE dag_run SET is_new = 1")
    assert runs_after_a_start()[0] == RUN
