"""Keeps a model's generated sentences to what an item's reviews say."""

import math
from collections.abc import Iterable, Sequence

import torch

from whyrec.jobs.shared.claim import Claim
from whyrec.jobs.text.feature_names import normalise
from whyrec.jobs.text.mentions import Mention, find_mentions
from whyrec.jobs.text.sentences import tokens
from whyrec.models.base import Steering
from whyrec.models.data.dataset import Vocabulary
from whyrec.models.data.item_words import GENERIC
from whyrec.models.data.tokens import FIRST_CONCEPT

LIKED, LOVED = 3.5, 4.0
"""The mean ratings that bear out an approving sentence, and praise of the item as a whole."""
RESERVATIONS = {
    *("although", "but", "cannot", "except", "however", "never", "no", "not", "nothing"),
    *("though", "unfortunately", "unless", "until", "used", "worst"),
}
"""A reservation that the extractor missed would be served as a reason to go."""
TESTIMONY = {
    *("best", "ever", "favorite", "favourite", "i", "i'd", "i'll", "i'm", "i've", "me", "my"),
    *("our", "us", "we", "we're", "we've"),
}
"""No count bears out a superlative, or the story of a visit that nobody made."""
TOPICS = 5
STEERED_TOKENS = 3000
REWARD = 3.0
"""What naming the item's most agreed feature adds to a sentence's log-probability."""


class SentenceChecker:
    def __init__(self, vocabulary: Vocabulary) -> None:
        self.vocabulary = vocabulary
        self.concepts = {concept: normalise(concept) for concept in vocabulary.concept_names}
        self.longest = max((len(concept.split()) for concept in self.concepts), default=0)
        self.barred = vocabulary.spellings.keys() | RESERVATIONS | TESTIMONY
        self._mentions: dict[str, list[Mention]] = {}

        steered = vocabulary.tokens.decode(
            range(FIRST_CONCEPT, len(vocabulary.tokens))[:STEERED_TOKENS]
        )
        self._neutral = torch.zeros(FIRST_CONCEPT + len(steered))
        self._numbers: dict[str | None, list[int]] = {}
        for number, token in enumerate(steered, FIRST_CONCEPT):
            if self._is_unsafe(token.split()):
                self._neutral[number] = -math.inf
                continue
            self._numbers.setdefault(normalise(token), []).append(number)
            if self._topics([token]) - GENERIC:
                self._neutral[number] = -math.inf

    def steering(self, praise: Sequence[Claim]) -> Steering:
        """Favours an item's praised features, and bars the tokens that cannot pass."""
        favour = self._neutral.clone()
        for claim in praise:
            reward = REWARD * math.sqrt(claim.agreeing / praise[0].agreeing)
            favour[self._numbers.get(claim.feature, [])] = reward
        allowed = {claim.feature for claim in praise} | GENERIC
        sayable = [
            claim
            for claim in sorted(praise, key=lambda claim: -claim.salience)
            if normalise(claim.label) == claim.feature and self._is_known(claim.label)
            if not self._is_unsafe(words := tokens(claim.label)) and self._topics(words) <= allowed
        ]
        sayable = ([claim for claim in sayable if claim.is_particular] or sayable)[:TOPICS]
        spare = TOPICS - len(sayable)
        topics = self.vocabulary.phrases([*(c.label.lower() for c in sayable), *[""] * spare])
        merits = torch.tensor([*(claim.salience or 1 for claim in sayable), *[1.0] * spare]).log()
        return Steering(favour[None], topics[None], merits[None])

    def read(self, sentences: Iterable[str]) -> None:
        """Extract from many sentences at once, before any of them is checked."""
        distinct = list(set(sentences))
        self._mentions = dict(zip(distinct, find_mentions(distinct), strict=True))

    def support(self, sentence: str, praise: Sequence[Claim], mean_rating: float) -> list[int]:
        """The places in `praise` of the claims that the sentence makes; none if it says more."""
        mentions, words = self._mentions[sentence], tokens(sentence)
        if mean_rating < LIKED or any(m.polarity <= 0 for m in mentions) or self._is_unsafe(words):
            return []
        places = {claim.feature: place for place, claim in enumerate(praise)}
        allowed = places.keys() | (GENERIC if mean_rating >= LOVED else set())
        praised = dict.fromkeys(mention.feature for mention in mentions)
        if not praised.keys() <= allowed or not self._topics(words) <= allowed | GENERIC:
            return []
        return [places[feature] for feature in praised if feature in places]

    def _is_known(self, label: str) -> bool:
        return bool(self.vocabulary.phrases([label.lower()]).any())

    def _is_unsafe(self, words: Iterable[str]) -> bool:
        """Reservations, testimony, and the numbers and proper names that no claim can bear out."""
        return any(
            word in self.barred or word.endswith("n't") or word[0].isdigit() for word in words
        )

    def _topics(self, words: Sequence[str]) -> set[str]:
        """The concepts that a sentence names, with or without an opinion of them."""
        topics, at = set(), 0
        while at < len(words):
            phrases = (" ".join(words[at : at + size]) for size in range(self.longest, 0, -1))
            concept = next((phrase for phrase in phrases if phrase in self.concepts), words[at])
            topics.add(self.concepts.get(concept) or "")
            at += len(concept.split())
        return topics - {""}
