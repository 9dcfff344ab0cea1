"""Reviews' words as the compact token ids that text models read."""

from collections.abc import Mapping

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from whyrec.models.data.tokens import END, MAX_TOKENS, RARE


class Encoder:
    def __init__(self, ids: Mapping[str, int], concepts: set[str]) -> None:
        self.tokens, self.ids = pa.array(ids, pa.string()), np.array([*ids.values(), RARE])
        self.concepts = np.array([ids[concept] for concept in concepts], int)
        phrases = [each.split() for each in concepts if " " in each]
        self.longest = max(map(len, phrases), default=1)
        self.openers, self.seconds = (
            pa.array({words[at] for words in phrases}, pa.string()) for at in (0, 1)
        )

    @classmethod
    def of(cls, vocabulary: pa.Table) -> "Encoder":
        tokens, ids = (vocabulary[name].to_pylist() for name in ("token", "token_id"))
        concepts = vocabulary["token"].filter(vocabulary["is_concept"]).to_pylist()
        return cls(dict(zip(tokens, ids, strict=True)), set(concepts))

    def __call__(self, texts: pa.Array, first_sentence: pa.Array) -> dict[str, pa.Array]:
        """Each text is its tokens with a space between them."""
        words = _split(texts)
        opening = _lists(*_rows(words), len(texts), np.asarray(first_sentence))
        row, number = self._numbers(words)
        is_concept = np.isin(number, self.concepts)
        return {
            "opening": _lists(row, number, len(texts), MAX_TOKENS),
            "concepts": _first_distinct(row[is_concept], number[is_concept], len(texts)),
            "sentence": _ended(*self._numbers(opening), len(texts)),
            "reference": pc.binary_join(opening, " "),
        }

    def _numbers(self, texts: pa.ListArray) -> tuple[np.ndarray, np.ndarray]:
        """Each token's row and id. The longest concept that starts at a word is one token."""
        row, words = _rows(texts)
        number, is_kept, done = self._ids(words), np.ones(len(row), bool), 0
        for start, (end, phrase) in sorted(self._phrases(row, words).items()):
            if start >= done:
                number[start], is_kept[start + 1 : end], done = phrase, False, end
        return row[is_kept], number[is_kept]

    def _phrases(self, row: np.ndarray, words: pa.Array) -> dict[int, tuple[int, int]]:
        """By where it starts, the end and the id of the longest concept of several words."""
        at = np.flatnonzero(pc.is_in(words[:-1], self.openers))
        at = at[np.asarray(pc.is_in(words.take(at + 1), self.seconds))]
        found: dict[int, tuple[int, int]] = {}
        for length in range(2, self.longest + 1):
            at = at[at + length <= len(row)]
            at = at[row[at + length - 1] == row[at]]
            parts = (words.take(at + step) for step in range(length))
            ids = self._ids(pc.binary_join_element_wise(*parts, " "))
            known = zip(at[ids != RARE].tolist(), ids[ids != RARE].tolist(), strict=True)
            found |= {start: (start + length, number) for start, number in known}
        return found

    def _ids(self, tokens: pa.Array) -> np.ndarray:
        return self.ids[np.asarray(pc.index_in(tokens, self.tokens).fill_null(-1))]


def _split(texts: pa.Array) -> pa.ListArray:
    nothing = pa.scalar([], pa.list_(pa.string()))
    return pc.if_else(pc.equal(texts, ""), nothing, pc.split_pattern(texts, " "))


def _rows(lists: pa.ListArray) -> tuple[np.ndarray, pa.Array]:
    return np.asarray(lists.value_parent_indices()), lists.flatten()


def _places(row: np.ndarray, rows: int) -> np.ndarray:
    """Each entry's place in its row. Rows ascend."""
    places: np.ndarray = np.arange(len(row)) - np.searchsorted(row, np.arange(rows))[row]
    return places


def _lists(
    row: np.ndarray, values: np.ndarray | pa.Array, rows: int, most: int | np.ndarray
) -> pa.ListArray:
    """The first few values of each row."""
    kept = np.flatnonzero(_places(row, rows) < np.broadcast_to(most, rows)[row])
    offsets = np.searchsorted(row[kept], np.arange(rows + 1))
    return pa.ListArray.from_arrays(offsets, values.take(kept))


def _first_distinct(row: np.ndarray, number: np.ndarray, rows: int) -> pa.ListArray:
    """Each row's first MAX_TOKENS different numbers, in ascending order."""
    firsts = np.sort(np.unique(row << 32 | number, return_index=True)[1])
    firsts = firsts[_places(row[firsts], rows) < MAX_TOKENS]
    ordered = np.sort(row[firsts] << 32 | number[firsts])
    return _lists(ordered >> 32, ordered & 0xFFFFFFFF, rows, MAX_TOKENS)


def _ended(row: np.ndarray, number: np.ndarray, rows: int) -> pa.ListArray:
    """A sentence that is cut short gets no END: that is not where sentences end."""
    ends = np.flatnonzero(np.diff(row, append=rows))
    row, number = np.insert(row, ends + 1, row[ends]), np.insert(number, ends + 1, END)
    return _lists(row, number, rows, MAX_TOKENS + 1)
