"""The words under which `search` finds an opinion."""

import re
from collections import Counter
from collections.abc import Sequence
from functools import lru_cache

from whyrec.jobs.profiles.opinions import Opinion, Tally, tallies
from whyrec.jobs.profiles.usage import PAIRING, Usage
from whyrec.jobs.text.feature_names import word_set
from whyrec.jobs.text.word_classes import content_words

type Words = tuple[str, ...]

MIN_REVIEWS = 2
AN_ITEM = 300
"""Terms; an item with many reviews has room for more."""
LONGEST = 3
"""Words."""
_PURPOSE = re.compile(
    r"(?: \w+){0,2}? (?:for|to (?:take|bring)) (?:the |your )?"
    r"((?:an? )?(?:(?:large|big|small|little|young|first|quick) )?[^\W\d]+)"
)
_FRIENDLY = re.compile(r"\b(kid|child|family|dog|pet|vegan|vegetarian)[- ]friendly")
_NO_PURPOSE = word_set("price money cost value year hour minute time taste sure reason area size")


def indexed(opinions: Sequence[Opinion], usage: Usage) -> dict[str, Tally]:
    """The terms that several of an item's reviews praise or fault, the most agreed first."""
    found = tallies(opinions, lambda each: terms(each, usage), MIN_REVIEWS)
    agreeing = {term: max(tally.reviews(1), tally.reviews(-1)) for term, tally in found.items()}
    kept = sorted((-count, term) for term, count in agreeing.items() if count >= MIN_REVIEWS)
    room = AN_ITEM + len(opinions) // 20
    kept = kept[:room] + [each for each in kept[room:] if each[1].startswith("for ")]
    return {_spelt(term, found[term]): found[term] for _, term in kept}


def terms(opinion: Opinion, usage: Usage) -> frozenset[str]:
    """For "a really cosy spot for a date": cosy, spot, cosy spot, and for date."""
    found = _terms(
        opinion.feature, usage.topics(opinion.feature), opinion.opinion, opinion.polarity
    )
    if (words := content_words(_purpose(opinion))) and words[-1] not in _NO_PURPOSE:
        return found | {f"for {' '.join(words)}"}
    return found


def _spelt(term: str, tally: Tally) -> str:
    """A purpose is shown as the reviews word it, with its article or its plural."""
    if not term.startswith("for "):
        return term
    return f"for {Counter(map(_purpose, tally)).most_common(1)[0][0]}"


@lru_cache(maxsize=1 << 17)
def _terms(feature: str, topics: tuple[str, ...], opinion: str, polarity: int) -> frozenset[str]:
    names, of_feature = _of_feature(feature, topics)
    if polarity > 0 and opinion.lower() == "no":
        return frozenset(" ".join(["no", *words]) for words in names)
    said, of_opinion = _of_opinion(opinion, polarity)
    joint = [" ".join(said + words) for words in names if len(said) + len(words) <= LONGEST]
    return of_feature.union(of_opinion, joint)


@lru_cache(maxsize=1 << 16)
def _of_feature(feature: str, topics: tuple[str, ...]) -> tuple[set[Words], frozenset[str]]:
    """Its names, and the terms that it gives whatever is said of it."""
    names = {words for each in (feature, *topics) if (words := _name(each))}
    short = (" ".join(words) for words in names if len(words) <= LONGEST)
    return names, frozenset([*short, *_singly(content_words(feature))])


@lru_cache(maxsize=1 << 16)
def _of_opinion(opinion: str, polarity: int) -> tuple[Words, Words]:
    """The complaint "not quiet" counts against quiet, but "not spicy" is no praise of spice."""
    said = content_words(opinion)
    if polarity < 0 or said == ("not",):
        said = tuple(word for word in said if word != "not")
    return (said, (" ".join(said), *_singly(said))) if 0 < len(said) <= LONGEST else ((), ())


def _singly(words: Words) -> Words:
    return () if "not" in words else words


def _name(feature: str) -> Words:
    words = content_words(" ".join(word for word in feature.split() if word not in PAIRING))
    is_pair = len(words) == 2 and not {"and", "&", "n"}.isdisjoint(feature.split())
    return (words[0], "and", words[1]) if is_pair else words


def _purpose(opinion: Opinion) -> str:
    """What follows the later of the feature and the opinion, as in "great place for kids"."""
    sentence, said = opinion.sentence.lower(), opinion.opinion.lower()
    if "friendly" in said and (found := _FRIENDLY.search(sentence)):
        return {"child": "children", "family": "families"}.get(found[1], f"{found[1]}s")
    if " for " not in sentence and " to " not in sentence:
        return ""
    parts = opinion.phrase.lower(), said.partition(" for ")[0]
    end = max([sentence.find(part) + len(part) for part in parts])
    return found[1] if (found := _PURPOSE.match(sentence, end)) else ""
