"""How 0.2.0 read what is now read otherwise: the ids that it stored are hashes of that."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from datetime import UTC, datetime
from typing import Any

from whyrec.jobs.ingest.formats.records import BadValueError
from whyrec.jobs.ingest.parsing import ids, values, zones
from whyrec.jobs.ingest.sources.layout import Columns, Layout, has
from whyrec.jobs.ingest.sources.names import IN_0_2, SINCE_0_2

_COMPANIONS = {
    "couples": ("couple", "partner", "spouse", "romantic"),
    "family": ("famil", "children", "kids"),
    "business": ("business",),
    "friends": ("friend",),
    "solo": ("solo", "alone"),
}


def companion(label: str) -> str:
    written = label.lower()
    known = (name for name, words in _COMPANIONS.items() if any(w in written for w in words))
    return next(known, written)


def moment(found: datetime | None) -> datetime | None:
    """A zone's name counted for nothing."""
    return found.replace(tzinfo=UTC) if found and zones.is_named(found) else found


def unread(columns: Columns, layout: Layout) -> list[str]:
    """The fields that come from a column whose name it did not know."""
    used = columns.names - columns.unused
    return [
        field
        for field in ("user_id", "text", "reviewed_at")
        if field not in layout.preferred and has(used, SINCE_0_2[field])
    ]


def ratings(columns: Columns, chosen: str, scale: tuple[float, float]) -> list[Any] | None:
    """Those of the first column with a known name, if that is not the chosen one."""
    first = next(iter(columns.named(IN_0_2["rating"])), chosen)
    return None if first == chosen else [_stars(cell, scale) for cell in columns.cells(first)]


def review_ids(
    now: Mapping[str, Sequence[Any]], then: Mapping[str, Sequence[Any]]
) -> list[str | None]:
    """Its id for each record that it read otherwise, given the columns that may differ."""
    changed = {
        at
        for name, column in then.items()
        if column != now[name]
        for at, (old, new) in enumerate(zip(column, now[name], strict=True))
        if old != new
    }
    former = ids.asked_for({**now, **then}) if changed else now["review_id"]
    return [each if at in changed else None for at, each in enumerate(former)]


def _stars(cell: Any, scale: tuple[float, float]) -> float | None:
    with suppress(BadValueError):
        return values.stars(values.rating(cell, scale[1]), *scale)
    return None
