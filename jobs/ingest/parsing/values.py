"""One value as a dump spells it, to one value as the tables hold it."""

import math
import re
from collections.abc import Iterator
from contextlib import suppress
from decimal import Decimal
from functools import lru_cache
from typing import Any
from unicodedata import normalize

from whyrec.jobs.ingest.formats.records import BadValueError, Reason
from whyrec.jobs.text.cleaning import clean

_SPELLINGS_OF_NULL = ("", "NA", "N/A", "n/a", "#N/A", "NULL", "null", "None", "NONE", "\\N", "-")
MISSING = frozenset([*_SPELLINGS_OF_NULL, "NaN", "nan", "NaT", "<NA>"])
STARS = (1.0, 5.0)

_FAR_OFF = 1e300  # JSON has whole numbers that no float holds
# What a spreadsheet leaves of an id that starts with "-" or "=".
_SPREADSHEET_ERROR = re.compile(r"#[¿¡]?[A-ZÀ-Ü][A-ZÀ-Ü/0]+[?!]|Err:5\d\d")

_RATING = re.compile(
    r"(?:(?:rated|rating|score):? *+)?([+-]?\d+(?:[.,]\d+)?(?:e[+-]\d+)?)[ -]*+"
    r"(?:stars? *+)?(?:(?:/|of|out of|von|sur|de|su|van) *(\d+)(?:[.,]0)?)? *+"
    r"(?:stars?|bubbles|[★⭐]|sterne?n?|étoiles?|estrellas?|estrelas?|stelle|sterren)?"
    r"(?: rating)?\.?"
)
_DRAWN_STARS = re.compile(r"([★⭐]{1,5})☆*")
_ROUNDED = re.compile(r"\d[.,]\d+E\+\d+")
_WHOLE_FLOAT = re.compile(r"\d+\.0")
_SOMEBODY = (
    "guest|user|customer|member|reviewer|buyer|purchaser|shopper|visitor|travell?er|account"
    "|gast|kunde|nutzer|client|cliente|usuario|usuário|utilisateur|utente|invitado|invité"
)
_NO_NAME = "anonymous|anon|anonyme?|an[oóô]nimo|anoniem|unknown|deleted|removed|former|verified"
_SITE = "amazon|kindle|google|tripadvisor|yelp|qype|facebook|booking(?:\\.com)?|expedia|airbnb|etsy"
_PLACEHOLDER = re.compile(
    rf"[\[(<]?(?:(?:an?|un|ein) )?(?:(?:{_NO_NAME}|{_SITE})[ -])*"
    rf"(?:{_SOMEBODY}|{_NO_NAME}|no name|undefined|n/a)"
    rf"(?: (?:de |d')?(?:{_NO_NAME}|{_SITE}))?[\])>.]?"
)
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


def intact(written: str | None) -> str | None:
    """An id, unless a spreadsheet has put an error in its place."""
    return None if written and _SPREADSHEET_ERROR.fullmatch(written) else written


def person(author: str | None) -> str | None:
    """The author, unless it stands for anybody, as "Guest" and "A Google User" do."""
    return None if author and _PLACEHOLDER.fullmatch(author.lower()) else intact(author)


def item_id(value: Any) -> str:
    if not (found := identifier(value)):
        raise BadValueError(Reason.NO_ITEM)
    if not intact(found):
        raise BadValueError(Reason.BAD_ID, detail=f"{found}, a spreadsheet's error")
    return found


def rating(value: Any, high: float) -> float:
    """The number that a dump gives, on a scale up to `high`."""
    if type(value) not in (float, int, Decimal) or value != value:
        return _written_rating(scalar(value, Reason.BAD_RATING), high)
    return float(value) if abs(value) < _FAR_OFF else math.inf


def stars(rating: float | None, low: float, high: float) -> float | None:
    """From 1 to 5, given a rating from `low` to `high`."""
    if rating is not None and not low <= rating <= high:
        raise BadValueError(Reason.OFF_SCALE, detail=f"{rating:g}")
    return (
        rating if rating is None or (low, high) == STARS else 1 + (rating - low) * 4 / (high - low)
    )


@lru_cache(maxsize=1024)
def _written_rating(written: str | None, high: float) -> float:
    if written is None:
        raise BadValueError(Reason.NO_RATING)
    if drawn := _DRAWN_STARS.fullmatch(written.replace("\ufe0f", "")):
        return len(drawn[1])
    match = _RATING.fullmatch(" ".join(normalize("NFKC", written).lower().split()))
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


def optional_label(value: Any) -> str | None:
    """A label that is not worth its record: None if it is a list, or has wrong bytes."""
    with suppress(BadValueError, UnicodeEncodeError):
        return (found := label(value)) and found.encode().decode()
    return None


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
