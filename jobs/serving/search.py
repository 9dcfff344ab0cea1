"""The items whose reviews say that they meet a need, in its words or in others that mean it."""

from functools import cached_property
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from whyrec.jobs.serving.hits import hits, indexed
from whyrec.jobs.serving.needs import SYNONYMS, Need, needs
from whyrec.jobs.serving.similar import Likeness
from whyrec.jobs.serving.wording import counted, joined, standing
from whyrec.jobs.text.feature_names import singular
from whyrec.jobs.text.meanings import meanings

SAME, RELATED = 0.82, 0.5
"""The cosines from which a praised word meets a need, and a disliked one tells against it."""
EXTRA_WORD = 0.9
"""What is left of a match for each word that the need does not ask for."""
SPECIALITY = 40
"""How steeply a hit falls behind the one whose reviews are most about the need."""
PERSONAL = 0.7
"""How much of the log of a score a user's taste can give."""


class Match(NamedTuple):
    """For each item, how well it meets one need, and the entry that shows it best."""

    strength: np.ndarray
    entry: np.ndarray


class Index:
    """An entry is one item's counts for one term. They are held in order of their terms."""

    def __init__(self, likeness: Likeness) -> None:
        self.likeness, self.catalogue = likeness, likeness.catalogue
        self.reviews = self.catalogue.items["reviews"].to_numpy()
        lists = indexed(self.catalogue, "terms")
        terms, praising, faulting = lists.flatten().flatten()
        coded = terms.dictionary_encode()
        order = pc.sort_indices(coded.indices).to_numpy()
        self.terms, self.term = coded.dictionary, coded.indices.to_numpy()[order]
        self.item = lists.value_parent_indices().to_numpy()[order]
        self.praising, self.faulting = praising.to_numpy()[order], faulting.to_numpy()[order]
        self.starts = np.searchsorted(self.term, np.arange(len(self.terms) + 1))
        split = pc.split_pattern(self.terms, " ")
        words = split.flatten().dictionary_encode()
        self.words = np.array(list(map(singular, words.dictionary.to_pylist())))
        self.word, self.first_word = words.indices.to_numpy(), split.offsets.to_numpy()[:-1]
        self.lengths, self.meanings = pc.list_value_length(split).to_numpy(), meanings(self.words)

    def search(
        self, query: str, k: int, passing: np.ndarray, affinities: np.ndarray | None = None
    ) -> pa.Table:
        """Only the items that meet every need. `affinities` are one user's scores of the items."""
        matches = [match for need in needs(query, self._pairs) for match in self._matches(need)]
        is_hit = np.all([each.strength > 0 for each in matches], axis=0)
        scores = np.full(len(passing), -np.inf)
        scores[is_hit] = np.mean([np.log(each.strength[is_hit]) for each in matches], axis=0)
        if affinities is not None:
            scores[is_hit] += PERSONAL * _percentiles(affinities[is_hit])
        places = self.catalogue.top(np.where(passing, scores, -np.inf), k)
        found = []
        for place, item in zip(places, self.catalogue.profiles(places), strict=True):
            entries = {
                self.terms[self.term[e]].as_py(): e for e in (m.entry[place] for m in matches)
            }
            said = joined(self._worded(term, entry) for term, entry in entries.items())
            explanation = f"Praised {said}. {standing(item)}"
            found.append((item, float(np.exp(scores[place])), explanation, list(entries)))
        return hits(found)

    def unmet(self, query: str, passing: np.ndarray) -> list[str]:
        """The needs that no item meets."""
        return [
            need.text
            for need in needs(query, self._pairs)
            if not np.all([passing, *(m.strength > 0 for m in self._matches(need))], axis=0).any()
        ]

    def _matches(self, need: Need) -> list[Match]:
        """A need that is longer than any term is met in parts."""
        parts = [need.words[at : at + 2] for at in range(0, len(need.words), 2)]
        parts = [need.words] if len(need.words) <= 3 else parts
        return [self._match(need._replace(words=words)) for words in parts]

    def _match(self, need: Need) -> Match:
        closeness = self._closeness(need.words)
        strength, entry = self._support(need, closeness)
        if need.is_negated:
            return Match(strength / (self.reviews + 10), entry)
        objections = self._objections(need, closeness)
        strength = (strength - objections) * (strength >= 2 * objections) / (self.reviews + 10)
        if len(meeting := np.flatnonzero(strength)):
            strength[meeting] *= self._speciality(need, meeting)
        return Match(strength, entry)

    def _support(self, need: Need, closeness: np.ndarray) -> Match:
        """Each item's best term: its praise less its complaints, by how well it fits."""
        weight = self._fit(need, closeness) * EXTRA_WORD ** (self.lengths - len(need.words))
        entries, items = self._entries(weight > 0), len(self.reviews)
        entries = entries[self.praising[entries] >= 2 * self.faulting[entries]]
        item = self.item[entries]
        net = (self.praising[entries] - self.faulting[entries]) * weight[self.term[entries]]
        strength, entry = np.zeros(items), np.zeros(items, int)
        np.maximum.at(strength, item, net)
        is_best = net == strength[item]
        entry[item[is_best]] = entries[is_best]
        return Match(strength, entry)

    def _objections(self, need: Need, closeness: np.ndarray) -> np.ndarray:
        """Each item's complaints of the need itself, and of disliked things near it."""
        is_near = (closeness >= SAME) | ((closeness >= RELATED) & ~self._is_liked)
        entries = self._entries(is_near & (self.lengths == len(need.words)))
        excess = (self.faulting[entries] - self.praising[entries]).clip(0)
        return np.bincount(self.item[entries], excess, len(self.reviews))

    def _speciality(self, need: Need, places: np.ndarray) -> np.ndarray:
        """Up to 1. It counts for much where some item is all about the need, as about a dish."""
        about = self.likeness.about(" ".join(need.words), places)
        return np.asarray(np.exp(SPECIALITY * about.max().clip(0) ** 2 * (about - about.max())))

    def _closeness(self, words: tuple[str, ...]) -> np.ndarray:
        """For each term, the cosine of the need's word that it comes least close to."""
        cosines = meanings(words) @ self.meanings.T
        for row, word in enumerate(words):
            cosines[row, np.isin(self.words, SYNONYMS.get(word, ()))] = 0.95
            cosines[row, self.words == word] = 1
        if not len(self.terms):
            return np.empty(0)
        return np.asarray(np.maximum.reduceat(cosines[:, self.word], self.first_word, 1).min(0))

    def _fit(self, need: Need, closeness: np.ndarray) -> np.ndarray:
        """Near antonyms are close in meaning too, so a term's usual polarity must agree."""
        is_liked = self._is_liked | (closeness > 0.999)
        fits = (closeness >= SAME) & is_liked & (self._is_negated == need.is_negated)
        return np.asarray(
            fits * closeness**4 * np.where(self._is_purpose == need.is_purpose, 1, 0.3)
        )

    def _entries(self, is_wanted: np.ndarray) -> np.ndarray:
        terms = np.flatnonzero(is_wanted)
        sizes = self.starts[terms + 1] - self.starts[terms]
        return np.arange(sizes.sum()) + np.repeat(
            self.starts[terms] - sizes.cumsum() + sizes, sizes
        )

    def _worded(self, term: str, entry: int) -> str:
        against = f", {self.faulting[entry]} against" if self.faulting[entry] else ""
        what = f"as good {term}" if term.startswith("for ") else f'for "{term}"'
        return f"{what} ({counted(self.praising[entry], 'review')}{against})"

    @cached_property
    def _is_liked(self) -> np.ndarray:
        net = np.bincount(self.term, self.praising - self.faulting, len(self.terms))
        return net > 0

    @cached_property
    def _is_negated(self) -> np.ndarray:
        return self._matching(r"(^| )not?( |$)| free( |$)")

    @cached_property
    def _is_purpose(self) -> np.ndarray:
        return self._matching("^for ")

    @cached_property
    def _pairs(self) -> set[str]:
        return set(self.terms.filter(self._matching(" and ")).to_pylist())

    def _matching(self, pattern: str) -> np.ndarray:
        found: np.ndarray = pc.match_substring_regex(self.terms, pattern).to_numpy(False)
        return found


def _percentiles(scores: np.ndarray) -> np.ndarray:
    """An item that the user has reviewed has no score, and takes the middle."""
    known = np.sort(scores[np.isfinite(scores)])
    return np.where(np.isfinite(scores), np.searchsorted(known, scores) / max(len(known), 1), 0.5)
