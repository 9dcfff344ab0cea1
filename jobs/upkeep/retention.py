"""Deletes the registered versions that nothing needs any more, with their files."""

from mlflow.store.artifact.artifact_repository_registry import get_artifact_repository

from whyrec.jobs.serving.served import last_scoring
from whyrec.storage.registry import Registry, Version
from whyrec.storage.tracking import reaching_mlflow
from whyrec.storage.warehouse import Warehouse


def drop_versions(registry: Registry, warehouse: Warehouse, keep: int) -> int:
    gone = [each for name in registry.models() for each in _spare(registry, warehouse, name)[keep:]]
    for version in gone:
        _delete(registry, version)
    return len(gone)


def _spare(registry: Registry, warehouse: Warehouse, model: str) -> list[Version]:
    """Our versions that have no alias and are not served. A backfill's come after the nights'."""
    served = (last_scoring(warehouse, model) or {}).get("run_id")
    ours = (each for each in registry.versions(model) if "recipe" in each.tags)
    spare = (each for each in ours if not each.aliases and each.run_id != served)
    return sorted(spare, key=lambda each: (each.snapshot.as_of, each.number), reverse=True)


@reaching_mlflow()
def _delete(registry: Registry, version: Version) -> None:
    """The version goes last, so that the next `tidy` finishes after a crash."""
    client = registry.client
    # A copy in another registered model shares the files.
    is_copied = len(client.search_model_versions(f"run_id = '{version.run_id}'")) > 1
    if not is_copied and (logged := registry.logged_model(version)):
        get_artifact_repository(logged.artifact_location).delete_artifacts()
        client.delete_logged_model(logged.model_id)
    client.delete_model_version(registry.name_of(version.model), str(version.number))
