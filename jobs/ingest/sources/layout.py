"""A layout says how to know a kind of file by its field names, and where each column is in it."""

import re
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any, Literal

from whyrec.jobs.ingest.formats.records import Record

_PUNCTUATION = re.compile(r"[\W_]+")


@lru_cache(maxsize=4096)
def plain(name: str) -> str:
    """A name without case, spaces or punctuation: "User ID" and "user_id" are one."""
    return _PUNCTUATION.sub("", name).casefold()


def has(names: Collection[str], mark: str) -> bool:
    """Whether `names` include one of a mark's, which has "|" between them."""
    return not _plain_names(mark).isdisjoint(map(plain, names))


@lru_cache(maxsize=1024)
def _plain_names(mark: str) -> frozenset[str]:
    names = mark.split("|")
    return frozenset(plain(each) for name in names for each in (name, name.split(".")[0])) - {""}


@dataclass(frozen=True)
class Field:
    """A place in a record: the first of `names` that the file has.

    "|" stands between names and "." before a nested one. `through` takes the wanted part
    out of the text there, or gives None.
    """

    names: str
    through: Callable[[str], Any] | None = None


# Of several places, each record takes the first that it fills.
Source = str | Field | tuple[str | Field, ...]


@dataclass(frozen=True)
class Layout:
    """A file has this layout if it has every one of the `marks` and none of those in `without`."""

    name: str
    holds: Literal["reviews", "items", "nothing"]
    marks: Sequence[str]
    without: str = ""
    fields: Mapping[str, Source] = field(default_factory=dict)
    only: str = ""  # every name that it may have, where its marks are too common to tell it by
    contexts: Mapping[str, Source] = field(default_factory=dict)
    preferred: Mapping[str, str] = field(default_factory=dict)
    calendar: Collection[str] = ("day_of_week", "month")
    anonymous: Collection[str] = ()
    quoted: bool = True
    has_rewrites: bool = False  # a user's second text of one date and rating replaces the first
    is_general: bool = False  # no publisher's, so a column that it passes over may matter
    required: Collection[str] = ()  # names from the settings, which may be mistyped

    def fits(self, names: Collection[str]) -> bool:
        has_others = self.only and set(map(plain, names)) - _plain_names(self.only) - {""}
        has_marks = all(has(names, mark) for mark in self.marks)
        return has_marks and not has(names, self.without) and not has_others

    def lacking(self, names: Collection[str]) -> list[str]:
        return [name for name in self.required if not has(names, name)]


class Columns:
    """A batch of records, read a column at a time."""

    def __init__(self, records: Sequence[Record]) -> None:
        self._records = records
        self._spellings: dict[str, list[str]] = {}
        self.names: set[str] = set().union(*records)
        self.unused = set(self.names)
        for name in sorted(self.names):
            self._spellings.setdefault(plain(name), []).append(name)

    def get(self, source: Source) -> list[Any] | None:
        """For each record, the first value that it has in `source`. None if no record has any."""
        found: list[Any] | None = None
        for place in source if isinstance(source, tuple) else (source,):
            names, through = (
                (place, None) if isinstance(place, str) else (place.names, place.through)
            )
            for column in next(filter(None, map(self._at, names.split("|"))), []):
                values = [_part(value, through) for value in column] if through else column
                found = values if found is None else _filled(found, values)
                if None not in found and "" not in found:
                    return found
        return found

    def gathered(self, outer: str) -> list[Record] | None:
        """The objects that a CSV has spread over columns such as `attributes.WiFi`."""
        names = [name for name in self.names if name.lower().startswith(f"{outer}.")]
        if not names:
            return None
        self.unused.difference_update(names)
        return [{n.partition(".")[2]: record.get(n) for n in names} for record in self._records]

    def named(self, names: str) -> list[str]:
        """Those of `names` that the records have, in that order and as the file spells them."""
        found = (self._spellings.get(plain(name)) for name in names.split("|"))
        return list(dict.fromkeys(spellings[0] for spellings in found if spellings))

    def cells(self, name: str) -> list[Any]:
        """A look at one column, which does not count as a use."""
        return [record.get(name) for record in self._records]

    def _at(self, path: str) -> list[list[Any]]:
        if names := self._spellings.get(plain(path)):  # flat, as in the CSV of a nested export
            self.unused.difference_update(names)
            return list(map(self.cells, names))
        outer, dot, inner = path.partition(".")
        return [
            column
            for values in (self._at(outer) if dot else [])
            for column in Columns([v if isinstance(v, dict) else {} for v in values])._at(inner)
        ]


def _part(value: Any, through: Callable[[str], Any]) -> Any:
    return through(value) if isinstance(value, str) else value


def _filled(values: list[Any], others: list[Any]) -> list[Any]:
    return [b if a is None or a == "" else a for a, b in zip(values, others, strict=True)]
