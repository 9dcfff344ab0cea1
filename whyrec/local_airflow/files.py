"""The files that Airflow finds in its home."""

import json
import secrets
from base64 import urlsafe_b64encode
from pathlib import Path

USER, PASSWORDS = "admin", "passwords.json"
DAG_FILE = "from whyrec.dags.definitions import *  # each dataset's Airflow DAGs\n"
POLICY = "from whyrec.dags.backfills import task_instance_mutation_hook\n"
CONFIG = """\
# Yours to change. `whyrec airflow` sets the address, the login, the database and the executor.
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


def write(home: Path) -> None:
    for folder in ("config", "dags", "logs"):
        (home / folder).mkdir(exist_ok=True)
    (home / "dags" / "whyrec_dags.py").write_text(DAG_FILE)
    _begin_with(POLICY, home / "config" / "airflow_local_settings.py")
    config = CONFIG.format(
        fernet_key=urlsafe_b64encode(secrets.token_bytes(32)).decode(),
        secret_key=secrets.token_hex(32),
        jwt_secret=secrets.token_hex(64),
    )
    _write_secret(home / "airflow.cfg", config)
    _write_secret(home / PASSWORDS, json.dumps({USER: secrets.token_urlsafe(18)}) + "\n")


def _begin_with(line: str, path: Path) -> None:
    """The file may hold the user's own settings."""
    path.touch()
    if line not in (text := path.read_text()):
        path.write_text(line + text)


def _write_secret(path: Path, text: str) -> None:
    """Write a file that only its owner can read, unless it is there."""
    path.touch(0o600)
    if not path.stat().st_size:
        path.write_text(text)
