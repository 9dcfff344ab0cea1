"""How a corpus talks, which tells what is particular in one item's reviews."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import date
from typing import NamedTuple

from whyrec.jobs.text.word_classes import BLAND, VAGUE, without_degree
from whyrec.models.data.item_words import GENERIC

POINTED_AT = 0.12
"""A feature that follows "this" or "these" so often is what the item is: "this tuner"."""
PAIRING = frozenset({"and", "&", "n", "with", "or"})
"""Praise of "mac and cheese" is none of the cheese."""
LABELS = {"usability": "ease of use"}
ATTRIBUTIVE = 0.03
"""An opinion that stands just before its feature so often is an adjective."""


class Spelt(NamedTuple):
    """How often a feature is written one way, and after which words."""

    feature: str
    phrase: str
    mentions: int
    after_the: int
    after_this: int
    inside: int
    """Not at the start of its sentence, where any word has a capital."""


class Said(NamedTuple):
    feature: str
    opinion: str
    polarity: int
    mentions: int
    attributive: int


@dataclass
class Usage:
    latest: date | None = None
    """The day of the newest review, from which ages count."""
    total: int = 1
    groups: Mapping[str, str] = field(default_factory=dict)
    sizes: Counter[str] = field(default_factory=Counter)
    own_nouns: set[str] = field(default_factory=set)
    verbs: set[str] = field(default_factory=set)
    """Features that never follow "the", as in "easy to assemble"."""
    plurals: dict[str, str] = field(default_factory=dict)
    capitals: dict[str, str] = field(default_factory=dict)
    adjectives: set[str] = field(default_factory=set)
    sides: Counter[tuple[str, int]] = field(default_factory=Counter)
    """Mentions by opinion and polarity."""
    uses: Counter[str] = field(default_factory=Counter)
    """Mentions by opinion."""
    rates: Counter[tuple[str, int, str]] = field(default_factory=Counter)
    """Mentions by topic, polarity and adjective; "" stands for all opinions."""
    _topics: dict[str, tuple[str, ...]] = field(default_factory=dict)

    def topics(self, feature: str) -> tuple[str, ...]:
        """What a mention counts for: "miso ramen" for ramen too, but "ice cream" not for cream."""
        if (found := self._topics.get(feature)) is None:
            found = self._topics[feature] = self._find_topics(feature)
        return found

    def _find_topics(self, feature: str) -> tuple[str, ...]:
        if feature in self.groups:
            return (self.groups[feature],)
        if not PAIRING.isdisjoint(words := feature.split()):
            return (feature,)
        heads = (" ".join(words[start:]) for start in range(max(len(words) - 2, 1), len(words)))
        wider = [
            self.groups.get(head, head)
            for head in heads
            if head not in GENERIC and self.sizes[head] > 2 * max(self.sizes[feature], 1)
        ]
        # What comes before the item's own noun is mostly its brand.
        is_own = not self.own_nouns.isdisjoint(wider) or words[-1] in GENERIC
        return tuple(dict.fromkeys(wider if is_own and wider else [feature, *wider]))

    def adjective(self, opinion: str) -> str:
        """The opinion as one word that can describe a feature, or nothing."""
        return word if (word := without_degree(opinion)) in self.adjectives else ""

    def label(self, topic: str) -> str:
        """With the number and the capitals that reviewers mostly give it."""
        words = (LABELS.get(topic) or self.plurals.get(topic, topic)).split()
        return " ".join(self.capitals.get(word, word) for word in words)

    def names_a_feature(self, topic: str) -> bool:
        """Not the item as a whole, as "pizza place" does, nor a verb, a brand or people."""
        if topic in GENERIC or topic in VAGUE or topic in self.verbs:
            return False
        words = [word for word in topic.split() if word not in PAIRING]
        names = (self.capitals.get(word, "") for word in words)
        is_name = all(name and not name.isupper() for name in names) or any(map(str.isdigit, words))
        return topic in self.groups or not (is_name or words[-1] in GENERIC)

    def sureness(self, opinion: str, polarity: int) -> float:
        """Near 1 for words that are common, and nearly always on this side."""
        word = without_degree(opinion)
        return self.sides[word, polarity] / (self.uses[word] + 3)

    def learn_spellings(self, rows: Iterable[Spelt]) -> None:
        by_feature: defaultdict[str, list[Spelt]] = defaultdict(list)
        forms: defaultdict[str, Counter[str]] = defaultdict(Counter)
        for row in rows:
            by_feature[row.feature].append(row)
            for word in row.phrase.split():
                forms[word.lower()][word] += row.inside
        for feature, own in by_feature.items():
            self._learn_feature(feature, own)
        usual = {word: _usual(counts, 0.6) for word, counts in forms.items()}
        self.capitals = {word: form for word, form in usual.items() if form and form != word}

    def _learn_feature(self, feature: str, rows: Sequence[Spelt]) -> None:
        self.sizes[feature] = size = sum(row.mentions for row in rows)
        if sum(row.after_this for row in rows) >= max(POINTED_AT * size, 2):
            self.own_nouns.add(feature)
        literal = [row for row in rows if is_literal(feature, row.phrase)]
        nouns: Counter[str] = Counter()
        for row in literal:
            nouns[row.phrase.lower()] += row.after_the
        if " " not in feature and sum(row.mentions for row in literal) >= 10 and not nouns.total():
            self.verbs.add(feature)
        if (form := _usual(nouns, 0.5)).endswith("s") and len(form) - len(feature) in (1, 2):
            self.plurals[feature] = form

    def learn_opinions(self, rows: Iterable[Said]) -> None:
        """After `groups` and the spellings, since it counts by topic."""
        rows = list(rows)
        attributive: Counter[str] = Counter()
        for row in rows:
            self.sides[without_degree(row.opinion), row.polarity] += row.mentions
            self.uses[without_degree(row.opinion)] += row.mentions
            attributive[without_degree(row.opinion)] += row.attributive
        self.adjectives = {
            word
            for word, count in attributive.items()
            if " " not in word and word not in BLAND
            if not (
                word.endswith("ly") and word[:-2] in attributive
            )  # "nicely", but not "friendly"
            if count >= max(ATTRIBUTIVE * self.uses[word], 2)
        }
        for row in rows:
            for topic in self.topics(row.feature):
                for adjective in {"", self.adjective(row.opinion)}:
                    self.rates[topic, row.polarity, adjective] += row.mentions


def is_literal(feature: str, phrase: str) -> bool:
    """Whether a phrase is the feature's own noun, and not a verb for it, as "works" is."""
    return feature[:-1].replace("-", "") in phrase.lower().replace("-", "")


def _usual(counts: Counter[str], share: float) -> str:
    form = max(sorted(counts), key=counts.__getitem__, default="")
    return form if counts[form] > max(share * counts.total(), 1) else ""
