"""The greatest few of many values."""

import math

import torch
from torch import Tensor


def top(scores: Tensor, k: int) -> tuple[Tensor, Tensor]:
    """`topk` of each row, or all of a shorter one, several times as fast on long rows.

    The best k cells lie in the k groups with the best maxima, and maxima cost next to nothing.
    """
    (rows, width), steps = scores.shape, torch.arange(scores.shape[1], device=scores.device)
    size = math.isqrt(width // k)
    if size < 4:
        return scores.topk(min(k, width))
    groups = width // size  # a group's cells lie this far apart, so that `amax` runs on vectors
    maxima = scores[:, : size * groups].view(rows, size, groups).amax(1)
    members = maxima.topk(k, sorted=False).indices[:, None] + groups * steps[:size, None]
    columns = torch.cat([members.flatten(1), steps[size * groups :].expand(rows, -1)], 1)
    values, found = scores.gather(1, columns).topk(k)
    return values, columns.gather(1, found)


def rank_within(group: Tensor, values: Tensor) -> tuple[Tensor, Tensor]:
    """The entries' order by group and falling value, and in it each one's rank in its group."""
    order = values.argsort(descending=True, stable=True)
    group, by_group = group[order].sort(stable=True)
    places = torch.arange(len(group), device=group.device)
    return order[by_group], places - torch.searchsorted(group, group)
