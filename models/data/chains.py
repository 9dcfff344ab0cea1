"""Which items are branches of one chain, going by their names."""

import re

import pyarrow as pa

from whyrec.models.data.item_words import GENERIC

_BRANCH = re.compile(r"\s[-\N{EN DASH}\N{EM DASH}|@]\s.*|\s\(.*")


def chains(items: pa.Table) -> list[int]:
    """For each item, the place of the first of its chain. An item without a name stands alone."""
    named = zip(items["name"].to_pylist(), items["destination"].to_pylist(), strict=True)
    firsts: dict[object, int] = {}
    return [
        firsts.setdefault(_brand(name or "", city) or place, place)
        for place, (name, city) in enumerate(named)
    ]


def _brand(name: str, city: str | None) -> tuple[str, ...]:
    """ "Oka - River North" and "Oka Chicago" are Oka. A product's name has no branch to drop."""
    if not city:
        return _words(name)
    words, place = _words(_BRANCH.sub("", name)), _words(city.partition(",")[0])
    brand = words[: -len(place)] if words[-len(place) :] == place else words
    return _words(name) if GENERIC.issuperset(brand) else brand


def _words(text: str) -> tuple[str, ...]:
    words = re.findall(r"\w+", re.sub("['’]", "", text.casefold()))
    return tuple(word for word in words if word != "the")
