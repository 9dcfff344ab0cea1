"""LexRank: the most central sentence of an item's training reviews (Erkan and Radev, 2004)."""

from dataclasses import dataclass
from typing import Any, ClassVar

import torch
from torch import Tensor
from torch.nn.functional import normalize

from whyrec.models.base import Config, Training
from whyrec.models.data.dataset import Dataset, Ragged
from whyrec.models.data.tokens import FIRST_CONCEPT
from whyrec.models.nn.sentence_picker import PicksByItem, count_by_item, require_sentences


@dataclass(frozen=True)
class LexRankConfig(Config):
    min_similarity: float = 0.0
    """Two sentences are linked if their cosine is above this."""
    weighted_links: bool = True
    """A link weighs its cosine: the paper's continuous variant. Otherwise all weigh the same."""
    jump: float = 0.15
    """The chance that the walk leaves the links for any sentence."""

    PAPER: ClassVar[dict[str, Any]] = {"min_similarity": 0.1, "weighted_links": False}
    SPACE: ClassVar[dict[str, Any]] = {
        "min_similarity": [0.0, 0.02, 0.05, 0.1, 0.2],
        "weighted_links": [True, False],
        "jump": (0.05, 0.5),
    }

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.min_similarity >= 1 or not 0.001 <= self.jump <= 1:
            raise ValueError("min_similarity must be below 1, and jump from 0.001 to 1")


class LexRank(PicksByItem):
    config_type = LexRankConfig
    config: LexRankConfig
    goal = "rouge_l"
    reads_text = True

    def fit(self, data: Dataset, training: Training) -> None:
        words = require_sentences(data).words
        idf = _idf(words, len(self.catalog.vocabulary.tokens))
        centrality = torch.zeros(len(words.lengths))
        for rows in torch.arange(1, len(centrality)).split(count_by_item(data).tolist()):
            if len(rows):
                centrality[rows] = self.centrality(_cosines(words[rows], idf))
        self.note_picks(data, centrality)

    def centrality(self, cosines: Tensor) -> Tensor:
        """Where a random walk over the links spends its time, solved for directly."""
        size, jump = len(cosines), self.config.jump
        links = (cosines > self.config.min_similarity) * (
            cosines if self.config.weighted_links else 1.0
        )
        steps = normalize(links, p=1)
        jumps = torch.full([size], jump / size)
        stationary: Tensor = torch.linalg.solve(torch.eye(size) - (1 - jump) * steps.T, jumps)
        return stationary


def _idf(words: Ragged, tokens: int) -> Tensor:
    """Over all the candidates. Words outside the vocabulary are not alike, so they weigh 0."""
    row, token = words.pairs()
    holding = ((row * tokens + token).unique() % tokens).bincount(minlength=tokens)
    idf = torch.log(len(words.lengths) / holding.clamp(min=1))
    idf[:FIRST_CONCEPT] = 0
    return idf


def _cosines(words: Ragged, idf: Tensor) -> Tensor:
    row, token = words.pairs()
    distinct, column = token.unique(return_inverse=True)
    weights = torch.zeros(len(words.lengths), len(distinct))
    vectors = normalize(weights.index_put_((row, column), idf[token], accumulate=True))
    return vectors @ vectors.T
