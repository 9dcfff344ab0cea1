"""The training loop that the teacher and the student share."""

from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor, nn
from tqdm import tqdm


def optimise[Batch](
    groups: list[dict[str, Any]], batches: Sequence[Batch], loss: Callable[[Batch], Tensor]
) -> None:
    """AdamW over parameter groups, with a short warm-up and a linear decay."""
    optimiser = torch.optim.AdamW(groups, betas=(0.9, 0.98), fused=True)
    parameters = [parameter for group in optimiser.param_groups for parameter in group["params"]]
    steps = len(batches)
    schedule = torch.optim.lr_scheduler.LambdaLR(
        optimiser, lambda step: min((step + 1) / (0.04 * steps), 1 - step / steps)
    )
    progress, mean = tqdm(batches, mininterval=10), 0.0
    for batch in progress:
        value = loss(batch)
        value.backward()
        nn.utils.clip_grad_norm_(parameters, 1.0)
        optimiser.step()
        schedule.step()
        optimiser.zero_grad()
        mean += 0.01 * (value.item() - mean)
        progress.set_postfix(loss=mean, refresh=False)
