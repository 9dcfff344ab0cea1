"""The served version, kept in the workspace: importing MLflow takes longer than answering."""

import shutil
from pathlib import Path

from whyrec.errors import WhyrecError
from whyrec.models.base import Model
from whyrec.settings import Settings
from whyrec.storage import serialise
from whyrec.storage.locks import lock


def local_copy(settings: Settings, name: str, run_id: str, source: str) -> Model:
    folder = settings.home / "served" / settings.dataset / name
    with lock(settings, f"served-{name}"):
        if not (folder / run_id).exists():
            shutil.rmtree(folder, ignore_errors=True)
            _download(settings, source, folder / "arriving")
            (folder / "arriving/data/model").rename(folder / run_id)
        return serialise.load(folder / run_id)


def _download(settings: Settings, source: str, folder: Path) -> None:
    import mlflow

    from whyrec.storage.registry import Registry
    from whyrec.storage.tracking import reaching_mlflow

    Registry(settings)  # points MLflow at the workspace's store
    folder.mkdir(parents=True)
    try:
        with reaching_mlflow():
            mlflow.artifacts.download_artifacts(source, dst_path=str(folder))
    except mlflow.MlflowException as error:
        raise WhyrecError(
            f"The served version cannot be fetched. Run `whyrec run`. ({error})"
        ) from None
