"""MPCN: multi-pointer co-attention networks for recommendation (Tay et al., 2018)."""

from dataclasses import dataclass
from typing import Any, ClassVar

import torch
from torch import Tensor, nn
from torch.nn.functional import mse_loss

from whyrec.models.base import Training
from whyrec.models.data.dataset import UNKNOWN, Catalog, Dataset, Examples, Queries
from whyrec.models.nn.histories import SummedHistories, require_corpus, word_embedding
from whyrec.models.nn.layers import FactorisationMachine, pool
from whyrec.models.nn.pointers import CoAttention, point
from whyrec.models.nn.residual_rater import ResidualConfig, ResidualRater
from whyrec.models.training.steps import Losses


@dataclass(frozen=True)
class MpcnConfig(ResidualConfig):
    learning_rate: float = 2e-3
    weight_decay: float = 1e-6
    dim: int = 32
    reviews: int = 10
    pointers: int = 2
    fm_rank: int = 10
    dropout: float = 0.2
    printed_pointers: bool = False
    """Pointers keep their Gumbel noise outside training."""

    PAPER: ClassVar[dict[str, Any]] = {
        "learning_rate": 1e-3,
        "batch_size": 128,
        "biases": False,
        "dim": 50,
        "reviews": 20,
        "pointers": 3,
        "printed_pointers": True,
    }
    SPACE: ClassVar[dict[str, Any]] = {
        "learning_rate": (5e-4, 1e-2),
        "weight_decay": (1e-7, 1e-3),
        "dropout": [0.0, 0.2, 0.5],
        "pointers": [1, 2, 3],
    }


class Mpcn(ResidualRater):
    config_type = MpcnConfig
    config: MpcnConfig
    reads_text = True

    def __init__(self, config: MpcnConfig, catalog: Catalog) -> None:
        super().__init__(config, catalog)
        dim, pointers = config.dim, config.pointers
        self.word = word_embedding(catalog, dim)
        self.histories = SummedHistories(catalog, config.reviews)
        self.gate = nn.Linear(dim, 2 * dim)
        self.review_attention = CoAttention(dim, pointers, share_weights=False)
        self.word_attention = CoAttention(dim, pointers, share_weights=False)
        self.aggregate = nn.Linear((2 * pointers + 1) * dim, dim)
        self.dropout = nn.Dropout(config.dropout)
        self.fm = FactorisationMachine(2 * dim, config.fm_rank)

    def fit(self, data: Dataset, training: Training) -> None:
        self.histories.remember(data)
        # Co-attention over words ignores their order, so a saved model need not know it.
        self.histories.bags = require_corpus(data).words.sort().values
        super().fit(data, training)
        self.histories.freeze(self.word.weight)

    def rate(self, batch: Queries, own: Tensor | None = None) -> Tensor:
        history = self.histories(batch, own)
        present = history != UNKNOWN
        gate, content = self.gate(self.histories.encode(history, self.word.weight)).chunk(2, -1)
        reviews = gate.sigmoid() * content.tanh()
        noisy = self.training or self.config.printed_pointers
        z, place = point(self.review_attention.by_max(reviews, present), noisy)

        tokens = self.histories.bags[history.gather(2, place)].long()
        words = self.word(tokens)
        attended = pool(self.word_attention.by_mean(words, tokens != UNKNOWN).softmax(-1), words)

        whole = pool(present / present.sum(2, keepdim=True).clamp(min=1), reviews)
        joined = torch.cat([attended.flatten(2), (z @ reviews).flatten(2), whole], 2)
        user, item = self.dropout(self.aggregate(joined).relu())
        return self.stars(batch, self.fm(torch.cat([user, item], 1)))

    def losses(self, batch: Examples) -> Losses:
        return {"rating": mse_loss(self.rate(batch, batch.review), batch.rating)}
