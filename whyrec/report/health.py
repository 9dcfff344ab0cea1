"""Whether all is well, from the tables alone: the page is needed most when MLflow is down."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import date, datetime, timedelta
from typing import Literal

from whyrec.jobs.upkeep.feeds import quiet_feeds, refused_files
from whyrec.report.queries import Row, select
from whyrec.report.wording import ago, counted, tail
from whyrec.settings import Settings
from whyrec.storage.state import Entry, State
from whyrec.storage.warehouse import Warehouse
from whyrec.tables import PREDICTIONS, PROMOTIONS, RECOMMENDATIONS, REVIEWS

DAY, SLACK = timedelta(days=1), timedelta(hours=2)
"""A night may end this much later than the one before."""
QUIET_DAYS, OLD_DAYS = 7, 30
"""Data is stale after so long with no arrival, or with no review written."""
MAX_NAMED = 5

Level = Literal["good", "note", "bad"]


@dataclass(frozen=True)
class Check:
    subject: str
    level: Level
    verdict: str
    details: list[str]


def checks(warehouse: Warehouse, settings: Settings, now: datetime) -> list[Check]:
    return [
        *_models(warehouse, settings, now),
        _freshness(warehouse, settings, now.date()),
        _refusals(warehouse, settings),
    ]


def _models(warehouse: Warehouse, settings: Settings, now: datetime) -> Iterator[Check]:
    scorings, trainings = map(State(warehouse).of, (RECOMMENDATIONS, PREDICTIONS))
    columns = ["model", "version", "outcome", "champion_after", "decided_at"]
    rows = warehouse.read(PROMOTIONS, columns).sort_by("decided_at").to_pylist()
    decisions = {row["model"]: row for row in rows}
    for name in dict.fromkeys([*settings.models, *scorings]):
        scoring, decision = scorings.get(name), decisions.get(name)
        level, verdict = _standing(scoring, decision, settings.schedule, now)
        details = list(_history(scoring, trainings.get(name), decision))
        if name not in settings.models and level == "bad":
            level, details = "note", [*details, "No night runs it: the settings omit it."]
        yield Check(f"Model {name}", level, verdict, details)


def _standing(
    scoring: Entry | None, decision: Row | None, schedule: str, now: datetime
) -> tuple[Level, str]:
    """Scoring ends a night, and is done again for each cutoff, so it stands for the whole run."""
    if not scoring:
        return "bad", "Never scored"
    if not scoring.is_complete:
        return "bad", "Scoring is unfinished"
    scored, version = scoring.written_at, scoring.basis["version"]
    if now > _next_due(schedule, scored) + SLACK:
        return "bad", f"Overdue: last scored {ago(scored.date(), now.date())}"
    if date.fromisoformat(scoring.basis["as_of"]) < scored.date() - DAY:
        return "bad", "Scored with an old cutoff"
    if decision and decision["champion_after"] not in (None, version):
        return "bad", f"Champion {decision['champion_after']} is not served yet"
    if decision and decision["outcome"] == "approved":
        return "note", f"Ran; version {decision['version']} awaits a person"
    if decision and decision["outcome"] == "rejected":
        return "note", f"Ran; version {decision['version']} was rejected"
    return "good", "Ran on time"


def _next_due(schedule: str, scored: datetime) -> datetime:
    """A day later, unless the schedule skips days. Only Airflow follows it, and brings croniter."""
    try:
        from croniter import croniter

        following: datetime = croniter(schedule, scored).get_next(datetime)
    except ImportError, ValueError:
        following = scored
    return max(following, scored + DAY)


def _history(scoring: Entry | None, training: Entry | None, decision: Row | None) -> Iterator[str]:
    if scoring:
        yield f"Scored {scoring.written_at:%Y-%m-%d %H:%M} UTC."
        yield f"Serves version {scoring.basis['version']}, as of {scoring.basis['as_of']}."
    else:
        yield "Start with whyrec run."
    if training:
        yield f"Trained {training.written_at:%Y-%m-%d %H:%M} UTC."
    if decision:
        outcome = decision["outcome"].replace("_", " ")
        yield f"Version {decision['version']}: {outcome} on {decision['decided_at']:%Y-%m-%d}."


def _freshness(warehouse: Warehouse, settings: Settings, today: date) -> Check:
    sql = """
        SELECT CAST(max(reviewed_at) AS DATE) AS newest, CAST(max(ingested_at) AS DATE) AS arrival
        FROM reviews HAVING count(*) > 0"""
    if not (rows := select(warehouse, REVIEWS, sql)):
        return Check("Data", "bad", "No reviews", ["Start with whyrec ingest."])
    newest, arrival = rows[0]["newest"], rows[0]["arrival"]
    quiet = [
        f"{tail(feed['input'])} has brought nothing since {feed['last_arrival']}."
        for feed in quiet_feeds(warehouse, settings)
    ]
    details = [
        f"Reviews last arrived on {arrival}, {ago(arrival, today)}.",
        f"The newest was written on {newest}." if newest else "They are undated.",
        *_some(quiet),
    ]
    patience = settings.ingest.max_quiet_nights or QUIET_DAYS
    if (today - arrival).days >= patience:
        return Check("Data", "bad", f"Stale: last arrival {ago(arrival, today)}", details)
    if newest and (today - newest).days >= max(OLD_DAYS, patience):
        return Check("Data", "bad", f"Stale: newest review {ago(newest, today)}", details)
    if quiet:
        return Check("Data", "bad", f"Stale: {counted(len(quiet), 'quiet input')}", details)
    return Check("Data", "good", "Fresh" if newest else "Arriving", details)


def _refusals(warehouse: Warehouse, settings: Settings) -> Check:
    if not (refused := refused_files(warehouse, settings)):
        return Check("Files", "good", "Nothing refused", [])
    causes = [f"{tail(row['path'])}: {row['note']}" for row in refused]
    return Check("Files", "bad", f"{counted(len(refused), 'file')} refused", _some(causes))


def _some(lines: list[str]) -> list[str]:
    more = len(lines) - MAX_NAMED
    return [*lines[:MAX_NAMED], f"{more:,} more: see whyrec status."] if more > 0 else lines
