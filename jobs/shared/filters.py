"""Which items pass a filter. An item of which the fact is unknown does not."""

from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from whyrec.errors import WhyrecError, spelling
from whyrec.settings import Filters, Rules

EARTH_KM = 6371.0
LACKING = ("false", "no", "none", "0", "")
FILTERED = ("categories", "mean_rating", "price", "latitude", "longitude", "attributes")


class Facts:
    """`items` has the FILTERED columns. Each is indexed when a filter first asks of it."""

    def __init__(self, items: pa.Table) -> None:
        self.items = items

    def passing(self, filters: Filters) -> np.ndarray:
        tests = [np.ones(len(self.items), bool), *map(self._having, filters.has)]
        if filters.category:
            tests.append(np.any([self._in_category(name) for name in filters.category], axis=0))
        if filters.min_rating is not None:
            tests.append(self._numbers("mean_rating") >= filters.min_rating)
        if filters.max_price is not None:
            tests.append(self._numbers("price") <= filters.max_price)
        if filters.near and filters.within:
            tests.append(self._kilometres(*filters.near) <= filters.within)
        passing: np.ndarray = np.all(tests, axis=0)
        return passing

    def allowed(self, rules: Rules) -> np.ndarray:
        """For these, `items` also has `item_id` and `is_open`."""
        is_excluded = pc.is_in(self.items["item_id"], pa.array(rules.exclude, pa.string()))
        is_offered = pc.and_not(self.items["is_open"], is_excluded).to_numpy()
        allowed: np.ndarray = is_offered & self.passing(rules)
        return allowed

    def _numbers(self, name: str) -> np.ndarray:
        if self.items[name].null_count == len(self.items):
            raise WhyrecError(f"No item has a {name}. Load an item file that gives it.")
        numbers: np.ndarray = self.items[name].to_numpy()
        return numbers

    def _kilometres(self, latitude: float, longitude: float) -> np.ndarray:
        """The haversine formula."""
        north, east = (np.radians(self._numbers(name)) for name in ("latitude", "longitude"))
        from_north, from_east = np.radians([latitude, longitude])
        across = np.cos(north) * np.cos(from_north) * np.sin((east - from_east) / 2) ** 2
        half_chord = np.sqrt(np.sin((north - from_north) / 2) ** 2 + across)
        distance: np.ndarray = 2 * EARTH_KM * np.arcsin(half_chord.clip(max=1))
        return distance

    def _in_category(self, name: str) -> np.ndarray:
        spelling("category", name, self._categories)
        alike = (known for known in self._categories if known.casefold() == name.strip().casefold())
        return self._mask(np.concatenate([self._categories[known] for known in alike]))

    def _having(self, wanted: str) -> np.ndarray:
        name, equals, value = map(str.strip, wanted.partition("="))
        values = self._attributes[name := spelling("attribute", name, self._attributes)]
        kept = [spelling(f"value of {name}", value, values)] if equals else values.keys() - LACKING
        return self._mask(np.concatenate([np.empty(0, int), *(values[each] for each in kept)]))

    def _mask(self, places: np.ndarray) -> np.ndarray:
        return np.bincount(places, minlength=len(self.items)) > 0

    @cached_property
    def _categories(self) -> dict[str, np.ndarray]:
        lists = self.items["categories"].combine_chunks()
        return {name: places for (name,), places in _places(lists, lists.flatten()).items()}

    @cached_property
    def _attributes(self) -> dict[str, dict[str, np.ndarray]]:
        entry = pa.struct([pa.field("key", pa.string(), False), ("value", pa.string())])
        lists = self.items["attributes"].combine_chunks().cast(pa.list_(entry))
        names, values = lists.flatten().flatten()
        found: dict[str, dict[str, np.ndarray]] = {}
        for (name, value), places in _places(lists, names, pc.utf8_lower(values)).items():
            found.setdefault(name, {})[value or ""] = places
        return found


def _places(lists: pa.ListArray, *keys: pa.Array) -> dict[tuple[str, ...], np.ndarray]:
    """The rows of `lists` that hold each distinct entry."""
    columns = {f"key{number}": key for number, key in enumerate(keys)}
    rows = pa.table(columns | {"place": lists.value_parent_indices()})
    grouped = rows.group_by(list(columns)).aggregate([("place", "list")])
    entries = zip(*(grouped[name].to_pylist() for name in columns), strict=True)
    return dict(zip(entries, grouped["place_list"].to_numpy(), strict=True))
