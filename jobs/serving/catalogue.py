"""The items' profiles, and the standing rules for lists of them. It needs no model."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, fields
from functools import cached_property
from itertools import islice

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from whyrec.jobs.serving.requests import resolve_context, resolve_items
from whyrec.jobs.shared.claim import Claim
from whyrec.jobs.shared.filters import FILTERED, Facts
from whyrec.models.data.chains import CAPPED_DEPTH, chains
from whyrec.settings import Filters, Rules

LISTED = ("item_id", "name", "destination", "is_open", "reviews", "brand", *FILTERED)
SHORTLIST = 200
NOTICED = 0.05
"""What a smaller share of an item's reviews praise is a trifle, however rare elsewhere."""
Read = Callable[[list[str]], pa.Table]
"""From names of the profiles' columns to those columns."""


@dataclass(frozen=True)
class Profile:
    item_id: str
    name: str | None
    destination: str | None
    categories: list[str] | None
    reviews: int
    mean_rating: float | None
    claims: list[Claim]

    @cached_property
    def praise(self) -> list[Claim]:
        return [claim for claim in self.claims if claim.polarity > 0]

    @cached_property
    def faults(self) -> list[Claim]:
        return [claim for claim in self.claims if claim.polarity < 0]

    @cached_property
    def particular(self) -> dict[str, Claim]:
        """By feature, the praise that sets it apart, the most salient first."""
        ordered = sorted(self.praise, key=lambda claim: -claim.salience)
        least = NOTICED * self.reviews
        return {c.feature: c for c in ordered if c.is_particular and c.agreeing >= least}


class Catalogue:
    """An item's place is its row of `items`, where the most reviewed come first."""

    def __init__(self, read: Read, rules: Rules) -> None:
        self._read, self.rules = read, rules
        order = [("reviews", "descending"), ("item_id", "ascending")]
        self.items = read(list(LISTED)).sort_by(order).combine_chunks()
        self.facts = Facts(self.items)
        self.is_offered = self.facts.allowed(rules)
        self._columns: dict[str, pa.Array] = {}
        self._profiles: dict[int, Profile] = {}

    @cached_property
    def places(self) -> dict[str, int]:
        return {item: place for place, item in enumerate(self.items["item_id"].to_pylist())}

    @cached_property
    def destinations(self) -> list[str]:
        return list(pc.unique(self.items["destination"]).drop_null().to_pylist())

    def find(self, item: str) -> int:
        """The place of an item that is given by id or by name."""
        return self.places[item if item in self.places else resolve_items([item], self.items)[0]]

    def column(self, name: str) -> pa.Array:
        """One of the large columns, read when a question first needs it."""
        if name not in self._columns:
            rows = self._read(["item_id", name])
            order = pc.index_in(self.items["item_id"], rows["item_id"])
            self._columns[name] = rows[name].take(order).combine_chunks()
        return self._columns[name]

    def profiles(self, places: Sequence[int]) -> list[Profile]:
        """Claims become objects only for the items that answers hold."""
        if new := list(set(places) - self._profiles.keys()):
            rows = self.items.select([f.name for f in fields(Profile)[:-1]]).take(new).to_pylist()
            stored = self.column("claims").take(new).to_pylist()
            for place, row, claims in zip(new, rows, stored, strict=True):
                own = [c for c in map(Claim.stored, claims) if not _is_name(c, row["name"])]
                self._profiles[place] = Profile(**row, claims=own)
        return [self._profiles[place] for place in places]

    def passing(self, filters: Filters, context: Mapping[str, str]) -> np.ndarray:
        """The items on offer that pass, and lie in the context's destination if it has one."""
        passing: np.ndarray = self.is_offered & self.facts.passing(filters)
        where = {name: value for name, value in context.items() if name.lower() == "destination"}
        for city in resolve_context(where, {"destination": self.destinations}).values():
            passing &= pc.equal(self.items["destination"], city).fill_null(False).to_numpy()
        return passing

    def top(self, scores: np.ndarray, k: int, above: float = -np.inf) -> list[int]:
        """The places of the best k scores, with one branch of a chain, within the caps."""
        ranked = self._first_of_chains(_descending(scores, SHORTLIST + k, above))
        return list(islice(self.capped(islice(ranked, CAPPED_DEPTH * k)), k))

    def capped(self, places: Iterable[int]) -> Iterator[int]:
        if not self.has_caps:
            yield from places
            return
        used: Counter[tuple[str, str]] = Counter()
        caps = {"brand": self.rules.max_per_brand, "category": self.rules.max_per_category}
        for place in places:
            labels = self._labels(place)
            if all(used[kind, name] != caps[kind] for kind, name in labels):
                used.update(labels)
                yield place

    @property
    def has_caps(self) -> bool:
        return bool(self.rules.max_per_brand or self.rules.max_per_category)

    @cached_property
    def chain(self) -> np.ndarray:
        return np.array(chains(self.items), int)

    @cached_property
    def category_sizes(self) -> Counter[str]:
        return Counter(pc.list_flatten(self.items["categories"]).to_pylist())

    def telling(self, categories: Iterable[str] | None) -> list[str]:
        """The rarest first, without any that most items have, such as "Restaurants"."""
        sizes = self.category_sizes
        kept = (each for each in categories or () if 2 * sizes[each] <= len(self.items))
        return sorted(kept, key=sizes.__getitem__)

    def _labels(self, place: int) -> set[tuple[str, str]]:
        brand, categories = self._brands_and_categories[place]
        labels = {("category", each) for each in self.telling(categories)}
        return labels | {("brand", brand.casefold())} if brand else labels

    @cached_property
    def _brands_and_categories(self) -> list[tuple[str | None, list[str] | None]]:
        return list(zip(*(self.items[c].to_pylist() for c in ("brand", "categories")), strict=True))

    def _first_of_chains(self, places: Iterable[int]) -> Iterator[int]:
        seen = set()
        for place in places:
            if self.chain[place] not in seen:
                seen.add(self.chain[place])
                yield place


def _is_name(claim: Claim, name: str | None) -> bool:
    """To write "Serene Palace" is no praise of a serene palace."""
    return any(f"{word} {claim.feature}" in (name or "").lower() for word in claim.opinions)


def _descending(scores: np.ndarray, depth: int, above: float) -> Iterator[int]:
    """Earlier places win ties. Only a list that reaches past `depth` pays for sorting the rest."""
    cut = max(len(scores) - depth, 0)
    is_high = scores >= np.partition(scores, cut)[cut]
    for part in (is_high, ~is_high):
        places = np.flatnonzero(part & (scores > above))
        yield from places[np.argsort(-scores[places], kind="stable")].tolist()
