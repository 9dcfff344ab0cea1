import shutil

import psutil
import pytest

from whyrec.errors import WhyrecError
from whyrec.local_airflow import postgres as module
from whyrec.local_airflow.postgres import Postgres


def server(postgres):
    return psutil.Process(int((postgres.data / "postmaster.pid").read_text().split()[0]))


def store(postgres, number):
    with postgres.connect() as database:
        database.execute(f"CREATE TABLE kept AS SELECT {number}")


def stored(postgres):
    with postgres.connect() as database:
        return database.execute("SELECT * FROM kept").fetchone()[0]


def test_it_has_no_port_and_is_not_root(postgres):
    assert server(postgres).net_connections("inet") == []
    assert [each.name for each in postgres.sockets.glob("*.5432")] == [".s.PGSQL.5432"]
    assert 0 not in server(postgres).uids()


@pytest.mark.parametrize("victim", [lambda head: head, lambda head: head.children()[0]])
def test_it_comes_back_from_a_kill_with_its_rows(postgres, supervisor, victim):
    store(postgres, 7)
    first = server(postgres)
    victim(first).kill()
    supervisor.wait(lambda: not first.is_running() and postgres.is_ready())

    assert stored(postgres) == 7


def test_a_copy_of_a_running_database_starts_beside_it(postgres, supervisor, sockets, tmp_path):
    store(postgres, 7)
    shutil.copytree(postgres.data, tmp_path / "copy").chmod(0o755)
    (sockets / "other").mkdir()
    copy = Postgres(tmp_path / "copy", sockets / "other")
    copy.start(supervisor)

    assert stored(copy) == stored(postgres) == 7


def test_a_database_of_a_version_that_is_not_installed_is_refused(tmp_path):
    (tmp_path / "PG_VERSION").write_text("99\n")
    with pytest.raises(WhyrecError, match="PostgreSQL 99, which is not installed"):
        Postgres(tmp_path, tmp_path)


def test_a_missing_postgres_is_named(tmp_path, monkeypatch):
    monkeypatch.setattr(module, "_folders", lambda: [tmp_path])
    with pytest.raises(WhyrecError, match="make install"):
        Postgres(tmp_path, tmp_path)
