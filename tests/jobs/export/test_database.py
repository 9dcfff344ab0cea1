import json
import sys
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path
from tempfile import TemporaryDirectory
from uuid import uuid4

import pytest
import sqlalchemy as sql

from whyrec import tables
from whyrec.errors import TemporaryError, WhyrecError
from whyrec.jobs.export.ledger import exports
from whyrec.jobs.export.sources import served_tables
from whyrec.jobs.export.stage import export
from whyrec.jobs.export.targets import targets_of
from whyrec.local_airflow.postgres import Postgres
from whyrec.local_airflow.supervisor import Supervisor

USERS = "SELECT user_id FROM recommendations ORDER BY 1"


def run(url, *statements):
    """The rows of the last."""
    url = url.replace("postgresql:", "postgresql+psycopg:")
    engine = sql.create_engine(url, poolclass=sql.NullPool, isolation_level="AUTOCOMMIT")
    with engine.connect() as connection:
        *_, last = map(connection.exec_driver_sql, statements)
        return list(map(tuple, last)) if last.returns_rows else None


def as_json(cell):
    return json.loads(cell) if isinstance(cell, str) else cell


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    folder = tmp_path_factory.mktemp("postgres")
    supervisor = Supervisor(folder, folder / "processes.json")
    with TemporaryDirectory(dir="/tmp") as sockets, supervisor.in_charge():
        postgres = Postgres(folder / "data", Path(sockets))
        postgres.start(supervisor)
        yield postgres


@pytest.fixture
def postgres(server):
    run(server.url, f"CREATE DATABASE {(name := f'd{uuid4().hex}')}")
    return server.url.replace("/postgres?", f"/{name}?")


@pytest.fixture
def sqlite(tmp_path):
    return f"sqlite:///{tmp_path}/served.db"


@pytest.fixture(params=["sqlite", "postgres"])
def url(request):
    return request.getfixturevalue(request.param)


def test_values_arrive_with_nested_ones_as_json(hotels, with_changes, url):
    assert [row["rows"] for row in export(hotels.settings, url)] == [2, 2, 1]

    rex, unnamed = run(url, "SELECT name, attributes FROM items ORDER BY item_id")
    assert (rex[0], as_json(rex[1]), unnamed) == ("Rex", {"wifi": "yes"}, (None, None))
    query = "SELECT score, is_generated, CAST(as_of AS TEXT), evidence -> 0 ->> 'sentence'"
    assert run(url, f"{query} FROM recommendations WHERE user_id = 'ann'") == [
        (-0.5, False, "2024-03-01", 'A "fine"\npool é')
    ]
    ((_, periods, _),) = run(url, "SELECT * FROM item_changes")
    assert as_json(periods) == [{"since": "2024-03-01", "share": None}]


def test_nul_is_replaced_and_its_escape_is_not(hotels, url):
    hotels.store(tables.ITEMS, {"item_id": "i", "name": "a\0", "categories": ["\\\0", r"\u0000"]})
    export(hotels.settings, url)

    ((name, categories),) = run(url, "SELECT name, categories FROM items")
    assert (name, as_json(categories)) == ("a\ufffd", ["\\\ufffd", r"\u0000"])


def test_a_view_survives_new_rows_and_a_new_column(hotels, url, monkeypatch):
    export(hotels.settings, url)
    run(url, f"CREATE VIEW users AS {USERS}")
    hotels.recommend_to("cy")
    added = tables.Column("order", tables.INT, "", nullable=True)
    wider = replace(tables.ITEMS, columns=(*tables.ITEMS.columns, added))
    monkeypatch.setitem(tables.TABLES, "items", wider)
    export(hotels.settings, url)

    assert run(url, "SELECT * FROM users") == [("cy",)]
    assert run(url, 'SELECT items."order" FROM items') == [(None,), (None,)]


def test_readers_see_the_old_rows_until_all_tables_are_written(hotels, url):
    export(hotels.settings, url)
    hotels.recommend_to("cy")
    (target,), sources = targets_of(hotels.settings, url, None), served_tables(hotels.warehouse)
    with target.replacing([source.table for source in sources]) as write:
        assert list(map(write, sources)) == [2, 1]
        assert run(url, USERS) == [("ann",), ("bob",)]

    assert run(url, USERS) == [("cy",)]


def test_a_failure_in_the_last_table_leaves_all_as_they_were(hotels, url):
    export(hotels.settings, url)
    hotels.store(tables.ITEMS, {"item_id": "new"})
    hotels.recommend_to("twice", "twice")
    with pytest.raises(WhyrecError, match=r"(?i)unique"):
        export(hotels.settings, url)

    assert run(url, "SELECT item_id FROM items ORDER BY 1") == [("i1",), ("i2",)]
    assert run(url, USERS) == [("ann",), ("bob",)]


