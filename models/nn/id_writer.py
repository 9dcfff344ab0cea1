"""What NRT and PETER share: they rate and write from a user's and an item's ids alone."""

from abc import abstractmethod
from dataclasses import replace
from typing import Any

import torch
from torch import Tensor, nn

from whyrec.models.base import TOP_FEATURES, Steering, Training, WritesSentences
from whyrec.models.data.dataset import Catalog, Dataset, Examples, Queries
from whyrec.models.data.tokens import FIRST_CONCEPT, RARE
from whyrec.models.nn.histories import require_corpus
from whyrec.models.nn.layers import IdEmbedding
from whyrec.models.nn.residual_rater import ResidualRater
from whyrec.models.nn.sentence_writer import Writer, WriterConfig


class IdWriter(ResidualRater, WritesSentences):
    """It knows only the words that it can write: any other is RARE, which is what makes it fast."""

    goal = "rouge_l"
    reads_text = True
    word: nn.Embedding
    writer: Writer[Any]

    def __init__(self, config: WriterConfig, catalog: Catalog) -> None:
        super().__init__(config, catalog)
        self.user = IdEmbedding(catalog.users, config.dim, config.user_dropout)
        self.item = IdEmbedding(catalog.items, config.dim)

    @abstractmethod
    def condition(self, batch: Queries) -> Tensor:
        """What the decoder starts from."""

    @abstractmethod
    def expected_words(self, batch: Queries) -> Tensor:
        """A score of each token, wherever it may stand."""

    def fit(self, data: Dataset, training: Training) -> None:
        require_corpus(data)
        self.writer.prepare(data.train)
        train, validation = map(self._with_known_words, (data.train, data.validation))
        super().fit(replace(data, train=train, validation=validation), training)

    def sentences(self, batch: Queries, steering: Steering | None = None) -> list[list[str]]:
        return self.writer.write(self.word, self.condition(batch), batch.user, steering)

    @torch.inference_mode()
    def sources(self, batch: Queries, data: Dataset) -> list[dict[str, list[str]]]:
        vocabulary, chances = self.catalog.vocabulary, self.expected_words(batch)
        concepts = chances[:, FIRST_CONCEPT : FIRST_CONCEPT + vocabulary.concepts]
        top = FIRST_CONCEPT + concepts.argsort(descending=True)[:, :TOP_FEATURES]
        return [{"expected_concepts": vocabulary.tokens.decode(row)} for row in top.tolist()]

    def ids(self, batch: Queries) -> Tensor:
        return torch.cat([self.user(batch.user), self.item(batch.item)], 1)

    def known(self, tokens: Tensor) -> Tensor:
        return tokens.masked_fill(tokens >= self.writer.size, RARE)

    def _with_known_words(self, examples: Examples) -> Examples:
        sentences = replace(examples.sentence, values=self.known(examples.sentence.values))
        return replace(examples, sentence=sentences)
