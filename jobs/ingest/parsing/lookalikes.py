"""Tells by their values what names cannot: whose a rating is, and reviews from items."""

import re
from collections.abc import Collection, Sequence
from contextlib import suppress
from functools import cache
from typing import Any

from whyrec.jobs.ingest.formats.records import BadFileError, BadValueError
from whyrec.jobs.ingest.parsing import values
from whyrec.jobs.ingest.sources.layout import Columns, has, plain
from whyrec.jobs.ingest.sources.names import OWN_RATING, USUAL

MIN_FOR_CLASS = 10  # so many more reviews than items, all in agreement, are no chance
MAX_REPEATED_ITEMS = 0.1
_RATING_WORD = re.compile(r"rating|score|stars?(?!t)|grade|mark(?!et)|points|note$|bewertung")
_REVIEW_WORD = re.compile(r"(?<!p)review|comment|feedback|opinion|nickname|testimonial")
_NO_PROSE = re.compile(r"count|total|number|num|url|link|per(?:rating|score)|tags|keywords")
_ONLY_OF_ITEMS = "review_count|reviews_count|rating_number|average_rating|is_open|open"


class Ratings:
    """The columns of a table that could hold its reviews' ratings."""

    def __init__(self, columns: Columns, reviews: Sequence[tuple[Any, ...]]) -> None:
        """`reviews` has each record's item, and then whatever tells it from its item's others."""
        self._columns = columns
        self._numbers = cache(self._read)
        self._items = [review[0] for review in reviews]
        self._repeats = len(set(reviews)) - len(set(self._items))

    def own(self, is_general: bool) -> str:
        """The one that is neither an item's average nor its class."""
        known = self._columns.named(
            f"{OWN_RATING}|{'' if is_general else 'stars|'}{USUAL['rating']}"
        )
        rated = [name for name in known if self._numbers(name)] or known
        if varying := next(filter(self._varies, rated), None):
            return varying
        name = rated[0]
        rivals = [other for other in rated[1:] if self._numbers(other) != self._numbers(name)]
        if is_general and rivals and not has([name], OWN_RATING):
            raise _needs_name(f"either {name!a} or {rivals[0]!a} could be the review's rating")
        if self._is_the_items(name, is_general):
            raise _needs_name(
                f"{name!a} is the same in all of an item's reviews, like an average or a class"
            )
        return name

    def _is_the_items(self, name: str, is_general: bool) -> bool:
        numbers = set(self._numbers(name).values())
        if self._repeats and any(number * 2 % 1 for number in numbers):
            return True
        others = (other for other in self._columns.names if _RATING_WORD.search(plain(other)))
        is_class = ("star" in plain(name) and len(numbers) > 1) or any(n % 1 for n in numbers)
        is_telling = is_general and self._repeats >= (MIN_FOR_CLASS if is_class else 2)
        return is_telling and (is_class or any(map(self._varies, others)))

    def _varies(self, name: str) -> bool:
        pairs = {(self._items[at], number) for at, number in self._numbers(name).items()}
        return len(pairs) > len({item for item, _ in pairs})

    def _read(self, name: str) -> dict[int, float]:
        numbers = {}
        for at, cell in enumerate(self._columns.cells(name)):
            with suppress(BadValueError):
                numbers[at] = values.rating(cell, values.STARS[1])
        return numbers


def _needs_name(cause: str) -> BadFileError:
    return BadFileError(f"{cause}. Name the review's own in ingest.columns.rating")


def are_reviews(columns: Columns, items: Sequence[str | None]) -> bool:
    """Whether rows that pass for items, once their columns are read, are reviews after all."""
    has_prose = any(_is_review_prose(name, columns.cells(name)) for name in columns.unused)
    repeats = _differing_repeats(columns, items, columns.unused)
    if has(columns.names, _ONLY_OF_ITEMS):
        return has_prose and repeats > 0
    is_rated = any(_RATING_WORD.search(plain(name)) for name in columns.unused)
    return has_prose or repeats > (0 if is_rated else MAX_REPEATED_ITEMS * len(items))


def _is_review_prose(name: str, cells: Sequence[Any]) -> bool:
    is_named = _REVIEW_WORD.search(plain(name)) and not _NO_PROSE.search(plain(name))
    return bool(is_named) and any(isinstance(cell, str) and cell[:1].isalpha() for cell in cells)


def _differing_repeats(
    columns: Columns, items: Sequence[str | None], names: Collection[str]
) -> int:
    if len(distinct := set(filter(None, items))) == len(items):
        return 0
    rows = zip(items, *map(columns.cells, filter(plain, names)), strict=True)
    return len({repr(row) for row in rows if row[0]}) - len(distinct)