@pytest.mark.parametrize("made", ["TABLE recommendations", "VIEW Recommendations"])
def test_a_users_table_is_never_replaced(hotels, url, made):
    run(url, f"CREATE {made} AS SELECT 'mine' AS user_id")
    with pytest.raises(WhyrecError, match="did not write the table recommendations"):
        export(hotels.settings, url)

    assert run(url, USERS) == [("mine",)]
    assert exports(hotels.warehouse) == []
    run(url, "CREATE TABLE items (was_left_free INT)")


def test_another_datasets_tables_are_never_replaced(hotels, books, url):
    export(hotels.settings, url)
    with pytest.raises(WhyrecError, match="export of dataset hotels"):
        export(books.settings, url)


def test_datasets_share_a_database_by_schema(hotels, books, postgres):
    books.recommend_to("cy")
    for dataset in (hotels, books, books):
        export(dataset.settings, postgres + "&schema={dataset}")

    assert run(postgres, "SET search_path = books", USERS) == [("cy",)]
    assert run(postgres, "SET search_path = hotels", USERS) == [("ann",), ("bob",)]


def test_postgres_has_types_and_keys_and_keeps_grants(hotels, with_changes, postgres):
    export(hotels.settings, postgres)
    run(postgres, "CREATE ROLE app", "GRANT SELECT ON item_changes TO app")
    export(hotels.settings, postgres)

    query = "SELECT CAST(pg_typeof(periods) AS TEXT), seen_at FROM item_changes"
    assert run(postgres, "SET ROLE app", query) == [("jsonb", datetime(2024, 3, 1, tzinfo=UTC))]
    ((index,),) = run(
        postgres, "SELECT indexdef FROM pg_indexes WHERE tablename = 'recommendations'"
    )
    assert index.endswith("(user_id, rank, model)")


def test_no_cascade_reaches_a_users_rows(hotels, postgres):
    export(hotels.settings, postgres)
    table = "CREATE TABLE bookings (item_id TEXT REFERENCES items {})"
    booking = "INSERT INTO bookings VALUES ('i1')"
    run(postgres, table.format("ON DELETE CASCADE"), booking)
    with pytest.raises(WhyrecError, match="those of bookings"):
        export(hotels.settings, postgres)
    assert run(postgres, "SELECT * FROM bookings") == [("i1",)]

    run(postgres, "DROP TABLE bookings", table.format("DEFERRABLE INITIALLY DEFERRED"), booking)
    export(hotels.settings, postgres)
    assert run(postgres, "SELECT * FROM bookings") == [("i1",)]


def test_a_password_is_neither_returned_nor_stored(hotels, postgres):
    result = export(hotels.settings, postgres.replace("@", ":hunter2@") + "&password=hunter2")

    assert exports(hotels.warehouse) == [result[0]["target"]]
    assert "hunter2" not in str(result) + str(hotels.warehouse.read(tables.STAGE_STATE).to_pylist())


def test_a_server_that_is_down_may_pass_and_a_missing_database_will_not(hotels, server, tmp_path):
    with pytest.raises(TemporaryError, match="Cannot export to postgresql://me@/db") as down:
        export(hotels.settings, f"postgresql://me:hunter2@/db?host={tmp_path}")
    assert "hunter2" not in str(down.value)

    with pytest.raises(WhyrecError, match='database "typo" does not exist'):
        export(hotels.settings, server.url.replace("/postgres?", "/typo?"))


def test_a_missing_driver_is_named(hotels, tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "psycopg", None)
    with pytest.raises(WhyrecError, match="pip install 'psycopg"):
        export(hotels.settings, f"postgresql:///db?host={tmp_path}")


def test_sqlite_keeps_nothing_of_replaced_rows(hotels, sqlite, tmp_path):
    hotels.recommend_to(*(f"erased-{number}" for number in range(500)))
    export(hotels.settings, sqlite)
    hotels.recommend_to("cy")
    export(hotels.settings, sqlite)

    assert b"erased" not in (tmp_path / "served.db").read_bytes()


def test_a_file_that_is_no_database_is_left_alone(hotels, sqlite, tmp_path):
    (tmp_path / "served.db").write_text("my notes")
    with pytest.raises(WhyrecError, match="not a database"):
        export(hotels.settings, sqlite)

    assert (tmp_path / "served.db").read_text() == "my notes"
