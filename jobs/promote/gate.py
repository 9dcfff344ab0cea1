"""The test that a challenger must pass: not to be clearly worse than a rival, nor to collapse."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Self
from zlib import crc32

import pyarrow as pa
import pyarrow.compute as pc

from whyrec.models.base import Model
from whyrec.models.evaluation.bootstrap import BUCKETS, Measurement
from whyrec.models.evaluation.evaluator import Evaluator, headlines
from whyrec.models.evaluation.metrics import Measurements, sign

Z_95 = 1.96
ROWS_FOR_CHAMPION, ROWS_FOR_BASELINES = 200, 20
MOST_ROWS = 40_000
"""About so many tell any gap that matters, and each rival ranks every item for each user."""
MIN_USERS = 10
"""A bootstrap of fewer is too sure of itself: of one user, it has no spread at all."""
SPREAD, FEW_ITEMS = "effective_items", 30
"""Lists have collapsed if they draw on fewer items than this, and on under half of a rival's."""
CHAMPION = "champion"


@dataclass(frozen=True)
class Check:
    """One metric against one rival: a baseline, by its name, or the `champion`."""

    metric: str
    rival: str
    version: int | None
    ours: float
    theirs: float
    low: float
    """This and `high` bound ours less theirs."""
    high: float
    passed: bool

    @classmethod
    def of(
        cls, metric: str, rival: str, version: int | None, ours: Measurement, theirs: Measurement
    ) -> Self:
        """From the draws' spread, not their quantiles: if one user differs, all have one sign."""
        gap = ours - theirs
        reach = Z_95 * float(gap.values[1:].std())
        passed = sign(metric) * gap.estimate + reach >= 0 or not math.isfinite(theirs.estimate)
        bounds = gap.estimate - reach, gap.estimate + reach
        passed &= math.isfinite(ours.estimate)
        return cls(metric, rival, version, ours.estimate, theirs.estimate, *bounds, passed)

    @classmethod
    def of_spread(cls, rival: str, version: int | None, ours: float, theirs: float) -> Self:
        passed = ours >= min(FEW_ITEMS, theirs / 2)
        return cls(SPREAD, rival, version, ours, theirs, ours - theirs, ours - theirs, passed)


@dataclass(frozen=True)
class Judgement:
    rows: int
    checks: list[Check]

    @property
    def passed(self) -> bool:
        return all(check.passed for check in self.checks)


@dataclass(frozen=True)
class Challenger:
    trial: Model
    """Fitted without the test rows."""
    spread: float | None
    """Of the lists that it would serve. Only those show what the latest reviews have done."""


@dataclass(frozen=True)
class Champion:
    version: int
    trial: Model
    unseen: pa.Table
    """The test rows that its trial fit knows nothing of."""


def judge(
    challenger: Challenger,
    champion: Champion | None,
    baselines: Mapping[str, Model],
    evaluator: Evaluator,
    test: pa.Table,
) -> Judgement:
    """Measure all on the same rows, which no side was fitted or tuned on."""
    if champion and len(champion.unseen) < ROWS_FOR_CHAMPION:
        champion = None
    rows = _sample(champion.unseen if champion else test)
    if len(rows) < ROWS_FOR_BASELINES:
        return Judgement(len(rows), [])
    measured = evaluator.measure(challenger.trial, rows, headlines(type(challenger.trial)))
    ours = {metric: each for metric, each in measured.items() if each.users >= MIN_USERS}

    def measure(rival: Model, metrics: Sequence[str]) -> Measurements:
        has_lists = "ndcg" in metrics
        return evaluator.measure(rival, rows, [*metrics, *[SPREAD] * has_lists])

    def checks(rival: str, version: int | None, theirs: Measurements) -> Iterator[Check]:
        yield from (Check.of(m, rival, version, ours[m], theirs[m]) for m in ours if m in theirs)
        if challenger.spread is not None and SPREAD in theirs:
            yield Check.of_spread(rival, version, challenger.spread, theirs[SPREAD].estimate)

    found = {
        name: measure(model, [metric for metric in headlines(type(model)) if metric in ours])
        for name, model in baselines.items()
    }
    results = [each for name in _strongest(found, ours) for each in checks(name, None, found[name])]
    if champion:
        results += checks(CHAMPION, champion.version, measure(champion.trial, [*ours]))
    return Judgement(len(rows), results)


def _sample(rows: pa.Table) -> pa.Table:
    """All the rows of some users."""
    turns = len(rows) // (MOST_ROWS + 1) + 1
    users = rows["user_id"].to_pylist()
    return rows.filter(
        pa.array([crc32(each.encode()) // BUCKETS % turns == 0 for each in users], pa.bool_())
    )


def _strongest(found: Mapping[str, Measurements], metrics: Measurements) -> Iterator[str]:
    for metric in metrics:
        merit = {
            n: sign(metric) * own[metric].estimate for n, own in found.items() if metric in own
        }
        if merit:
            yield max(merit, key=merit.__getitem__)


def unseen(test: pa.Table, seen: pa.Table, is_by_time: bool) -> pa.Table:
    """The rows that are news to a fit on `seen`, whose snapshot may have had another split."""
    if is_by_time and (latest := pc.max(seen["reviewed_at"])).is_valid:
        test = test.filter(pc.greater(test["reviewed_at"], latest))
    pair = ["user_id", "item_id"]
    numbered = test.select(pair).append_column("row", pa.array(range(len(test)), pa.int64()))
    kept = numbered.join(seen.select(pair), pair, join_type="left anti")
    return test.take(kept.sort_by("row")["row"])
