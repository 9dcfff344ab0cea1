"""A dataset at a glance, from its tables and the registry. It starts no JVM."""

import json
from datetime import UTC, datetime
from typing import Any

from whyrec import tables
from whyrec.dates import today
from whyrec.errors import WhyrecError
from whyrec.jobs.serving.served import last_scoring
from whyrec.models import zoo
from whyrec.settings import Settings
from whyrec.storage.registry import Registry
from whyrec.storage.snapshot import Snapshot
from whyrec.storage.warehouse import Warehouse
from whyrec.tables import Table

Row = dict[str, Any]
STAGES = {
    "ingest": tables.FILES,
    "extract": tables.DOCUMENTS,
    "features": tables.EXAMPLES,
    "train": tables.PREDICTIONS,
    "promote": tables.PROMOTIONS,
    "score": tables.RECOMMENDATIONS,
}


def status(settings: Settings) -> Row:
    warehouse = Warehouse.of(settings)
    if not warehouse.exists(tables.FILES) and not warehouse.exists(tables.REVIEWS):
        raise WhyrecError(f"There is nothing in {warehouse.root} yet. Start with `whyrec run`.")
    for name in settings.models:
        zoo.model_type(name)
    registry = Registry(settings)
    models = dict.fromkeys([*settings.models, *registry.models()])
    refused = warehouse.read(tables.FILES, ["path", "note"], status=["refused"]).sort_by("path")
    return {
        "dataset": settings.dataset,
        "last_run": _last_run(warehouse),
        "data": _freshness(warehouse),
        "refused": refused.to_pylist(),
        "models": [_model(registry, warehouse, name) for name in models],
    }


def _last_run(warehouse: Warehouse) -> Row:
    """When each stage last had something to write, and the latest snapshot's cutoff."""
    cutoff = max((each.as_of for each in Snapshot.all(warehouse)), default=None)
    return {"cutoff": cutoff, **{s: _last_write(warehouse, STAGES[s]) for s in STAGES}}


def _last_write(warehouse: Warehouse, table: Table) -> datetime | None:
    commits = warehouse.open(table).history() if warehouse.exists(table) else []
    times = (each["timestamp"] // 1000 for each in commits if _is_a_stages(each))
    return next((datetime.fromtimestamp(seconds, UTC) for seconds in times), None)


def _is_a_stages(commit: Row) -> bool:
    """As against a commit of `tidy` or `forget`."""
    is_upkeep = json.loads(commit.get("userMetadata", "{}")).get("upkeep")
    return commit["operation"] in ("WRITE", "MERGE") and not is_upkeep


def _freshness(warehouse: Warehouse) -> Row:
    found: Row = {"reviews": 0, "newest_review": None, "last_arrival": None}
    if warehouse.exists(tables.REVIEWS):
        (found,) = warehouse.query(
            "SELECT count(*) AS reviews, CAST(max(reviewed_at) AS DATE) AS newest_review, "
            "CAST(max(ingested_at) AS DATE) AS last_arrival FROM reviews"
        ).to_pylist()
    arrival = found["last_arrival"]
    return found | {"quiet_days": (today() - arrival).days if arrival else None}


def _model(registry: Registry, warehouse: Warehouse, name: str) -> Row:
    champion, previous = registry.champion(name), registry.aliased(name, "previous")
    scoring = last_scoring(warehouse, name) or {}
    return {
        "model": name,
        "champion": champion and champion.number,
        "age_days": champion and (today() - champion.created_at.date()).days,
        "trained_as_of": champion and champion.snapshot.as_of,
        "is_erased": champion and champion.is_erased,
        "previous": previous and previous.number,
        "served_version": scoring.get("version"),
        "served_as_of": scoring.get("as_of"),
        "last_training": registry.last_run_status(name),
        "last_verdict": _last_verdict(warehouse, name),
    }


def _last_verdict(warehouse: Warehouse, name: str) -> Row | None:
    columns = ["version", "outcome", "reason", "decided_at"]
    decisions = warehouse.read(tables.PROMOTIONS, columns, model=[name]).sort_by("decided_at")
    return next(reversed(decisions.to_pylist()), None)
