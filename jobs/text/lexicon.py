"""The tagger's words and their vectors, and how passages are laid out for it."""

from collections.abc import Sequence
from functools import lru_cache
from itertools import chain
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from whyrec.jobs.text.sentences import spelling
from whyrec.models.tagger import GAP

ENDING = "##"
_BLOCK = 256  # oneDNN compiles a kernel for each input length, so lengths are rounded up.

Passage = Sequence[Sequence[str]]  # Consecutive sentences of one text, as words.


class Layout(NamedTuple):
    """Passages as one run of positions, with a gap after each."""

    entries: Tensor  # Each position's stem and ending in the lexicon.
    sentence: Tensor  # Each position's sentence, or -1.
    passage: Tensor  # Each sentence's passage.


class Lexicon:
    """Entry 0 is the empty string. An unknown word is its longest known stem and ending."""

    def __init__(self, entries: Sequence[str]) -> None:
        self.entries = {entry: number for number, entry in enumerate(entries)}
        self._code = lru_cache(maxsize=1 << 17)(self._look_up)

    def _look_up(self, written: str) -> int:
        """The stem and the ending in one integer, which numpy collects fastest."""
        word, known = spelling(written), self.entries
        stem = next(word[:end] for end in range(len(word), -1, -1) if word[:end] in known)
        endings = (ENDING + word[start:] for start in range(len(stem), len(word)))
        ending = next((ending for ending in endings if ending in known), "")
        return known[stem] * len(known) + known[ending]

    def lay_out(self, passages: Sequence[Passage]) -> Layout:
        sentences = list(chain.from_iterable(passages))
        codes = np.fromiter(map(self._code, chain.from_iterable(sentences)), np.int64)
        passage = np.repeat(np.arange(len(passages)), list(map(len, passages)))
        of_word = np.repeat(np.arange(len(sentences)), list(map(len, sentences)))
        positions = np.arange(len(codes)) + GAP * passage[of_word]
        size = (positions[-1] // _BLOCK + 1) * _BLOCK + 1
        entries, sentence = np.zeros((size, 2), np.int64), np.full(size, -1)
        entries[positions] = np.stack(np.divmod(codes, len(self.entries)), 1)
        sentence[positions] = of_word
        return Layout(*map(torch.from_numpy, (entries, sentence, passage)))
