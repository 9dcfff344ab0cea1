"""The tagger's words and their vectors, and how passages are laid out for it."""

import struct
from collections.abc import Sequence
from itertools import chain
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from whyrec.jobs.text.english import vote
from whyrec.jobs.text.sentences import spelling
from whyrec.models.tagger import GAP

ENDING = "##"
_REMEMBERED = 200_000
_BLOCK = 256  # oneDNN compiles a kernel for each input length, so lengths are rounded up.

Passage = Sequence[Sequence[str]]  # Consecutive sentences of one text, as words.


class Layout(NamedTuple):
    """Passages as one run of positions, with a gap after each."""

    entries: Tensor  # Each position's stem and ending in the lexicon.
    sentence: Tensor  # Each position's sentence, or -1.
    passage: Tensor  # Each sentence's passage.
    votes: Tensor  # Each sentence's votes for being English.


class Lexicon:
    """Entry 0 is the empty string. An unknown word is its longest known stem and ending."""

    def __init__(self, entries: Sequence[str]) -> None:
        self.entries = {entry: number for number, entry in enumerate(entries)}
        self._codes = _Codes(self.entries)

    def lay_out(self, passages: Sequence[Passage]) -> Layout:
        sentences = list(chain.from_iterable(passages))
        codes = b"".join(map(self._codes.__getitem__, chain.from_iterable(sentences)))
        described = np.frombuffer(codes, np.int32).reshape(-1, 3)
        passage = np.repeat(np.arange(len(passages)), list(map(len, passages)))
        of_word = np.repeat(np.arange(len(sentences)), list(map(len, sentences)))
        positions = np.arange(len(of_word)) + GAP * passage[of_word]
        size = (positions[-1] // _BLOCK + 1) * _BLOCK + 1
        entries, sentence = np.zeros((size, 2), np.int64), np.full(size, -1)
        entries[positions], sentence[positions] = described[:, :2], of_word
        votes = np.bincount(of_word, weights=described[:, 2])
        return Layout(*map(torch.from_numpy, (entries, sentence, passage, votes)))


class _Codes(dict[str, bytes]):
    """Remembers each written word's stem, ending and vote, packed for joining into an array."""

    def __init__(self, entries: dict[str, int]) -> None:
        self.entries = entries

    def __missing__(self, written: str) -> bytes:
        if len(self) >= _REMEMBERED:
            self.clear()
        word, known = spelling(written), self.entries
        stem = next(word[:end] for end in range(len(word), -1, -1) if word[:end] in known)
        endings = (ENDING + word[start:] for start in range(len(stem), len(word)))
        ending = next((ending for ending in endings if ending in known), "")
        self[written] = code = struct.pack("3i", known[stem], known[ending], vote(word, known))
        return code
