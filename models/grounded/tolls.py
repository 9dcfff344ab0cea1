"""Holds any one item to 60% of users' lists. It stays in those that it suits best."""

import torch
from torch import Tensor

from whyrec.models.grounded.tallies import total

LIST, MOST_LISTS, ROUNDS = 10, 0.6, 200


def tolls(scores: Tensor, candidates: Tensor, items: int) -> Tensor:
    """What to take from each item's score, given the scores of some users' candidates.

    A toll rises while its item is in too many lists. A small catalogue leaves no choice.
    """
    toll, most = torch.zeros(items), max(MOST_LISTS, 3 * LIST / items)
    for done in range(ROUNDS if most < 1 and len(scores) else 0):
        best = (scores - toll[candidates]).topk(min(LIST, scores.shape[1])).indices
        excess = total(candidates.gather(1, best).flatten(), 1 / len(scores), items) - most
        if excess.max() < 0.005:
            break
        toll = (toll + excess / (1 + done / 5)).clamp(min=0)  # a fixed step would swing for ever
    return toll
