"""Holds each sentence to one topic: a feature that the item's own reviews praise.

The decoder is told the topic and writes SLOT where it belongs, so any phrase can take its place.
"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache
from itertools import chain, compress

import pyarrow as pa
import pyarrow.compute as pc
import torch
from torch import Tensor, nn
from torch.nn.functional import pad

from whyrec.models.data.dataset import (
    SLOT,
    TOPIC_WORDS,
    UNKNOWN,
    Catalog,
    Dataset,
    Examples,
    Ragged,
    Vocabulary,
)
from whyrec.models.data.item_words import GENERIC
from whyrec.models.nn.layers import pool
from whyrec.models.nn.pointers import NEVER
from whyrec.models.nn.sentence_writer import last_words
from whyrec.models.nn.top_k import top_of_groups

AN_ITEM, RARITY = 12, 0.7
"""An item keeps so many topics, by their count over their total to this power."""
MIN_REVIEWS = 2
SHARED_SCALE = 5.0
DISAGREEING = (("are", "were"), ("is", "was", "it's"))
"""With a topic in the singular, and in the plural."""
STRAYING = ("a", "an", "and", ",")
"""Not every noun takes "a", and a sentence has no second thing to join to its topic."""
PLURAL = re.compile(r"[^isu']s$")


@dataclass(frozen=True)
class Slotted(Examples):
    """Examples whose sentence has SLOT in the place of a feature that the review praises."""

    topic: Tensor
    """That feature's words, if there is one."""


def slotted(examples: Examples, catalog: Catalog) -> Slotted:
    vocabulary = catalog.vocabulary
    tokens, forms = ["", *vocabulary.tokens.names], [[], *map(_forms, catalog.features.names)]
    every = list(chain.from_iterable(forms))
    known = set(compress(every, vocabulary.phrases(every).any(1).tolist()))
    sentences, topics = [], []
    for written, praised in zip(examples.sentence.lists(), examples.praised.lists(), strict=True):
        sentence = [token for token in written if token != SLOT]  # here it is any rare word
        wanted = known.intersection(form for feature in praised for form in forms[feature])
        spans = _spans([tokens[each] for each in sentence], wanted) if wanted else iter(())
        _, start, end, topic = max(spans, default=(0, 0, 0, ""))
        sentences.append([*sentence[:start], *[SLOT] * bool(topic), *sentence[end:]])
        topics.append(topic)
    sentence_lists = pa.chunked_array([sentences], pa.list_(pa.int32()))
    changed = replace(examples, sentence=Ragged.of(sentence_lists))
    return Slotted(**vars(changed), topic=vocabulary.phrases(topics))


def _forms(feature: str) -> list[str]:
    """The singular, and what might be the plural."""
    return [feature, f"{feature}s", f"{feature}es", f"{feature.removesuffix('y')}ies"]


def _spans(sentence: Sequence[str], wanted: set[str]) -> Iterator[tuple[int, int, int, str]]:
    """The length, the start, the end and the text of each wanted phrase."""
    for start in range(len(sentence)):
        for end in range(start + 1, min(start + TOPIC_WORDS, len(sentence)) + 1):
            if (text := " ".join(sentence[start:end])) in wanted:
                yield len(text), start, end, text


