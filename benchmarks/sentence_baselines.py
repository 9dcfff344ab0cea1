"""Text metrics of sentences that need no model: the bar for one that writes them.

Usage: python -m benchmarks.sentence_baselines DATASET [SPLIT], after `whyrec features` for today.
Candidates are the training reviews' first sentences. The best one is chosen on validation.
"""

import math
import sys
from collections import Counter, defaultdict
from random import Random

import numpy as np
from sklearn.feature_extraction.text import CountVectorizer
from tabulate import tabulate

from whyrec import tables
from whyrec.dates import today
from whyrec.jobs.shared.training_data import TrainingData
from whyrec.models.caml.model import Caml
from whyrec.models.data.encoding import part
from whyrec.models.data.tokens import readable
from whyrec.models.evaluation.evaluator import measure_sentences
from whyrec.models.evaluation.text_metrics import overlap
from whyrec.settings import load
from whyrec.storage.snapshot import Snapshot
from whyrec.storage.warehouse import Warehouse

FINALISTS = 40


def first_sentences(settings, train):
    """Each item's training reviews' first sentences, as tokens with spaces."""
    items = dict(zip(*train.select(["review_id", "item_id"]).to_pydict().values(), strict=True))
    by_item = defaultdict(list)
    for row in Warehouse.of(settings).read(tables.DOCUMENTS).sort_by("review_id").to_pylist():
        if row["review_id"] in items and row["first_sentence"]:
            by_item[items[row["review_id"]]].append(
                " ".join(row["tokens"][: row["first_sentence"]])
            )
    return by_item


def ngrams(text):
    words = text.split()
    return [{tuple(words[at : at + n]) for at in range(len(words) - n + 1)} for n in (1, 2, 3, 4)]


def rough_bleu(candidates, references):
    """From how many references hold each n-gram, which is enough to pick finalists."""
    held = Counter(gram for text in references for grams in ngrams(text) for gram in grams)
    usual = np.mean([len(text.split()) for text in references])

    def score(text):
        size = len(text.split())
        hits = [
            sum(map(held.__getitem__, g)) / max(size - n, 1) for n, g in enumerate(ngrams(text))
        ]
        return math.prod(hits) ** 0.25 * min(1, math.exp(1 - usual / size))

    return np.array(list(map(score, candidates)))


def rough_rouge(candidates, references):
    """The mean F1 of shared words, likewise."""
    words = CountVectorizer(token_pattern="[a-z0-9]+").fit(candidates + references)
    ours, theirs = words.transform(candidates), words.transform(references)
    sizes, lengths = np.asarray(ours.sum(1))[:, 0], np.asarray(theirs.sum(1))[:, 0]
    scores = np.zeros(len(candidates))
    for size in set(sizes) - {0}:
        scores[sizes == size] = ours[sizes == size].sign() @ (
            theirs.sign().T @ (2 / (size + lengths))
        )
    return scores


def best_single(candidates, references):
    """The best sentence to repeat for everyone, by BLEU and by ROUGE-L."""
    truths = [readable([text], {}) for text in references]
    for metric, rough in (("bleu", rough_bleu), ("rouge_l", rough_rouge)):
        top = rough(candidates, references).argsort()[-FINALISTS:]
        finalists = [readable([candidates[place]], {}) for place in top]
        scores = [
            overlap([text] * len(truths), truths, truths)[metric].estimate for text in finalists
        ]
        yield finalists[np.argmax(scores)]


def main(dataset, split="test"):
    settings, random = load(dataset), Random(0)
    examples = TrainingData(settings, Snapshot.require(settings, today()), [Caml]).examples
    by_item, rows = first_sentences(settings, part(examples, "train")), part(examples, split)
    candidates = sorted({text for texts in by_item.values() for text in texts})
    references = list(filter(None, part(examples, "validation")["reference"].to_pylist()))

    written = {text: [text] * len(rows) for text in best_single(candidates, references)}
    drawn = (random.choice(by_item[item] or candidates) for item in rows["item_id"].to_pylist())
    written["a random one of the item's"] = [readable([text], {}) for text in drawn]
    found = [
        {"": name} | {key: each.estimate for key, each in measure_sentences(texts, rows).items()}
        for name, texts in written.items()
    ]
    print(tabulate(found, "keys", floatfmt=".3f"))


if __name__ == "__main__":
    main(*sys.argv[1:])
