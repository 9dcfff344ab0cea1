"""Checks a model's generated sentences against what an item's reviews say."""

from collections.abc import Iterable, Sequence

from whyrec.jobs.serving.wording import GENERIC, Claim
from whyrec.jobs.text.features import normalise
from whyrec.jobs.text.mentions import Mention, find_mentions
from whyrec.jobs.text.sentences import tokens

WELL_RATED = 4.0
"""The mean rating that bears out praise of the item as a whole, as in "I love this place"."""
UNSAFE = {"but", "never", "no", "not", "though", "although", "unfortunately", "however"}
"""A reservation that the extractor missed would be served as a reason to go."""


class SentenceChecker:
    def __init__(self, concepts: Iterable[str]) -> None:
        self.concepts = {concept: normalise(concept) for concept in concepts}
        self.longest = max((len(concept.split()) for concept in self.concepts), default=0)
        self._mentions: dict[str, list[Mention]] = {}

    def read(self, sentences: Iterable[str]) -> None:
        """Extract from many sentences at once, before any of them is checked."""
        distinct = list(set(sentences))
        self._mentions = dict(zip(distinct, find_mentions(distinct), strict=True))

    def support(self, sentence: str, praise: Sequence[Claim], mean_rating: float) -> list[int]:
        """The places in `praise` of the claims that the sentence makes; none if it says more."""
        mentions, words = self._mentions[sentence], tokens(sentence)
        if any(m.polarity <= 0 for m in mentions) or any(map(_is_reservation, words)):
            return []
        places = {claim.feature: place for place, claim in enumerate(praise)}
        allowed = places.keys() | (GENERIC if mean_rating >= WELL_RATED else set())
        praised = dict.fromkeys(mention.feature for mention in mentions)
        if not praised.keys() <= allowed or not self._topics(words) <= allowed | GENERIC:
            return []
        return [places[feature] for feature in praised if feature in places]

    def _topics(self, words: Sequence[str]) -> set[str]:
        """The concepts that a sentence names, with or without an opinion of them."""
        topics, at = set(), 0
        while at < len(words):
            phrases = (" ".join(words[at : at + size]) for size in range(self.longest, 0, -1))
            concept = next((phrase for phrase in phrases if phrase in self.concepts), words[at])
            topics.add(self.concepts.get(concept) or "")
            at += len(concept.split())
        return topics - {""}


def _is_reservation(word: str) -> bool:
    return word in UNSAFE or word.endswith("n't")
