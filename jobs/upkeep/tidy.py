"""The weekly upkeep: drops old snapshots, predictions and versions, compacts, and frees files."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from contextlib import suppress
from datetime import UTC, date, datetime, timedelta

from deltalake.exceptions import DeltaError

from whyrec.jobs.runtime.faults import full_disk_explained
from whyrec.jobs.upkeep.files import DataFile, TableFiles
from whyrec.jobs.upkeep.pauses import stages_paused, writes_paused
from whyrec.jobs.upkeep.retention import drop_versions
from whyrec.settings import Settings
from whyrec.storage.registry import Registry, Version
from whyrec.storage.snapshot import Snapshot, cutoff_of, snapshot_name
from whyrec.storage.state import State
from whyrec.storage.warehouse import Warehouse
from whyrec.tables import EXAMPLES, PREDICTIONS, TABLES, Table


@full_disk_explained()
def tidy(settings: Settings) -> dict[str, int]:
    warehouse = Warehouse.of(settings)
    warehouse.require_reviews()
    with stages_paused(settings), writes_paused(settings):
        # First: without MLflow there is no telling what may go.
        registry = Registry(settings)
        versions = drop_versions(registry, warehouse, settings.tidy.keep_versions)
        aliased = [each for each in registry.versions() if each.aliases and "snapshot" in each.tags]
        held = [TableFiles(warehouse, table) for table in filter(warehouse.exists, TABLES.values())]
        limit = datetime.now(UTC) - timedelta(days=settings.tidy.keep_days)
        snapshots = _drop_snapshots(settings, held, limit, aliased)
        runs = _drop_predictions(warehouse, limit, aliased)
        compacted = sum(_compact(warehouse, files.table) for files in held)

        pinning = [version.snapshot for version in aliased]
        since = datetime.now(UTC) - timedelta(hours=settings.tidy.vacuum_hours)
        sizes = [size for each in held for size in each.sweep(_needed(each, pinning, since), since)]
    return {
        "snapshots dropped": snapshots,
        "runs' predictions dropped": runs,
        "files compacted": compacted,
        "files deleted": len(sizes),
        "bytes freed": sum(sizes),
        "versions dropped": versions,
    }


def _drop_snapshots(
    settings: Settings, held: Sequence[TableFiles], limit: datetime, aliased: Sequence[Version]
) -> int:
    """Found by their rows, since withdrawn and half-written snapshots must go too."""
    warehouse = Warehouse.of(settings)
    parts = [files for files in held if files.table.partition == ("snapshot",)]
    made = _made_at(parts)
    whole = [snapshot.name for snapshot in Snapshot.all(warehouse)]
    nightly = [name for name in made if name == snapshot_name(settings, cutoff_of(name))]
    newest = {max(names) for names in (made, whole, nightly) if names}
    old = {name for name in made if _is_old(cutoff_of(name), made[name], limit)}
    gone = old - newest - {version.snapshot.name for version in aliased}
    State(warehouse).drop(EXAMPLES, *gone)
    for files in parts:
        files.drop(gone)
    return len(gone)


def _drop_predictions(warehouse: Warehouse, limit: datetime, aliased: Sequence[Version]) -> int:
    if not warehouse.exists(PREDICTIONS):
        return 0
    files = TableFiles(warehouse, PREDICTIONS)
    made = _made_at([files])
    found = warehouse.query("SELECT DISTINCT run_id, model, snapshot FROM predictions").to_pylist()
    runs = sorted(
        (cutoff_of(r["snapshot"]), made[r["run_id"]], r["model"], r["run_id"]) for r in found
    )
    newest = {model: run_id for *_, model, run_id in runs}
    old = {run_id for as_of, made_at, _, run_id in runs if _is_old(as_of, made_at, limit)}
    gone = old - set(newest.values()) - {version.run_id for version in aliased}
    files.drop(gone)
    return len(gone)


def _made_at(tables: Iterable[TableFiles]) -> dict[str, datetime]:
    """When each partition was last written."""
    moments = defaultdict(list)
    for file in (file for files in tables for file in files.live()):
        (name,) = file.partition.values()
        moments[name].append(file.made_at)
    return {name: max(moments[name]) for name in moments}


def _is_old(as_of: date, made_at: datetime, limit: datetime) -> bool:
    """A fresh backfill of an old day is not old."""
    return as_of < limit.date() and made_at < limit


def _compact(warehouse: Warehouse, table: Table) -> int:
    """A partition is written at once and then pinned, so a compact copy would only add to it."""
    if table.partition:
        return 0
    return int(warehouse.open(table).optimize.compact()["numFilesRemoved"])


def _needed(files: TableFiles, pinning: Iterable[Snapshot], since: datetime) -> set[str]:
    """The files of recent versions, and each snapshot's own part of the version that it pins."""
    needed = {file.path for at in files.versions_since(since) for file in _files_at(files, at)}
    for snapshot in pinning:
        if (version := snapshot.versions.get(files.table.name)) is not None:
            own: tuple[dict[str, str], ...] = ({}, {"snapshot": snapshot.name})
            needed |= {file.path for file in _files_at(files, version) if file.partition in own}
    return needed


def _files_at(files: TableFiles, version: int) -> list[DataFile]:
    with suppress(DeltaError):  # that part of the log has expired, so nobody can read it
        return files.live(version)
    return []
