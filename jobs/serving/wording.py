"""The words of a served explanation. It says nothing that the item's profile does not hold."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

OCCASIONS = {
    ("companion", "business"): "for a business trip",
    ("companion", "couples"): "for couples",
    ("companion", "family"): "for families",
    ("companion", "friends"): "for a trip with friends",
    ("companion", "solo"): "for travelling alone",
}
PREPOSITIONS = {"destination": "for a trip to", "month": "in", "day_of_week": "on a"}
FOR_ANYONE = "You have no review here to go by, so this is one of the best for anyone."


class Claim(NamedTuple):
    feature: str
    polarity: int
    agreeing: int
    mentioning: int


def explain(
    claims: Sequence[Claim], occasions: Mapping[str, str], reviews: int, mean_rating: float
) -> str:
    """`occasions` gives, for each feature that sets a requested context apart, that context."""
    if not reviews:
        return "It is listed, but nobody has reviewed it yet."
    praise: dict[str, list[Claim]] = {}
    for claim in claims:
        if claim.polarity > 0:
            praise.setdefault(occasions.get(claim.feature, ""), []).append(claim)
    sentences = [
        f"Good {name}: {_counts(group, 'praise')}." if name else f"{_counts(group, 'praise')}."
        for name, group in praise.items()
    ] or [f"Rated {mean_rating:.1f} of 5 in {reviews} review{'s' * (reviews > 1)}."]
    if faults := [claim for claim in claims if claim.polarity < 0]:
        sentences.append(f"Watch out: {_counts(faults, 'complain about')}.")
    return " ".join(sentences)


def occasion(category: str, context: str) -> str:
    """A context as the words that follow "Good"."""
    if category in PREPOSITIONS:
        return f"{PREPOSITIONS[category]} {context}"
    return OCCASIONS.get((category, context), f"when {category.replace('_', ' ')} is {context}")


def _counts(claims: Sequence[Claim], verb: str) -> str:
    first, *rest = claims
    opening = f"{first.agreeing} of {first.mentioning} reviews {verb} the {first.feature}"
    return ", ".join([opening, *(f"{c.agreeing} of {c.mentioning} the {c.feature}" for c in rest)])
