"""A batch of records to Arrow rows, a column at a time. Each record becomes exactly one row."""

import calendar
import hashlib
import json
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from datetime import date, datetime
from functools import partial
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from whyrec.expectations.feeds import COLUMN, OPTIONAL_COLUMNS
from whyrec.jobs.ingest.formats.records import BadFileError, BadValueError, Broken, Reason, Record
from whyrec.jobs.ingest.parsing import values
from whyrec.jobs.ingest.parsing.dates import Dates
from whyrec.jobs.ingest.sources import catalog
from whyrec.jobs.ingest.sources.layout import Columns, Layout, plain
from whyrec.tables import ITEMS, LONG, REJECTS, REVIEWS, TEXT

REVIEW = ("review_id", "user_id", "item_id", "rating", "title", "text", "reviewed_at", "context")
ITEM = tuple(ITEMS.schema.names)
REJECT = ("record", "reason", "detail", "user_id")

# One stream carries every kind of row, so that a file is parsed once. A "mention" is an item as
# a review describes it, which is no record of its own; a "summary" ends each piece of a file.
_TYPES = {f.name: f.type for table in (REVIEWS, ITEMS, REJECTS) for f in table.schema}
SCHEMA = pa.schema(
    {"kind": TEXT, "source_file": TEXT, "position": LONG}
    | {n: _TYPES[n] for n in REVIEW + ITEM + REJECT}
)

_MONTHS, _DAYS = tuple(calendar.month_name), tuple(calendar.day_name)
Arrays = dict[str, pa.Array]


class Batch:
    """Records of one layout. A record is rejected for the first fault found in it."""

    def __init__(self, records: Sequence[Record], layout: Layout) -> None:
        self._records, self._layout = records, layout
        self._columns = Columns(records)
        self._faults: dict[int, BadValueError] = {}
        self._users: Sequence[str | None] = [None] * len(records)

    def reviews(self, dates: Dates, scale: tuple[float, float]) -> tuple[Arrays, Arrays]:
        """The good reviews, and the distinct items that they describe."""
        anonymous = frozenset(self._layout.anonymous)
        self._users = [
            None if u in anonymous else u for u in self._read("user_id", values.identifier)
        ]
        low, high = scale
        found = {
            "user_id": self._users,
            "item_id": self._read("item_id", values.item_id),
            "rating": self._read("rating", lambda value: values.rating(value, low, high)),
            "title": self._read("title", values.text),
            "text": self._read("text", values.text),
            "reviewed_at": self._read("reviewed_at", dates.moment, dates.learn_order),
            "review_id": self._read("review_id", values.identifier),
        }
        stays = self._read("stayed_at", dates.month, dates.learn_order)
        contexts = self._contexts(found["reviewed_at"], stays)
        described = self._described(found["item_id"])
        arrays = self._arrays(found | {"context": contexts})
        if None in found["review_id"]:
            moments = arrays["reviewed_at"].cast(LONG).to_pylist()
            arrays["review_id"] = pa.array(_review_ids(found, moments, contexts, stays), TEXT)
        return self._good(arrays), self._mentions(described)

    def items(self) -> Arrays:
        item_ids = self._read("item_id", values.item_id)
        if catalog.may_be_reviews(self._columns.names):
            self._refuse_repeats(item_ids)
        return self._good(self._arrays(self._described(item_ids)))

    def profile(self, reviews: Arrays) -> Counter[str]:
        """Counts of reviews, filled columns and whole stars; and a general table's used columns."""
        size = len(reviews["rating"])
        stars = pc.round(reviews["rating"], round_mode="half_up").cast(LONG).value_counts()
        used = self._columns.names - self._columns.unused if self._layout.is_general else set()
        return Counter(
            {"reviews": size, "items": len(reviews["item_id"].unique())}
            | {name: size - reviews[name].null_count for name in OPTIONAL_COLUMNS}
            | {f"{entry['values']} stars": entry["counts"] for entry in stars.to_pylist()}
            | {COLUMN + plain(name): size for name in used}
        )

    def unused_columns(self) -> list[str]:
        return sorted(filter(plain, self._columns.unused))

    def rejects(self) -> Arrays:
        return rejects(
            [
                (_as_json(self._records[at]), fault.reason, fault.detail, self._users[at])
                for at, fault in sorted(self._faults.items())
            ]
        )

    def _refuse_repeats(self, item_ids: Sequence[str | None]) -> None:
        first: dict[str, Record] = {}
        for item, record in zip(item_ids, self._records, strict=True):
            if item and first.setdefault(item, record) != record:
                raise BadFileError(
                    f"it rates the item {item!a:.80} in several rows, but has no known column for "
                    "a user or a text. If it holds reviews, name those columns in ingest.columns; "
                    "if items, give each one row or leave out the rating"
                )

    def _described(self, item_ids: Sequence[str]) -> dict[str, Sequence[Any]]:
        return {
            "item_id": item_ids,
            "name": self._read("name", values.label),
            "city": self._read("city", values.label),
            "categories": self._read("categories", values.categories),
            "is_open": self._read("is_open", values.truth),
        }

    def _mentions(self, described: dict[str, Sequence[Any]]) -> Arrays:
        if all(described[name].count(None) == len(self._records) for name in ITEM[1:]):
            return {}
        rows = (
            row
            for at, row in enumerate(zip(*described.values(), strict=True))
            if at not in self._faults
        )
        distinct = [row for row in dict.fromkeys(rows) if row.count(None) < len(ITEM) - 1]
        return _from_rows(ITEM, [row for row in distinct if _is_text(row)])

    def _contexts(
        self, moments: Sequence[datetime | None], stays: Sequence[date | None]
    ) -> list[tuple[tuple[str, str], ...]]:
        days = [stay or moment for stay, moment in zip(stays, moments, strict=True)]
        calendar: dict[str, Sequence[Any]] = {
            "month": [day and _MONTHS[day.month] for day in days],
            "day_of_week": [moment and _DAYS[moment.weekday()] for moment in moments],
        }
        columns = {name: calendar[name] for name in self._layout.calendar}
        for category, source in self._layout.contexts.items():
            if (raw := self._columns.get(source)) is not None:
                read = values.companion if category == "companion" else values.label
                columns[category] = self._each(read, raw)
        names = sorted(columns)
        rows = list(zip(*map(columns.get, names), strict=True))
        pairs = {
            row: tuple((n, v) for n, v in zip(names, row, strict=True) if v) for row in set(rows)
        }
        return list(map(pairs.__getitem__, rows))

    def _read(
        self,
        column: str,
        read: Callable[[Any], Any],
        preview: Callable[[list[Any]], None] | None = None,
    ) -> list[Any]:
        sources = (self._layout.preferred.get(column), self._layout.fields.get(column))
        raw = next(filter(None, map(self._columns.get, filter(None, sources))), None)
        if raw is None and column not in ("item_id", "rating"):
            return [None] * len(self._records)
        raw = raw or [None] * len(self._records)
        if preview:
            preview(raw)
        return self._each(read, raw)

    def _each(self, read: Callable[[Any], Any], raw: Sequence[Any]) -> list[Any]:
        found: list[Any] = []
        rest = iter(raw)
        while len(found) < len(raw):
            try:
                found.extend(map(read, rest))
            except BadValueError as fault:  # `found` has kept what came before it
                self._faults.setdefault(len(found), fault)
                found.append(None)
        return found

    def _arrays(self, columns: Mapping[str, Sequence[Any]]) -> Arrays:
        return {name: self._array(name, column) for name, column in columns.items()}

    def _array(self, name: str, column: Sequence[Any]) -> pa.Array:
        if name == "context":  # few are distinct, and maps are slow to build
            distinct = {context: at for at, context in enumerate(set(column))}
            if _is_text(list(distinct)):
                indices = pa.array(list(map(distinct.__getitem__, column)))
                return pa.array(list(distinct), _TYPES[name]).take(indices)
        try:
            return pa.array(column, _TYPES[name])
        except UnicodeEncodeError:
            return pa.array(self._each(_if_text, column), _TYPES[name])

    def _good(self, arrays: Arrays) -> Arrays:
        if not self._faults:
            return arrays
        keep = pa.array([at not in self._faults for at in range(len(self._records))])
        return {name: array.filter(keep) for name, array in arrays.items()}


