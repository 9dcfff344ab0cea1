"""Items' profiles from opinions that a test writes out, with no Spark and no tagger."""

from collections import Counter
from datetime import date
from itertools import count

import pyarrow as pa

from whyrec import tables
from whyrec.jobs.profiles.opinions import Opinion
from whyrec.jobs.profiles.usage import Said, Spelt, Usage
from whyrec.jobs.profiles.workers import describe
from whyrec.jobs.serving.catalogue import Catalogue
from whyrec.jobs.text.feature_names import normalise
from whyrec.settings import Rules

TODAY = date(2024, 6, 15)
_numbers = count()


def said(phrase, opinion, polarity=1, times=3, day=TODAY, sentence="The {phrase} was {opinion}."):
    """One opinion in each of so many reviews."""
    text, stars = sentence.format(phrase=phrase, opinion=opinion), 3 + 2 * polarity
    return [
        Opinion(
            f"r{n}", 0, stars, day, normalise(phrase), phrase, opinion, polarity, f"{text} #{n}."
        )
        for n in (next(_numbers) for _ in range(times))
    ]


def vector(*numbers):
    return [0] * (256 - len(numbers)) + list(numbers)


def usage_of(opinions, groups=()):
    """Every one-word opinion passes for an adjective."""
    usage = Usage(TODAY, len(opinions), dict(groups))
    spelt = Counter((e.feature, e.phrase, "This " in e.sentence) for e in opinions)
    usage.learn_spellings(Spelt(f, p, n, n, n * is_own, n) for (f, p, is_own), n in spelt.items())
    sides = Counter((each.feature, each.opinion, each.polarity) for each in opinions)
    usage.learn_opinions(Said(*key, n, n) for key, n in sides.items())
    return usage


def profiles(items, groups=()):
    """`items` has, by id, any columns of a profile, and `opinions`."""
    usage = usage_of([e for item in items.values() for e in item.get("opinions", ())], groups)
    rows = []
    for item_id, item in items.items():
        opinions = item.get("opinions", [])
        defaults = {"item_id": item_id, "name": item_id, "is_open": True, "as_of": TODAY}
        defaults |= {"reviews": max(len(opinions), 1), "mean_rating": 4.0, "vector": vector(1, 0)}
        rows.append(defaults | describe(opinions, usage) | item)
    return pa.Table.from_pylist(rows, tables.ITEM_PROFILES.schema)


def catalogue(items, **rules):
    return Catalogue(profiles(items).select, Rules(**rules))
