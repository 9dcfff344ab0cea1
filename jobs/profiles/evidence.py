"""Chooses the sentences to quote: clear alone, recent, and unlike each other."""

import re
from collections.abc import Collection, Iterator, Sequence
from functools import cache
from typing import Any

from whyrec.jobs.profiles.opinions import Opinion, years_before
from whyrec.jobs.profiles.usage import Usage
from whyrec.jobs.text.word_classes import without_degree

SHORTEST, LONGEST = 30, 120
"""The lengths, in characters, that cost a sentence nothing."""
CLEAR = 0.3
"""A rare opinion is this sure only if nothing casts doubt on it."""
_HEDGED = re.compile(
    r"\?|\b(?:but|though|although|however|if|would|could|should|wish|hop(?:e|ed|ing)|heard|said|"
    r"other|than|used to|usually|except|while|expect\w*|look(?:ed|s))\b",
    re.IGNORECASE,
)
_NEGATED = re.compile(r"\b(?:not|no|never)\b|n['’]t\b", re.IGNORECASE)
_FRAGMENT = re.compile(r"^(?:[^A-Z]|(?:And|But|So|Which|Or|Plus)\b)|[^.!]$")


class Quoter:
    def __init__(self, opinions: Sequence[Opinion], usage: Usage) -> None:
        self.usage = usage
        self.sides = {(each.review_id, each.sentence, each.polarity) for each in opinions}
        self._sureness = cache(self._sureness_of)

    def quotes(
        self, key: str, said: Sequence[Opinion], count: int, wanted: Collection[str] = ()
    ) -> Iterator[dict[str, Any]]:
        """Each from another review. Those that name `key` itself and a `wanted` opinion lead."""
        unheard = set(map(without_degree, wanted))
        heard: set[str] = set()

        left = {
            each: self._worth(each) + (each.feature == key) / 2 + 10 * self.is_clear(each)
            for each in said
        }

        def merit(each: Opinion) -> float:
            word = without_degree(each.opinion)
            return left[each] + (word in unheard) - (word in heard) / 2

        for _ in range(count):
            if not (best := max(left, key=merit, default=None)):
                return
            yield {"feature": key, "reviewed_on": best.day} | {
                name: getattr(best, name) for name in ("review_id", "polarity", "sentence")
            }
            heard.add(without_degree(best.opinion))
            unheard -= heard
            for each in list(left):
                if each.review_id == best.review_id or each.sentence == best.sentence:
                    del left[each]

    def is_clear(self, each: Opinion) -> bool:
        return self._sureness(each) >= CLEAR

    def _worth(self, each: Opinion) -> float:
        age = years_before(self.usage.latest, each.day)
        return self._sureness(each) - _awkwardness(each.sentence) - 0.4 * age

    def _sureness_of(self, each: Opinion) -> float:
        """The tagger errs most on rare words, on distant pairs and in hedged praise."""
        sentence = each.sentence
        gap = abs(sentence.find(each.opinion) - sentence.find(each.phrase)) - len(each.phrase)
        doubts = (
            (each.review_id, sentence, -each.polarity) in self.sides,
            _HEDGED.search(sentence),
            each.polarity > 0 and _NEGATED.search(sentence),
            each.polarity > 0 and each.rating < 3.5,
        )
        sureness = self.usage.sureness(each.opinion, each.polarity)
        return 2 * sureness - min(max(gap - 15, 0) / 25, 2) - 0.8 * sum(map(bool, doubts))


def _awkwardness(sentence: str) -> float:
    excess = max(SHORTEST - len(sentence), 0) / 25 + max(len(sentence) - LONGEST, 0) / 60
    return excess + 0.5 * bool(_FRAGMENT.search(sentence))
