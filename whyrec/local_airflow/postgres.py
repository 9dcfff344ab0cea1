"""A private PostgreSQL server. It has no TCP port, and only its owner can reach its socket."""

import os
import pwd
import re
import shutil
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

import psycopg

from whyrec.errors import WhyrecError
from whyrec.local_airflow.supervisor import Command, Supervisor

OLDEST, USER, PORT = 14, "whyrec", 5432
INSTALL = "Run `make install` in the checkout, or install your system's package, `postgresql`."


class Postgres:
    def __init__(self, data: Path, sockets: Path) -> None:
        """`sockets` is a private folder with a short and plain path."""
        self.data, self.sockets = data, sockets
        self.url = f"postgresql://{USER}@/postgres?host={sockets}&port={PORT}"
        made_by = data / "PG_VERSION"
        self._programs = programs(int(made_by.read_text()) if made_by.exists() else None)

    def start(self, supervisor: Supervisor) -> None:
        if not self.data.exists():
            self._create(supervisor)
        _hand_over(self.data)
        # Left by a crash or in a copy, it may name a process that lives but is not this server.
        (self.data / "postmaster.pid").unlink(missing_ok=True)
        settings = {
            "listen_addresses": "",
            "unix_socket_directories": self.sockets,
            "port": PORT,
            "timezone": "UTC",
            "restart_after_crash": "off",  # we restart it, along with the clients that it dropped
        }
        server = self._command("postgres", self.data, *(f"--{k}={v}" for k, v in settings.items()))
        supervisor.keep_running(server, self.is_ready, is_vital=True)

    def connect(self) -> psycopg.Connection:
        return psycopg.connect(self.url, connect_timeout=10)

    def is_ready(self) -> bool:
        try:
            self.connect().close()
        except psycopg.OperationalError:
            return False
        return True

    def _create(self, supervisor: Supervisor) -> None:
        """Under another name, so that a start which is cut short leaves no half of a database."""
        shutil.rmtree(draft := self.data.with_suffix(".new"), ignore_errors=True)
        draft.mkdir()
        _hand_over(draft)
        options = f"--username={USER} --auth-local=trust --auth-host=reject --no-locale -E UTF8"
        supervisor.run(self._command("initdb", draft, *options.split()))
        draft.rename(self.data)

    def _command(self, program: str, data: Path, *options: str) -> Command:
        arguments = [*_not_as_root(), str(self._programs / program), "-D", str(data), *options]
        return Command(program, arguments, {"LC_ALL": "C"})


def programs(version: int | None = None) -> Path:
    """The folder of PostgreSQL's programs. Only the `version` that made a database can open it."""
    for folder in _folders():
        if (found := _version(folder)) == version or (version is None and found >= OLDEST):
            return folder
    if version:
        raise WhyrecError(
            f"Airflow's history was stored by PostgreSQL {version}, which is not installed. "
            "Install it, or move the workspace's airflow/postgres away to start without."
        )
    raise WhyrecError(f"Airflow needs PostgreSQL {OLDEST} or later. {INSTALL}")


def _folders() -> Iterator[Path]:
    yield Path(sys.prefix, "postgres/bin")  # put there by `make`
    if on_path := shutil.which("postgres"):
        yield Path(on_path).resolve().parent
    yield from sorted(Path("/usr/lib/postgresql").glob("*/bin"), reverse=True)  # Debian's


def _version(folder: Path) -> int:
    """The major version, or 0 where there is no server."""
    try:
        said = subprocess.check_output([folder / "postgres", "--version"], text=True)
    except OSError, subprocess.CalledProcessError:
        return 0
    return int(re.findall(r"\d+", said)[0])


def _not_as_root() -> list[str]:
    """PostgreSQL refuses root. It runs as `nobody`, but must still get through root's folders."""
    if os.geteuid():
        return []
    if not (setpriv := shutil.which("setpriv")):
        raise WhyrecError("PostgreSQL will not run as root. Use another user, or install setpriv.")
    nobody = pwd.getpwnam("nobody")
    return [
        *(setpriv, f"--reuid={nobody.pw_uid}", f"--regid={nobody.pw_gid}", "--clear-groups"),
        *("--inh-caps=+dac_override", "--ambient-caps=+dac_override"),
        "--securebits=+no_setuid_fixup",  # or access(2) would ignore the capability
    ]


def _hand_over(data: Path) -> None:
    """PostgreSQL insists on this owner and mode, which a copy or a backup may have lost."""
    data.chmod(0o700)
    if not os.geteuid():
        shutil.chown(data, "nobody")
