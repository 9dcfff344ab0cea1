"""What an item's recent reviews say more or less often than its earlier ones, beyond chance."""

from bisect import bisect_left
from collections.abc import Iterator, Mapping, Sequence
from datetime import date
from typing import Any

from dateutil.relativedelta import relativedelta
from scipy.stats import hypergeom

from whyrec.jobs.profiles.opinions import Tally
from whyrec.jobs.profiles.usage import Usage

MONTHS = (3, 6, 12, 24)
"""The spans that may count as recent."""
MIN_SAYING, MIN_REVIEWS = 4, 5
ALPHA = 0.01
"""The most that the chance may be of flagging an item where nothing has changed."""
Change = dict[str, Any]


def changes(days: Sequence[date], topics: Mapping[str, Tally], usage: Usage) -> list[Change]:
    """The surest change of each feature. `days` are of the reviews with opinions, in order."""
    if not usage.latest:
        return []
    starts = [usage.latest + relativedelta(months=1 - months, day=1) for months in MONTHS]
    starts = [s for s in starts if MIN_REVIEWS <= bisect_left(days, s) <= len(days) - MIN_REVIEWS]
    said = list(_said(topics, usage)) if starts else []
    tests = 2 * len(starts) * len(said)  # Bonferroni's correction, for a rise or a fall
    found = [
        {"feature": topic, "polarity": polarity, **change}
        for topic, polarity, saying in said
        for start in starts
        if (change := _tested(days, saying, start, tests))
    ]
    surest = {each["feature"]: each for each in sorted(found, key=lambda c: -c["p_value"])}
    ordered = sorted(surest.values(), key=lambda change: change["p_value"])
    return [each | {"explanation": _worded(each, usage)} for each in ordered]


def _said(topics: Mapping[str, Tally], usage: Usage) -> Iterator[tuple[str, int, list[date]]]:
    for topic in filter(usage.names_a_feature, sorted(topics)):
        for polarity in (-1, 1):
            by_review = {e.review_id: e.day for e in topics[topic].side(polarity) if e.day}
            if len(by_review) >= MIN_SAYING:
                yield topic, polarity, sorted(by_review.values())


def _tested(days: Sequence[date], saying: Sequence[date], start: date, tests: int) -> Change | None:
    recent, lately = (len(each) - bisect_left(each, start) for each in (days, saying))
    expected = recent * len(saying) / len(days)
    variance = expected * (1 - recent / len(days)) * (1 - len(saying) / len(days))
    if (lately - expected) ** 2 <= 6 * variance:  # the exact test is slow, and would not pass
        return None
    shape = len(days), len(saying), recent
    tail = hypergeom.sf(lately - 1, *shape) if lately > expected else hypergeom.cdf(lately, *shape)
    if tail * tests > ALPHA:
        return None
    return {
        "since": start,
        "earlier_share": (len(saying) - lately) / (len(days) - recent),
        "recent_share": lately / recent,
        "earlier_reviews": len(days) - recent,
        "recent_reviews": recent,
        "p_value": float(tail * tests),
    }


def _worded(change: Change, usage: Usage) -> str:
    before, after = change["earlier_share"], change["recent_share"]
    return (
        f"{'Praise for' if change['polarity'] > 0 else 'Complaints about'} the "
        f"{usage.label(change['feature'])} {'rose' if after > before else 'fell'} from "
        f"{before:.0%} to {after:.0%} of reviews since {change['since']:%B %Y}."
    )
