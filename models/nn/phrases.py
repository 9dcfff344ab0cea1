"""Runs of tokens that a true sentence may well hold: everyone's, and each user's habits."""

import torch
from torch import Tensor, nn
from torch.nn.functional import pad

from whyrec.models.data.tokens import FIRST_CONCEPT
from whyrec.models.nn.top_k import top_of_groups

WORTH = {2: 5.0, 3: 40.0, 4: 150.0}
"""By length, how many words a run counts for. BLEU weighs a match by how rare such matches are."""
LONGEST = max(WORTH)
COMMON, A_USER = 1000, 24
MIN_USERS = 10
"""A run that fewer people wrote could be someone's own words, which a model must not keep."""
DAMPING, DISCOUNT = 15.0, 0.6
"""A user has this many average sentences beside their own, and part of one use is chance."""


class Phrases(nn.Module):
    """A key is a run's tokens as digits, the last lowest."""

    common_keys: Tensor
    common_worth: Tensor
    keys: Tensor
    worth: Tensor

    def __init__(self, users: int, base: int) -> None:
        super().__init__()
        self.base = base
        self.places = nn.Buffer(base ** torch.arange(LONGEST).flip(0), persistent=False)
        self.common_keys = nn.Buffer(torch.zeros(COMMON, dtype=torch.long))
        self.common_worth = nn.Buffer(torch.zeros(COMMON))
        self.keys = nn.Buffer(torch.zeros(users, A_USER, dtype=torch.long))
        self.worth = nn.Buffer(torch.zeros(users, A_USER))

    def count(self, tokens: Tensor, user: Tensor) -> None:
        """`tokens` has a padded sentence in each row, all of them below `base`."""
        row, key, weight = map(torch.cat, zip(*(self._runs(tokens, n) for n in WORTH), strict=True))
        keys, run, uses = key.unique(return_inverse=True, return_counts=True)
        weight, share = weight.new_zeros(len(keys)).scatter(0, run, weight), uses / len(tokens)
        cells, own = (user[row] * len(keys) + run).unique(return_counts=True)
        owner, run = cells // len(keys), cells % len(keys)
        weight *= run.bincount(minlength=len(keys)) >= MIN_USERS

        is_longer = keys >= self.base**2  # pairs have a whole table of their own
        top, best = (weight * share * is_longer).topk(min(COMMON, len(keys)))
        self.common_keys[: len(best)], self.common_worth[: len(best)] = keys[best] * (top > 0), top

        chance = (own - DISCOUNT + DAMPING * share[run]) / (user.bincount()[owner] + DAMPING)
        excess = weight[run] * (chance - share[run]).relu()
        kept, place = top_of_groups(owner, excess, A_USER)
        self.keys[owner[kept], place] = keys[run[kept]] * (excess[kept] > 0)
        self.worth[owner[kept], place] = excess[kept].to(self.worth)

    def _runs(self, tokens: Tensor, length: int) -> tuple[Tensor, Tensor, Tensor]:
        runs = pad(tokens, (0, length)).unfold(1, length, 1)
        row, start = (runs.amin(2) >= FIRST_CONCEPT).nonzero(as_tuple=True)
        keys = runs[row, start] @ self.places[-length:]
        return row, keys, torch.full([len(keys)], WORTH[length])

    def forward(self, user: Tensor) -> tuple[Tensor, Tensor]:
        """For each user, runs that are padded at the start, and their worth."""
        keys = torch.cat([self.common_keys.expand(len(user), -1), self.keys[user]], 1)
        worth = torch.cat([self.common_worth.expand(len(user), -1), self.worth[user]], 1)
        return keys[..., None] // self.places % self.base, worth
