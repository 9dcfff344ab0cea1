"""What the blends learn from: reviews to count, and others that those counts should foretell."""

from collections.abc import Iterator

import torch
from torch import Tensor

from whyrec.models.data.dataset import UNKNOWN
from whyrec.models.grounded.reviews import Reviews

LESSONS = 8
PARTS = 10
"""A lesson holds out one of this many parts of the reviews."""


def lessons(reviews: Reviews) -> Iterator[tuple[Reviews, Reviews]]:
    """Each tenth of the reviews and all before it, the latest first. Without dates, random ones."""
    days = reviews.day[~reviews.day.isnan()].sort().values
    if len(days) >= len(reviews) / 2 and days[len(days) // 2] > days[0]:
        starts = days[torch.arange(PARTS - LESSONS, PARTS) * len(days) // PARTS].unique()
        part = torch.bucketize(reviews.day.nan_to_num(-1), starts[starts > days[0]], right=True)
        for number in range(int(part.max()), 0, -1):
            yield reviews[part < number], reviews[part == number]
    else:
        fold = _folds(reviews)
        for number in range(LESSONS):
            yield reviews[fold != number], reviews[fold == number]


def _folds(reviews: Reviews) -> Tensor:
    """A user's reviews of one item stay together. One pair is in no fold, and always counts."""
    is_signed = reviews.user != UNKNOWN
    keys = torch.where(
        is_signed, (reviews.user << 32) + reviews.item, -1 - torch.arange(len(reviews))
    )
    pairs, pair = keys.unique(return_inverse=True)
    order = torch.randperm(len(pairs))
    return (order % PARTS).where(order > 0, PARTS)[pair]
