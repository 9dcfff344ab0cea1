"""A dataset's runs and registered models in MLflow."""

import json
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import UTC, date, datetime
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Self, TypeVar

import mlflow
from filelock import FileLock
from mlflow.entities.model_registry import ModelVersion, RegisteredModel
from mlflow.models.model import ModelInfo
from mlflow.store.entities import PagedList

from whyrec import serialise
from whyrec.errors import WhyrecError
from whyrec.models.base import Model
from whyrec.settings import Settings
from whyrec.snapshot import Snapshot

Entity = TypeVar("Entity")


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
    def __init__(self, settings: Settings) -> None:
        self.dataset = settings.dataset
        settings.home.mkdir(parents=True, exist_ok=True)
        uri = settings.tracking_uri or f"sqlite:///{settings.home / 'mlflow.db'}"
        mlflow.set_tracking_uri(uri)
        mlflow.set_registry_uri(uri)
        # Parallel tasks would race to create the store and the experiment.
        with FileLock(settings.home / ".mlflow.lock"):
            self.client = mlflow.MlflowClient()
            self.experiment = self._experiment(settings)

    @contextmanager
    def run(self, model: str, snapshot: Snapshot) -> Iterator[str]:
        """An active MLflow run that records its data. Yields its id."""
        tags = {"dataset": self.dataset, "model": model, **_snapshot_tags(snapshot)}
        name = f"{model}-{snapshot.as_of}"
        with mlflow.start_run(experiment_id=self.experiment, run_name=name, tags=tags) as run:
            yield run.info.run_id

    def register(self, name: str, logged: ModelInfo, snapshot: Snapshot, **tags: str) -> Version:
        """Make a logged model the next version."""
        tags |= _snapshot_tags(snapshot)
        if not self._registered(name):
            self.client.create_registered_model(self._name(name), {"dataset": self.dataset})
        stored = self.client.create_model_version(
            self._name(name), logged.model_uri, logged.run_id, tags, model_id=logged.model_id
        )
        return Version.of(name, stored, {})

    def latest(self, model: str, snapshot: str) -> Version | None:
        """The newest version that was trained on a snapshot."""
        return self._newest(model, f"tags.snapshot = '{snapshot}'")

    def models(self) -> list[str]:
        """The dataset's models that have been registered."""
        found = _pages(self.client.search_registered_models, f"tags.dataset = '{self.dataset}'")
        return sorted(each.name.removeprefix(self._name("")) for each in found)

    def versions(self, model: str | None = None) -> list[Version]:
        """The versions of a model, or of all the dataset's models, the oldest first."""
        if model is None:
            return [version for each in self.models() for version in self.versions(each)]
        if not (registered := self._registered(model)):
            return []
        condition, order = f"name = '{registered.name}'", ["version_number ASC"]
        found = _pages(partial(self.client.search_model_versions, order_by=order), condition)
        return [Version.of(model, each, registered.aliases) for each in found]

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
        if rejected := self._newest(model, "tags.verdict = 'rejected'"):
            why = f"Version {rejected.number} was rejected. {rejected.tags['reason']}"
        else:
            why = "`whyrec run` trains and promotes one."
        raise WhyrecError(f"{self._name(model)} has no champion. {why}")

    def crown(self, version: Version) -> None:
        """Make `version` the champion, and the champion `previous`."""
        name = self._name(version.model)
        if former := self.champion(version.model):
            self.client.set_registered_model_alias(name, "previous", str(former.number))
        self.client.set_registered_model_alias(name, "champion", str(version.number))

    def tag(self, version: Version, **tags: str) -> None:
        name = self._name(version.model)
        for key, value in tags.items():
            self.client.set_model_version_tag(name, str(version.number), key, value)

    def metrics(self, version: Version) -> dict[str, float]:
        return dict(self.client.get_run(version.run_id).data.metrics)

    def download(self, version: Version, folder: Path) -> Path:
        """Copy a version into `folder`. Returns the folder there that `serialise.load` reads."""
        copy = mlflow.artifacts.download_artifacts(version.source, dst_path=str(folder))
        return Path(copy, "data/model")

    def load(self, version: Version) -> Model:
        with TemporaryDirectory() as scratch:
            return serialise.load(self.download(version, Path(scratch)))

    def _name(self, model: str) -> str:
        return f"{self.dataset}-{model}"

    def _newest(self, model: str, condition: str) -> Version | None:
        found = self.client.search_model_versions(
            f"name = '{self._name(model)}' AND {condition}",
            max_results=1,
            order_by=["version_number DESC"],
        )
        return Version.of(model, found[0], {}) if found else None

    def _registered(self, model: str) -> RegisteredModel | None:
        found = self.client.search_registered_models(f"name = '{self._name(model)}'")
        return found[0] if found else None

    def _experiment(self, settings: Settings) -> str:
        if experiment := self.client.get_experiment_by_name(self.dataset):
            return str(experiment.experiment_id)
        # A server has a place for artifacts; a database would put them in the working directory.
        is_served = (settings.tracking_uri or "").startswith("http")
        artifacts = None if is_served else (settings.home / "artifacts" / self.dataset).as_uri()
        return self.client.create_experiment(self.dataset, artifacts)


def _pages(search: Callable[..., PagedList[Entity]], condition: str) -> Iterator[Entity]:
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
