"""Chooses the sentences to quote: clear alone, recent, and unlike each other."""

import re
from collections.abc import Collection, Iterator, Sequence
from datetime import date
from functools import cache
from typing import NamedTuple

from whyrec.jobs.profiles.opinions import Opinion, years_before
from whyrec.jobs.profiles.usage import Usage
from whyrec.jobs.text.word_classes import without_degree

SHORTEST, LONGEST = 30, 120
"""The lengths, in characters, that cost a sentence nothing."""
CLEAR = 0.3
"""A rare opinion is this sure only if nothing casts doubt on it."""
# These two read lower case, so that they need not ignore case.
_HEDGED = re.compile(
    r"\b(?:but|though|although|however|if|would|could|should|wish|hop(?:e|ed|ing)|heard|said|"
    r"other|than|used to|usually|except|while|expect\w*|look(?:ed|s))\b"
)
_NEGATED = re.compile(r"n(?:(?<!\wn)(?:ot?|ever)|['’]t)\b")
_FRAGMENT = re.compile(r"[^A-Z]|(?:And|But|So|Which|Or|Plus)\b")


class Quote(NamedTuple):
    review_id: str
    feature: str
    polarity: int
    sentence: str
    reviewed_on: date | None


class Quoter:
    def __init__(self, opinions: Sequence[Opinion], usage: Usage) -> None:
        self.usage = usage
        self.sides = {(each.review_id, each.sentence, each.polarity) for each in opinions}
        self._sureness, self._worth = cache(self._sureness_of), cache(self._worth_of)

    def quotes(
        self, key: str, said: Sequence[Opinion], count: int, wanted: Collection[str] = ()
    ) -> Iterator[Quote]:
        """Each from another review. Those that name `key` itself and a `wanted` opinion lead."""
        unheard = set(map(without_degree, wanted))
        heard: set[str] = set()
        left = [
            (self._worth(each) + (each.feature == key) / 2, without_degree(each.opinion), each)
            for each in said
        ]
        for _ in range(count):
            merits = [worth + (word in unheard) - (word in heard) / 2 for worth, word, _ in left]
            if not merits:
                return
            _, word, best = left[merits.index(max(merits))]
            yield Quote(best.review_id, key, best.polarity, best.sentence, best.day)
            heard.add(word)
            unheard.discard(word)
            left = [
                each
                for each in left
                if each[2].review_id != best.review_id and each[2].sentence != best.sentence
            ]

    def is_clear(self, each: Opinion) -> bool:
        return self._sureness(each) >= CLEAR

    def _worth_of(self, each: Opinion) -> float:
        sureness, age = self._sureness(each), years_before(self.usage.latest, each.day)
        return sureness - _awkwardness(each.sentence) - 0.4 * age + 10 * (sureness >= CLEAR)

    def _sureness_of(self, each: Opinion) -> float:
        """The tagger errs most on rare words, on distant pairs and in hedged praise."""
        sentence, lowered = each.sentence, each.sentence.lower()
        gap = abs(sentence.find(each.opinion) - sentence.find(each.phrase)) - len(each.phrase)
        doubts = (
            (each.review_id, sentence, -each.polarity) in self.sides,
            "?" in sentence or _HEDGED.search(lowered),
            each.polarity > 0 and _NEGATED.search(lowered),
            each.polarity > 0 and each.rating < 3.5,
        )
        sureness = self.usage.sureness(each.opinion, each.polarity)
        return 2 * sureness - min(max(gap - 15, 0) / 25, 2) - 0.8 * sum(map(bool, doubts))


def _awkwardness(sentence: str) -> float:
    excess = max(SHORTEST - len(sentence), 0) / 25 + max(len(sentence) - LONGEST, 0) / 60
    return excess + 0.5 * bool(_FRAGMENT.match(sentence) or not sentence.endswith((".", "!")))
