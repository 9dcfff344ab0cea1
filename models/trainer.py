"""The one training loop of all gradient models: seeded, resumable, with early stopping."""

import copy
from abc import abstractmethod
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import torch
from torch import Tensor

from whyrec.errors import WhyrecError
from whyrec.models.base import INFERENCE_BATCH, Config, Model, Training
from whyrec.models.checkpoint import Checkpoint, Progress
from whyrec.models.data import Dataset, Examples

Losses = dict[str, Tensor]


@dataclass(frozen=True)
class GradientConfig(Config):
    learning_rate: float = 1e-3
    batch_size: int = 256
    weight_decay: float = 0.0
    """Twice the weight of the parameters' squared norm in the objective."""
    max_gradient_norm: float = 0.0
    """Gradients are clipped to this, unless it is 0."""


class GradientModel(Model):
    config: GradientConfig

    @abstractmethod
    def losses(self, batch: Examples) -> Losses:
        """The weighted terms of the objective, each a mean over the batch."""

    def fit(self, data: Dataset, training: Training) -> None:
        """Leaves the model with the weights of its best epoch."""
        device = choose_device(training.device)
        train, validation = data.train.to(device), data.validation.to(device)
        optimiser = _optimiser(self.to(device))
        checkpoint = Checkpoint(training.checkpoint, self, optimiser)
        progress = checkpoint.restore()
        while progress.epoch < min(training.epochs, progress.best_epoch + training.patience):
            progress.epoch = epoch = progress.epoch + 1
            trained = _mean(_train_epoch(self, train, optimiser, training, epoch))
            held_out = _mean(_validate(self, validation))
            training.on_epoch(epoch, {**_named("train", trained), **_named("validation", held_out)})
            loss = sum((held_out or trained).values())  # tiny data may hold nothing out
            if loss < progress.best_loss:
                progress = Progress(epoch, epoch, loss, copy.deepcopy(self.state_dict()))
            checkpoint.save(progress)
        if not progress.best_epoch:
            raise WhyrecError("Training diverged in its first epoch. Lower the learning rate.")
        self.eval().load_state_dict(progress.best_state)


def choose_device(name: str) -> torch.device:
    if name == "auto":
        return torch.device("cuda" if torch.cuda.is_available() else "cpu")
    device = torch.device(name)
    if device.type == "cuda" and (device.index or 0) >= torch.cuda.device_count():
        raise WhyrecError(f"train.device is {name}, but PyTorch finds no such GPU.")
    return device


def _optimiser(model: GradientModel) -> torch.optim.Optimizer:
    rate, decay = model.config.learning_rate, model.config.weight_decay
    return torch.optim.Adam(model.parameters(), rate, weight_decay=decay, fused=True)


def _train_epoch(
    model: GradientModel,
    examples: Examples,
    optimiser: torch.optim.Optimizer,
    training: Training,
    epoch: int,
) -> Iterator[tuple[int, Losses]]:
    model.train()
    shuffled, done = examples[torch.randperm(len(examples), device=examples.user.device)], 0
    for batch in shuffled.batches(model.config.batch_size):
        losses = model.losses(batch)
        optimiser.zero_grad()
        torch.stack(list(losses.values())).sum().backward()
        if limit := model.config.max_gradient_norm:
            torch.nn.utils.clip_grad_norm_(model.parameters(), limit)
        optimiser.step()
        done += len(batch)
        training.on_step(epoch, done, len(examples))
        yield len(batch), losses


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
            totals[name] = totals.get(name, 0) + size * loss.detach()
    return {name: float(total) / rows for name, total in totals.items()}


def _named(split: str, losses: dict[str, float]) -> dict[str, float]:
    return {f"{split}_{name}_loss": loss for name, loss in losses.items()}