class Topics(nn.Module):
    """Each item's topics, and a pointer over them that starts from how often each is praised."""

    phrases: Tensor
    counts: Tensor
    totals: Tensor
    """How many reviews of any item praise it."""

    def __init__(self, catalog: Catalog, dim: int, selection: int) -> None:
        super().__init__()
        shape = len(catalog.items), AN_ITEM
        self.phrases = nn.Buffer(torch.zeros(*shape, TOPIC_WORDS, dtype=torch.int32))
        self.counts, self.totals = nn.Buffer(torch.ones(shape)), nn.Buffer(torch.ones(shape))
        plurals = [bool(PLURAL.search(name)) for name in ["", *catalog.vocabulary.tokens.names]]
        self.is_plural = nn.Buffer(torch.tensor(plurals).long(), persistent=False)
        barred = torch.zeros(2, len(plurals))
        for row, words in zip(barred, DISAGREEING, strict=True):
            row[catalog.vocabulary.tokens.encode([*words, *STRAYING, *GENERIC])] = -torch.inf
        self.barred = nn.Buffer(barred, persistent=False)
        self.number = nn.Embedding(2, dim)
        nn.init.normal_(self.number.weight, std=0.3)
        self.query = nn.Linear(selection, dim)
        self.shared = nn.Parameter(torch.tensor(0.2))
        nn.init.zeros_(self.query.weight)

    def count(self, data: Dataset) -> None:
        pairs = _praised_pairs(data.praise)
        item = data.catalog.items.encode(pairs["item_id"])
        counts, totals = (
            torch.tensor(pairs[n].to_numpy()).to(self.counts) for n in ("count", "total")
        )
        phrases = _as_written(pairs["feature"].to_pylist(), data)
        merit = (counts / totals**RARITY) * phrases.any(1)
        kept, place = top_of_groups(item, merit, AN_ITEM)
        cells = item[kept], place
        self.phrases[cells] = phrases[kept].int()
        self.counts[cells], self.totals[cells] = counts[kept], totals[kept]

    def offer(self, item: Tensor, rarity: float) -> tuple[Tensor, Tensor]:
        """Each item's phrases, and their log-probabilities but for a constant."""
        merits = self.counts[item].log() - rarity * self.totals[item].log()
        return self.phrases[item].long(), merits

    def loss(self, batch: Slotted, x: Tensor, uses: Tensor, word: nn.Module) -> Tensor:
        """Summed over the rows whose sentence is about one of the item's topics."""
        phrases = self.phrases[batch.item].long()
        is_true = (phrases == batch.topic[:, None]).all(2) & phrases.any(2)
        counts = self.counts[batch.item] - is_true.float() * self.training  # without its own review
        is_offered = counts >= MIN_REVIEWS
        scores = counts.clamp(min=1).log() + self.forward(phrases, x, uses, word)
        return -(scores.where(is_offered, NEVER).log_softmax(1) * (is_true & is_offered)).sum()

    def forward(self, phrases: Tensor, x: Tensor, uses: Tensor, word: nn.Module) -> Tensor:
        """What the selection `x`, and the user's `uses` of each concept, add to each phrase."""
        concepts = phrases.where(phrases < uses.shape[1], UNKNOWN).flatten(1)
        shared = uses.gather(1, concepts).view_as(phrases).amax(2).log1p()
        affinity: Tensor = (self.vectors(phrases, word) * self.query(x)[:, None]).sum(2)
        return (affinity + SHARED_SCALE * self.shared * shared).where(phrases.any(2), NEVER)

    def narrowed(self, favour: Tensor, topics: Tensor) -> Tensor:
        """A served sentence names no other feature, nor the item, and agrees with its topic."""
        number = self.is_plural[last_words(topics)]
        own = favour.masked_fill(favour > 0, -torch.inf) + self.barred[number, : favour.shape[1]]
        return own.where(topics.any(1, keepdim=True), favour)

    def vectors(self, phrases: Tensor, word: nn.Module) -> Tensor:
        """The mean of its words, with the noun at the end counted twice, and that noun's number."""
        is_word = phrases != UNKNOWN
        is_noun = is_word & ~pad(is_word[..., 1:], (0, 1))
        weights = is_word.float() + is_noun
        mean = pool(weights / weights.sum(-1, keepdim=True).clamp(min=1), word(phrases))
        return mean + pool(is_noun, self.number(self.is_plural[phrases]))


def _praised_pairs(praise: pa.Table) -> pa.Table:
    """The `count` of an item's reviews that praise a feature, and the `total` of all items'."""

    def flat(column: str) -> pa.Table:
        lists = praise[column].combine_chunks()
        rows = {"review": pc.list_parent_indices(lists), "feature": pc.list_flatten(lists)}
        return pa.table(rows)

    # Names are praised too, but are no features.
    said = flat("features").join(flat("praised"), ["review", "feature"], join_type="left semi")
    said = said.append_column("item_id", praise["item_id"].take(said["review"]))
    totals = said.group_by("feature").aggregate([([], "count_all")])
    pairs = said.group_by(["item_id", "feature"]).aggregate([([], "count_all")])
    is_topic = (pc.field("count_all") >= MIN_REVIEWS) & ~pc.field("feature").isin(GENERIC)
    pairs = pairs.filter(is_topic).rename_columns({"count_all": "count"})
    joined = pairs.join(totals.rename_columns({"count_all": "total"}), "feature")
    return joined.sort_by([("item_id", "ascending"), ("feature", "ascending")])


def _as_written(features: Sequence[str], data: Dataset) -> Tensor:
    """In the plural where reviews mostly use that, as for "tacos"."""
    assert data.corpus is not None
    vocabulary: Vocabulary = data.catalog.vocabulary
    uses = data.corpus.words.flatten().bincount(minlength=len(vocabulary.tokens))
    uses[UNKNOWN] = 0

    @cache
    def form(noun: str) -> int:
        return int(uses[vocabulary.tokens.encode(_forms(noun))].argmax())

    return vocabulary.phrases([_forms(each)[form(each.rpartition(" ")[2])] for each in features])
