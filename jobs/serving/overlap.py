"""Keeps an explanation from saying one thing twice, or from taking it back."""

from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache

from whyrec.jobs.shared.claim import Claim
from whyrec.jobs.text.meanings import meanings

NEAR = 0.7
"""The cosine from which two features are too close in meaning to stand together."""
_FACETS = """food flavor taste quality ingredient, atmosphere ambience decor interior,
    service staff owner manager, menu selection variety, location neighborhood, garden grounds"""
FACET = {word: words for words in map(str.split, _FACETS.split(",")) for word in words}
"""Features that differ, and so are counted apart, but that a reader hears as one point."""


def distinct(claims: Iterable[Claim], stated: Sequence[Claim] = ()) -> Iterator[Claim]:
    """Those that overlap neither an earlier one nor any that is `stated`."""
    features = [claim.feature for claim in stated]
    counted = {feature for claim in stated for feature in claim.counted}
    for claim in claims:
        if counted.isdisjoint(claim.counted) and not any(
            _overlap(claim.feature, f) for f in features
        ):
            features.append(claim.feature)
            counted.update(claim.counted)
            yield claim


@lru_cache(maxsize=1 << 18)
def _overlap(one: str, other: str) -> bool:
    if set(one.split()) & set(other.split()) or other in FACET.get(one, ()):
        return True
    first, second = meanings([one, other])
    return bool(first @ second >= NEAR)
