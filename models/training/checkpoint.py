"""A training loop's whole state in one file, so that a killed run goes on as if it had not been."""

import math
import os
from collections.abc import Sequence
from dataclasses import dataclass, field
from io import BytesIO
from pathlib import Path

import torch
from torch import Tensor, nn
from torch.optim import Optimizer


@dataclass
class Progress:
    epoch: int = 0
    """The last one that was finished."""
    best_epoch: int = 0
    best_loss: float = math.inf
    best_state: dict[str, Tensor] = field(default_factory=dict)


class Checkpoint:
    """Does nothing without a folder."""

    def __init__(
        self, folder: Path | None, model: nn.Module, optimisers: Sequence[Optimizer]
    ) -> None:
        self.device = next(model.parameters()).device
        # A model may train its parts, and each kind of device has optimisers of its own.
        self.path = folder and folder / f"{type(model).__name__}-{self.device.type}.pt"
        self.model, self.optimisers = model, optimisers

    def save(self, progress: Progress) -> None:
        """Atomic: after a crash, the file holds this epoch or the one before."""
        if not self.path:
            return
        state = {
            "progress": vars(progress),
            "model": self.model.state_dict(),
            "optimisers": [each.state_dict() for each in self.optimisers],
            "random": torch.get_rng_state(),
        }
        if self.device.type == "cuda":
            state["cuda_random"] = torch.cuda.get_rng_state(self.device)
        torch.save(state, saved := BytesIO())  # on a file, PyTorch garbles the system's errors
        self.path.parent.mkdir(parents=True, exist_ok=True)
        partial = self.path.with_suffix(".partial")
        with partial.open("wb") as file:
            file.write(saved.getbuffer())
            file.flush()
            os.fsync(file.fileno())
        partial.replace(self.path)

    def restore(self) -> Progress:
        if not self.path or not self.path.exists():
            return Progress()
        state = torch.load(self.path, self.device, weights_only=True)
        self.model.load_state_dict(state["model"])
        for optimiser, moments in zip(self.optimisers, state["optimisers"], strict=True):
            optimiser.load_state_dict(moments)
        torch.set_rng_state(state["random"].cpu())
        if self.device.type == "cuda":
            torch.cuda.set_rng_state(state["cuda_random"].cpu(), self.device)
        return Progress(**state["progress"])
