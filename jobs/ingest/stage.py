"""Reads what is new and writes what changed. `files` is written last, so a crash costs a rerun."""

import logging
from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from whyrec.errors import WhyrecError
from whyrec.jobs.ingest import items, parse_job, reviews
from whyrec.jobs.ingest.changes import Changes, from_files
from whyrec.jobs.ingest.ledger import Entry, FileReport, Ledger
from whyrec.jobs.ingest.parsing import inputs, rows
from whyrec.jobs.runtime.faults import full_disk_explained
from whyrec.jobs.runtime.spark_job import SparkJob
from whyrec.storage.locks import lock
from whyrec.storage.s3 import S3
from whyrec.tables import FORGOTTEN, ITEM_FORMS, ITEMS, REJECTS, REVIEWS

log = logging.getLogger(__name__)


def ingest(job: SparkJob, paths: Sequence[str]) -> list[FileReport]:
    """Ingest the new and changed files among `paths`, which are files, folders or globs."""
    files = inputs.find(paths, S3.holding(paths, job.settings))
    reports: dict[str, FileReport] = {}
    with _turn(job) as ledger:
        for settings, due in ledger.readings(files):
            reports |= _ingest(job, Ledger(job.warehouse, settings), due)
    if not any(report.status in ("ingested", "refused") for report in reports.values()):
        ledger.check_freshness()
    return [reports.get(file.path) or ledger.entries[file.path].unchanged() for file in files]


def remove(job: SparkJob, paths: Sequence[str]) -> list[FileReport]:
    """Undo files, which need not exist any more: the tables hold what the other files do."""
    S3.holding(paths, job.settings)  # refuses keys in an address, before a message shows it
    with _turn(job) as ledger:
        return _remove(job, ledger, paths)


@contextmanager
def _turn(job: SparkJob) -> Iterator[Ledger]:
    """Runs in one workspace take turns: two at once would both append the same new review."""
    with full_disk_explained(), lock(job.settings, "ingest"):
        if not all(job.warehouse.read(FORGOTTEN, ["is_finished"])["is_finished"].to_pylist()):
            log.warning("An erasure was cut short. Run its `whyrec forget` again.")
        yield Ledger(job.warehouse, job.settings.ingest)


def _remove(job: SparkJob, ledger: Ledger, paths: Sequence[str]) -> list[FileReport]:
    removed = sorted({file for path in paths for file in _ingested(job, ledger, path)})
    changes = Changes(job, removed, {path: e.modified_at for path, e in ledger.entries.items()})
    _settle(changes, job.spark.createDataFrame(rows.SCHEMA.empty_table()), Counter(), removed)
    changes.commit()

    # A file that is left in a watched folder must not come back tonight. A whole folder may.
    single = [path for path in paths if not inputs.is_folder(path, ledger.entries)]
    barred = {file for path in single for file in inputs.matching(path, ledger.entries)}
    entries = {path: ledger.entries[path] for path in removed if path in ledger.entries}
    markers = [entries[path].removed() for path in barred if inputs.may_exist(path, job.settings)]
    ledger.save(markers, forgotten=set(removed) - {marker.path for marker in markers})
    return [_removal(path, entries.get(path), changes.outcomes) for path in removed]


def _ingest(job: SparkJob, ledger: Ledger, files: Sequence[inputs.Input]) -> dict[str, FileReport]:
    with parse_job.parse(job, files, ledger.settings, ledger.now.date()) as (parsed, summaries):
        shown = {file.path: ledger.judge(file, summaries[file.path]) for file in files}
        entries = {f.path: ledger.judge(f, summaries[f.path].without_excerpts()) for f in files}
        taken = [file for file in files if entries[file.path].status != "refused"]
        paths = {file.path for file in taken}
        parsed = parsed.where(~from_files(entries.keys() - paths))
        changes = Changes(
            job,
            dropped=[file.path for file in taken if ledger.is_reinterpreted(file)],
            modified_at={path: e.modified_at for path, e in (ledger.entries | entries).items()},
        )
        kinds = sum((summaries[path].kinds for path in paths), Counter[str]())
        arrived = _settle(changes, parsed, kinds, paths)
        reread = [path for path in paths if ledger.has_rows(path) and path not in changes.dropped]
        for path in _outlived(changes, arrived, reread):
            entries[path] = replace(entries[path], is_whole=False)
        changes.commit()
    for table in (REVIEWS, ITEMS, REJECTS):
        job.warehouse.create(table)
    ledger.save(entries.values())
    counts = changes.outcomes
    return {p: e.report(counts[p, "added"], counts[p, "updated"]) for p, e in shown.items()}


def _settle(
    changes: Changes, parsed: DataFrame, kinds: Counter[str], paths: Collection[str]
) -> DataFrame:
    """Plan the writes, and return the ids of the reviews and items that each file now holds.

    Each step is skipped where it has nothing to do: a Spark job costs half a second.
    """
    arrived = parsed.where(F.col("kind").isin("item", "mention")).select(*ITEM_FORMS.key)
    if kinds["review"] or changes.dropped:
        new = reviews.arrivals(parsed)
        arrived = arrived.union(reviews.settle(changes, new, kinds["former id"] > 0))
    if kinds["item"] or kinds["mention"] or (changes.dropped and changes.has_rows(ITEMS)):
        items.settle(changes, items.arrivals(parsed))
    stale = changes.job.warehouse.read(REJECTS, ["source_file"], source_file=list(paths))
    if kinds["reject"] or len(stale):
        new = parsed.where(F.col("kind") == "reject").select(*REJECTS.schema.names)
        changes.replace(REJECTS, changes.held(REJECTS).where(~from_files(paths)).unionByName(new))
    return arrived


def _outlived(changes: Changes, arrived: DataFrame, reread: Collection[str]) -> list[str]:
    """The files that no longer hold every review and item that they once brought."""
    if not reread:
        return []
    key = [F.coalesce("review_id", "item_id").alias("id"), F.col("source_file")]
    old = reviews.stored(changes).unionByName(changes.held(ITEM_FORMS), allowMissingColumns=True)
    gone = old.where(from_files(reread)).select(key).subtract(arrived)
    return [path for (path,) in gone.select("source_file").distinct().collect()]


def _ingested(job: SparkJob, ledger: Ledger, path: str) -> list[str]:
    if found := inputs.matching(path, ledger.entries):
        return found
    # A run that crashed has written rows, but not yet `files`.
    is_written = job.warehouse.exists(REVIEWS)
    sources = job.read(REVIEWS).select("source_file").distinct().collect() if is_written else []
    if found := inputs.matching(path, [source for (source,) in sources]):
        return found
    raise WhyrecError(f"Nothing was ingested from {path}. The `files` table lists what was.")


def _removal(path: str, entry: Entry | None, counts: Mapping[tuple[str, str], int]) -> FileReport:
    note = (
        f"{counts[path, 'deleted']:,} reviews deleted, "
        f"{counts[path, 'updated']:,} put back as other files have them"
    )
    return FileReport(path, entry.layout if entry else "", "removed", note=note)
