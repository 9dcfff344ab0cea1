"""What ties an item to one person: something that they wrote, or an item that they liked."""

from collections.abc import Collection, Iterator, Sequence
from functools import cached_property
from typing import NamedTuple

from whyrec.jobs.serving.catalogue import Catalogue, Profile
from whyrec.jobs.serving.wording import counted
from whyrec.jobs.shared.claim import Claim
from whyrec.models.data.dataset import LIKED

LEADING = 3
"""A link to one of an item's most salient claims beats any other."""
REMEMBERED = 50
"""A person's latest reviews that may be named."""


class Review(NamedTuple):
    item: Profile
    rating: float
    praised: list[str] | None
    faulted: list[str] | None
    is_given: bool
    """Whether it is no review, but an item that the request says they like."""


class Link(NamedTuple):
    item_id: str
    sentence: str
    claim: Claim | None
    """The praise of the recommended item that the sentence leads to."""


class Person:
    """`reviews` has the latest first. An opinion counts only if the review's stars bear it out."""

    def __init__(self, reviews: Sequence[Review], catalogue: Catalogue) -> None:
        self.reviews, self.catalogue = reviews[:REMEMBERED], catalogue
        self.liked = [each for each in self.reviews if each.rating >= LIKED]

    def link(self, item: Profile) -> Link | None:
        return next((each for each in self._links(item) if each.item_id != item.item_id), None)

    def _links(self, item: Profile) -> Iterator[Link]:
        """The most telling first."""
        particular = list(item.particular.values())
        for claims in (particular[:LEADING], particular[LEADING:]):
            yield from self._written(claims)
            for claim in claims:
                if review := self._known_for.get(claim.feature):
                    tie = f"{_rated(review)}, also praised for its {claim.label}."
                    yield Link(review.item.item_id, tie, claim)
        for category in self.catalogue.telling(item.categories):
            if review := self._listed_under.get(category):
                yield Link(
                    review.item.item_id, f"{_rated(review)}, also listed under {category}.", None
                )
        if review := self._in_town.get(item.destination):
            yield Link(review.item.item_id, f"{_rated(review)}, also in {item.destination}.", None)
        yield from self._written(item.praise)

    def _written(self, claims: Collection[Claim]) -> Iterator[Link]:
        for verb, said in (("liked", self._praised), ("complained about", self._faulted)):
            for claim in claims:
                for feature in filter(said.__contains__, (claim.feature, *claim.counted)):
                    earlier = said[feature].item
                    name = _name(earlier).removesuffix(".")
                    where = f"{'at' if earlier.destination else 'of'} {name}"
                    what = claim.label if feature == claim.feature else feature
                    yield Link(earlier.item_id, f"You {verb} the {what} {where}.", claim)

    @cached_property
    def _praised(self) -> dict[str, Review]:
        return {
            f: r for r in self.liked[::-1] for f in r.praised or () if f not in (r.faulted or ())
        }

    @cached_property
    def _faulted(self) -> dict[str, Review]:
        disliked = (each for each in self.reviews[::-1] if each.rating < LIKED)
        return {f: r for r in disliked for f in r.faulted or () if f not in (r.praised or ())}

    @cached_property
    def _known_for(self) -> dict[str, Review]:
        """Not what this person found fault with there."""
        return {
            feature: review
            for review in self.liked[::-1]
            for feature, claim in review.item.particular.items()
            if not set(review.faulted or ()) & set(claim.counted)
        }

    @cached_property
    def _listed_under(self) -> dict[str, Review]:
        return {name: each for each in self.liked[::-1] for name in each.item.categories or ()}

    @cached_property
    def _in_town(self) -> dict[str | None, Review]:
        """Where all items are in one place, to share it says nothing."""
        located = (each for each in self.liked[::-1] if each.item.destination)
        return {r.item.destination: r for r in located if len(self.catalogue.destinations) > 1}


def _rated(review: Review) -> str:
    if review.is_given:
        return f"You like {_name(review.item)}"
    return f"You gave {counted(review.rating, 'star')} to {_name(review.item)}"


def _name(item: Profile) -> str:
    return item.name or f"item {item.item_id}"
