"""NRT: neural rating regression with abstractive tips generation (Li et al., 2017)."""

from dataclasses import dataclass, replace
from typing import Any, ClassVar

import torch
from torch import Tensor, nn
from torch.nn.functional import mse_loss

from whyrec.models.base import TOP_FEATURES, Training, WritesSentences
from whyrec.models.data.dataset import UNKNOWN, Catalog, Dataset, Examples, Queries
from whyrec.models.data.tokens import FIRST_CONCEPT, RARE
from whyrec.models.nn.histories import require_corpus
from whyrec.models.nn.layers import IdEmbedding
from whyrec.models.nn.residual_rater import ResidualRater
from whyrec.models.nn.sentence_writer import GRADES, Writer, WriterConfig, with_grade
from whyrec.models.training.steps import Losses


@dataclass(frozen=True)
class NrtConfig(WriterConfig):
    learning_rate: float = 1e-2
    weight_decay: float = 1e-4
    dim: int = 32
    hidden: int = 64
    dropout: float = 0.1
    head_words: int = 500
    rating_layers: int = 1
    review_weight: float = 0.3
    """The weight of the loss on the review's bag of words."""

    PAPER: ClassVar[dict[str, Any]] = WriterConfig.PAPER | {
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


class Nrt(ResidualRater, WritesSentences):
    """It knows only the words that it can write: any other is RARE, which is what makes it fast."""

    config_type = NrtConfig
    config: NrtConfig
    goal = "rouge_l"
    reads_text = True

    def __init__(self, config: NrtConfig, catalog: Catalog) -> None:
        super().__init__(config, catalog)
        dim, hidden, tokens = config.dim, config.hidden, config.head_size(catalog.vocabulary)
        self.user = IdEmbedding(catalog.users, dim, config.user_dropout)
        self.item = IdEmbedding(catalog.items, dim)
        self.regression = nn.Sequential()
        for inputs in [2 * dim] + [hidden] * (config.rating_layers - 1):
            self.regression.extend([nn.Linear(inputs, hidden), nn.Sigmoid()])
        self.regression.append(nn.Linear(hidden, 1))
        self.content = nn.Sequential(nn.Linear(2 * dim, hidden), nn.Sigmoid())
        self.review = nn.Sequential(nn.Linear(hidden, tokens), nn.LogSoftmax(1))
        self.word = nn.Embedding(tokens, dim)
        self.writer = Writer(config, catalog.vocabulary, 2 * dim + hidden + GRADES, tokens)
        self.openings: Tensor | None
        self.register_buffer("openings", None, persistent=False)

    def fit(self, data: Dataset, training: Training) -> None:
        self.openings = self._known(require_corpus(data).words)
        self.writer.prepare(data.train.sentence)
        train, validation = map(self._with_known_words, (data.train, data.validation))
        super().fit(replace(data, train=train, validation=validation), training)
        self.openings = None

    def rate(self, batch: Queries) -> Tensor:
        return self.stars(batch, self.regression(self._factors(batch))[:, 0])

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

    def sentences(self, batch: Queries, steering: Tensor | None = None) -> list[list[str]]:
        *_, condition = self._encode(batch)
        return self.writer.write(self.word, condition, steering)

    @torch.inference_mode()
    def sources(self, batch: Queries, data: Dataset) -> list[dict[str, list[str]]]:
        vocabulary = self.catalog.vocabulary
        chances = self.review(self.content(self._factors(batch)))
        concepts = chances[:, FIRST_CONCEPT : FIRST_CONCEPT + vocabulary.concepts]
        top = FIRST_CONCEPT + concepts.argsort(descending=True)[:, :TOP_FEATURES]
        return [{"expected_concepts": vocabulary.tokens.decode(row)} for row in top.tolist()]

    def _encode(self, batch: Queries) -> tuple[Tensor, Tensor, Tensor]:
        """The rating, the review's hidden layer, and the decoder's condition on both."""
        factors = self._factors(batch)
        rating, content = self.stars(batch, self.regression(factors)[:, 0]), self.content(factors)
        return rating, content, with_grade(torch.cat([factors, content], 1), rating)

    def _factors(self, batch: Queries) -> Tensor:
        return torch.cat([self.user(batch.user), self.item(batch.item)], 1)

    def _with_known_words(self, examples: Examples) -> Examples:
        sentences = replace(examples.sentence, values=self._known(examples.sentence.values))
        return replace(examples, sentence=sentences)

    def _known(self, tokens: Tensor) -> Tensor:
        return tokens.masked_fill(tokens >= self.writer.size, RARE)
