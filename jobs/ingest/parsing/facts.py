"""Items' prices, places, brands and attributes. A doubtful one is null, and rejects no record."""

from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from typing import Any

from whyrec.jobs.ingest.parsing.attributes import Pairs, attributes
from whyrec.jobs.ingest.parsing.prices import price
from whyrec.jobs.ingest.parsing.values import MISSING, optional_label
from whyrec.jobs.ingest.sources import yelp
from whyrec.jobs.ingest.sources.layout import Columns, Layout, Source, has
from whyrec.jobs.ingest.sources.names import BARE_FACTS, ITEMS_OWN

MIN_AGREEING = 3
"""So many reviewers who repeat what another gave for their item are describing the item."""
_NEVER_A_PERSONS = ("price", "brand")


class Facts:
    """What a batch of records says of their items, a column at a time."""

    def __init__(
        self, columns: Columns, layout: Layout, items: Sequence[str], authors: Sequence[str | None]
    ) -> None:
        self.left_empty = Counter[str]()
        self._columns, self._layout, self._items, self._authors = columns, layout, items, authors

    def read(self) -> dict[str, Sequence[Any]]:
        described = self._read("attributes", attributes)
        prices = self._read("price", price)
        north = self._read("latitude", partial(_degrees, limit=90))
        east = self._read("longitude", partial(_degrees, limit=180))
        latitudes, longitudes = zip(*map(_point, north, east, strict=True), strict=True)
        return {
            "price": list(map(_price_or_level, prices, described, strict=True)),
            "latitude": latitudes,
            "longitude": longitudes,
            "state": self._read("state", optional_label),
            "brand": self._read("brand", optional_label),
            "attributes": described,
        }

    def _read(self, fact: str, read: Callable[[Any], Any]) -> list[Any]:
        layout, nothing = self._layout, [None] * len(self._items)
        named = self._cells(layout.preferred.get(fact), ITEMS_OWN[fact])
        raw = named or self._cells(layout.fields.get(fact), BARE_FACTS[fact])
        if not (raw := raw or self._columns.gathered(fact)):
            return nothing
        found = list(map(read, raw))
        if not named and self._may_be_the_reviewers(fact, found):
            found = nothing
        lost = sum(map(_is_lost, raw, found, strict=True))
        self.left_empty[f"unclear values of {fact}"] = lost
        return found

    def _cells(self, *sources: Source | None) -> list[Any] | None:
        return next(filter(None, map(self._columns.get, filter(None, sources))), None)

    def _may_be_the_reviewers(self, fact: str, found: Sequence[Any]) -> bool:
        """Beside reviews, a bare `latitude` is the item's only if its values show that."""
        outer_names = {name.partition(".")[0] for name in self._columns.names}
        if self._layout.holds != "reviews" or not has(outer_names, BARE_FACTS[fact]):
            return False
        rows = zip(self._items, self._authors, found, strict=True)
        said = {
            (item, author or at, value)
            for at, (item, author, value) in enumerate(rows)
            if value is not None
        }
        of_item = {item: value for item, _, value in said}
        if any(of_item[item] != value for item, _, value in said):
            return True
        is_everybodys = len(of_item) > 1 and len(set(of_item.values())) == 1
        is_unproven = is_everybodys or len(said) - len(of_item) < MIN_AGREEING
        return is_unproven and fact not in _NEVER_A_PERSONS


def _degrees(value: Any, limit: float) -> float | None:
    with suppress(ValueError):
        degrees = float(str(value).replace(",", ".").replace("\u2212", "-").removesuffix("°"))
        return degrees if abs(degrees) <= limit else None
    return None


def _point(north: float | None, east: float | None) -> tuple[float | None, float | None]:
    """Both or neither. A geocoder that finds nothing gives 0, 0."""
    return (None, None) if north is None or east is None or north == east == 0 else (north, east)


def _price_or_level(amount: float | None, described: Pairs | None) -> float | None:
    return yelp.price_level(described) if amount is None and described else amount


def _is_lost(raw: Any, found: Any) -> bool:
    return found is None and isinstance(raw, str | int | float) and str(raw).strip() not in MISSING
