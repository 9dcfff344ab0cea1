"""Reaching MLflow: which store, the dataset's experiment in it, and what its outages mean."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import mlflow
import requests
from filelock import FileLock
from mlflow.entities import Experiment
from mlflow.exceptions import MlflowException
from sqlalchemy.exc import OperationalError

from whyrec.errors import TemporaryError, WhyrecError
from whyrec.settings import Settings
from whyrec.storage.relocation import repoint

DATABASE = "mlflow.db"
TRACKING, REGISTRY = "MLFLOW_TRACKING_URI", "MLFLOW_REGISTRY_URI"
# MLflow's own defaults wait four minutes for a server that is down, and twenty for one that hangs.
PATIENCE = {"MLFLOW_HTTP_REQUEST_MAX_RETRIES": "2", "MLFLOW_HTTP_REQUEST_TIMEOUT": "20"}


@contextmanager
def reaching_mlflow() -> Iterator[None]:
    try:
        yield
    except (MlflowException, OperationalError, requests.RequestException) as error:
        if isinstance(error, MlflowException) and error.get_http_status_code() < 500:
            raise
        message = (
            f"MLflow at {mlflow.get_tracking_uri()} is unavailable. Nothing is lost: run the "
            f"command again when it is back. ({str(error).splitlines()[0]})"
        )
        raise TemporaryError(re.sub(r"(?<=://)[^/\s]*@", "", message)) from None  # no passwords


@reaching_mlflow()
def connect(settings: Settings) -> tuple[mlflow.MlflowClient, Experiment]:
    settings.home.mkdir(parents=True, exist_ok=True)
    for name, value in PATIENCE.items():
        os.environ.setdefault(name, value)
    own = f"sqlite:///{settings.home / DATABASE}"
    _point_at(uri := settings.tracking_uri or _from_environment() or own)
    # Parallel tasks would race to create the store and the experiment.
    with FileLock(settings.home / ".mlflow.lock"):
        client, name = mlflow.MlflowClient(), settings.dataset
        folder = (settings.home / "artifacts" / name).as_uri()
        if not (experiment := client.get_experiment_by_name(name)):
            # A server has a place for artifacts; a database would use the working directory.
            created = client.create_experiment(name, None if uri.startswith("http") else folder)
            return client, client.get_experiment(created)
        stored = experiment.artifact_location
        if uri == own and stored != folder and re.fullmatch(rf"file:.*/artifacts/{name}", stored):
            repoint(settings.home / DATABASE, stored, folder)
            return client, client.get_experiment(experiment.experiment_id)
        return client, experiment


def _from_environment() -> str | None:
    uri = os.environ.get(TRACKING)
    if not (relative := re.fullmatch(r"sqlite:///([^/].*)", uri or "")):
        return uri
    if not (path := Path(relative[1])).exists():  # Airflow runs each task in a new, empty folder
        raise WhyrecError(
            f"{TRACKING} is {uri}, but there is no {path.absolute()}. Give its full path."
        )
    return f"sqlite:///{path.resolve()}"


def _point_at(uri: str) -> None:
    """MLflow also writes these to the environment, where they would pass for the user's choice."""
    given = {name: os.environ[name] for name in (TRACKING, REGISTRY) if name in os.environ}
    mlflow.set_tracking_uri(uri)
    mlflow.set_registry_uri(uri)
    for name in (TRACKING, REGISTRY):
        os.environ.pop(name, None)
    os.environ |= given
