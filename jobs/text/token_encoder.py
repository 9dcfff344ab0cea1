"""A review's words as the compact token ids that text models read."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import compress, count, repeat
from typing import Any

from whyrec.models.data.tokens import END, MAX_TOKENS, RARE


class Encoder:
    def __init__(self, ids: Mapping[str, int], concepts: set[str]) -> None:
        self.ids, self.concepts = ids, {ids[concept] for concept in concepts}
        phrases = sorted(map(str.split, concepts), key=len)
        self.longest = {words[0]: len(words) for words in phrases if len(words) > 1}

    def __call__(self, review_id: str, text: str, first_sentence: int) -> dict[str, Any]:
        words = text.split()
        numbers = self._numbers(words)
        sentence = self._numbers(words[:first_sentence])
        concepts = list(filter(self.concepts.__contains__, dict.fromkeys(numbers)))
        return {
            "review_id": review_id,
            "opening": numbers[:MAX_TOKENS],
            "concepts": sorted(concepts[:MAX_TOKENS]),
            # A sentence that is cut short gets no END: that is not where sentences end.
            "sentence": [*sentence, END][: MAX_TOKENS + 1] if sentence else [],
            "reference": " ".join(words[:first_sentence]),
        }

    def _numbers(self, words: Sequence[str]) -> list[int]:
        """The longest concept that starts at a word is one token."""
        alone, numbers, done = list(map(self.ids.get, words, repeat(RARE))), [], 0
        for at, end, number in self._phrases(words):
            if at >= done:
                numbers += [*alone[done:at], number]
                done = end
        return numbers + alone[done:]

    def _phrases(self, words: Sequence[str]) -> Iterator[tuple[int, int, int]]:
        """Start, end and number of each concept of several words: from the left, longest first."""
        for at in compress(count(), map(self.longest.__contains__, words)):
            for end in range(at + self.longest[words[at]], at + 1, -1):
                if number := self.ids.get(" ".join(words[at:end])):
                    yield at, end, number
