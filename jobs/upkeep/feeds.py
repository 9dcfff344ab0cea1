"""What is wrong with a dataset's input. It shows in `status` for as long as it lasts."""

from collections import defaultdict
from datetime import date
from itertools import pairwise
from pathlib import Path
from statistics import median
from typing import Any

from whyrec.dates import today
from whyrec.jobs.ingest.parsing.inputs import matching, may_exist
from whyrec.settings import Settings
from whyrec.storage.s3 import is_address
from whyrec.storage.warehouse import Warehouse
from whyrec.tables import FILES, REVIEWS

MIN_ARRIVALS, MISSED = 3, 3
"""A folder that has delivered on this many days is quiet after this many of its usual gaps."""


def refused_files(warehouse: Warehouse, settings: Settings) -> list[dict[str, str]]:
    """Until they are read, or taken out of a folder that is still there."""
    rows = warehouse.read(FILES, ["path", "note"], status=["refused"]).sort_by("path").to_pylist()
    return [row for row in rows if not _is_taken_out(row["path"], settings)]


def _is_taken_out(path: str, settings: Settings) -> bool:
    return (is_address(path) or Path(path).parent.exists()) and not may_exist(path, settings)


def quiet_feeds(warehouse: Warehouse, settings: Settings) -> list[dict[str, Any]]:
    """Each input of the dataset that has stopped bringing reviews."""
    quiet = []
    for feed, days in sorted(_arrivals(warehouse, settings).items()):
        usual = median((b - a).days for a, b in pairwise(days)) if len(days) >= MIN_ARRIVALS else 0
        limit = settings.ingest.max_quiet_nights or MISSED * usual
        if limit and (silence := (today() - days[-1]).days) >= limit:
            quiet.append({"input": feed, "last_arrival": days[-1], "quiet_days": silence})
    return quiet


def _arrivals(warehouse: Warehouse, settings: Settings) -> dict[str, list[date]]:
    """The days on which each input brought reviews. Without inputs, each folder is one."""
    if not warehouse.exists(REVIEWS):
        return {}
    query = "SELECT DISTINCT source_file, CAST(ingested_at AS DATE) AS day FROM reviews"
    inputs, found = list(map(settings.locate, settings.inputs)), defaultdict(set)
    for row in warehouse.query(query).to_pylist():
        file = row["source_file"]
        holding = [each for each in inputs if matching(each, [file])]
        for feed in holding if inputs else [file.rpartition("/")[0]]:
            found[feed].add(row["day"])
    return {feed: sorted(days) for feed, days in found.items()}
