"""An Airflow of the workspace's own. `airflow standalone` would listen on every interface."""

import json
import logging
import os
import secrets
import signal
import socket
import sys
import time
from base64 import urlsafe_b64encode
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager
from http.client import HTTPConnection, HTTPException
from pathlib import Path
from urllib.request import getproxies

from filelock import FileLock, Timeout

from whyrec.errors import WhyrecError
from whyrec.local_airflow.processes import Family

log = logging.getLogger(__name__)

HOST, USER, POOL = "127.0.0.1", "admin", "gpu"
STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
DAG_FILE = "from whyrec.dags.definitions import *  # each dataset's Airflow DAGs\n"
CONFIG = """\
# Yours to change. `whyrec airflow` sets the address, the login and the executor itself.
[core]
# How many tasks run at once. Each may start a Spark driver.
parallelism = 4
dags_are_paused_at_creation = False
fernet_key = {fernet_key}

[api]
# The API's pages of documentation would load their scripts from remote hosts.
enable_swagger_ui = False
secret_key = {secret_key}

[api_auth]
jwt_secret = {jwt_secret}
"""


class Stopped(Exception):
    """A signal asked for the end."""


class LocalAirflow:
    def __init__(self, workspace: Path, port: int) -> None:
        self.workspace, self.port = workspace, port
        self.home = workspace / "airflow"
        self.url = f"http://{HOST}:{port}"
        self.password_file = self.home / "passwords.json"
        self._services: dict[str, Family] = {}
        self._is_stopping = False

    def serve(self, on_ready: Callable[[], None]) -> None:
        """Run until a signal comes or a part dies. Then stop the rest, the last started first."""
        self.home.mkdir(mode=0o700, exist_ok=True)
        try:
            with self._alone(), self._catching_signals(), ExitStack() as self._running:
                self._require_free_port()
                self._write_files()
                self._set_up_database()
                self._start_services()
                on_ready()
                self._wait(lambda: False)
        except Stopped:
            log.info("Airflow has stopped")

    def _write_files(self) -> None:
        for folder in ("dags", "logs"):
            (self.home / folder).mkdir(exist_ok=True)
        (self.home / "dags" / "whyrec_dags.py").write_text(DAG_FILE)
        config = CONFIG.format(
            fernet_key=urlsafe_b64encode(secrets.token_bytes(32)).decode(),
            secret_key=secrets.token_hex(32),
            jwt_secret=secrets.token_hex(64),
        )
        _write_secret(self.home / "airflow.cfg", config)
        _write_secret(self.password_file, json.dumps({USER: secrets.token_urlsafe(18)}) + "\n")

    def _set_up_database(self) -> None:
        log.info("Setting up Airflow in %s", self.home)
        self._run("db", "migrate")
        # Once only, so that a number of slots that was set in the UI stays.
        if not (made := self.home / f".pool-{POOL}").exists():
            self._run("pools", "set", POOL, "1", "whyrec's training tasks")
            made.touch()

    def _start_services(self) -> None:
        """The scheduler starts once the API server, to which its tasks report, answers."""
        log.info("Starting Airflow")
        self._services = {name: self._start(name) for name in ("api-server", "dag-processor")}
        self._wait(lambda: self._is_healthy("dag_processor"))
        # The server of logs cannot be kept to loopback, and the UI reads them from disk anyway.
        self._services["scheduler"] = self._start("scheduler", "--skip-serve-logs")
        self._wait(lambda: self._is_healthy("scheduler"))

    def _run(self, *arguments: str) -> None:
        command = self._start(*arguments)
        self._wait(lambda: command.poll() is not None)
        if command.poll():
            raise _failure(f"`airflow {' '.join(arguments[:2])}` failed", command)

    def _start(self, *arguments: str) -> Family:
        command = [sys.executable, "-m", "airflow", *arguments]
        family = Family(command, self._environment(), self.home / "logs" / f"{arguments[0]}.log")
        self._running.callback(family.stop)
        return family

    def _wait(self, is_done: Callable[[], bool]) -> None:
        while not self._is_stopping:
            for name, service in self._services.items():
                if (code := service.poll()) is not None:
                    raise _failure(f"Airflow's {name} ended with exit code {code}", service)
            if is_done():
                return
            time.sleep(0.5)
        log.info("Stopping Airflow")
        raise Stopped

    def _is_healthy(self, part: str) -> bool:
        try:
            with closing(HTTPConnection(HOST, self.port, timeout=5)) as connection:
                connection.request("GET", "/api/v2/monitor/health")
                return bool(json.load(connection.getresponse())[part]["status"] == "healthy")
        except OSError, HTTPException, ValueError:
            return False

    def _environment(self) -> dict[str, str]:
        """Without the settings of another Airflow, whose database this one would migrate."""
        foreign = ("AIRFLOW__", "AIRFLOW_CONFIG")
        inherited = {key: value for key, value in os.environ.items() if not key.startswith(foreign)}
        return inherited | {
            "WHYREC_HOME": str(self.workspace),
            "WHYREC_TRAIN_POOL": POOL,
            "AIRFLOW_HOME": str(self.home),
            "AIRFLOW__API__HOST": HOST,
            "AIRFLOW__API__PORT": str(self.port),
            "AIRFLOW__API__BASE_URL": self.url,
            "AIRFLOW__CORE__EXECUTION_API_SERVER_URL": f"{self.url}/execution/",
            "AIRFLOW__CORE__EXECUTOR": "LocalExecutor",
            "AIRFLOW__CORE__LOAD_EXAMPLES": "false",
            "AIRFLOW__CORE__SIMPLE_AUTH_MANAGER_ALL_ADMINS": "false",
            "AIRFLOW__CORE__SIMPLE_AUTH_MANAGER_USERS": f"{USER}:admin",
            "AIRFLOW__CORE__SIMPLE_AUTH_MANAGER_PASSWORDS_FILE": str(self.password_file),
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

    @contextmanager
    def _catching_signals(self) -> Iterator[None]:
        """A flag rather than an exception, which could cut a start or a stop short."""

        def note(*_: object) -> None:
            self._is_stopping = True

        with ExitStack() as stack:
            for number in STOP_SIGNALS:
                is_nohup = number == signal.SIGHUP and signal.getsignal(number) == signal.SIG_IGN
                if not is_nohup:
                    stack.callback(signal.signal, number, signal.signal(number, note))
            yield


def _write_secret(path: Path, text: str) -> None:
    """Write a file that only its owner can read, unless it is there."""
    path.touch(0o600)
    if not path.stat().st_size:
        path.write_text(text)


def _failure(what: str, family: Family) -> WhyrecError:
    last_lines = "\n".join(family.log.read_text(errors="replace").splitlines()[-5:])
    return WhyrecError(f"{what}. {family.log} ends:\n{last_lines}")
