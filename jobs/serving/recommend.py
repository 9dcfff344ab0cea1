"""Answers one request as the last `score` would. It starts no JVM, and seldom needs MLflow."""

import logging
from collections.abc import Mapping, Sequence

import pyarrow as pa

from whyrec.errors import WhyrecError
from whyrec.jobs.reviews import counted_at
from whyrec.jobs.serving.local_copy import local_copy
from whyrec.jobs.serving.recommender import VISITOR
from whyrec.jobs.serving.requests import HISTORY, resolve_items
from whyrec.jobs.serving.served import last_scoring, serve
from whyrec.models.base import Ranks
from whyrec.models.zoo import model_type
from whyrec.settings import Settings
from whyrec.storage.warehouse import Warehouse
from whyrec.tables import REVIEWS

log = logging.getLogger(__name__)


def recommend(
    settings: Settings,
    name: str,
    user: str = VISITOR,
    context: Mapping[str, str] | None = None,
    k: int = 10,
    liked: Sequence[str] = (),
) -> pa.Table:
    if not issubclass(model_type(name), Ranks) and liked:
        raise WhyrecError(f"{name} cannot rank from liked items. `grounded` and `ease` can.")
    warehouse = Warehouse.of(settings)
    if not (scoring := last_scoring(warehouse, name)):
        from whyrec.storage.registry import Registry

        Registry(settings).require_champion(name)
        raise WhyrecError(f"{name} has not been scored yet. Run `whyrec score` first.")
    model = local_copy(settings, name, scoring["run_id"], scoring["source"])
    served = serve(warehouse, model, name, scoring["version"], settings.score.exclude)
    counted, users = counted_at(served.as_of), [user] if user else []
    history = warehouse.read(REVIEWS, HISTORY.names, view=counted, user_id=users).cast(HISTORY)
    if user and not len(history):
        log.info("%r has no review before %s.", user, served.as_of)
    liked = resolve_items(liked, served.recommender.items)
    return served.rows(served.recommender.recommend([user], history, k, context, liked))
