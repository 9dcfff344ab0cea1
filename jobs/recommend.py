"""Answers one request from the champion and the warehouse. It starts no JVM."""

import logging
from collections.abc import Mapping

import pyarrow as pa

from whyrec.dates import cutoff
from whyrec.jobs.serving.recommender import Recommender
from whyrec.models.base import Rates
from whyrec.registry import Registry, Version
from whyrec.settings import Settings
from whyrec.tables import REVIEWS
from whyrec.warehouse import Warehouse

log = logging.getLogger(__name__)


def recommend(
    settings: Settings, name: str, user: str, context: Mapping[str, str], k: int
) -> pa.Table:
    registry, warehouse = Registry(settings), Warehouse.of(settings)
    recommender = open_recommender(registry, registry.require_champion(name), warehouse, context)
    reviews = warehouse.read(REVIEWS, ["item_id", "reviewed_at"], user_id=[user]).to_pylist()
    if not reviews:
        log.info("%r has written no review here, so this is the list for a new user.", user)
    before = cutoff(recommender.as_of)
    reviewed = {r["item_id"] for r in reviews if not r["reviewed_at"] or r["reviewed_at"] < before}
    return recommender.recommend({user: reviewed}, k)


def open_recommender(
    registry: Registry, version: Version, warehouse: Warehouse, context: Mapping[str, str]
) -> Recommender:
    model = registry.load(version)
    assert isinstance(model, Rates)
    return Recommender(model, version, warehouse, context)
