"""A dataset's runs and registered models in MLflow."""

import json
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import UTC, date, datetime
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Self

import mlflow
from mlflow.entities import LoggedModel
from mlflow.entities.model_registry import ModelVersion, RegisteredModel
from mlflow.exceptions import MlflowException
from mlflow.models.model import ModelInfo
from mlflow.store.artifact.artifact_repository_registry import get_artifact_repository
from mlflow.store.entities import PagedList

from whyrec.dates import today
from whyrec.errors import WhyrecError
from whyrec.models.base import Model
from whyrec.models.zoo import MODELS
from whyrec.settings import Settings
from whyrec.storage import serialise
from whyrec.storage.snapshot import Snapshot
from whyrec.storage.tracking import connect, reaching_mlflow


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
        self.client, self._experiment = connect(settings)
        self.experiment = str(self._experiment.experiment_id)

    def require_experiment(self) -> None:
        if self._experiment.lifecycle_stage != "active":
            raise WhyrecError(
                f"The MLflow experiment {self.dataset} has been deleted. To bring it back, run "
                f"`mlflow experiments restore --experiment-id {self.experiment}`."
            )

    @contextmanager
    def run(self, model: str, snapshot: Snapshot, recipe: str) -> Iterator[str]:
        """An active MLflow run that records its data: the recipe's unfinished one, or a new one."""
        self.require_experiment()
        tags = {"dataset": self.dataset, "model": model, "recipe": recipe}
        tags |= _snapshot_tags(snapshot)
        name, unfinished = f"{model}-{snapshot.as_of}", "attributes.status != 'FINISHED'"
        with reaching_mlflow():
            runs = self.client.search_runs(
                [self.experiment], f"tags.recipe = '{recipe}' AND {unfinished}", max_results=1
            )
            resumed = runs[0].info.run_id if runs else None
            with mlflow.start_run(resumed, self.experiment, name, tags=tags) as run:
                yield run.info.run_id

    @reaching_mlflow()
    def last_run_status(self, model: str) -> str | None:
        """Of a model's latest training run. One that was killed still counts as `running`."""
        condition = f"tags.model = '{model}' AND tags.recipe LIKE '%'"
        runs = self.client.search_runs([self.experiment], condition, max_results=1)
        return str(runs[0].info.status).lower() if runs else None

    @reaching_mlflow()
    def finish(self, version: Version) -> None:
        """Close a run that was killed just after it registered `version`."""
        run = self.client.get_run(version.run_id).info
        if run.status != "FINISHED" and run.lifecycle_stage == "active":
            self.client.set_terminated(version.run_id)

    @reaching_mlflow()
    def register(self, name: str, logged: ModelInfo, snapshot: Snapshot, **tags: str) -> Version:
        """Make a logged model the next version."""
        tags |= _snapshot_tags(snapshot)
        try:
            self.client.create_registered_model(self.name_of(name), {"dataset": self.dataset})
        except MlflowException as error:
            if error.error_code != "RESOURCE_ALREADY_EXISTS":
                raise
        stored = self.client.create_model_version(
            self.name_of(name), logged.model_uri, logged.run_id, tags, model_id=logged.model_id
        )
        return Version.of(name, stored, {})

    @reaching_mlflow()
    def models(self) -> list[str]:
        """The dataset's registered models. One that a person has made lacks our tag."""
        prefix = self.name_of("")
        found = _pages(self.client.search_registered_models, f"name LIKE '{prefix}%'")
        names = (each.name.removeprefix(prefix) for each in found if each.name.startswith(prefix))
        return sorted(name for name in names if name in MODELS)

    def versions(self, model: str | None = None) -> list[Version]:
        """The versions of a model, or of all the dataset's models, the oldest first."""
        models = [model] if model else self.models()
        return [version for each in models for version in self._search(each)]

    def of_recipe(self, model: str, recipe: str, as_of: date) -> Version | None:
        """The usable version that was made from this data, these settings and this code."""
        horizon = max(as_of, today())  # a later cutoff would block the nights until then
        found = self._search(model, f"tags.recipe = '{recipe}'")
        usable = (v for v in found if not v.is_erased and v.snapshot.as_of <= horizon)
        return next(filter(self.is_whole, usable), None)

    @reaching_mlflow()
    def logged_model(self, version: Version) -> LoggedModel | None:
        """None if a person has deleted it."""
        with _unless_deleted():
            return self.client.get_logged_model(version.source.removeprefix("models:/"))
        return None

    @reaching_mlflow()
    def is_whole(self, version: Version) -> bool:
        """Whether its run and its files are still there."""
        with _unless_deleted():
            self.client.get_run(version.run_id)
            return bool(get_artifact_repository(version.source).list_artifacts("data"))
        return False

    @reaching_mlflow()
    def unregistered(self) -> list[str]:
        """Where the files of logged models with no version lie.

        A kill came before the version, or it was deleted. Only the files tell of a deleted logged
        model, which MLflow hides until `mlflow gc`.
        """
        root = self._experiment.artifact_location
        folders = get_artifact_repository(root).list_artifacts("models")
        registered = {version.source.removeprefix("models:/") for version in self.versions()}
        spare = (each.path for each in folders if Path(each.path).name not in registered)
        return sorted(f"{root}/{path}/artifacts" for path in spare)

    def of_run(self, model: str, run_id: str) -> Version | None:
        return next(iter(self._search(model, f"run_id = '{run_id}'")), None)

    @reaching_mlflow()
    def aliased(self, model: str, alias: str) -> Version | None:
        if (found := self._registered(model)) and (number := found.aliases.get(alias)):
            stored = self.client.get_model_version(found.name, number)
            return Version.of(model, stored, found.aliases)
        return None

    def champion(self, model: str) -> Version | None:
        return self.aliased(model, "champion")

    def require_whole(self, version: Version) -> Version:
        if not self.is_whole(version):
            raise WhyrecError(
                f"The run or the files of {version.model} version {version.number} have been "
                "deleted in MLflow. `whyrec run` trains and promotes another."
            )
        return version

    def require_champion(self, model: str) -> Version:
        if champion := self.champion(model):
            return self.require_whole(champion)
        if judged := [each for each in self.versions(model) if "verdict" in each.tags]:
            last = judged[-1]
            why = f"Version {last.number} was {last.tags['verdict']}. {last.tags['reason']}"
        else:
            why = "`whyrec run` trains and promotes one."
        raise WhyrecError(f"{self.name_of(model)} has no champion. {why}")

    @reaching_mlflow()
    def point(self, model: str, alias: str, number: int | None) -> None:
        """Move an alias to a version, or remove it."""
        if number:
            self.client.set_registered_model_alias(self.name_of(model), alias, str(number))
        elif self.aliased(model, alias):
            self.client.delete_registered_model_alias(self.name_of(model), alias)

    @reaching_mlflow()
    def tag(self, version: Version, **tags: str) -> None:
        name = self.name_of(version.model)
        for key, value in tags.items():
            self.client.set_model_version_tag(name, str(version.number), key, value)

    @reaching_mlflow()
    def describe(self, version: Version, news: str) -> None:
        """Put it first in the version's description, and keep what a person has written there."""
        name, number = self.name_of(version.model), str(version.number)
        earlier = self.client.get_model_version(name, number).description or ""
        if not earlier.startswith(news):
            self.client.update_model_version(name, number, f"{news}\n\n{earlier}".strip())

    @reaching_mlflow()
    def metrics(self, version: Version) -> dict[str, float]:
        return dict(self.client.get_run(version.run_id).data.metrics)

    @reaching_mlflow()
    def download(self, version: Version, folder: Path) -> Path:
        """Copy a version into `folder`. Returns the folder there that `serialise.load` reads."""
        copy = mlflow.artifacts.download_artifacts(version.source, dst_path=str(folder))
        return Path(copy, "data/model")

    def load(self, version: Version) -> Model:
        with TemporaryDirectory() as scratch:
            return serialise.load(self.download(version, Path(scratch)))

    def name_of(self, model: str) -> str:
        return f"{self.dataset}-{model}"

    @reaching_mlflow()
    def _search(self, model: str, *conditions: str) -> list[Version]:
        if not (registered := self._registered(model)):
            return []
        search = partial(self.client.search_model_versions, order_by=["version_number ASC"])
        found = _pages(search, " AND ".join([f"name = '{registered.name}'", *conditions]))
        return [Version.of(model, each, registered.aliases) for each in found]

    def _registered(self, model: str) -> RegisteredModel | None:
        with _unless_deleted():
            return self.client.get_registered_model(self.name_of(model))
        return None


@contextmanager
def _unless_deleted() -> Iterator[None]:
    try:
        yield
    except MlflowException as error:
        if error.error_code not in ("RESOURCE_DOES_NOT_EXIST", "INVALID_PARAMETER_VALUE"):
            raise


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
