"""A dataset's runs and registered models in MLflow."""

import json
import os
import re
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import UTC, date, datetime
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Self

import mlflow
import requests
from filelock import FileLock
from mlflow.entities.model_registry import ModelVersion, RegisteredModel
from mlflow.exceptions import MlflowException
from mlflow.models.model import ModelInfo
from mlflow.store.entities import PagedList
from sqlalchemy.exc import OperationalError

from whyrec.dates import today
from whyrec.errors import TemporaryError, WhyrecError
from whyrec.models.base import Model
from whyrec.settings import Settings
from whyrec.storage import serialise
from whyrec.storage.relocation import repoint
from whyrec.storage.snapshot import Snapshot

DATABASE = "mlflow.db"
# MLflow's own defaults wait four minutes for a server that is down, and twenty for one that hangs.
PATIENCE = {"MLFLOW_HTTP_REQUEST_MAX_RETRIES": "2", "MLFLOW_HTTP_REQUEST_TIMEOUT": "20"}


@contextmanager
def _reaching_mlflow() -> Iterator[None]:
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


@dataclass(frozen=True)
class Version:
    """One version of a registered model."""

    model: str
    number: int
    run_id: str
    source: str
    tags: dict[str, str]
    aliases: tuple[str, ...]
    created_at: datetime

    @classmethod
    def of(cls, model: str, stored: ModelVersion, aliases: Mapping[str, str | int]) -> Self:
        number = int(stored.version)
        own = tuple(alias for alias in sorted(aliases) if int(aliases[alias]) == number)
        created_at = datetime.fromtimestamp(stored.creation_timestamp / 1000, UTC)
        run_id, source = str(stored.run_id), str(stored.source)
        return cls(model, number, run_id, source, stored.tags, own, created_at)

    @property
    def is_erased(self) -> bool:
        """Whether it was trained on a user who has since been forgotten."""
        return self.tags.get("erased") == "true"

    @property
    def snapshot(self) -> Snapshot:
        """The data that it was trained on."""
        tags = self.tags
        as_of, versions = date.fromisoformat(tags["as_of"]), json.loads(tags["delta_versions"])
        return Snapshot(tags["snapshot"], as_of, versions, tags["features_code"], tags["content"])


