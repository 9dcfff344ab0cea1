"""Time zones that a date gives by name."""

import re
from collections.abc import Mapping
from datetime import datetime, timedelta, timezone, tzinfo
from zoneinfo import ZoneInfo

from whyrec.jobs.ingest.formats.records import BadFileError

# Hours ahead of UTC. CST and CDT are North America's, as in e-mail; IST, AST and others that
# several countries use are left to the settings.
_HOURS = {
    "UT": 0,
    "WET": 0,
    "WEST": 1,
    "BST": 1,
    "CET": 1,
    "CEST": 2,
    "MEZ": 1,
    "MESZ": 2,
    "EET": 2,
    "EEST": 3,
    "MSK": 3,
    "SAST": 2,
    "BRT": -3,
    "HST": -10,
    "AKST": -9,
    "AKDT": -8,
    "EST": -5,
    "EDT": -4,
    "CST": -6,
    "CDT": -5,
    "MST": -7,
    "MDT": -6,
    "PST": -8,
    "PDT": -7,
    "ICT": 7,
    "SGT": 8,
    "HKT": 8,
    "JST": 9,
    "KST": 9,
    "NZST": 12,
    "NZDT": 13,
    "AWST": 8,
    "ACST": 9.5,
    "ACDT": 10.5,
    "AEST": 10,
    "AEDT": 11,
}
_PLACES = {"ET": "US/Eastern", "CT": "US/Central", "MT": "US/Mountain", "PT": "US/Pacific"}
_LAST_NAME = re.compile(
    r"(.*\d:\d\d.*?) *[ \[(]((?![AP]M\b|UTC\b|GMT\b)[A-Z]{2,5}|[A-Z]\w+(?:/[A-Z][\w-]+)+)[\])]?"
    r"( \d{4})?"
)


def split(written: str) -> tuple[str, str | None]:
    """A date without the name of its zone, and that name."""
    match = _LAST_NAME.fullmatch(written)
    return (match[1] + (match[3] or ""), match[2]) if match else (written, None)


def is_named(moment: datetime) -> bool:
    """Whether its zone came from `named`."""
    zone = moment.tzinfo
    return isinstance(zone, ZoneInfo) or (type(zone) is timezone and moment.tzname() in _HOURS)


def named(name: str, given: Mapping[str, str]) -> tzinfo:
    if name in _HOURS and name not in given:
        return timezone(timedelta(hours=_HOURS[name]), name)
    place = given.get(name) or _PLACES.get(name, name)
    if "/" not in place and name not in given:
        raise BadFileError(
            f"its dates are in the zone {name}, which could be anywhere. Say where, as in "
            f'ingest.time_zones = {{ {name} = "Asia/Kolkata" }}'
        )
    try:
        return ZoneInfo(place)
    except KeyError:
        raise ValueError(name) from None
