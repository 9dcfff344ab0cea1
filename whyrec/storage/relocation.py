"""MLflow stores absolute paths, and has no call to change them when a workspace is moved."""

import logging
import sqlite3
from contextlib import closing
from pathlib import Path

log = logging.getLogger(__name__)

LOCATIONS = {
    "experiments": "artifact_location",
    "runs": "artifact_uri",
    "logged_models": "artifact_location",
    "model_versions": "storage_location",
}


def repoint(database: Path, old: str, new: str) -> None:
    """In one transaction, make every artifact below the URI `old` lie below `new`."""
    log.info("The workspace has moved. MLflow now looks for its files in %s", new)
    with closing(sqlite3.connect(database, timeout=60)) as connection, connection:
        for table, column in LOCATIONS.items():
            connection.execute(
                f"UPDATE {table} SET {column} = :new || substr({column}, length(:old) + 1) "
                f"WHERE instr({column} || '/', :old || '/') = 1",
                {"old": old, "new": new},
            )
