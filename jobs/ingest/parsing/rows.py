"""A batch of records to Arrow rows, a column at a time. Each record becomes exactly one row."""

import calendar
import json
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from whyrec.expectations.feeds import COLUMN, OPTIONAL_COLUMNS
from whyrec.jobs.ingest.formats.records import BadValueError, Broken, Reason, Record
from whyrec.jobs.ingest.parsing import former, ids, lookalikes, places, values
from whyrec.jobs.ingest.parsing.companions import companion
from whyrec.jobs.ingest.parsing.dates import Dates
from whyrec.jobs.ingest.parsing.facts import Facts
from whyrec.jobs.ingest.sources.layout import Columns, Layout, plain
from whyrec.jobs.ingest.sources.names import MEANINGS, USUAL
from whyrec.tables import ITEMS, LONG, REJECTS, REVIEWS, TEXT

REVIEW = ("review_id", "user_id", "item_id", "rating", "title", "text", "reviewed_at", "context")
IDENTITY = ("basis", "former_user", "former_id")  # for `ids.assign`
ITEM = tuple(ITEMS.schema.names)
REJECT = ("record", "reason", "detail", "user_id")

# One stream carries every kind of row, so that a file is parsed once. A "mention" is an item as
# a review describes it, which is no record of its own; a "summary" ends each piece of a file.
_TYPES = {f.name: f.type for table in (REVIEWS, ITEMS, REJECTS) for f in table.schema}
_TYPES |= dict.fromkeys((*IDENTITY, "region"), TEXT)
SCHEMA = pa.schema(
    {"kind": TEXT, "source_file": TEXT, "position": LONG}
    | {n: _TYPES[n] for n in (*REVIEW, *IDENTITY, *ITEM, "region", *REJECT)}
)

_MONTHS, _DAYS = tuple(calendar.month_name), tuple(calendar.day_name)
Arrays = dict[str, pa.Array]
Cells = dict[str, Sequence[Any]]


