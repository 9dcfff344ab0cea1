"""One value as a dump spells it, to one value as the tables hold it."""

import math
import re
from collections.abc import Iterator
from decimal import Decimal
from functools import lru_cache
from typing import Any

from whyrec.jobs.ingest.formats.records import BadValueError, Reason
from whyrec.jobs.text.cleaning import clean

_SPELLINGS_OF_NULL = ("", "NA", "N/A", "n/a", "#N/A", "NULL", "null", "None", "NONE", "\\N", "-")
MISSING = frozenset([*_SPELLINGS_OF_NULL, "NaN", "nan", "NaT", "<NA>"])

_RATING = re.compile(
    r"([+-]?\d+(?:[.,]\d+)?(?:e[+-]\d+)?) *+"
    r"(?:(?:/|of|out of) *(\d+)(?:\.0)?)? *(?:stars?|bubbles)?"
)
_ROUNDED = re.compile(r"\d[.,]\d+E\+\d+")
_WHOLE_FLOAT = re.compile(r"\d+\.0")
_COMPANIONS = {
    "couples": ("couple", "partner", "spouse", "romantic"),
    "family": ("famil", "children", "kids"),
    "business": ("business",),
    "friends": ("friend",),
    "solo": ("solo", "alone"),
}
_TRUTHS = dict.fromkeys(["1", "true", "yes", "y", "t"], True)
_TRUTHS |= dict.fromkeys(["0", "false", "no", "n", "f"], False)


def scalar(value: Any, fault: Reason) -> str | None:
    """A string, number or date as trimmed text; None if it is missing."""
    if type(value) is not str:
        if isinstance(value, list | dict | bytes):
            raise BadValueError(fault, value)
        # A column of whole numbers comes out of a data frame as floats if one is missing.
        is_whole = isinstance(value, float) and value.is_integer()
        value = f"{value:.0f}" if is_whole else str(value)
    return None if (value := value.strip()) in MISSING else value


def identifier(value: Any) -> str | None:
    found = scalar(value, Reason.BAD_ID)
    if found and "E+" in found and _ROUNDED.fullmatch(found):
        raise BadValueError(Reason.BAD_ID, detail=f"{found}, rounded by a spreadsheet")
    return found[:-2] if found and "." in found and _WHOLE_FLOAT.fullmatch(found) else found


def item_id(value: Any) -> str:
    if found := identifier(value):
        return found
    raise BadValueError(Reason.NO_ITEM)


def rating(value: Any, low: float, high: float) -> float:
    """Stars from 1 to 5, given a rating from `low` to `high`."""
    if type(value) not in (float, int, Decimal) or value != value:
        value = _written_rating(scalar(value, Reason.BAD_RATING), high)
    if not low <= value <= high:
        raise BadValueError(Reason.OFF_SCALE, value)
    return 1 + (float(value) - low) * 4 / (high - low) if (low, high) != (1, 5) else float(value)


@lru_cache(maxsize=1024)
def _written_rating(written: str | None, high: float) -> float:
    if written is None:
        raise BadValueError(Reason.NO_RATING)
    match = _RATING.fullmatch(written.lower())
    if not match or float(match[2] or high) != high:
        raise BadValueError(Reason.BAD_RATING, written)
    return float(match[1].replace(",", "."))


def text(value: Any) -> str | None:
    if type(value) is str:
        return clean(value)
    is_missing = value is None or (isinstance(value, float) and math.isnan(value))
    return None if is_missing else scalar(value, Reason.BAD_TEXT)


def label(value: Any) -> str | None:
    """A name or a context: clean text on one line."""
    found = text(scalar(value, Reason.BAD_TEXT))
    return found and " ".join(found.split())


def companion(value: Any) -> str | None:
    found = label(value)
    return found and _companion(found.lower())


@lru_cache(maxsize=1024)
def _companion(written: str) -> str:
    known = (name for name, words in _COMPANIONS.items() if any(w in written for w in words))
    return next(known, written)


def categories(value: Any) -> tuple[str, ...] | None:
    """Distinct names from a list, a list of paths, or a string with commas between them."""
    names = value.split(",") if isinstance(value, str) else _leaves(value)
    return tuple(dict.fromkeys(filter(None, map(label, names)))) or None


def _leaves(value: Any) -> Iterator[Any]:
    if isinstance(value, list):
        for inner in value:
            yield from _leaves(inner)
    elif not isinstance(value, dict):
        yield value


def truth(value: Any) -> bool | None:
    return _TRUTHS.get((scalar(value, Reason.BAD_TEXT) or "").lower())
