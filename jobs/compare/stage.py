"""`compare`: every model on every split, then the leaderboard. It registers no model."""

import json
import logging
from collections.abc import Iterator, Sequence
from datetime import UTC, date, datetime
from itertools import islice

import pyarrow as pa

from whyrec.errors import WhyrecError
from whyrec.expectations.validation import validate
from whyrec.jobs.compare.journal import Journal, Result
from whyrec.jobs.compare.leaderboard import Row, standings
from whyrec.jobs.compare.study import Study, UnfitError
from whyrec.jobs.features.stage import features
from whyrec.jobs.runtime.spark_job import SparkJob
from whyrec.jobs.shared import fingerprints
from whyrec.jobs.shared.recipe import model_config
from whyrec.models import zoo
from whyrec.models.data.splits import start_of_future
from whyrec.models.devices import choose_device
from whyrec.models.evaluation.evaluator import headlines
from whyrec.settings import Settings
from whyrec.storage.locks import lock
from whyrec.storage.snapshot import Snapshot
from whyrec.storage.warehouse import Warehouse
from whyrec.tables import EXAMPLES, LEADERBOARD

log = logging.getLogger(__name__)

BASELINES = {"rmse": "bias", "ndcg": "trending-ease", "acc": "pop", "rouge_l": "lexrank"}
"""The simple model to beat on each headline metric."""
WINDOWS, ENOUGH_FOR_WINDOWS = 3, 5000
type Split = tuple[Settings, Snapshot, str]


def compare(settings: Settings, asked: Sequence[str], as_of: date) -> list[Row]:
    """The rows that are now the latest in `leaderboard`."""
    names = contestants(settings, asked)
    choose_device(settings.train.device)
    for name in names:
        model_config(settings, name)  # a mistake is better found now than hours from now
        fingerprints.comparing(zoo.model_type(name))  # of the files as they are imported
    kind, splits = _splits(settings, as_of)

    journal, failures = Journal(settings), {}
    results: dict[str, list[Result]] = {}
    for name in names:
        try:
            results[name] = [Study(*split, name, journal).result() for split in splits]
        except UnfitError as error:
            log.warning("%s is left out: %s", name, error)
            failures[name] = str(error)
    if not results:
        reasons = "".join(f"\n  {name}: {error}" for name, error in failures.items())
        raise WhyrecError(f"No model could be compared.{reasons}")
    labels = {"as_of": as_of, "protocol": _protocol(settings, kind, len(splits))}
    return _write(settings, [row | labels for row in standings(results, failures)])


def contestants(settings: Settings, asked: Sequence[str]) -> list[str]:
    """Those asked for, with `all` for every model; by default the dataset's and baselines."""
    if asked:
        names = [name for each in asked for name in (zoo.MODELS if each == "all" else [each])]
    else:
        own = (metric for name in settings.models for metric in headlines(zoo.model_type(name)))
        names = [*(BASELINES[metric] for metric in ("rmse", "ndcg", *own)), *settings.models]
    return list(dict.fromkeys(names))


def _splits(settings: Settings, as_of: date) -> tuple[str, list[Split]]:
    """How the reviews could be split, and each split."""
    latest, count = features(SparkJob(settings), as_of), settings.compare.splits
    if _test_start(settings, latest)[0]:
        return "time", list(islice(_windows(settings, latest), count or WINDOWS))
    first = settings.features
    seeded = (first.model_copy(update={"seed": first.seed + n}) for n in range(count or 1))
    variants = [settings.model_copy(update={"features": each}) for each in seeded]
    return "hash", [(v, features(SparkJob(v), as_of), f"seed {v.features.seed}") for v in variants]


def _windows(settings: Settings, snapshot: Snapshot) -> Iterator[Split]:
    """The latest first. Each ends on the day when the test rows of the one before begin."""
    start, examples = _test_start(settings, snapshot)
    is_enough = settings.compare.splits or examples >= ENOUGH_FOR_WINDOWS
    while start:
        yield settings, snapshot, f"from {start}"
        if not is_enough:
            return
        snapshot = features(SparkJob(settings), start)
        start, _ = _test_start(settings, snapshot)


def _test_start(settings: Settings, snapshot: Snapshot) -> tuple[date | None, int]:
    """If the split is by time; and the number of examples."""
    columns, pinned = ["split", "reviewed_at"], snapshot.versions[EXAMPLES.name]
    rows = Warehouse.of(settings).read(EXAMPLES, columns, version=pinned, snapshot=[snapshot.name])
    start = start_of_future(rows, after="validation")
    return start.date() if start and settings.features.split == "time" else None, len(rows)


def _protocol(settings: Settings, kind: str, splits: int) -> str:
    split = settings.features.model_dump(include={"seed", "k_core"}) | {"split": kind}
    budget = settings.compare.model_dump() | {"splits": splits}
    return json.dumps({**split, **budget, "preset": settings.preset})


def _write(settings: Settings, rows: list[Row]) -> list[Row]:
    """Append a comparison, unless the latest one says the same."""
    warehouse = Warehouse.of(settings)
    with lock(settings, f"write-{LEADERBOARD.name}"):
        held = warehouse.read(LEADERBOARD).to_pylist()
        latest = max((row["compared_at"] for row in held), default=None)
        again = [row | {"compared_at": latest} for row in rows]
        kept = [row for row in held if row["compared_at"] == latest]
        if len(kept) == len(again) and all(row in kept for row in again):
            return again
        now = datetime.now(UTC)
        table = pa.Table.from_pylist([r | {"compared_at": now} for r in rows], LEADERBOARD.schema)
        validate(LEADERBOARD, table)
        warehouse.append(LEADERBOARD, table)
        return list(table.to_pylist())