class Batch:
    """Records of one layout. A record is rejected for the first fault found in it."""

    def __init__(self, records: Sequence[Record], layout: Layout) -> None:
        self.layout = layout  # names the rating's column once that is chosen
        self.ratings = Counter[float | None]()  # as written, whatever the scale
        self.left_empty = Counter[str]()
        self._records, self._columns = records, Columns(records)
        self._profiled: set[str] = set()
        self._faults: dict[int, BadValueError] = {}
        self._authors: Sequence[str | None] = [None] * len(records)

    def reviews(self, dates: Dates, scale: tuple[float, float]) -> tuple[Arrays, Arrays]:
        """The good reviews, and the distinct items that they describe."""
        anonymous = frozenset(self.layout.anonymous)
        authors = self._read("user_id", values.identifier)
        self._authors = [None if author in anonymous else author for author in authors]
        found: Cells = {
            "user_id": list(map(values.person, self._authors)),
            "item_id": self._read("item_id", values.item_id),
            "title": self._read("title", values.text),
            "text": self._read("text", values.text),
        }
        found["rating"] = self._stars(found, scale)
        found["reviewed_at"] = self._read("reviewed_at", dates.moment, dates.learn_order)
        given = self._read("review_id", values.identifier)
        found["review_id"] = list(map(values.intact, given))
        found["stay"] = self._read("stayed_at", dates.month, dates.learn_order)
        found["context"] = self._contexts(found, self._companion)
        then = self._formerly(found, dates, scale) | {"review_id": given}
        described = self._described(found["item_id"])
        identified: Cells = found | {
            "review_id": ids.asked_for(found),
            "basis": self._bases(found),
            "former_id": former.review_ids(found, then),
            "former_user": then["user_id"],
        }
        arrays = self._arrays({name: identified[name] for name in REVIEW + IDENTITY})
        return self._good(arrays), self._mentions(described)

    def items(self) -> Arrays:
        return self._good(self._arrays(self._described(self._read("item_id", values.item_id))))

    def are_reviews(self) -> bool:
        """Whether the rows that `items` has read are reviews under unknown names."""
        return lookalikes.are_reviews(self._columns, self._read("item_id", values.item_id))

    def profile(self, reviews: Arrays) -> Counter[str]:
        """Counts of reviews, filled columns and whole stars; and a general table's used columns."""
        size = len(reviews["rating"])
        stars = pc.round(reviews["rating"], round_mode="half_up").cast(LONG).value_counts()
        used = self._profiled if self.layout.is_general else set()
        return Counter(
            {"reviews": size, "items": len(reviews["item_id"].unique())}
            | {name: size - reviews[name].null_count for name in OPTIONAL_COLUMNS}
            | {f"{entry['values']} stars": entry["counts"] for entry in stars.to_pylist()}
            | {COLUMN + plain(name): size for name in used}
        )

    def unused_columns(self) -> list[str]:
        """A vague name and the usual one that stands for it are one column."""
        unused = self._columns.unused
        used = self._columns.names - unused
        aliases = {MEANINGS.get(plain(name)) for name in self._columns.names}
        own = (name for name in unused - aliases if plain(name))
        return sorted(name for name in own if MEANINGS.get(plain(name)) not in used)

    def rejects(self) -> Arrays:
        return rejects(
            [
                (_as_json(self._records[at]), fault.reason, fault.detail, self._authors[at])
                for at, fault in sorted(self._faults.items())
            ]
        )

    def _stars(self, found: Cells, scale: tuple[float, float]) -> list[float | None]:
        layout, (low, high) = self.layout, scale
        is_open = layout.is_general or layout.fields["rating"] == "stars"
        if is_open and "rating" not in layout.preferred and self._columns.named(USUAL["rating"]):
            reviews = list(zip(found["item_id"], self._authors, found["text"], strict=True))
            own = lookalikes.Ratings(self._columns, reviews).own(layout.is_general)
            self.layout = replace(layout, preferred={**layout.preferred, "rating": own})
        ratings = self._read("rating", lambda value: values.rating(value, high))
        self.ratings.update(ratings)
        return self._each(lambda rating: values.stars(rating, low, high), ratings)

    def _bases(self, found: Cells) -> list[str]:
        signed = ids.Basis.RATING if self.layout.has_rewrites else ids.Basis.WORDS
        return [
            ids.Basis.ID if given else signed if user else ids.Basis.WORDS
            for given, user in zip(found["review_id"], found["user_id"], strict=True)
        ]

    def _formerly(self, found: Cells, dates: Dates, scale: tuple[float, float]) -> Cells:
        """The columns that 0.2.0 may have read otherwise."""
        then: Cells = {"user_id": self._authors, "reviewed_at": found["reviewed_at"]}
        if dates.has_named_zones:
            then["reviewed_at"] = list(map(former.moment, found["reviewed_at"]))
        for field in former.unread(self._columns, self.layout):
            then[field] = [None] * len(self._records)
        chosen = self.layout.preferred.get("rating")
        if chosen and (ratings := former.ratings(self._columns, chosen, scale)):
            then["rating"] = ratings
        if None in then["reviewed_at"]:  # only then are contexts part of an id
            then["context"] = self._contexts(found | then, former.companion)
        return then

    def _described(self, item_ids: Sequence[str]) -> Cells:
        described: Cells = {
            "item_id": item_ids,
            "name": self._read("name", values.label),
            "city": (cities := self._read("city", values.label)),
            "categories": self._read("categories", values.categories),
            "is_open": self._read("is_open", values.truth),
            "region": self._regions(item_ids) if any(cities) else cities,
        }
        # A feed that gains or loses a fact is still the same feed to the drift check.
        self._profiled = self._columns.names - self._columns.unused
        facts = Facts(self._columns, self.layout, item_ids, self._authors)
        described |= facts.read()
        self.left_empty += facts.left_empty
        return described

    def _regions(self, item_ids: Sequence[str]) -> list[str | None]:
        """What follows the city in `item_forms`. One that varies for an item is its reviewers'."""
        parts = [self._read(name, _region) for name in ("state", "country")]
        for part in parts:
            pairs = {pair for pair in zip(item_ids, part, strict=True) if pair[1]}
            if self.layout.holds == "reviews" and len(pairs) > len(dict(pairs)):
                part[:] = [None] * len(part)
        return list(map(places.region, *parts, strict=True))

    def _mentions(self, described: Cells) -> Arrays:
        if all(described[name].count(None) == len(self._records) for name in ITEM[1:]):
            return {}
        rows = (
            row
            for at, row in enumerate(zip(*described.values(), strict=True))
            if at not in self._faults
        )
        distinct = [row for row in dict.fromkeys(rows) if row.count(None) < len(described) - 1]
        return _from_rows(list(described), [row for row in distinct if _is_text(row)])

    def _companion(self, label: str) -> str | None:
        self.left_empty["unclear trip types"] += (found := companion(label)) is None
        return found

    def _contexts(
        self, found: Cells, read_trip: Callable[[str], str | None]
    ) -> list[tuple[tuple[str, str], ...]]:
        moments = found["reviewed_at"]
        days = [stay or moment for stay, moment in zip(found["stay"], moments, strict=True)]
        calendar: Cells = {
            "month": [day and _MONTHS[day.month] for day in days],
            "day_of_week": [moment and _DAYS[moment.weekday()] for moment in moments],
        }
        columns = {name: calendar[name] for name in self.layout.calendar}
        for category, source in self.layout.contexts.items():
            if (raw := self._columns.get(source)) is not None:
                columns[category] = self._each(values.label, raw)
        if "companion" in columns:
            columns["companion"] = [label and read_trip(label) for label in columns["companion"]]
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
        sources = (self.layout.preferred.get(column), self.layout.fields.get(column))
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
    return rejects([(record.text, record.reason, record.detail, None) for record in records])


def printable(text: str) -> str:
    """Text with each wrong byte spelled out, as \\xe9."""
    try:
        return text.encode(errors="surrogateescape").decode(errors="backslashreplace")
    except UnicodeEncodeError:  # half of an emoji, which JSON can spell
        return text.encode(errors="backslashreplace").decode()


def _region(value: Any) -> str | None:
    """A state or a country. An unreadable one is no reason to lose a record."""
    return values.optional_label(value) if isinstance(value, str) else None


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
