"""A dataset at a glance, from its tables and the registry. It starts no JVM."""

from datetime import datetime
from typing import Any

from whyrec import tables
from whyrec.dates import today
from whyrec.errors import WhyrecError
from whyrec.jobs.serving.served import last_scoring
from whyrec.jobs.shared.coverage import coverage
from whyrec.jobs.upkeep.feeds import quiet_feeds, refused_files
from whyrec.models import zoo
from whyrec.settings import Settings
from whyrec.storage.registry import Registry
from whyrec.storage.snapshot import Snapshot
from whyrec.storage.state import State
from whyrec.storage.warehouse import Warehouse
from whyrec.tables import Table

Row = dict[str, Any]
RECENT_NIGHTS = 30


def status(settings: Settings) -> Row:
    warehouse = Warehouse.of(settings)
    if not warehouse.exists(tables.FILES) and not warehouse.exists(tables.REVIEWS):
        raise WhyrecError(f"There is nothing in {warehouse.root} yet. Start with `whyrec run`.")
    for name in settings.models:
        zoo.model_type(name)
    registry = Registry(settings)
    models = dict.fromkeys([*settings.models, *registry.models()])
    return {
        "dataset": settings.dataset,
        "last_run": _last_run(warehouse),
        "data": _freshness(warehouse) | {"coverage": coverage(warehouse)},
        "refused": refused_files(warehouse, settings),
        "quiet": quiet_feeds(warehouse, settings),
        "models": [_model(registry, warehouse, name) for name in models],
    }


def _last_run(warehouse: Warehouse) -> Row:
    """When each stage last had something to write, and the latest snapshot's cutoff."""

    def recorded(table: Table) -> list[datetime]:
        return [entry.written_at for entry in State(warehouse).of(table).values()]

    moments = {
        "ingest": warehouse.read(tables.FILES, ["ingested_at"])[0].to_pylist(),
        "extract": recorded(tables.DOCUMENTS),
        "features": recorded(tables.EXAMPLES),
        "train": recorded(tables.PREDICTIONS),
        "promote": warehouse.read(tables.PROMOTIONS, ["decided_at"])[0].to_pylist(),
        "score": recorded(tables.RECOMMENDATIONS),
    }
    latest = {stage: max(each).replace(microsecond=0) for stage, each in moments.items() if each}
    cutoff = max((each.as_of for each in Snapshot.all(warehouse)), default=None)
    return {"cutoff": cutoff} | dict.fromkeys(moments) | latest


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
        "outcomes": _outcomes(warehouse, name),
    }


def _outcomes(warehouse: Warehouse, name: str) -> Row | None:
    """The latest nights together, since one alone has few users."""
    rows = warehouse.read(tables.OUTCOMES, model=[name]).sort_by("reviews_after").to_pylist()
    if not (nights := rows[-RECENT_NIGHTS:]):
        return None
    users = sum(night["users"] for night in nights)
    metrics = ("ndcg", "recall", "baseline_ndcg", "baseline_recall")
    means = {m: sum(night[m] * night["users"] for night in nights) / users for m in metrics}
    return {"nights": len(nights), "users": users, **means}


def _last_verdict(warehouse: Warehouse, name: str) -> Row | None:
    columns = ["version", "outcome", "reason", "decided_at"]
    decisions = warehouse.read(tables.PROMOTIONS, columns, model=[name]).sort_by("decided_at")
    return next(reversed(decisions.to_pylist()), None)
