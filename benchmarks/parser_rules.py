"""The peer that a team would write: spaCy's parser, dependency rules and VADER."""

from collections.abc import Iterator, Sequence

import spacy
from spacy.tokens import Doc, Token
from vaderSentiment.vaderSentiment import SentimentIntensityAnalyzer  # type: ignore[import-untyped]

NOUNS = {"NOUN", "PROPN"}
SUBJECTS = {"nsubj", "nsubjpass"}


class ParserRules:
    def __init__(self, model: str) -> None:
        self.nlp = spacy.load(model, exclude=["ner", "lemmatizer"])  # The rules need neither.
        self.valence: dict[str, float] = SentimentIntensityAnalyzer().lexicon

    def triplets(self, texts: Sequence[str], adverbs: bool) -> list[list[tuple[str, str, int]]]:
        """`adverbs` keeps "very" and "not" in the opinion, as some label sets do."""
        return [list(self._read(doc, adverbs)) for doc in self.nlp.pipe(texts, batch_size=32)]

    def _read(self, doc: Doc, adverbs: bool) -> Iterator[tuple[str, str, int]]:
        for word in doc:
            valence = self.valence.get(word.lower_, 0.0)
            for noun in _targets(word, bool(valence)):
                if noun.pos_ in NOUNS:
                    opinion = _with_left(word, {"advmod", "neg"}) if adverbs else word.text
                    polarity = -1 if (valence < 0) != _is_negated(word) else 1
                    yield _with_left(noun, {"compound"}), opinion, polarity


def _targets(word: Token, is_loaded: bool) -> list[Token]:
    """What an adjective, or a verb that VADER knows, is said of."""
    first = word
    while first.dep_ == "conj" and first.head.pos_ == first.pos_:
        first = first.head
    if first.dep_ == "amod" and is_loaded:  # "great food"
        return [first.head]
    if first.dep_ == "acomp":  # "the food and wine were cheap and good"
        nouns = [child for child in first.head.children if child.dep_ in SUBJECTS]
    elif word.pos_ == "VERB" and is_loaded:  # "loved the food"
        nouns = [child for child in word.children if child.dep_ in {"dobj", "nsubjpass"}]
    else:
        return []
    return [each for noun in nouns for each in (noun, *noun.conjuncts)]


def _is_negated(word: Token) -> bool:
    heads = [word, word.head] if word.dep_ == "acomp" else [word]
    return any(child.dep_ == "neg" for head in heads for child in head.children)


def _with_left(word: Token, relations: set[str]) -> str:
    start = word.i
    while start and word.doc[start - 1].dep_ in relations:
        start -= 1
    return word.doc[start : word.i + 1].text
