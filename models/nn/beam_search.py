"""Beam search for a batch of sentences at once."""

import math
from dataclasses import dataclass
from typing import Protocol

import torch
from torch import Tensor, nn
from torch.nn.functional import pad

from whyrec.models.data.dataset import SLOT, UNKNOWN
from whyrec.models.data.tokens import END, MAX_TOKENS

LATEST_SLOT = 15


class Decodes(Protocol):
    """A decoder keeps all that it needs of a sentence in one row of memory."""

    def begin(self, condition: Tensor) -> Tensor: ...

    def step(self, previous: Tensor, memory: Tensor) -> tuple[Tensor, Tensor]:
        """From the last word's embedding to the next word's log-probabilities."""


@dataclass(frozen=True)
class Bonus:
    """Added to a sentence's log-probability. It may cover only the first tokens."""

    words: Tensor
    """For each row, what each word earns the first time that it is used."""
    pairs: Tensor | None = None
    """What each token earns after each other."""
    runs: tuple[Tensor, Tensor] | None = None
    """For each row, runs of tokens, where UNKNOWN stands for any, and what each earns."""

    def after(self, tokens: Tensor, rows: Tensor) -> Tensor:
        tokens = tokens.masked_fill(tokens >= self.words.shape[1], UNKNOWN)
        words = self.words[rows, None].expand(-1, tokens.shape[1], -1)
        words = words.scatter(2, tokens, 0)
        if self.pairs is not None:
            words += self.pairs[tokens[..., -1]]
        if self.runs is not None:
            runs, worth = self.runs
            last = pad(tokens, (runs.shape[2], 0))[..., 1 - runs.shape[2] :]
            row, beam, run = (last[..., -1:] == runs[rows, None, :, -2]).nonzero(as_tuple=True)
            near = runs[rows[row], run]
            fits = ((last[row, beam] == near[:, :-1]) | (near[:, :-1] == UNKNOWN)).all(1)
            words.index_put_(
                (row, beam, near[:, -1]), worth[rows[row], run] * fits, accumulate=True
            )
        return words


@dataclass(frozen=True)
class Search:
    width: int
    length_penalty: float
    """Finished sentences are compared by log-probability over length to this power."""
    min_tokens: int
    block_repeats: bool
    stops: tuple[int, ...] = ()
    """Tokens that only END may follow."""

    def __call__(
        self,
        decoder: Decodes,
        words: nn.Embedding,
        condition: Tensor,
        bonus: Bonus | None = None,
        has_topic: Tensor | None = None,
    ) -> Tensor:
        """Each row's sentences, the best first, as (rows, width, MAX_TOKENS) padded with 0."""
        has_topic = condition.new_zeros(len(condition)).bool() if has_topic is None else has_topic
        rows, width = len(condition), self.width
        best = condition.new_zeros(rows, width, MAX_TOKENS, dtype=torch.long)
        best_scores = condition.new_full((rows, width), -math.inf)

        active = torch.arange(rows, device=condition.device)
        state = decoder.begin(condition)[:, None]
        tokens, scores = best.new_full((rows, 1, 1), END), condition.new_zeros(rows, 1)
        for length in range(MAX_TOKENS + 1):
            step, state = decoder.step(words(tokens[..., -1].flatten()), state.flatten(0, 1))
            step = self._allowed(step.unflatten(0, scores.shape), tokens, has_topic[active])
            if bonus:
                step[..., : bonus.words.shape[1]] += bonus.after(tokens, active)
            totals = scores[..., None] + step
            ended = totals[..., END].clone()
            totals[..., END] = -math.inf
            scores, choice = totals.flatten(1).topk(min(width, totals[0].numel()))

            if length >= self.min_tokens:
                if length < MAX_TOKENS:  # an ending must have earned its place in the beam
                    ended[ended < scores[:, -1:]] = -math.inf
                ended /= (length + 1) ** self.length_penalty
                finished = pad(tokens[..., 1:], (0, MAX_TOKENS - length))
                best_scores[active], kept = torch.cat([best_scores[active], ended], 1).topk(width)
                best[active] = _take(torch.cat([best[active], finished], 1), kept)

            parent, word = choice // totals.shape[2], choice % totals.shape[2]
            state = _take(state.unflatten(0, totals.shape[:2]), parent)
            tokens = torch.cat([_take(tokens, parent), word[..., None]], 2)
            is_open = best_scores[active, -1].isinf()
            active, state, tokens, scores = (
                each[is_open] for each in (active, state, tokens, scores)
            )
            if not len(active):
                break
        return best * best_scores.isfinite()[..., None]

    def _allowed(self, step: Tensor, tokens: Tensor, has_topic: Tensor) -> Tensor:
        """SLOT once for a topic and, if so set, no word twice running or pair twice over."""
        is_due = has_topic[:, None] & (tokens != SLOT).all(2)
        slot = step[..., SLOT].where(is_due, -math.inf)
        if tokens.shape[2] > LATEST_SLOT:
            step[is_due] = -math.inf
        step[..., END].masked_fill_(is_due, -math.inf)
        stops = tokens.new_tensor(self.stops)
        is_early = is_due | (tokens.shape[2] < self.min_tokens)
        step[..., stops] = step[..., stops].masked_fill(is_early[..., None], -math.inf)
        step[..., END + 1 :].masked_fill_(torch.isin(tokens[..., -1:], stops), -math.inf)
        step[..., UNKNOWN], step[..., SLOT] = -math.inf, slot
        if self.block_repeats and tokens.shape[2] > 1:
            last = tokens[..., -1:]
            followers = tokens[..., 1:] * (tokens[..., :-1] == last)
            step.scatter_(2, torch.cat([followers, last], 2), -math.inf)
        return step


def _take(beams: Tensor, chosen: Tensor) -> Tensor:
    return beams.take_along_dim(chosen[..., None], 1)
