"""From a condition vector to a sentence: the decoder, its search and its steering."""

from dataclasses import dataclass, replace
from typing import Any, ClassVar

import torch
from torch import Tensor, nn
from torch.nn.functional import one_hot

from whyrec.models.base import STARS, Steering
from whyrec.models.data.dataset import SLOT, UNKNOWN, Catalog, Examples, Ragged, Vocabulary
from whyrec.models.data.tokens import FIRST_CONCEPT, MAX_TOKENS, readable
from whyrec.models.nn.beam_search import Bonus, Decodes, Search
from whyrec.models.nn.consensus import Consensus
from whyrec.models.nn.decoder import Decoder, TwoLevelSoftmax
from whyrec.models.nn.residual_rater import ResidualConfig

GRADES = int(STARS[1])
STEERED_BEAM = STEERED_TOKENS = 4
"""A served sentence is short, and there is one for every row of every list."""


@dataclass(frozen=True)
class WriterConfig(ResidualConfig):
    max_gradient_norm: float = 1.0
    dim: int = 50
    hidden: int = 400
    dropout: float = 0.3
    user_dropout: float = 0.2
    """The share of training examples that see an unknown user id."""
    head_words: int = 1000
    """How many words, besides the concepts, are scored directly and can be generated."""
    beam: int = 8
    length_penalty: float = 0.0
    consensus_weight: float = 2.0
    """How far decoding is steered towards the words that the true sentence is likely to hold."""
    phrases: bool = True
    """Steer towards common runs of words too, and towards those that the user often writes."""
    min_tokens: int = 11
    block_repeats: bool = True

    PAPER: ClassVar[dict[str, Any]] = {
        "biases": False,
        "user_dropout": 0.0,
        "head_words": 1_000_000,
        "beam": 4,
        "consensus_weight": 0.0,
        "min_tokens": 1,
        "block_repeats": False,
    }

    FORMERLY: ClassVar[dict[str, Any]] = {"phrases": False}

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.min_tokens > MAX_TOKENS or self.length_penalty > 10:
            raise ValueError(f"min_tokens is at most {MAX_TOKENS}, and length_penalty at most 10")

    def head_size(self, vocabulary: Vocabulary) -> int:
        return min(FIRST_CONCEPT + vocabulary.concepts + self.head_words, len(vocabulary.tokens))


@dataclass(frozen=True)
class GruConfig(WriterConfig):
    guided: bool = True
    """Remind every decoding step of the user and the item, not only the first."""

    PAPER: ClassVar[dict[str, Any]] = WriterConfig.PAPER | {"guided": False}


class Writer[D: Decodes](nn.Module):
    """Writes with the tokens of the decoder's head."""

    def __init__(self, config: WriterConfig, catalog: Catalog, condition: int, decoder: D) -> None:
        super().__init__()
        self.vocabulary = vocabulary = catalog.vocabulary
        self.size = config.head_size(vocabulary)
        self.decoder = decoder
        marks = vocabulary.tokens.encode([".", "!", "?"] * config.block_repeats).tolist()
        stops = tuple(mark for mark in marks if UNKNOWN < mark < self.size)
        self.search = Search(
            config.beam, config.length_penalty, config.min_tokens, config.block_repeats, stops
        )
        self.pull = config.consensus_weight
        self.consensus = (
            Consensus(condition, catalog, self.size, config.phrases) if self.pull else None
        )

    def prepare(self, examples: Examples) -> None:
        if self.consensus:
            self.consensus.count(examples)

    def steering_losses(self, condition: Tensor, sentences: Ragged) -> dict[str, Tensor]:
        """Summed over the rows."""
        return {"words": self.consensus.loss(condition, sentences)} if self.consensus else {}

    def write(
        self,
        words: nn.Embedding,
        condition: Tensor,
        user: Tensor,
        steering: Steering | None,
        topics: Tensor | None = None,
    ) -> list[list[str]]:
        """Each row's sentences, the best first. `steering` takes the place of the consensus.

        A row that has a phrase in `topics` names it once.
        """
        search, bonus = self.search, None
        if steering is not None:
            search = replace(
                search,
                width=min(search.width, STEERED_BEAM),
                min_tokens=min(search.min_tokens, STEERED_TOKENS),
            )
            bonus = Bonus(steering.tokens[:, : self.size].to(condition))
        elif self.consensus:
            bonus = self.consensus.bonus(condition, user, self.pull)
        if topics is None:
            topics = condition.new_zeros(len(condition), 0).long()
        elif bonus:
            bonus = replace(bonus, words=_without_noun(bonus.words, topics))
        found = search(self.decoder, words, condition, bonus, topics.any(1))
        return [
            [self._readable(sentence, topic) for sentence in beams if sentence[0]]
            for beams, topic in zip(found.tolist(), topics.tolist(), strict=True)
        ]

    def _readable(self, sentence: list[int], topic: list[int]) -> str:
        filled = (each for token in sentence for each in (topic if token == SLOT else [token]))
        return readable(self.vocabulary.tokens.decode(filled), self.vocabulary.spellings)


def last_words(phrases: Tensor) -> Tensor:
    return phrases.gather(1, (phrases.count_nonzero(1)[:, None] - 1).clamp(min=0))[:, 0]


def _without_noun(words: Tensor, topics: Tensor) -> Tensor:
    """Bars each topic's last word, or a sentence would say it twice."""
    noun = last_words(topics)[:, None]
    return words.scatter(1, noun.where(noun < words.shape[1], UNKNOWN), -torch.inf)


def gru_writer(config: GruConfig, catalog: Catalog, condition: int, tokens: int) -> Writer[Decoder]:
    """One that reads the vocabulary's first `tokens`."""
    softmax = TwoLevelSoftmax(config.hidden, tokens, config.head_size(catalog.vocabulary))
    decoder = Decoder(condition, config.dim, softmax, config.dropout, config.guided)
    return Writer(config, catalog, condition, decoder)


def with_grade(x: Tensor, rating: Tensor) -> Tensor:
    """A condition: `x` and the rounded rating, one-hot over the GRADES."""
    stars = rating.nan_to_num().round().clamp(*STARS).long()
    return torch.cat([x, one_hot(stars - 1, GRADES)], 1)
