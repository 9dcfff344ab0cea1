"""Labelled texts as sentences of words, and the score that they are judged by."""

import random
from bisect import bisect_left, bisect_right
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import accumulate
from typing import Any, NamedTuple

from tagger.labels import Labelled
from whyrec.jobs.text.mentions import find_mentions
from whyrec.jobs.text.sentences import sentences, spelling, words
from whyrec.jobs.text.tagger_file import Weights
from whyrec.models.tagger import FEATURE, MAX_SPAN, OPINION

Pair = tuple[int, int, int, int]
Stated = tuple[str, str, int]  # Feature, opinion, polarity.


class Example(NamedTuple):
    """One sentence. `spans` are (first word, kind, last word), and `pairs` give polarities."""

    domain: str
    words: list[str]
    spans: set[tuple[int, int, int]]
    pairs: dict[Pair, int]


def examples(source: Labelled) -> Iterator[Example]:
    """A span whose partner is implicit or in another sentence is kept, unpaired."""
    start = 0
    for sentence in sentences(source.text):
        start = source.text.index(sentence, start)
        written = words(sentence)
        edges = list(accumulate(map(len, written), initial=start))
        example = Example(source.domain, list(map(spelling, written)), set(), {})
        for triplet in source.triplets:
            feature = _covering(edges, triplet.feature_start, triplet.feature_end)
            opinion = _covering(edges, triplet.opinion_start, triplet.opinion_end)
            for kind, span in ((FEATURE, feature), (OPINION, opinion)):
                if span:
                    example.spans.add((span[0], kind, span[1]))
            if feature and opinion:
                example.pairs[*feature, *opinion] = triplet.polarity
        yield example
        start = edges[-1]


def _covering(edges: list[int], start: int, end: int) -> tuple[int, int] | None:
    first, last = bisect_right(edges, start) - 1, bisect_left(edges, end) - 1
    return (first, last) if 0 <= first <= last < min(len(edges) - 1, first + MAX_SPAN) else None


def run_together(sequence: Iterable[Example], share: float, rng: random.Random) -> list[Example]:
    """Joins a share of the short sentences to the next, as writers who skip full stops do."""
    result: list[Example] = []
    for example in sequence:
        is_short = result and result[-1].domain == example.domain and len(result[-1].words) < 12
        joins = is_short and rng.random() < share
        result.append(_joined(result.pop(), example) if joins else example)
    return result


def _joined(left: Example, right: Example) -> Example:
    shift = len(left.words) - (left.words[-1] in {".", "!", "?"})
    spans = {span for span in left.spans if span[2] < shift}
    spans |= {(first + shift, kind, last + shift) for first, kind, last in right.spans}
    moved = {
        (a + shift, b + shift, c + shift, d + shift): p for (a, b, c, d), p in right.pairs.items()
    }
    return Example(left.domain, left.words[:shift] + right.words, spans, left.pairs | moved)


def stated(source: Labelled) -> list[Stated]:
    """The triplets whose feature is explicit."""
    text = source.text
    return [(text[a:b], text[c:d], polarity) for a, b, c, d, polarity in source.triplets if a < b]


def score(found: Sequence[Iterable[Stated]], gold: Sequence[Iterable[Stated]]) -> dict[str, float]:
    """Exact-match precision, recall and F1 over all triplets, ignoring case and spaces."""
    ours, theirs = (
        {(i, spelling(f), spelling(o), p) for i, text in enumerate(texts) for f, o, p in text}
        for texts in (found, gold)
    )
    right = 100 * len(ours & theirs)
    return {
        "precision": right / max(len(ours), 1),
        "recall": right / max(len(theirs), 1),
        "f1": 2 * right / max(len(ours) + len(theirs), 1),
    }


def verdicts(rows: Sequence[Mapping[str, Any]], weights: Weights | None = None) -> dict[str, float]:
    """The shares of hard sentences that are read right, wrongly, or not at all.

    A row has a `text`, a `feature` and its `polarity`, where 0 is neither praise nor complaint.
    """
    found: Counter[str] = Counter()
    for row, said in zip(rows, find_mentions([row["text"] for row in rows], weights), strict=True):
        sides = {each.polarity for each in said if row["feature"] in each.phrase.lower()} - {0}
        found["right" if sides == {row["polarity"]} - {0} else "wrong" if sides else "missed"] += 1
    return {verdict: found[verdict] / len(rows) for verdict in ("right", "wrong", "missed")}
