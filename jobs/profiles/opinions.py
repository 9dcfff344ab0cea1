"""One item's opinions, gathered by what they are about."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from datetime import date
from typing import NamedTuple

MIN_REVIEWS = 3


class Opinion(NamedTuple):
    """A mention, with its review's stars and day."""

    review_id: str
    position: int
    rating: float
    day: date | None
    feature: str
    phrase: str
    opinion: str
    polarity: int
    sentence: str


class Tally(list[Opinion]):
    """The opinions of one thing. A review counts once, however often it says so."""

    def side(self, polarity: int) -> list[Opinion]:
        return [each for each in self if each.polarity == polarity]

    def reviews(self, polarity: int | None = None) -> int:
        return len({each.review_id for each in (self if polarity is None else self.side(polarity))})


def tallies(
    opinions: Iterable[Opinion], keys: Callable[[Opinion], Iterable[str]], least: int
) -> dict[str, Tally]:
    """Those that hold at least so many opinions."""
    found: defaultdict[str, list[Opinion]] = defaultdict(list)
    for opinion in opinions:
        for key in keys(opinion):
            found[key].append(opinion)
    return {key: Tally(said) for key, said in found.items() if len(said) >= least}


def years_before(latest: date | None, day: date | None) -> float:
    return (latest - day).days / 365 if latest and day else 0.0
