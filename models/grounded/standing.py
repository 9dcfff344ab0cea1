"""How an item is doing, whoever asks: its trend, its age, its ratings and its kind of reviewer."""

from typing import NamedTuple

import torch
from torch import Tensor

from whyrec.models.data.dataset import UNKNOWN
from whyrec.models.grounded.reviews import Reviews
from whyrec.models.grounded.tallies import mean, total

YOUNG = 240
"""Days since an item's first review."""


class Standing(NamedTuple):
    """Trends are logs of a multiple of the average item's, so they mean the same in any year."""

    fortnight: Tensor
    season: Tensor
    year: Tensor
    years: Tensor
    ever: Tensor
    since_opening: Tensor
    among_regulars: Tensor
    age: Tensor
    silence: Tensor
    stars: Tensor
    recent_stars: Tensor
    reviewers_habit: Tensor
    """Whether those who write much, or those who write once, go there."""
    is_new: Tensor

    @classmethod
    def of(cls, reviews: Reviews, age: Tensor, items: int) -> "Standing":
        """`age` is each review's, in days."""
        item = reviews.item
        count, blank = total(item, 1.0, items), torch.zeros(items)
        written = reviews.user.bincount()[reviews.user].where(reviews.user != UNKNOWN, 1)
        oldest = blank.scatter_reduce(0, item, age, "amax")
        stars, habit = (each - each.mean() for each in (reviews.rating, written.log()))

        def relative(rate: Tensor, floor: float = 0.1) -> Tensor:
            """An item with no review may be the next to open, or one that nobody ever visits."""
            expected = rate[oldest < YOUNG].mean().nan_to_num()
            return (
                rate.where(count > 0, expected) / rate[count > 0].mean().clamp(min=1e-9) + floor
            ).log()

        def decayed(half_life: float, values: Tensor | float = 1.0) -> Tensor:
            return total(item, values * 0.5 ** (age / half_life), items)

        return cls(
            fortnight=relative(decayed(15), floor=0.3),
            season=relative(decayed(60)),
            year=relative(decayed(240)),
            years=relative(decayed(960)),
            ever=relative(count),
            since_opening=relative(count / (oldest + 45)),
            among_regulars=relative(decayed(120, written >= 4)),
            age=(oldest + 10).log(),
            silence=(blank.scatter_reduce(0, item, age, "amin", include_self=False) + 10).log(),
            stars=mean(item, stars, items, 5),
            recent_stars=decayed(180, stars) / (decayed(180) + 3),
            reviewers_habit=mean(item, habit, items, 5),
            is_new=(count == 0).float(),
        )
