"""RLRec: two agents that explain a frozen recommender (Wang et al., 2018). A reconstruction.

One agent picks a sentence, and the other predicts the recommender's rating from it. An item has
few candidates, so the expected reward is summed exactly where the paper samples.
"""

import re
from dataclasses import dataclass
from typing import Any, ClassVar

import torch
from torch import Tensor, nn
from torch.nn.functional import embedding, embedding_bag

from whyrec.models.base import STARS, PicksSentences, Training
from whyrec.models.baselines.bias import Bias, BiasConfig
from whyrec.models.data.dataset import UNKNOWN, Catalog, Dataset, Examples, Ids, Queries
from whyrec.models.data.tokens import RESERVED
from whyrec.models.nn.histories import word_embedding
from whyrec.models.nn.layers import IdEmbedding
from whyrec.models.nn.pointers import NEVER
from whyrec.models.nn.sentence_picker import best, candidates, count_by_item, require_sentences
from whyrec.models.training.steps import GradientConfig, Losses
from whyrec.models.training.trainer import GradientModel

NEUTRAL = sum(STARS) / 2
TRAITS = 2
"""A sentence's polarity and its readability, which follow its embedding."""


@dataclass(frozen=True)
class RlRecConfig(GradientConfig):
    learning_rate: float = 2e-2
    batch_size: int = 512
    weight_decay: float = 1e-5
    dim: int = 16
    user_dropout: float = 0.2
    readability_weight: float = 0.1
    sentiment_weight: float = 0.3
    entropy_weight: float = 0.05
    """Keeps the picker from settling on a sentence before the rater has learned."""

    PAPER: ClassVar[dict[str, Any]] = {"user_dropout": 0.0, "entropy_weight": 0.0}
    SPACE: ClassVar[dict[str, Any]] = {
        "learning_rate": (3e-3, 5e-2),
        "readability_weight": (0.01, 3.0),
        "sentiment_weight": (0.03, 3.0),
    }


class RlRec(GradientModel, PicksSentences):
    config_type = RlRecConfig
    config: RlRecConfig
    goal = "rouge_l"
    reads_text = True

    def __init__(self, config: RlRecConfig, catalog: Catalog) -> None:
        super().__init__(config, catalog)
        dim = config.dim
        self.environment = Bias(BiasConfig(), catalog)
        self.word = word_embedding(catalog, dim)
        self.user = IdEmbedding(catalog.users, dim, config.user_dropout)
        self.picker = nn.Linear(dim + 1, dim + TRAITS)
        self.rater = nn.Linear(dim, dim + TRAITS)
        self.offset = nn.Linear(dim, 1)
        self.counts = nn.Buffer(torch.zeros(len(catalog.items), dtype=torch.long))
        self.traits = nn.Buffer(torch.zeros(len(catalog.sentences), TRAITS))
        self.means = nn.Buffer(torch.zeros(len(catalog.sentences), dim))
        self.words: Tensor | None
        self.reviews: Tensor
        for name in ("words", "reviews"):
            self.register_buffer(name, None, persistent=False)

    def fit(self, data: Dataset, training: Training) -> None:
        self.prepare(data)
        self.environment.fit(data, training)
        super().fit(data, training)
        self.means.copy_(self._embed(slice(None)).detach())
        self.words = None

    def prepare(self, data: Dataset) -> None:
        sentences = require_sentences(data)
        self.words, self.reviews = sentences.words.padded(), sentences.review
        self.counts.copy_(count_by_item(data))
        ease = reading_ease(self.words, self.catalog.vocabulary.tokens)
        self.traits.copy_(torch.stack([sentences.polarity, ease], 1))

    def pick(self, batch: Queries) -> Tensor:
        sentences, vectors = self._candidates(batch)
        return best(sentences, self._attend(batch, self.user(batch.user), vectors))

    def losses(self, batch: Examples) -> Losses:
        config, user = self.config, self.user(batch.user)
        sentences, vectors = self._candidates(batch)
        allowed = (sentences != UNKNOWN) & (self.reviews[sentences] != batch.review[:, None])
        log_policy = self._attend(batch, user, vectors).masked_fill(~allowed, NEVER).log_softmax(1)

        target = self.environment.rate(batch)[:, None]
        guess = self.environment.mean + self.offset(user) + _dot(vectors, self.rater(user))
        polarity, ease = self.traits[sentences].unbind(2)
        costs = {
            "disagreement": (guess - target).square(),
            "readability": config.readability_weight * (1 - ease),
            "sentiment": config.sentiment_weight * (polarity - _tone(target)).abs(),
            "entropy": config.entropy_weight * log_policy,
        }
        policy = log_policy.exp() * allowed
        return {name: (policy * cost).sum(1).mean() for name, cost in costs.items()}

    def _candidates(self, batch: Queries) -> tuple[Tensor, Tensor]:
        """Each row's sentences and their vectors. A repeated one is embedded once."""
        sentences = candidates(self.counts, batch.item)
        distinct, places = sentences.unique(return_inverse=True)
        vectors = torch.cat([self._embed(distinct), self.traits[distinct]], 1)
        return sentences, embedding(places, vectors)

    def _embed(self, sentences: Tensor | slice) -> Tensor:
        if self.words is None:
            return self.means[sentences]
        return embedding_bag(self.words[sentences], self.word.weight, padding_idx=UNKNOWN)

    def _attend(self, batch: Queries, user: Tensor, vectors: Tensor) -> Tensor:
        """Personalised attention, given the rating that is to be explained."""
        tone = _tone(self.environment.rate(batch))
        return _dot(vectors, self.picker(torch.cat([user, tone[:, None]], 1)))


def reading_ease(words: Tensor, tokens: Ids) -> Tensor:
    """Flesch's score of each row, from 0 to 1. A run of vowels counts as a syllable."""
    known = tokens.names[len(RESERVED) :]
    sizes = [[(0, 0), (1, 3), (0, 0)], map(_words_and_syllables, known)]  # RARE is a long word
    table = torch.tensor([size for group in sizes for size in group], dtype=torch.float)
    length, syllables = embedding_bag(words, table, mode="sum").T
    score = 206.835 - 1.015 * length - 84.6 * syllables / length.clamp(min=1)
    return torch.clamp(score / 100, 0, 1)


def _words_and_syllables(token: str) -> tuple[int, int]:
    words = [word for word in token.split() if word[0].isalnum()]
    return len(words), sum(len(re.findall("[aeiouy]+(?!$)|[aiouy]$", word)) or 1 for word in words)


def _tone(stars: Tensor) -> Tensor:
    """Stars on the scale of polarity."""
    return ((stars - NEUTRAL) / (STARS[1] - NEUTRAL)).clamp(-1, 1)


def _dot(vectors: Tensor, queries: Tensor) -> Tensor:
    return (vectors * queries[:, None]).sum(2)
