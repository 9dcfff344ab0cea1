"""Steers decoding towards the words that the true sentence is likely to hold.

The likeliest sentence is short and the same for everyone. The one that shares most with the truth,
on average, is neither: this is minimum-risk decoding with the expected counts predicted directly.
"""

from dataclasses import replace

import torch
from torch import Tensor, nn
from torch.nn.functional import binary_cross_entropy_with_logits

from whyrec.models import devices
from whyrec.models.data.dataset import UNKNOWN, Catalog, Examples, Ragged
from whyrec.models.data.tokens import FIRST_CONCEPT
from whyrec.models.nn.beam_search import Bonus
from whyrec.models.nn.phrases import WORTH, Phrases

COUNTED_SENTENCES = 200_000
MAX_SIZE = 2_000
"""The table of pairs is square, and rarer tokens would earn next to nothing."""


class Consensus(nn.Module):
    """Covers the first tokens, of the `generated` ones that decoding chooses from."""

    def __init__(self, condition: int, catalog: Catalog, generated: int, phrases: bool) -> None:
        super().__init__()
        tokens = catalog.vocabulary.tokens
        size = min(generated, MAX_SIZE)
        self.chances = nn.Linear(condition, size)
        self.usual = nn.Buffer(torch.zeros(size))
        self.pairs = nn.Buffer(torch.zeros(size, size))
        self.phrases = Phrases(len(catalog.users), size) if phrases else None
        is_word = [False, *(name[0].isalnum() for name in tokens.names[: size - 1])]
        self.is_word = nn.Buffer(torch.tensor(is_word), persistent=False)

    @torch.no_grad()
    def count(self, examples: Examples) -> None:
        """How often the training sentences hold each token, and each pair."""
        counted = examples[examples.sentence.lengths > 0][:COUNTED_SENTENCES]
        tokens, size = self._known(counted.sentence), len(self.usual)
        held = torch.stack([self._held(rows).sum(0) for rows in tokens.split(4096)])
        self.usual.copy_(held.sum(0) / len(tokens))
        pairs = (tokens[:, :-1] * size + tokens[:, 1:]).flatten().bincount(minlength=size * size)
        self.pairs.copy_(WORTH[2] * pairs.view(size, size) / len(tokens))
        self.pairs[:, :FIRST_CONCEPT] = self.pairs[:FIRST_CONCEPT] = 0
        if self.phrases:
            self.phrases.count(tokens, counted.user)
        self.chances.weight.zero_()
        self.chances.bias.copy_(self.usual.logit(1e-5))

    def loss(self, condition: Tensor, sentences: Ragged) -> Tensor:
        """Of predicting which tokens each sentence holds, summed."""
        held = self._held(self._known(sentences))
        with devices.low_precision(condition.device, self.training):
            chances = self.chances(condition).to(condition)
        counts = (sentences.lengths[:, None] > 0).float()
        return binary_cross_entropy_with_logits(chances, held, counts, reduction="sum")

    def bonus(self, condition: Tensor, user: Tensor, pull: float) -> Bonus:
        """A word is worth its chance here, and again what that exceeds its usual one by."""
        chance = self.chances(condition).sigmoid()
        words = (chance + (chance - self.usual)) * self.is_word
        bonus = Bonus(pull * words, pull * self.pairs)
        if not self.phrases:
            return bonus
        runs, worth = self.phrases(user)
        return replace(bonus, runs=(runs, pull * worth))

    def _known(self, sentences: Ragged) -> Tensor:
        tokens = sentences.padded().long()
        return tokens.masked_fill(tokens >= len(self.usual), UNKNOWN)

    def _held(self, tokens: Tensor) -> Tensor:
        return (
            self.usual.new_zeros(len(tokens), len(self.usual)).scatter_(1, tokens, 1) * self.is_word
        )
