"""From a condition vector to a sentence: the decoder, its search and its steering."""

from dataclasses import dataclass, replace
from typing import Any, ClassVar

import torch
from torch import Tensor, nn
from torch.nn.functional import one_hot

from whyrec.models.base import STARS
from whyrec.models.data.dataset import Ragged, Vocabulary
from whyrec.models.data.tokens import FIRST_CONCEPT, MAX_TOKENS, readable
from whyrec.models.nn.beam_search import Bonus, Search
from whyrec.models.nn.consensus import Consensus
from whyrec.models.nn.decoder import Decoder, TwoLevelSoftmax
from whyrec.models.nn.residual_rater import ResidualConfig

GRADES = int(STARS[1])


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
    guided: bool = True
    """Remind every decoding step of the user and the item, not only the first."""
    beam: int = 4
    length_penalty: float = 1.0
    consensus_weight: float = 8.0
    """How far decoding is steered towards the words that the true sentence is likely to hold."""
    min_tokens: int = 11
    block_repeats: bool = True

    PAPER: ClassVar[dict[str, Any]] = {
        "biases": False,
        "user_dropout": 0.0,
        "head_words": 1_000_000,
        "guided": False,
        "length_penalty": 0.0,
        "consensus_weight": 0.0,
        "min_tokens": 1,
        "block_repeats": False,
    }

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.min_tokens > MAX_TOKENS or self.length_penalty > 10:
            raise ValueError(f"min_tokens is at most {MAX_TOKENS}, and length_penalty at most 10")

    def head_size(self, vocabulary: Vocabulary) -> int:
        return min(FIRST_CONCEPT + vocabulary.concepts + self.head_words, len(vocabulary.tokens))


class Writer(nn.Module):
    """Reads the vocabulary's first `tokens`, and writes with those of its head."""

    def __init__(
        self, config: WriterConfig, vocabulary: Vocabulary, condition: int, tokens: int
    ) -> None:
        super().__init__()
        self.vocabulary, self.size = vocabulary, config.head_size(vocabulary)
        softmax = TwoLevelSoftmax(config.hidden, tokens, self.size)
        self.decoder = Decoder(condition, config.dim, softmax, config.dropout, config.guided)
        self.search = Search(
            config.beam, config.length_penalty, config.min_tokens, config.block_repeats
        )
        self.pull = config.consensus_weight
        self.consensus = Consensus(condition, vocabulary.tokens, self.size) if self.pull else None

    def prepare(self, sentences: Ragged) -> None:
        if self.consensus:
            self.consensus.count(sentences[sentences.lengths > 0])

    def steering_losses(self, condition: Tensor, sentences: Ragged) -> dict[str, Tensor]:
        """Summed over the rows."""
        return {"words": self.consensus.loss(condition, sentences)} if self.consensus else {}

    def write(
        self, words: nn.Embedding, condition: Tensor, steering: Tensor | None
    ) -> list[list[str]]:
        """Each row's sentences, the best first. `steering` takes the place of the consensus."""
        search, bonus = self.search, None
        if steering is not None:
            search = replace(search, min_tokens=1)
            bonus = Bonus(steering[:, : self.size].to(condition))
        elif self.consensus:
            bonus = Bonus(self.pull * self.consensus(condition), self.pull * self.consensus.pairs)
        tokens, spellings = self.vocabulary.tokens, self.vocabulary.spellings
        return [
            [readable(tokens.decode(sentence), spellings) for sentence in beams if sentence[0]]
            for beams in search(self.decoder, words, condition, bonus).tolist()
        ]


def with_grade(x: Tensor, rating: Tensor) -> Tensor:
    """A condition: `x` and the rounded rating, one-hot over the GRADES."""
    stars = rating.nan_to_num().round().clamp(*STARS).long()
    return torch.cat([x, one_hot(stars - 1, GRADES)], 1)
