"""A price as a dump spells it, to a number. No currency is converted."""

import re
from decimal import Decimal
from functools import lru_cache
from typing import Any
from unicodedata import normalize

_TOO_DEAR = 1e15
_CURRENCY = r"(?:(?:[A-Z]{1,3} ?)?[$€£¥₹₩₫฿₽₺₪]|[A-Z]{3}|Rs\.?|kr\.?|zł|円)"
_AMOUNT = rf"(?:{_CURRENCY} ?)?(\d[\d.,' ]*(?<! )|\.\d+)(?: ?{_CURRENCY})?"
_TO = r" ?(?:[-\u2013\u2014]|to) ?"
_PRICE = re.compile(rf"(?:[Ff]rom )?{_AMOUNT}(?:{_TO}{_AMOUNT})?[*+]?")
_LEVEL = re.compile(rf"([$€£¥]{{1,4}})(?:{_TO}[$€£¥]{{1,4}})?")
_NUMBER = re.compile(
    r"(?P<whole>\d*|[1-9]\d{0,2}(?P<mark>[,.' ])(?:\d{2,3}(?P=mark))*\d{3})"
    r"(?:(?!(?P=mark))[.,](?P<part>\d+))?"
)
_EXPONENT = re.compile(r"\d(?:\.\d+)?[eE][+-]\d+")
_THOUSANDS_OR_DECIMALS = re.compile(r"[1-9]\d{0,2}[.,]\d{3}")


def price(value: Any) -> float | None:
    """An amount, the low end of a range, or 2 for "$$". None for anything else."""
    if isinstance(value, str):
        value = _written(value) if len(value) < 100 else None
    is_number = type(value) in (int, float, Decimal) and value == value
    return float(value) if is_number and 0 <= value < _TOO_DEAR else None


@lru_cache(maxsize=4096)
def _written(text: str) -> float | None:
    text = " ".join(normalize("NFKC", text).split())
    if _EXPONENT.fullmatch(text):
        return float(text)
    if level := _LEVEL.fullmatch(text):
        return len(level[1])
    if not (match := _PRICE.fullmatch(text)):
        return None
    has_currency = bool(re.search(_CURRENCY, text))
    low, *high = (_amount(digits, has_currency) for digits in match.groups() if digits)
    # What falls, such as "2024-01", is no range.
    return low if all(low is not None and (end or 0) >= low for end in high) else None


def _amount(digits: str, has_currency: bool) -> float | None:
    if _THOUSANDS_OR_DECIMALS.fullmatch(digits):
        return float(digits.replace(",", "")) if has_currency and "," in digits else None
    if not (match := _NUMBER.fullmatch(digits)):
        return None
    return float(f"{re.sub(r'\D', '', match['whole'])}.{match['part'] or 0}")
