"""The words of a served explanation. It says nothing that the item's profile does not hold."""

import re
from collections.abc import Iterable, Mapping, Sequence

from whyrec.jobs.serving.catalogue import Profile
from whyrec.jobs.shared.claim import Claim

TRAVELLERS = {
    "business": "for a business trip",
    "couples": "for couples",
    "family": "for families",
    "friends": "for a trip with friends",
    "solo": "for travelling alone",
}
PREPOSITIONS = {"destination": "for a trip to", "month": "in", "day_of_week": "on a"}


def explain(claims: Sequence[Claim], occasions: Mapping[str, str], profile: Profile) -> str:
    """`occasions` gives, for each feature that sets a requested context apart, that context."""
    praise: dict[str, list[Claim]] = {}
    for claim in claims:
        if claim.polarity > 0:
            praise.setdefault(occasions.get(claim.feature, ""), []).append(claim)
    sentences = [
        f"Good {name}: reviewers praise {counts(group)}."
        if name
        else f"Reviewers praise {counts(group)}."
        for name, group in praise.items()
    ] or [listing(profile)]
    sentences += [f"Watch out: {complaint(c)}." for c in claims if c.polarity < 0]
    return " ".join(filter(None, [*sentences, standing(profile)]))


def praised(claim: Claim) -> str:
    return " ".join(["the", *claim.opinions, claim.label])


def complaint(claim: Claim) -> str:
    words = ", ".join(f'"{each}"' for each in claim.opinions)
    return (
        f"{claim.agreeing} of {claim.mentioning} complain about the {claim.label}"
        + (f" ({words})" if words else "")
        + (f", most recently in {claim.latest:%B %Y}" if claim.latest else "")
    )


def standing(profile: Profile) -> str:
    if not profile.reviews:
        return "It has no reviews yet."
    return f"Rated {profile.mean_rating:.1f} of 5 in {counted(profile.reviews, 'review')}."


def listing(profile: Profile) -> str:
    """What is known of an item without its reviews."""
    kinds = f" under {joined(profile.categories[:3])}" if profile.categories else ""
    place = f" in {profile.destination}" if profile.destination else ""
    return f"Listed{kinds}{place}." if kinds or place else ""


def occasion(category: str, context: str) -> str:
    """A context as the words that follow "Good"."""
    if category in PREPOSITIONS:
        return f"{PREPOSITIONS[category]} {context}"
    if category == "companion" and context in TRAVELLERS:
        return TRAVELLERS[context]
    return f"when {category.replace('_', ' ')} is {context}"


def counted(number: float, noun: str) -> str:
    return f"{round(number, 1):.10g} {noun}" + ("" if number == 1 else "s")


def joined(parts: Iterable[str]) -> str:
    *most, last = parts
    return f"{', '.join(most)} and {last}" if most else last


def counts(claims: Sequence[Claim], whose: str = "") -> str:
    """An adjective is used once."""
    used = [claim.opinions for claim in claims]
    first, *rest = (
        c._replace(opinions=()) if c.opinions in used[:at] else c for at, c in enumerate(claims)
    )
    pronoun = "them" if re.search("[^su]s$", first.label) else "it"
    share = f"{whose}{first.agreeing} of the {first.mentioning} who mention {pronoun}"
    opening = f"{praised(first)} ({share})"
    return joined([opening, *(f"{praised(c)} ({c.agreeing} of {c.mentioning})" for c in rest)])
