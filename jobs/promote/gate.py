"""The test that a challenger must pass: to be no worse, beyond noise, than any of its rivals."""

import math
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Self

import pyarrow as pa

from whyrec.models.base import Config, Model, Training
from whyrec.models.baselines.bias import tuned_biases
from whyrec.models.baselines.popular import Popular
from whyrec.models.data.dataset import Dataset
from whyrec.models.evaluation.bootstrap import Measurement
from whyrec.models.evaluation.evaluator import Evaluator, headlines
from whyrec.models.evaluation.metrics import Measurements, sign

BASELINES = {"rmse": "bias", "ndcg": "popular"}
Z_95 = 1.96
ROWS_FOR_CHAMPION, ROWS_FOR_BASELINES = 200, 20
MIN_USERS = 10
"""A bootstrap of fewer is too sure of itself: of one user, it has no spread at all."""


@dataclass(frozen=True)
class Check:
    """One metric against one rival: a baseline, `champion`, or the `best` former champion."""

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
        low, high = _interval(ours - theirs)
        is_worse = high < 0 if sign(metric) > 0 else low > 0
        passed = math.isfinite(ours.estimate) and not is_worse
        return cls(metric, rival, version, ours.estimate, theirs.estimate, low, high, passed)

    @property
    def is_clear_win(self) -> bool:
        return self.low > 0 if sign(self.metric) > 0 else self.high < 0

    @property
    def rival_name(self) -> str:
        names = {"champion": "the champion", "best": "the best champion so far"}
        return f"{names[self.rival]} (version {self.version})" if self.version else self.rival

    def __str__(self) -> str:
        is_margin = self.rival == "best" and self.metric in BASELINES
        what = self.metric + (f" less {BASELINES[self.metric]}'s" if is_margin else "")
        return (
            f"Its {what}, {self.ours:.4f}, is {'not ' * self.passed}clearly worse than that of "
            f"{self.rival_name}, {self.theirs:.4f} (95% interval of the gap {self.low:+.4f} to "
            f"{self.high:+.4f})."
        )


@dataclass(frozen=True)
class Judgement:
    rows: int
    checks: list[Check]
    margins: Measurements
    """Each metric less its baseline's, for later challengers to be held to."""

    @property
    def passed(self) -> bool:
        return all(check.passed for check in self.checks)

    @property
    def reason(self) -> str:
        if not self.checks:
            return f"Nothing can show it worse on {self.rows} validation rows."
        rivals = ", ".join(dict.fromkeys(check.rival_name for check in self.checks))
        metrics = ", ".join(dict.fromkeys(check.metric for check in self.checks))
        failed = {check.metric: check for check in reversed(self.checks) if not check.passed}
        findings = (
            " ".join(map(str, failed.values())) or f"In {metrics} it is no worse than {rivals}."
        )
        is_few = self.rows < ROWS_FOR_CHAMPION
        caveat = f" Under {ROWS_FOR_CHAMPION} rows only the baselines apply." * is_few
        return f"{findings} Measured on {self.rows} validation rows.{caveat}"


@dataclass(frozen=True)
class Champion:
    version: int
    model: Model
    trained_on: pa.Table
    """Its training reviews' `user_id` and `item_id`."""
    margins: Mapping[int, Measurements]
    """Its own and its forebears', by version, as measured when each was judged."""


def judge(
    challenger: Model,
    champion: Champion | None,
    data: Dataset,
    evaluator: Evaluator,
    validation: pa.Table,
) -> Judgement:
    """Measure all on the same rows, of which neither model has trained on any."""
    rows = _unseen(validation, champion.trained_on) if champion else validation
    if len(rows) < ROWS_FOR_CHAMPION:
        champion, rows = None, validation
    if len(rows) < ROWS_FOR_BASELINES:
        return Judgement(len(rows), [], {})
    measured = evaluator.measure(challenger, rows, headlines(type(challenger)))
    ours = {metric: each for metric, each in measured.items() if each.users >= MIN_USERS}
    baselines = {
        m: evaluator.measure(_baseline(m, data), rows, [m])[m] for m in ours if m in BASELINES
    }
    checks = [Check.of(m, BASELINES[m], None, ours[m], baselines[m]) for m in baselines]
    margins = {m: ours[m] - baselines[m] if m in baselines else ours[m] for m in ours}
    if champion:
        for metric, theirs in evaluator.measure(champion.model, rows, list(ours)).items():
            direct = Check.of(metric, "champion", champion.version, ours[metric], theirs)
            checks += [direct, *_ratchet(direct, margins[metric], champion.margins)]
    return Judgement(len(rows), checks, margins if len(rows) >= ROWS_FOR_CHAMPION else {})


def binding_margins(
    line: Iterable[tuple[int, Measurements, list[Check]]],
) -> dict[int, Measurements]:
    """By version, from the champions' verdicts, the latest first.

    A clear win was excused the older margins on its metric, and so are those that follow it.
    """
    binding: dict[int, Measurements] = {}
    excused: set[str] = set()
    for version, margins, checks in line:
        binding.setdefault(version, {m: margins[m] for m in margins.keys() - excused})
        excused |= {c.metric for c in checks if c.rival == "champion" and c.is_clear_win}
    return binding


def _ratchet(
    direct: Check, margin: Measurement, former: Mapping[int, Measurements]
) -> Iterator[Check]:
    """Losses too small to show in one night must not add up.

    A clear win over the champion is let through: where the data has become harder, an old margin
    may be out of every model's reach.
    """
    metric = direct.metric
    held = {version: margins[metric] for version, margins in former.items() if metric in margins}
    if held and not direct.is_clear_win:
        best = max(held, key=lambda version: sign(metric) * held[version].estimate)
        yield Check.of(metric, "best", best, margin, held[best])


def _interval(gap: Measurement) -> tuple[float, float]:
    """From the draws' spread, not their quantiles: if one user differs, every draw has one sign."""
    reach = Z_95 * float(gap.values[1:].std())
    return gap.estimate - reach, gap.estimate + reach


def _unseen(rows: pa.Table, trained_on: pa.Table) -> pa.Table:
    """The champion's snapshot may have had another split."""
    pair = ["user_id", "item_id"]
    numbered = rows.select(pair).append_column("row", pa.array(range(len(rows)), pa.int64()))
    kept = numbered.join(trained_on.select(pair), pair, join_type="left anti")
    return rows.take(kept.sort_by("row")["row"])


def _baseline(metric: str, data: Dataset) -> Model:
    if metric == "rmse":
        return tuned_biases(data)
    popular = Popular(Config(), data.catalog)
    popular.fit(data, Training())
    return popular
