"""An Airflow of the workspace's own. `airflow standalone` would listen on every interface."""

import json
import logging
import os
import socket
import sys
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from functools import partial
from http.client import HTTPConnection, HTTPException
from pathlib import Path
from tempfile import TemporaryDirectory
from urllib.request import getproxies

from filelock import FileLock, Timeout

from whyrec.errors import WhyrecError
from whyrec.local_airflow import files, history
from whyrec.local_airflow.postgres import Postgres
from whyrec.local_airflow.supervisor import Command, Supervisor

log = logging.getLogger(__name__)

HOST, TRAIN_POOL, BACKFILL_POOL = "127.0.0.1", "gpu", "backfill"
POOLS = {TRAIN_POOL: "whyrec's training tasks", BACKFILL_POOL: "The other tasks of backfills"}
ADD_POOL = """
INSERT INTO slot_pool (pool, description, slots, include_deferred) VALUES (%s, %s, 1, false)
ON CONFLICT DO NOTHING -- so that a number of slots that was set in the UI stays
"""
RELEASE_ASSETS = """
DELETE FROM asset_active WHERE name IN (SELECT name FROM asset WHERE "group" = 'whyrec')
"""


class LocalAirflow:
    def __init__(self, workspace: Path, port: int) -> None:
        self.workspace, self.port = workspace, port
        self.home = workspace / "airflow"
        self.url = f"http://{HOST}:{port}"
        self.password_file = self.home / files.PASSWORDS
        self._supervisor = Supervisor(self.home / "logs", self.home / "processes.json")

    def serve(self, on_ready: Callable[[], None]) -> None:
        """Run until a signal comes, or a part keeps dying."""
        self.home.mkdir(mode=0o700, exist_ok=True)
        # A socket's path holds about 100 bytes, too few for the workspace or even for TMPDIR.
        private = partial(TemporaryDirectory, prefix="whyrec-", dir="/tmp")
        with self._alone(), private() as sockets, self._supervisor.in_charge():
            self._require_free_port()
            self._postgres = Postgres(self.home / "postgres", Path(sockets))
            files.write(self.home)
            self._set_up_database()
            self._start_services()
            on_ready()
            self._supervisor.wait(lambda: False)
        log.info("Airflow has stopped")

    def _set_up_database(self) -> None:
        log.info("Setting up Airflow in %s", self.home)
        self._postgres.start(self._supervisor)
        self._migrate(self._postgres.url)
        with self._postgres.connect() as database:
            history.carry_over(self.home / "airflow.db", database, self._migrate)
            database.cursor().executemany(ADD_POOL, POOLS.items())
            # In a moved workspace the tables' old places hold their names, which fails each task.
            database.execute(RELEASE_ASSETS)
        # Or a night that is overdue would start from the DAGs of before a move or an upgrade.
        self._supervisor.run(self._airflow("dags reserialize"))

    def _migrate(self, database_url: str) -> None:
        self._supervisor.run(self._airflow("db migrate", url=database_url))

    def _start_services(self) -> None:
        """The scheduler comes after the API server, to which its tasks report."""
        log.info("Starting Airflow")
        keep_running, is_healthy = self._supervisor.keep_running, self._is_healthy
        keep_running(self._airflow("api-server"), partial(is_healthy, "metadatabase"))
        # The server of logs cannot be kept to loopback, and the UI reads them from disk anyway.
        scheduler = self._airflow("scheduler", "--skip-serve-logs")
        keep_running(scheduler, partial(is_healthy, "scheduler"))
        keep_running(self._airflow("dag-processor"), partial(is_healthy, "dag_processor"))

    def _airflow(self, command: str, *options: str, url: str | None = None) -> Command:
        arguments = [sys.executable, "-m", "airflow", *command.split(), *options]
        return Command(command, arguments, self._environment(url or self._postgres.url))

    def _is_healthy(self, part: str) -> bool:
        try:
            with closing(HTTPConnection(HOST, self.port, timeout=5)) as connection:
                connection.request("GET", "/api/v2/monitor/health")
                return bool(json.load(connection.getresponse())[part]["status"] == "healthy")
        except OSError, HTTPException, ValueError:
            return False

    def _environment(self, database_url: str) -> dict[str, str]:
        """Without the settings of another Airflow."""
        foreign = ("AIRFLOW__", "AIRFLOW_CONFIG")
        inherited = {key: value for key, value in os.environ.items() if not key.startswith(foreign)}
        return inherited | {
            "WHYREC_HOME": str(self.workspace),
            "WHYREC_TRAIN_POOL": TRAIN_POOL,
            "WHYREC_BACKFILL_POOL": BACKFILL_POOL,
            "AIRFLOW_HOME": str(self.home),
            "AIRFLOW__API__HOST": HOST,
            "AIRFLOW__API__PORT": str(self.port),
            "AIRFLOW__API__BASE_URL": self.url,
            "AIRFLOW__CORE__EXECUTION_API_SERVER_URL": f"{self.url}/execution/",
            "AIRFLOW__CORE__EXECUTOR": "LocalExecutor",
            "AIRFLOW__CORE__LOAD_EXAMPLES": "false",
            "AIRFLOW__CORE__SIMPLE_AUTH_MANAGER_ALL_ADMINS": "false",
            "AIRFLOW__CORE__SIMPLE_AUTH_MANAGER_USERS": f"{files.USER}:admin",
            "AIRFLOW__CORE__SIMPLE_AUTH_MANAGER_PASSWORDS_FILE": str(self.password_file),
            "AIRFLOW__DATABASE__SQL_ALCHEMY_CONN": database_url,
            # A dead scheduler's tasks would otherwise wait five minutes for the next one.
            "AIRFLOW__SCHEDULER__ORPHANED_TASKS_CHECK_INTERVAL": "10",
            # Tasks report to the API server, which a proxy could not reach.
            "no_proxy": ",".join(filter(None, [getproxies().get("no"), HOST])),
        }

    def _require_free_port(self) -> None:
        try:
            socket.create_server((HOST, self.port)).close()
        except OSError as error:
            why = os.strerror(error.errno or 0)
            raise WhyrecError(f"Port {self.port}: {why}. Choose another with --port.") from None

    @contextmanager
    def _alone(self) -> Iterator[None]:
        try:
            held = FileLock(self.home / ".lock").acquire(blocking=False)
        except Timeout:
            raise WhyrecError(f"`whyrec airflow` is running in {self.workspace} already.") from None
        with held:
            yield
