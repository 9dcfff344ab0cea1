"""From texts to what they say: (feature, opinion, polarity) mentions."""

from collections.abc import Iterable, Iterator, Sequence
from functools import cache
from typing import NamedTuple

import torch
from torch.nn import functional

from whyrec.jobs.text.denials import MAY_DENY, THUMB_DOWN, is_doubted, is_thumbed_down, reversal
from whyrec.jobs.text.english import is_english
from whyrec.jobs.text.feature_names import normalise
from whyrec.jobs.text.sentences import sentences, words
from whyrec.jobs.text.tagger_file import SHIPPED, Weights, load
from whyrec.models.devices import has_bfloat16, headroom, worker_device

PASSAGE_WORDS = 300  # A longer text is read in parts, so that memory stays flat.
BATCH_WORDS = 4000
SPAN_FLOOR = 0.12
SURE_POLARITY = 0.75
"""To miss an opinion does less harm than to put it on the wrong side."""
_NOT = tuple(f"{mark}{space}{t}" for mark in "'’`´" for space in ("", " ") for t in "tT")


class Mention(NamedTuple):
    sentence: str
    phrase: str
    feature: str
    opinion: str
    polarity: int


class _Passage(NamedTuple):
    text: int
    sentences: list[list[str]]


class _Triplet(NamedTuple):
    """Positions of words, last ones included."""

    feature_first: int
    feature_last: int
    opinion_first: int
    opinion_last: int
    polarity: int

    def overlaps(self, other: "_Triplet") -> bool:
        return (
            self.feature_first <= other.feature_last
            and other.feature_first <= self.feature_last
            and self.opinion_first <= other.opinion_last
            and other.opinion_first <= self.opinion_last
        )


@cache
def shipped(device: str = "cpu") -> Weights:
    weights, place = load(SHIPPED), worker_device(device)
    if has_bfloat16(place):
        weights.tagger.halve()
    return weights._replace(vectors=weights.vectors.to(place), tagger=weights.tagger.to(place))


def find_mentions(texts: Sequence[str], weights: Weights | None = None) -> list[list[Mention]]:
    """Each text's mentions, in reading order. They depend on that text alone."""
    weights = weights or shipped()
    found: list[list[Mention]] = [[] for _ in texts]
    for batch in _batches(texts, BATCH_WORDS * headroom(weights.vectors.device)):
        sources = [(passage.text, written) for passage in batch for written in passage.sentences]
        for number, triplets in sorted(_tag(batch, weights).items()):
            text, written = sources[number]
            found[text] += _mentions(written, sorted(triplets))
    return found


def _batches(texts: Iterable[str], size: int) -> Iterator[list[_Passage]]:
    batch: list[_Passage] = []
    in_batch = 0
    for number, text in enumerate(texts):
        in_passage = PASSAGE_WORDS
        for written in map(words, sentences(text)):
            if in_passage >= PASSAGE_WORDS:
                if in_batch >= size:
                    yield batch
                    batch, in_batch = [], 0
                batch.append(_Passage(number, []))
                in_passage = 0
            batch[-1].sentences.append(written)
            in_passage += len(written)
            in_batch += len(written)
    if batch:
        yield batch


@torch.inference_mode()
def _tag(batch: list[_Passage], weights: Weights) -> dict[int, list[_Triplet]]:
    """The confident triplets of each sentence. Of two that overlap, the likelier stays."""
    entries, sentence, passage, votes = weights.lexicon.lay_out([part.sentences for part in batch])
    there = [each.to(weights.vectors.device) for each in (entries, sentence, passage)]
    vectors = functional.embedding_bag(there[0], weights.vectors, mode="sum")
    pairs, chances = (each.cpu() for each in weights.tagger(vectors, *there[1:], SPAN_FLOOR))
    confidence, label = chances.max(1)
    order = confidence.argsort(descending=True, stable=True)
    is_sure = (confidence > weights.threshold) & (confidence > SURE_POLARITY * chances.sum(1))
    is_wanted = is_sure & is_english(votes, passage)[sentence[pairs[:, 0]]]
    order = order[is_wanted[order]]
    home = sentence[pairs[order, 0]]
    opening = torch.searchsorted(sentence.cummax(0).values, home)
    rows = torch.column_stack([pairs[order] - opening[:, None], label[order] - 1])
    kept: dict[int, list[_Triplet]] = {}
    for number, triplet in zip(home.tolist(), map(_Triplet._make, rows.tolist()), strict=True):
        others = kept.setdefault(number, [])
        if not any(map(triplet.overlaps, others)):
            others.append(triplet)
    return kept


def _mentions(written: list[str], triplets: list[_Triplet]) -> Iterator[Mention]:
    sentence = "".join(written)
    may_deny = MAY_DENY.search(sentence.lower())
    for triplet in triplets:
        phrase = _quote(written, triplet.feature_first, triplet.feature_last)
        opinion = _quote(written, triplet.opinion_first, triplet.opinion_last)
        if phrase != opinion and (feature := normalise(phrase)):
            mention = Mention(sentence, phrase, feature, opinion, triplet.polarity)
            if may_deny and mention.polarity > 0:
                yield from _unless_denied(mention, written, triplet)
            else:
                yield mention


def _unless_denied(praise: Mention, written: list[str], triplet: _Triplet) -> Iterator[Mention]:
    """Praise as it stands, as the complaint that it really is, or not at all."""
    through = "".join(written[: triplet.opinion_last + 2])  # A quote may take one word more.
    before = through.rpartition(praise.opinion)[0]
    if is_thumbed_down("".join(written[triplet.feature_last + 1 :])):
        if THUMB_DOWN in praise.opinion:
            yield praise._replace(polarity=-1)
    elif THUMB_DOWN in praise.opinion:  # It belongs to another feature.
        return
    elif triplet.opinion_first < triplet.feature_first:  # "Far from good restaurants".
        yield praise
    elif cue := reversal(before):
        yield praise._replace(opinion=cue + praise.opinion, polarity=-1)
    elif not is_doubted(before):
        yield praise


def _quote(written: list[str], first: int, last: int) -> str:
    """The words as written, with a contraction at either edge left whole."""
    if first and written[first].endswith(_NOT):
        first -= 1
    if last + 1 < len(written) and written[last + 1].endswith(_NOT):
        last += 1
    return "".join(written[first : last + 1]).strip()


def in_english(text: str) -> bool:
    """Whether the tagger would read most of its sentences."""
    written = list(map(words, sentences(text)))
    if not any(written):
        return True
    layout = shipped().lexicon.lay_out([written])
    return bool(is_english(layout.votes, layout.passage).float().mean() > 0.5)
