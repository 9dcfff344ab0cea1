"""Measures of generated sentences against the ones that people wrote. Overlaps are in percent."""

from collections import Counter
from collections.abc import Iterable, Sequence
from functools import cache
from statistics import fmean

from rouge_score.rouge_scorer import RougeScorer
from rouge_score.tokenizers import DefaultTokenizer
from sacrebleu import BLEU

ROUGES = {"rouge_1": "rouge1", "rouge_2": "rouge2", "rouge_l": "rougeL"}
SKIP = 4
Phrase = tuple[str, ...]


class _Stems:
    """rouge-score's tokeniser, remembering each word: stemming is most of its time."""

    def __init__(self) -> None:
        self._stem = cache(DefaultTokenizer(use_stemmer=True).tokenize)

    def tokenize(self, text: str) -> list[str]:
        return [stem for word in text.split() for stem in self._stem(word)]


_STEMS = _Stems()


def overlap(written: Sequence[str], references: Sequence[str]) -> dict[str, float]:
    """Corpus BLEU-4, unsmoothed and with punctuation, and the means of stemmed ROUGE F1."""
    if not written:
        return {}
    scorer = RougeScorer(list(ROUGES.values()), tokenizer=_STEMS)
    pairs = list(zip(references, written, strict=True))
    scores = [scorer.score(*pair) for pair in pairs]
    bleu = BLEU(lowercase=True, smooth_method="none", force=True)
    return {
        "bleu": bleu.corpus_score(written, [references]).score,
        **{name: 100 * fmean(s[key].fmeasure for s in scores) for name, key in ROUGES.items()},
        "rouge_su4": 100 * fmean(_rouge_su4(*pair) for pair in pairs),
    }


def feature_use(written: Sequence[str], mentioned: Sequence[Sequence[str]]) -> dict[str, float]:
    """FMR: the share that name a feature of their review. FCR: the share of all those features
    that any of them names. USR: the share that are distinct."""
    if not written:
        return {}
    truths = [{tuple(_STEMS.tokenize(feature)) for feature in row} - {()} for row in mentioned]
    features = set().union(*truths)
    longest = max(map(len, features), default=0)
    named = [features.intersection(_phrases(text, longest)) for text in written]
    return {
        "fmr": fmean(bool(ours & truth) for ours, truth in zip(named, truths, strict=True)),
        "fcr": len(set().union(*named)) / max(len(features), 1),
        "usr": len(set(written)) / len(written),
    }


def _phrases(text: str, longest: int) -> Iterable[Phrase]:
    stems = _STEMS.tokenize(text)
    return (tuple(stems[at : at + n + 1]) for at in range(len(stems)) for n in range(longest))


def _rouge_su4(reference: str, written: str) -> float:
    """F1 over words, and over ordered pairs with at most four words between them (Lin, 2004)."""
    theirs, ours = _skip_grams(reference), _skip_grams(written)
    return 2 * (theirs & ours).total() / max(theirs.total() + ours.total(), 1)


def _skip_grams(text: str) -> Counter[Phrase]:
    stems = _STEMS.tokenize(text)
    pairs = ((a, b) for at, a in enumerate(stems) for b in stems[at + 1 : at + SKIP + 2])
    return Counter([*zip(stems), *pairs])
