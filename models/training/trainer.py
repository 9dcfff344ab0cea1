"""The one training loop of all gradient models: seeded, resumable, with early stopping."""

import copy
import math
from collections.abc import Callable, Iterable, Iterator
from typing import ClassVar

import torch
from torch import Tensor

from whyrec.errors import WhyrecError
from whyrec.models.base import INFERENCE_BATCH, Training
from whyrec.models.data.dataset import Dataset, Examples
from whyrec.models.devices import choose_device
from whyrec.models.training.checkpoint import Checkpoint, Progress
from whyrec.models.training.steps import Captured, Differentiable, Losses, Step


class GradientModel(Differentiable):
    has_fixed_shapes: ClassVar[bool] = False
    """Whether its losses never make the host wait for a GPU, so that a step can be captured."""

    def fit(self, data: Dataset, training: Training) -> None:
        """Leaves the model with the weights of its best epoch."""
        device = choose_device(training.device)
        train, validation = data.train.to(device), data.validation.to(device)
        capture = training.capture and self.has_fixed_shapes and device.type == "cuda"
        plain = Step(self.to(device), train, capture)
        step = Captured(plain, self.config.batch_size, device) if capture else plain
        checkpoint = Checkpoint(training.checkpoint, self, plain.optimisers)
        progress = checkpoint.restore()
        chosen = self.choices.get("epochs")
        while progress.epoch < (
            chosen or min(training.epochs, progress.best_epoch + training.patience)
        ):
            progress.epoch = epoch = progress.epoch + 1
            trained = _mean(_train_epoch(self.train(), step, train, training, epoch))
            held_out = _mean(_validate(self, validation))
            training.on_epoch(epoch, {**_named("train", trained), **_named("validation", held_out)})
            loss = sum((held_out or trained).values())  # tiny data may hold nothing out
            if loss < (math.inf if chosen else progress.best_loss):
                progress = Progress(epoch, epoch, loss, copy.deepcopy(self.state_dict()))
            checkpoint.save(progress)
        if not progress.best_epoch:
            raise WhyrecError("Training diverged in its first epoch. Lower the learning rate.")
        self.choices["epochs"] = progress.best_epoch
        self.eval().load_state_dict(progress.best_state)


def _train_epoch(
    model: GradientModel,
    step: Callable[[Tensor], Losses],
    examples: Examples,
    training: Training,
    epoch: int,
) -> Iterator[tuple[int, Losses]]:
    order, done = torch.randperm(len(examples), device=examples.user.device), 0
    for rows in order.split(model.config.batch_size):
        losses = step(rows)
        done += len(rows)
        training.on_step(epoch, done, len(examples))
        yield len(rows), losses


@torch.no_grad()
def _validate(model: GradientModel, examples: Examples) -> list[tuple[int, Losses]]:
    model.eval()
    return [(len(batch), model.losses(batch)) for batch in examples.batches(INFERENCE_BATCH)]


def _mean(batches: Iterable[tuple[int, Losses]]) -> dict[str, float]:
    """Each term's mean over the examples. Sums stay on the device until the end."""
    totals: Losses = {}
    rows = 0
    for size, losses in batches:
        rows += size
        for name, loss in losses.items():
            totals[name] = totals.get(name, 0) + size * loss
    return {name: float(total) / rows for name, total in totals.items()}


def _named(split: str, losses: dict[str, float]) -> dict[str, float]:
    return {f"{split}_{name}_loss": loss for name, loss in losses.items()}
