from pathlib import Path
from tempfile import TemporaryDirectory

import pytest

from whyrec.local_airflow.postgres import Postgres
from whyrec.local_airflow.supervisor import Supervisor


@pytest.fixture
def supervisor(tmp_path):
    supervisor = Supervisor(tmp_path, tmp_path / "processes.json")
    with supervisor.in_charge():
        yield supervisor


@pytest.fixture
def sockets():
    with TemporaryDirectory(dir="/tmp") as folder:
        yield Path(folder)


@pytest.fixture
def postgres(sockets, supervisor, tmp_path):
    (home := tmp_path / """it's a "home" $HOME %20""" / ("long" * 30)).mkdir(parents=True)
    postgres = Postgres(home / "postgres", sockets)
    postgres.start(supervisor)
    return postgres
