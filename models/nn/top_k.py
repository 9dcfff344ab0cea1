"""The greatest few of many values."""

import math

import torch
from torch import Tensor


def top(scores: Tensor, k: int) -> tuple[Tensor, Tensor]:
    """`topk` of each row, or all of a shorter one, several times as fast on long rows.

    The best k cells lie in the k groups with the best maxima, and maxima cost next to nothing.
    """
    rows, width = scores.shape
    size = math.isqrt(width // k)
    if size < 4:
        return scores.topk(min(k, width))
    groups = width // size  # a group's cells lie this far apart, so that `amax` runs on vectors
    steps = torch.arange(width, device=scores.device)
    maxima = scores[:, : size * groups].view(rows, size, groups).amax(1)
    members = maxima.topk(k, sorted=False).indices[:, None] + groups * steps[:size, None]
    columns = torch.cat([members.flatten(1), steps[size * groups :].expand(rows, -1)], 1)
    values, found = scores.gather(1, columns).topk(k)
    return values, columns.gather(1, found)


def top_of_groups(group: Tensor, values: Tensor, k: int) -> tuple[Tensor, Tensor]:
    """Each group's k greatest entries in order, and their places in it. Earlier ones win ties."""
    bits = (values.float() + 0.0).view(torch.int32).long()
    ascending = bits.where(bits >= 0, -(bits & 0x7FFFFFFF))  # so that one sort does for both
    keys, order = ((group.long() << 32) - ascending + (1 << 31)).sort(stable=True)
    group = keys >> 32
    place = places_within(group)
    return order[place < k], place[place < k]


def places_within(group: Tensor) -> Tensor:
    """Each entry's place in its group, from 0. The groups must ascend."""
    sizes = group.unique_consecutive(return_counts=True)[1]
    starts: Tensor = (sizes.cumsum(0) - sizes).repeat_interleave(sizes)
    return torch.arange(len(group), device=group.device) - starts
