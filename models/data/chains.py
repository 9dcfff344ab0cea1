"""Which items are branches of one chain, going by their names."""

import re
from collections import Counter

import pyarrow as pa

from whyrec.models.data.item_words import GENERIC

CAPPED_DEPTH = 50
"""Caps may leave no full list at all, so they look only this many times its length down."""
_BRANCH = re.compile(r"\s[-\N{EN DASH}\N{EM DASH}|@]\s.*|\s\(.*")


def chains(items: pa.Table) -> list[int]:
    """For each item, the place of the first of its chain. An item without a name stands alone.

    So does each item in a chain's own reviews, where most have one name.
    """
    named = zip(items["name"].to_pylist(), items["destination"].to_pylist(), strict=True)
    firsts: dict[object, int] = {}
    found = [
        firsts.setdefault(_brand(name or "", city) or place, place)
        for place, (name, city) in enumerate(named)
    ]
    is_one_chain = max(Counter(found).values(), default=0) > max(0.8 * len(found), 3)
    return list(range(len(found))) if is_one_chain else found


def _brand(name: str, city: str | None) -> tuple[str, ...]:
    """Both "Oka - Loop" and "Oka Chicago" are Oka. A product's name has no branch to drop."""
    if not city:
        return _words(name)
    words, place = _words(_BRANCH.sub("", name)), _words(city.partition(",")[0])
    brand = words[: -len(place)] if words[-len(place) :] == place else words
    return _words(name) if GENERIC.issuperset(brand) else brand


def _words(text: str) -> tuple[str, ...]:
    words = re.findall(r"\w+", re.sub("['’]", "", text.casefold()))
    return tuple(word for word in words if word != "the")
