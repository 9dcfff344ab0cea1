"""Answers one request as the last `score` would. It starts no JVM, and seldom needs MLflow."""

import logging
import shutil
from collections.abc import Mapping, Sequence
from pathlib import Path

import pyarrow as pa

from whyrec import serialise
from whyrec.errors import WhyrecError
from whyrec.jobs.serving.recommender import VISITOR
from whyrec.jobs.serving.requests import HISTORY, resolve_items, written_before
from whyrec.jobs.serving.served import last_scoring, serve
from whyrec.locks import lock
from whyrec.models.base import Model, Ranks
from whyrec.models.zoo import model_type
from whyrec.settings import Settings
from whyrec.tables import REVIEWS
from whyrec.warehouse import Warehouse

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
        from whyrec.registry import Registry

        Registry(settings).require_champion(name)
        raise WhyrecError(f"{name} has not been scored yet. Run `whyrec score` first.")
    model = local_copy(settings, name, scoring["run_id"], scoring["source"])
    served = serve(warehouse, model, name, scoring["version"], settings.score.exclude)
    reviews = warehouse.read(REVIEWS, HISTORY.names, user_id=[user] if user else [])
    if user and not len(reviews):
        log.info("%r has written no review here.", user)
    history = reviews.filter(written_before(served.as_of)).cast(HISTORY)
    liked = resolve_items(liked, served.recommender.items)
    return served.rows(served.recommender.recommend([user], history, k, context, liked))


def local_copy(settings: Settings, name: str, run_id: str, source: str) -> Model:
    """The served version, kept in the workspace: importing MLflow takes longer than answering."""
    folder = settings.home / "served" / settings.dataset / name
    with lock(settings, f"served-{name}"):
        if not (folder / run_id).exists():
            shutil.rmtree(folder, ignore_errors=True)
            _download(settings, source, folder / "arriving")
            (folder / "arriving/data/model").rename(folder / run_id)
        return serialise.load(folder / run_id)


def _download(settings: Settings, source: str, folder: Path) -> None:
    import mlflow

    from whyrec.registry import Registry

    Registry(settings)  # points MLflow at the workspace's store
    folder.mkdir(parents=True)
    mlflow.artifacts.download_artifacts(source, dst_path=str(folder))
