"""Days, always in UTC."""

from datetime import UTC, date, datetime, time


def today() -> date:
    return datetime.now(UTC).date()


def cutoff(as_of: date) -> datetime:
    return datetime.combine(as_of, time.min, UTC)
