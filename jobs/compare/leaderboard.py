"""Results as the rows of `leaderboard`: means over splits, each tested against its best rival."""

import json
import math
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from whyrec import tables
from whyrec.jobs.compare.journal import Result
from whyrec.jobs.compare.study import TIMES
from whyrec.models.evaluation.bootstrap import Measurement
from whyrec.models.evaluation.evaluator import ABILITIES
from whyrec.models.evaluation.metrics import sign

Row = dict[str, Any]
METRICS = (*(name for family in ABILITIES for name in family), *TIMES)


def standings(results: Mapping[str, Sequence[Result]], failures: Mapping[str, str]) -> list[Row]:
    """Metric by metric, the best model first. `results` has each model's on the same splits."""
    rows = [row for metric in METRICS for row in _standings(metric, results)]
    unmeasured = {"metric": TIMES[0], "splits": []}
    rows += [{"model": name, "error": error, **unmeasured} for name, error in failures.items()]
    return [dict.fromkeys(tables.LEADERBOARD.schema.names) | row for row in rows]


def _standings(metric: str, results: Mapping[str, Sequence[Result]]) -> Iterator[Row]:
    means = {
        name: Measurement.mean([each.measurements[metric] for each in own])
        for name, own in results.items()
        if all(metric in each.measurements for each in own)
    }
    direction = -1 if metric in TIMES else sign(metric)
    order = sorted(means, key=lambda name: (-direction * means[name].estimate, name))
    for place, name in enumerate(order, 1):
        row = {"model": name, "metric": metric, "place": place}
        row |= _numbers(means[name], "value", "low", "high")
        if rival := next((other for other in order if other != name), None):
            gap = means[name] - means[rival]
            row |= {"rival": rival, **_numbers(gap, "gap", "gap_low", "gap_high")}
            row["p_value"] = _known(gap.p_value)
        yield row | {"splits": [_split(each, metric) for each in results[name]]}


def _numbers(measurement: Measurement, *names: str) -> Row:
    return dict(zip(names, map(_known, (measurement.estimate, *measurement.interval)), strict=True))


def _known(value: float) -> float | None:
    return None if math.isnan(value) else value


def _split(result: Result, metric: str) -> Row:
    value, tuned = result.measurements[metric].estimate, json.dumps(result.params)
    return {"value": value, "trials": result.trials, "tuned": tuned, "run_id": result.run_id}
