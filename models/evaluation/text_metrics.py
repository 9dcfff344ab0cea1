"""Measures of generated sentences against the ones that people wrote. Overlaps are in percent."""

from collections import Counter
from collections.abc import Iterable, Sequence
from functools import cache

import numpy as np
from rouge_score.rouge_scorer import RougeScorer
from rouge_score.tokenizers import DefaultTokenizer
from sacrebleu import BLEU

from whyrec.models.evaluation.bootstrap import Measurement, mean, sums
from whyrec.models.evaluation.metrics import FeatureLists, Measurements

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


def overlap(
    written: Sequence[str], references: Sequence[str], users: Sequence[str]
) -> Measurements:
    """Corpus BLEU-4, unsmoothed and with punctuation, and the means of stemmed ROUGE F1."""
    if not written:
        return {}
    scorer = RougeScorer(list(ROUGES.values()), tokenizer=_STEMS)
    pairs = list(zip(references, written, strict=True))
    scores = [scorer.score(*pair) for pair in pairs]
    f1 = {name: [each[key].fmeasure for each in scores] for name, key in ROUGES.items()}
    f1["rouge_su4"] = [_rouge_su4(*pair) for pair in pairs]
    rouges = {name: mean(100 * np.array(values), users) for name, values in f1.items()}
    return {"bleu": _bleu(pairs, users), **rouges}


def feature_use(
    written: Sequence[str], mentioned: FeatureLists, users: Sequence[str]
) -> Measurements:
    """FMR: the share that name a feature of their review. FCR: the share of all those features
    that any of them names. USR: the share that are distinct."""
    if not written:
        return {}
    truths = [{tuple(_STEMS.tokenize(feature)) for feature in row} - {()} for row in mentioned]
    features = set().union(*truths)
    longest = max(map(len, features), default=0)
    named = [features.intersection(_phrases(text, longest)) for text in written]
    fmr = mean([bool(ours & truth) for ours, truth in zip(named, truths, strict=True)], users)
    # Counts of distinct things are no sums, so these two have no interval.
    return {
        "fmr": fmr,
        "fcr": Measurement.point(len(set().union(*named)) / max(len(features), 1), fmr.users),
        "usr": Measurement.point(len(set(written)) / len(written), fmr.users),
    }


def _bleu(pairs: Sequence[tuple[str, str]], users: Sequence[str]) -> Measurement:
    """sacrebleu's corpus score, from its counts for each sentence."""
    bleu = BLEU(lowercase=True, effective_order=True)
    scores = (bleu.sentence_score(written, [reference]) for reference, written in pairs)
    totals = sums([[s.sys_len, s.ref_len, *s.counts, *s.totals] for s in scores], users)
    (ours, theirs), matched, grams = np.split(totals.T, [2, 6])
    with np.errstate(all="ignore"):  # where no n-gram of some length agrees, BLEU is 0
        score = np.exp(np.log(matched / grams).mean(0) + np.minimum(1 - theirs / ours, 0))
    return Measurement(100 * np.nan_to_num(score), len(set(users)))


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