class Registry:
    @_reaching_mlflow()
    def __init__(self, settings: Settings) -> None:
        self.dataset = settings.dataset
        settings.home.mkdir(parents=True, exist_ok=True)
        for name, value in PATIENCE.items():
            os.environ.setdefault(name, value)
        uri = settings.tracking_uri or f"sqlite:///{settings.home / DATABASE}"
        mlflow.set_tracking_uri(uri)
        mlflow.set_registry_uri(uri)
        # Parallel tasks would race to create the store and the experiment.
        with FileLock(settings.home / ".mlflow.lock"):
            self.client = mlflow.MlflowClient()
            self.experiment = self._experiment(settings)

    @contextmanager
    def run(self, model: str, snapshot: Snapshot, recipe: str) -> Iterator[str]:
        """An active MLflow run that records its data: the recipe's unfinished one, or a new one."""
        tags = {"dataset": self.dataset, "model": model, "recipe": recipe}
        tags |= _snapshot_tags(snapshot)
        name, unfinished = f"{model}-{snapshot.as_of}", "attributes.status != 'FINISHED'"
        with _reaching_mlflow():
            runs = self.client.search_runs(
                [self.experiment], f"tags.recipe = '{recipe}' AND {unfinished}", max_results=1
            )
            resumed = runs[0].info.run_id if runs else None
            with mlflow.start_run(resumed, self.experiment, name, tags=tags) as run:
                yield run.info.run_id

    @_reaching_mlflow()
    def last_run_status(self, model: str) -> str | None:
        """Of a model's latest training run. One that was killed still counts as `running`."""
        condition = f"tags.model = '{model}' AND tags.recipe LIKE '%'"
        runs = self.client.search_runs([self.experiment], condition, max_results=1)
        return str(runs[0].info.status).lower() if runs else None

    @_reaching_mlflow()
    def finish(self, version: Version) -> None:
        """Close a run that was killed just after it registered `version`."""
        run = self.client.get_run(version.run_id).info
        if run.status != "FINISHED" and run.lifecycle_stage == "active":
            self.client.set_terminated(version.run_id)

    @_reaching_mlflow()
    def register(self, name: str, logged: ModelInfo, snapshot: Snapshot, **tags: str) -> Version:
        """Make a logged model the next version."""
        tags |= _snapshot_tags(snapshot)
        try:
            self.client.create_registered_model(self._name(name), {"dataset": self.dataset})
        except MlflowException as error:
            if error.error_code != "RESOURCE_ALREADY_EXISTS":
                raise
        stored = self.client.create_model_version(
            self._name(name), logged.model_uri, logged.run_id, tags, model_id=logged.model_id
        )
        return Version.of(name, stored, {})

    @_reaching_mlflow()
    def models(self) -> list[str]:
        """The dataset's models that have been registered."""
        found = _pages(self.client.search_registered_models, f"tags.dataset = '{self.dataset}'")
        return sorted(each.name.removeprefix(self._name("")) for each in found)

    def versions(self, model: str | None = None) -> list[Version]:
        """The versions of a model, or of all the dataset's models, the oldest first."""
        models = [model] if model else self.models()
        return [version for each in models for version in self._search(each)]

    def of_recipe(self, model: str, recipe: str, as_of: date) -> Version | None:
        """The usable version that was made from this data, these settings and this code."""
        horizon = max(as_of, today())  # a later cutoff would block the nights until then
        found = self._search(model, f"tags.recipe = '{recipe}'")
        return next((v for v in found if not v.is_erased and v.snapshot.as_of <= horizon), None)

    @_reaching_mlflow()
    def unregistered(self) -> list[str]:
        """The URIs of logged models with no version: a kill came first, or it was deleted."""
        logged = mlflow.search_logged_models([self.experiment], output_format="list")
        return sorted({each.model_uri for each in logged} - {v.source for v in self.versions()})

    def of_run(self, model: str, run_id: str) -> Version | None:
        return next(iter(self._search(model, f"run_id = '{run_id}'")), None)

    @_reaching_mlflow()
    def aliased(self, model: str, alias: str) -> Version | None:
        if (found := self._registered(model)) and (number := found.aliases.get(alias)):
            stored = self.client.get_model_version(found.name, number)
            return Version.of(model, stored, found.aliases)
        return None

    def champion(self, model: str) -> Version | None:
        return self.aliased(model, "champion")

    def require_champion(self, model: str) -> Version:
        if champion := self.champion(model):
            return champion
        if judged := [each for each in self.versions(model) if "verdict" in each.tags]:
            last = judged[-1]
            why = f"Version {last.number} was {last.tags['verdict']}. {last.tags['reason']}"
        else:
            why = "`whyrec run` trains and promotes one."
        raise WhyrecError(f"{self._name(model)} has no champion. {why}")

    @_reaching_mlflow()
    def point(self, model: str, alias: str, number: int | None) -> None:
        """Move an alias to a version, or remove it."""
        if number:
            self.client.set_registered_model_alias(self._name(model), alias, str(number))
        elif self.aliased(model, alias):
            self.client.delete_registered_model_alias(self._name(model), alias)

    @_reaching_mlflow()
    def tag(self, version: Version, **tags: str) -> None:
        name = self._name(version.model)
        for key, value in tags.items():
            self.client.set_model_version_tag(name, str(version.number), key, value)

    @_reaching_mlflow()
    def metrics(self, version: Version) -> dict[str, float]:
        return dict(self.client.get_run(version.run_id).data.metrics)

    @_reaching_mlflow()
    def download(self, version: Version, folder: Path) -> Path:
        """Copy a version into `folder`. Returns the folder there that `serialise.load` reads."""
        copy = mlflow.artifacts.download_artifacts(version.source, dst_path=str(folder))
        return Path(copy, "data/model")

    def load(self, version: Version) -> Model:
        with TemporaryDirectory() as scratch:
            return serialise.load(self.download(version, Path(scratch)))

    def _name(self, model: str) -> str:
        return f"{self.dataset}-{model}"

    @_reaching_mlflow()
    def _search(self, model: str, *conditions: str) -> list[Version]:
        if not (registered := self._registered(model)):
            return []
        search = partial(self.client.search_model_versions, order_by=["version_number ASC"])
        found = _pages(search, " AND ".join([f"name = '{registered.name}'", *conditions]))
        return [Version.of(model, each, registered.aliases) for each in found]

    def _registered(self, model: str) -> RegisteredModel | None:
        try:
            return self.client.get_registered_model(self._name(model))
        except MlflowException as error:
            if error.error_code not in ("RESOURCE_DOES_NOT_EXIST", "INVALID_PARAMETER_VALUE"):
                raise
            return None

    def _experiment(self, settings: Settings) -> str:
        own = (settings.home / "artifacts" / self.dataset).as_uri()
        if not (experiment := self.client.get_experiment_by_name(self.dataset)):
            # A server has a place for artifacts; a database would use the working directory.
            is_served = (settings.tracking_uri or "").startswith("http")
            return self.client.create_experiment(self.dataset, None if is_served else own)
        stored = experiment.artifact_location
        was_own = re.fullmatch(rf"file:.*/artifacts/{self.dataset}", stored)
        if stored != own and was_own and not settings.tracking_uri:
            repoint(settings.home / DATABASE, stored, own)
        return str(experiment.experiment_id)


def _pages[Entity](search: Callable[..., PagedList[Entity]], condition: str) -> Iterator[Entity]:
    page = search(condition)
    yield from page
    while page.token:
        page = search(condition, page_token=page.token)
        yield from page


def _snapshot_tags(snapshot: Snapshot) -> dict[str, str]:
    return {
        "snapshot": snapshot.name,
        "as_of": str(snapshot.as_of),
        "delta_versions": json.dumps(snapshot.versions),
        "features_code": snapshot.code,
        "content": snapshot.content,
    }