def rejects(rows: Sequence[tuple[str | None, ...]]) -> Arrays:
    return _from_rows(REJECT, [tuple(cell and printable(cell) for cell in row) for row in rows])


def broken(records: Sequence[Broken]) -> Arrays:
    return rejects([(record.text, Reason.BROKEN, record.detail, None) for record in records])


def printable(text: str) -> str:
    """Text with each wrong byte spelled out, as \\xe9."""
    try:
        return text.encode(errors="surrogateescape").decode(errors="backslashreplace")
    except UnicodeEncodeError:  # half of an emoji, which JSON can spell
        return text.encode(errors="backslashreplace").decode()


def _review_ids(
    found: Mapping[str, Sequence[Any]],
    moments: Sequence[int | None],
    contexts: Sequence[object],
    stays: Sequence[date | None],
) -> list[str]:
    """The dump's id, or a hash of what tells a review apart; never of its file or position."""
    ids = []
    columns = zip(found["review_id"], found["user_id"], found["item_id"], moments, strict=True)
    for at, (given, user, item, moment) in enumerate(columns):
        key = f"{user}\0{item}\0{moment}"
        if user is None:
            key += f"\0{found['rating'][at]}\0{found['title'][at]}\0{found['text'][at]}"
        if moment is None:
            key += f"\0{json.dumps(contexts[at])}\0{stays[at]}"
        ids.append(
            printable(given)
            if given
            else hashlib.sha256(key.encode(errors="replace")).hexdigest()[:20]
        )
    return ids


def _from_rows(names: Sequence[str], rows: Sequence[Sequence[Any]]) -> Arrays:
    return {n: pa.array([row[at] for row in rows], _TYPES[n]) for at, n in enumerate(names)}


_as_json = partial(json.dumps, ensure_ascii=False, default=str)


def _is_text(value: Any) -> bool:
    try:
        _if_text(value)
    except BadValueError:
        return False
    return True


def _if_text(value: Any) -> Any:
    """The value, unless a string in it has bytes that the file's encoding forbids."""
    written = _as_json(value)
    try:
        written.encode()
    except UnicodeEncodeError as error:
        wrong = printable(written[error.start : error.end][:8])
        raise BadValueError(Reason.WRONG_BYTES, detail=wrong) from None
    return value
