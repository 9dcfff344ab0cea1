"""Dates in the spellings that dumps use. A date with no offset is in UTC."""

import re
from collections.abc import Iterable, Mapping
from contextlib import suppress
from datetime import UTC, date, datetime, timedelta
from functools import lru_cache
from typing import Any

from dateutil import parser

from whyrec.jobs.ingest.formats.records import BadFileError, BadValueError, Reason
from whyrec.jobs.ingest.parsing import zones
from whyrec.jobs.ingest.parsing.values import scalar

EARLIEST = date(1980, 1, 1)  # before it lie only placeholders, such as the epoch and year 1
_MAX_CHARACTERS = 64
_SPREADSHEET_EPOCH = datetime(1899, 12, 30, tzinfo=UTC)
_NUMBER = re.compile(r"[+-]?\d+(\.\d+)?(e\+?\d+)?", re.IGNORECASE)
_EITHER_ORDER = re.compile(r"(?<![\w/.:-])(\d\d?)([/ -]|\. ?)(\d\d?)\2(?:\d{4}|\d\d)(?![\d:])")
# 21-03-04 may be ISO 8601 with a short year, so it shows no order.
_EITHER_END = re.compile(r"\d\d-(?:0?[1-9]|1[0-2])-(?:0[1-9]|[12]\d|3[01])")
_LABEL = re.compile(r"^(?:Reviewed(?: in .* on| on)?|Written|Date of \w+:) ")
_BEFORE_OFFSET = re.compile(r"(?:GMT|UTC)(?=[+-]\d)")  # dateutil takes GMT+2 for two hours behind
_RELATIVE = re.compile(
    r"\b(?:ago|today|yesterday|just now|(?:last|this|past) (?:week|month|year)|hace|ayer|hoy|vor"
    r"|gestern|heute|il y a|hier|há|atrás|ontem|fa|ieri|geleden)\b"
    r"|^\d+ ?(?:[hdwmy]|mo|(?:hour|hr|day|week|wk|month|year|yr)s?)$",
    re.IGNORECASE,
)
_UNLIKE_DEFAULTS = (datetime(2000, 1, 1), datetime(2004, 3, 3))  # noqa: DTZ001


class Dates:
    """The dates of one file, which has one order of day and month."""

    def __init__(self, day_first: bool | None, today: date, time_zones: Mapping[str, str]) -> None:
        self.relative = 0  # how many were like "2 years ago", which names no day
        self.has_named_zones = False
        self._time_zones = time_zones
        self._day_first = day_first
        self._is_set = day_first is not None
        self._latest = today + timedelta(days=1)  # somewhere it is tomorrow already

    def learn_order(self, values: Iterable[Any]) -> None:
        """Take the order from a date that can be read only one way, such as 13/02/2024."""
        if self._is_set:
            return
        written = {value[:_MAX_CHARACTERS] for value in values if type(value) is str}
        for match in filter(None, map(_EITHER_ORDER.search, written)):
            month, day = sorted(map(int, match.group(1, 3)))
            if month <= 12 < day <= 31 and not _EITHER_END.fullmatch(match[0]):
                day_first = day == int(match[1])
                if self._day_first == (not day_first):
                    raise _needs_order("some of its dates have the day first, and some the month")
                self._day_first = day_first

    def moment(self, value: Any) -> datetime | None:
        """When a review was written, in the offset that it was written with."""
        try:
            found = self._read(value)
        except ValueError, ArithmeticError:
            raise BadValueError(Reason.BAD_DATE, value) from None
        if found is None or EARLIEST <= found.date() <= self._latest:
            return found
        is_future = found.date() > self._latest
        raise BadValueError(Reason.FUTURE_DATE if is_future else Reason.BAD_DATE, value)

    def month(self, value: Any) -> date | None:
        """The first day of the month of a stay. An unreadable one is no reason to lose a review."""
        with suppress(BadValueError):
            return (found := self.moment(value)) and found.date().replace(day=1)
        return _month_alone(value.strip()) if type(value) is str else None

    def _read(self, value: Any) -> datetime | None:
        if type(value) is int:
            return _from_number(value)
        if (written := scalar(value, Reason.BAD_DATE)) is None:
            return None
        if len(written) > _MAX_CHARACTERS:
            raise ValueError(written)
        if written[4:5] == "-":
            try:
                return datetime.fromisoformat(written)
            except ValueError:
                pass
        if _NUMBER.fullmatch(written):
            return _from_number(_exact(written))
        if _is_relative(written):
            self.relative += 1
            return None
        bare, zone = zones.split(written)
        found = _from_words(bare, self._order_of(bare))
        if not zone or found.tzinfo:
            return found
        self.has_named_zones = True
        return found.replace(tzinfo=zones.named(zone, self._time_zones))

    def _order_of(self, written: str) -> bool:
        if not (match := _EITHER_ORDER.search(written)):
            return False
        first, second = map(int, match.group(1, 3))
        day_first = self._day_first
        if day_first is None and _EITHER_END.fullmatch(match[0]):
            raise BadFileError(
                f"the date {written} could have the year first or last. Write years with four "
                "digits or, if the year is last, set ingest.day_first to true or false"
            )
        if day_first is None and "." in match[2]:
            day_first = True  # as in every country that writes dots
        if day_first is None and first != second and max(first, second) <= 12:
            raise _needs_order(f"the date {written} could have the day or the month first")
        if (second if day_first else first) > 12:
            raise ValueError(written)
        return bool(day_first)


def _needs_order(cause: str) -> BadFileError:
    return BadFileError(f"{cause}. Set ingest.day_first to true or false")


@lru_cache(maxsize=16384)
def _is_relative(written: str) -> bool:
    return bool(_RELATIVE.search(written))


def _exact(number: str) -> float:
    """Refuse 1.39E+09: a spreadsheet has rounded it by weeks."""
    if "e" in number.lower() and len(number) < len("1.39354560e9"):
        raise ValueError(number)
    return float(number)


def _from_number(number: float) -> datetime:
    """A spreadsheet's day, YYYYMMDD, or seconds, ms, µs or ns since 1970: the ranges are apart."""
    if 20_000 < number < 80_000:
        return _SPREADSHEET_EPOCH + timedelta(seconds=round(number * 86_400))
    if 19_000_000 < number < 22_000_000:
        return datetime.fromisoformat(str(int(number))).replace(tzinfo=UTC)
    if not 0 < number < 1e20:
        raise ValueError(number)
    while number > 1e11:
        number /= 1000
    return datetime.fromtimestamp(number, UTC)


@lru_cache(maxsize=16384)
def _from_words(written: str, day_first: bool) -> datetime:
    bare = _BEFORE_OFFSET.sub("", _LABEL.sub("", written))
    # dateutil fills in what is not written, so a part that follows the default was not.
    one, other = (
        parser.parse(bare, default=default, dayfirst=day_first, tzinfos=_zone)
        for default in _UNLIKE_DEFAULTS
    )
    if (one.year, one.month) != (other.year, other.month):
        raise ValueError(written)
    return one  # the 1st, where only a month and a year are given


@lru_cache(maxsize=4096)
def _month_alone(written: str) -> date | None:
    """A month as a spreadsheet shortens it, "Mar-26", whose 26 would pass for a day."""
    with suppress(ValueError):
        return datetime.strptime(written, "%b-%y").replace(tzinfo=UTC).date()
    return None


def _zone(name: str | None, offset: int | None) -> int | None:
    """Only a written offset counts: dateutil would read a name by the machine's own zone."""
    if (name and offset is None) or abs(offset or 0) >= 86_400:
        raise ValueError(offset)
    return offset
