"""Erases a user. Each step can be repeated, so after a crash the same command finishes it."""

import logging
from dataclasses import dataclass
from datetime import UTC, datetime

import pyarrow as pa

from whyrec.errors import WhyrecError
from whyrec.jobs.export.ledger import exports
from whyrec.jobs.extract.stage import extract
from whyrec.jobs.ingest.parsing.forgotten import user_hash
from whyrec.jobs.runtime.faults import full_disk_explained
from whyrec.jobs.runtime.spark_job import SparkJob
from whyrec.jobs.score.stage import rescore
from whyrec.jobs.serving.served import last_scoring
from whyrec.jobs.upkeep import copies
from whyrec.jobs.upkeep.files import TableFiles
from whyrec.jobs.upkeep.pauses import await_training, stages_paused, writes_paused
from whyrec.jobs.upkeep.refit import refit_if_erased
from whyrec.jobs.upkeep.scrub import Scrubber
from whyrec.jobs.upkeep.trace import Trace
from whyrec.settings import Settings
from whyrec.storage.registry import Registry, Version
from whyrec.storage.snapshot import Snapshot
from whyrec.storage.state import State
from whyrec.storage.warehouse import Warehouse
from whyrec.tables import (
    EXAMPLES,
    FILES,
    FORGOTTEN,
    ITEM_PROFILES,
    RECOMMENDATIONS,
    REVIEWS,
    TABLES,
)

log = logging.getLogger(__name__)

UNREAD = ("refused", "skipped", "removed")


@dataclass(frozen=True)
class Erasure:
    """What went, and what outside the warehouse still holds the user."""

    rows: dict[str, int]
    """By table."""
    refitted: list[str]
    rescored: list[str]
    versions: list[str]
    unregistered_models: list[str]
    served_copies: list[str]
    reports: list[str]
    exports: list[str]
    dumps: list[str]
    unsearched_files: list[str]
    """The tables keep no rows of these, so they may hold anyone."""


@full_disk_explained()
def forget(job: SparkJob, user: str, anyway: bool = False) -> Erasure:
    """`anyway` takes an id that the dataset does not hold, to keep it out from now on."""
    settings, warehouse = job.settings, job.warehouse
    with stages_paused(settings):
        trace, record = Trace.of(warehouse, user), _Record(warehouse, user)
        if not (trace.is_found or record.exists() or anyway):
            _require_in_a_version(settings, user)
        is_due = trace.is_found or not record.is_finished()
        if is_due:
            record.save(is_finished=False)
        rows = _erase(job, trace) if is_due else {}
        # MLflow comes after the tables, so that they are erased even while it is down.
        registry = Registry(settings)
        held = copies.holders(registry, user)
        for version in held:
            registry.tag(version, erased="true")
        if is_due:
            copies.delete_checkpoints(settings)
            copies.empty_samples(registry, held)
            record.save(is_finished=True)
    runs = {version.run_id for version in held}
    return Erasure(
        rows,
        *_serve_anew(job, registry),
        [_described(each) for each in registry.versions() if each.run_id in runs],
        copies.unregistered_holders(registry, user),
        list(map(str, copies.served_copies(settings, held))),
        list(map(str, copies.reports(settings))),
        exports(warehouse),
        sorted(trace.dumps),
        sorted(set(warehouse.read(FILES, ["path"], status=UNREAD)[0].to_pylist()) - trace.dumps),
    )


def _require_in_a_version(settings: Settings, user: str) -> None:
    if not any(copies.holds(each.source, user) for each in Registry(settings).versions()):
        raise WhyrecError(
            f"Dataset {settings.dataset} holds nothing of a user {user!r}, so nothing was erased. "
            "Ids must match exactly. To keep this one out of later dumps, add --anyway."
        )


def _erase(job: SparkJob, trace: Trace) -> dict[str, int]:
    warehouse = job.warehouse
    for dump in sorted(trace.dumps):  # after a crash, the tables may no longer tell
        log.info("The user is in %s", dump)
    # Each snapshot's weights and words were counted with the user.
    State(warehouse).withdraw(EXAMPLES, *(each.name for each in Snapshot.all(warehouse)))
    for served in (ITEM_PROFILES, RECOMMENDATIONS):  # so that `score` rebuilds the index
        State(warehouse).withdraw(served, *State(warehouse).of(served))
    await_training(job.settings)  # without a snapshot, no more can start
    with writes_paused(job.settings):
        rows = {table.name: count for table, count in Scrubber(warehouse, trace).scrub() if count}
        for table in filter(warehouse.exists, TABLES.values()):
            TableFiles(warehouse, table).sweep()
    return rows


def _serve_anew(job: SparkJob, registry: Registry) -> tuple[list[str], list[str]]:
    """Refit and score the champions, from the remaining reviews. Returns which were."""
    champions = filter(None, map(registry.champion, registry.models()))
    due = [c.model for c in champions if c.is_erased or last_scoring(job.warehouse, c.model)]
    refitted: list[str] = []
    rescored: list[str] = []
    if due and len(job.warehouse.read(REVIEWS, ["rating"])):
        log.info("The tables are clean. Serving %s anew", ", ".join(due))
        extract(job)
        for name in due:
            try:
                if refit := refit_if_erased(job.settings, name):
                    refitted.append(f"{name} version {refit.number}")
                if last_scoring(job.warehouse, name):
                    rescored.append(rescore(job, name)["model"])
            except WhyrecError as error:  # the lists of what is left must still be shown
                log.warning("%s could not be served anew: %s", name, error)
    return refitted, rescored


def _described(version: Version) -> str:
    aliases = "".join(f" @{alias}" for alias in version.aliases)
    return f"{version.model} version {version.number}{aliases}"


class _Record:
    """The user's row of `forgotten`."""

    def __init__(self, warehouse: Warehouse, user: str) -> None:
        self._warehouse, self._hash = warehouse, user_hash(user)
        self._held = warehouse.read(FORGOTTEN, user_hash=[self._hash]).to_pylist()

    def exists(self) -> bool:
        return bool(self._held)

    def is_finished(self) -> bool:
        return any(row["is_finished"] for row in self._held)

    def save(self, is_finished: bool) -> None:
        self._held = self._held or [{"user_hash": self._hash, "forgotten_at": datetime.now(UTC)}]
        self._held[0]["is_finished"] = is_finished
        rows = pa.Table.from_pylist(self._held, FORGOTTEN.schema)
        self._warehouse.overwrite(FORGOTTEN, rows, user_hash=self._hash)
