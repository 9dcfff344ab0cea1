"""What became of each record that was read, so that the counts add up."""

from collections import Counter

from whyrec.jobs.ingest.formats.records import Reason
from whyrec.report.queries import Row, select
from whyrec.storage.warehouse import Warehouse
from whyrec.tables import FILES, FORGOTTEN, REJECTS, REVIEWS, Table

MAX_FILES = 12
COUNTS = ("read", "earlier", "stored", "repeats", "described", "rejected", "erased")
"""The first two add up to the rest."""


def account(warehouse: Warehouse) -> Row | None:
    """The totals, and the most troubled or latest files."""
    columns = ["path", "status", "layout", "note", "read", "rejected", "profile", "ingested_at"]
    rows = warehouse.read(FILES, columns).to_pylist(maps_as_pydicts="strict")
    if not rows:
        return None
    stored, rejected = _by_file(warehouse, REVIEWS), _by_file(warehouse, REJECTS)
    files = [row | _fates(row, stored.pop(row["path"], 0), rejected[row["path"]]) for row in rows]
    totals = Counter({name: sum(file[name] for file in files) for name in COUNTS})
    totals.update(stored=stored.total(), earlier=stored.total())  # a crash came before `files`
    files.sort(
        key=lambda f: (f["status"] == "refused", f["rejected"], f["ingested_at"]), reverse=True
    )
    return {
        "totals": totals,
        "columns": [name for name in COUNTS if totals[name]],
        "files": files[:MAX_FILES],
        "among": len(files),
        "has_erasures": bool(len(warehouse.read(FORGOTTEN, ["is_finished"]))),
    }


def rejects(warehouse: Warehouse) -> list[Row]:
    sql = """
        SELECT reason, count(*) AS size, count(DISTINCT source_file) AS files,
            min(nullif(detail, '')) AS detail
        FROM rejects GROUP BY reason ORDER BY size DESC, reason"""
    return select(warehouse, REJECTS, sql)


def _fates(file: Row, stored: int, rejected: int) -> dict[str, int]:
    """`files` has only a file's last reading, while the tables keep what `earlier` ones brought."""
    profile = Counter(file["profile"] if file["read"] else {})
    reviews, bad = profile["reviews"], sum(profile[reason] for reason in Reason)
    erased = profile["forgotten"] + max(bad - file["rejected"], 0)  # `forget` lowers `rejected`
    fates = {
        "stored": stored,
        "repeats": max(reviews - stored, 0),
        "described": max(file["read"] - reviews - file["rejected"] - erased, 0),
        "rejected": max(rejected, file["rejected"]),
        "erased": erased,
    }
    return fates | {"earlier": sum(fates.values()) - file["read"]}


def _by_file(warehouse: Warehouse, table: Table) -> Counter[str]:
    sql = f"SELECT source_file, count(*) AS size FROM {table.name} GROUP BY source_file"
    return Counter({row["source_file"]: row["size"] for row in select(warehouse, table, sql)})
