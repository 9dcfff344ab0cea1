"""Logs a model to the active MLflow run, as a pyfunc that needs no warehouse."""

from importlib.metadata import version
from pathlib import Path
from tempfile import TemporaryDirectory

import mlflow
from mlflow.models.model import ModelInfo

from whyrec import serialise
from whyrec.models.base import Model
from whyrec.settings import Settings
from whyrec.snapshot import Snapshot


def log_model(settings: Settings, name: str, model: Model, snapshot: Snapshot) -> ModelInfo:
    with TemporaryDirectory() as scratch:
        (folder := Path(scratch, "model")).mkdir()
        serialise.save(name, model, folder)
        logged: ModelInfo = mlflow.pyfunc.log_model(
            name=name,
            loader_module=serialise.__name__,
            data_path=str(folder),
            pip_requirements=[f"whyrec=={version('whyrec')}"],
        )
    return logged
