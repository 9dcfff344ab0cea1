"""NRT: neural rating regression with abstractive tips generation (Li et al., 2017)."""

from dataclasses import dataclass
from typing import Any, ClassVar

import torch
from torch import Tensor, nn
from torch.nn.functional import mse_loss

from whyrec.models.base import Training
from whyrec.models.data.dataset import UNKNOWN, Catalog, Dataset, Examples, Queries
from whyrec.models.nn.histories import require_corpus
from whyrec.models.nn.id_writer import IdWriter
from whyrec.models.nn.sentence_writer import (
    GRADES,
    GruConfig,
    gru_writer,
    with_grade,
)
from whyrec.models.training.steps import Losses


@dataclass(frozen=True)
class NrtConfig(GruConfig):
    learning_rate: float = 1e-2
    weight_decay: float = 1e-4
    dim: int = 32
    hidden: int = 64
    dropout: float = 0.1
    head_words: int = 500
    rating_layers: int = 1
    review_weight: float = 0.3
    """The weight of the loss on the review's bag of words."""

    PAPER: ClassVar[dict[str, Any]] = GruConfig.PAPER | {
        "learning_rate": 1e-3,
        "batch_size": 200,
        "dim": 300,
        "hidden": 400,
        "dropout": 0.0,
        "rating_layers": 4,
        "review_weight": 1.0,
        "length_penalty": 0.6,
    }
    SPACE: ClassVar[dict[str, Any]] = {
        "learning_rate": (2e-3, 2e-2),
        "weight_decay": (1e-6, 1e-3),
        "hidden": [64, 128],
        "review_weight": (0.03, 1.0),
    }


class Nrt(IdWriter):
    config_type = NrtConfig
    config: NrtConfig

    def __init__(self, config: NrtConfig, catalog: Catalog) -> None:
        super().__init__(config, catalog)
        dim, hidden, tokens = config.dim, config.hidden, config.head_size(catalog.vocabulary)
        self.regression = nn.Sequential()
        for inputs in [2 * dim] + [hidden] * (config.rating_layers - 1):
            self.regression.extend([nn.Linear(inputs, hidden), nn.Sigmoid()])
        self.regression.append(nn.Linear(hidden, 1))
        self.content = nn.Sequential(nn.Linear(2 * dim, hidden), nn.Sigmoid())
        self.review = nn.Sequential(nn.Linear(hidden, tokens), nn.LogSoftmax(1))
        self.word = nn.Embedding(tokens, dim)
        self.writer = gru_writer(config, catalog, 2 * dim + hidden + GRADES, tokens)
        self.openings: Tensor | None
        self.register_buffer("openings", None, persistent=False)

    def fit(self, data: Dataset, training: Training) -> None:
        self.openings = self.known(require_corpus(data).words)
        super().fit(data, training)
        self.openings = None

    def rate(self, batch: Queries) -> Tensor:
        return self.stars(batch, self.regression(self.ids(batch))[:, 0])

    def losses(self, batch: Examples) -> Losses:
        assert self.openings is not None
        rating, content, condition = self._encode(batch)
        words = self.openings[batch.review].long()  # a target, never an input; none if held out
        surprise = -(self.review(content).gather(1, words) * (words != UNKNOWN)).sum()
        sums = {"review": self.config.review_weight * surprise}
        if len(rows := batch.sentence.lengths.nonzero()[:, 0]):
            condition, sentences = condition[rows], batch.sentence[rows]
            sums["likelihood"] = self.writer.decoder.read(condition, sentences, self.word).surprise
            sums |= self.writer.steering_losses(condition, sentences)
        means = {name: total / len(batch) for name, total in sums.items()}
        return {"rating": mse_loss(rating, batch.rating) / 2, **means}

    def condition(self, batch: Queries) -> Tensor:
        return self._encode(batch)[2]

    def expected_words(self, batch: Queries) -> Tensor:
        chances: Tensor = self.review(self.content(self.ids(batch)))
        return chances

    def _encode(self, batch: Queries) -> tuple[Tensor, Tensor, Tensor]:
        """The rating, the review's hidden layer, and the decoder's condition on both."""
        factors = self.ids(batch)
        rating, content = self.stars(batch, self.regression(factors)[:, 0]), self.content(factors)
        return rating, content, with_grade(torch.cat([factors, content], 1), rating)
