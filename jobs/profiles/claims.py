"""What an item's reviews agree on, and how far that sets it apart."""

import math
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence

from whyrec.jobs.profiles.evidence import Quoter
from whyrec.jobs.profiles.opinions import MIN_REVIEWS, Opinion, Tally, years_before
from whyrec.jobs.profiles.usage import Usage, is_literal
from whyrec.jobs.shared.claim import Claim
from whyrec.jobs.text.word_classes import NUISANCES, content_words, without_degree

A_SIDE = 40
HALF_LIFE = 3.0
"""Years."""
DESCRIBED = 0.2
"""The share of the praising reviews that must use an adjective before it stands for the praise."""
TROUBLES, TROUBLE_WORDS = 2, 5


def claims(topics: Mapping[str, Tally], opinions: int, usage: Usage, quoter: Quoter) -> list[Claim]:
    """The most agreed first. `opinions` is the number of all the item's mentions."""
    found = [
        claim
        for topic, tally in topics.items()
        if usage.names_a_feature(topic)
        for claim in _agreed(topic, tally, opinions / usage.total, usage, quoter)
    ]
    found.sort(key=lambda claim: (-claim.agreeing, claim.feature))
    found = [claim for claim in found if not any(_stands_for(each, claim) for each in found)]
    sides = {side: [c for c in found if c.polarity == side][:A_SIDE] for side in (1, -1)}
    return [claim for claim in found if claim in sides[claim.polarity]]


def _stands_for(narrow: Claim, wide: Claim) -> bool:
    """Where most praise of a bar is of the salad bar, there may be no other."""
    is_most = 3 * narrow.agreeing >= 2 * wide.agreeing and narrow.polarity == wide.polarity
    return is_most and narrow.feature.endswith(f" {wide.feature}")


def _agreed(
    topic: str, tally: Tally, share: float, usage: Usage, quoter: Quoter
) -> Iterator[Claim]:
    """A claim needs three reviews, and two thirds. A review that takes both sides votes twice."""
    praising, faulting, mentioning = tally.reviews(1), tally.reviews(-1), tally.reviews()
    agreeing, polarity = max((praising, 1), (faulting, -1))
    if agreeing < MIN_REVIEWS or 3 * agreeing < 2 * max(mentioning, praising + faulting):
        return
    said = tally.side(polarity)
    if (clear := Tally(filter(quoter.is_clear, said))).reviews() < MIN_REVIEWS:
        return
    if polarity < 0 and min(each.rating for each in said) == 5:
        return  # "a tiny balcony" that cost nobody a star is no complaint

    def lift(opinions: Sequence[Opinion], adjective: str = "") -> float:
        return (len(opinions) + 1) / (share * usage.rates[topic, polarity, adjective] + 1)

    described = _described(topic, said, usage) if polarity > 0 else {}
    adjective = max(
        described, key=lambda a: len(described[a]) * math.log1p(lift(described[a], a)), default=""
    )
    is_own_noun = topic in usage.own_nouns
    if (is_own_noun or topic in NUISANCES) and polarity > 0 and not adjective:
        return  # to praise "the tuner" of a tuner is to give its stars again
    lifted = max(1.0 if is_own_noun else lift(said), lift(described.get(adjective, ()), adjective))
    days = {each.review_id: each.day for each in said}.values()
    weight = sum(0.5 ** (years_before(usage.latest, day) / HALF_LIFE) for day in days)
    yield Claim(
        *(topic, polarity, agreeing, mentioning, usage.label(topic)),
        opinions=tuple(filter(None, [adjective])) if polarity > 0 else _troubles(clear, usage),
        counted=tuple(sorted({each.feature for each in tally})),
        lift=round(lifted, 2),
        salience=round(math.sqrt(weight) * math.log1p(lifted), 3),
        latest=max(filter(None, days), default=None),
    )


def _described(topic: str, praise: Sequence[Opinion], usage: Usage) -> dict[str, list[Opinion]]:
    """The adjectives that enough of the reviews use."""
    by_word: dict[str, Tally] = {}
    for each in praise:
        if is_literal(each.feature, each.phrase):  # "easy to use" is no "easy usability"
            by_word.setdefault(usage.adjective(each.opinion), Tally()).append(each)
    least = max(MIN_REVIEWS, DESCRIBED * Tally(praise).reviews())
    return {
        word: tally
        for word, tally in sorted(by_word.items())
        if word and word not in topic and tally.reviews() >= least
    }


def _troubles(complaints: Sequence[Opinion], usage: Usage) -> tuple[str, ...]:
    """The reviewers' own words: those that tell what is wrong, are sure, and are used most."""
    uses = Counter(without_degree(each.opinion) for each in complaints)
    written = {without_degree(each.opinion): each.opinion.lower() for each in complaints}

    def merit(core: str) -> float:
        return usage.sureness(core, -1) + math.log(uses[core])

    telling = [core for core in sorted(uses) if set(content_words(core)) - {"not"}] or sorted(uses)
    short = [core for core in telling if len(core.split()) <= TROUBLE_WORDS and '"' not in core]
    return tuple(written[core] for core in sorted(short, key=merit, reverse=True)[:TROUBLES])
