"""A user outside the warehouse: in registered versions, runs' samples and the workspace."""

import logging
import shutil
from collections.abc import Collection
from pathlib import Path
from tempfile import TemporaryDirectory

import mlflow
import pyarrow.parquet as pq
from mlflow.entities import ViewType
from mlflow.exceptions import MlflowException
from mlflow.store.artifact.artifact_repository_registry import get_artifact_repository

from whyrec.jobs.serving.pyfunc import REVIEWS
from whyrec.jobs.train.stage import SAMPLES_FILE
from whyrec.settings import Settings
from whyrec.storage.registry import Registry, Version

log = logging.getLogger(__name__)


def holders(registry: Registry, user: str) -> list[Version]:
    """The versions that are not known to be free of the user."""
    return [each for each in registry.versions() if holds(each.source, user) is not False]


def unregistered_holders(registry: Registry, user: str) -> list[str]:
    return [model for model in registry.unregistered() if holds(model, user)]


def holds(model: str, user: str) -> bool | None:
    """Whether the user is among a logged model's reviews; None if those cannot be read."""
    with TemporaryDirectory() as scratch:
        try:
            # A path joined to a logged model's URI would be read as a registered model's version.
            files = get_artifact_repository(model)
            path = files.download_artifacts(f"data/model/{REVIEWS}", scratch)
        except (MlflowException, OSError) as error:
            log.warning("Cannot read %s: %s", model, error)
            return None
        return len(pq.read_table(path, columns=["user_id"], filters=[("user_id", "=", user)])) > 0


def empty_samples(registry: Registry, held: Collection[Version]) -> None:
    """Samples quote reviews without naming them, so only a version free of the user keeps any."""
    spared = {each.run_id for each in registry.versions()} - {each.run_id for each in held}
    runs = mlflow.search_runs([registry.experiment], "", ViewType.ALL, output_format="list")
    for run_id in {run.info.run_id for run in runs} - spared:
        if any(file.path == SAMPLES_FILE for file in registry.client.list_artifacts(run_id)):
            registry.client.log_dict(run_id, {"columns": [], "data": []}, SAMPLES_FILE)


def delete_checkpoints(settings: Settings) -> None:
    """Unfinished training must not resume with what it learnt from the user."""
    if (folder := settings.home / "checkpoints" / settings.dataset).exists():
        shutil.rmtree(folder)


def served_copies(settings: Settings, held: Collection[Version]) -> list[Path]:
    runs = {version.run_id for version in held}
    copies = (settings.home / "served" / settings.dataset).glob("*/*")
    return sorted(copy for copy in copies if copy.name in runs)


def reports(settings: Settings) -> list[Path]:
    """A report shows a few users' lists, and may quote any review."""
    return list((settings.home / "reports").glob(f"{settings.dataset}.html"))
