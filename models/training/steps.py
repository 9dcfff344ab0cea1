"""One step of Adam, whose cost does not grow with the number of users and items."""

from abc import abstractmethod
from collections.abc import Callable
from dataclasses import dataclass

import torch
from torch import Tensor, optim

from whyrec.models.base import Config, Model
from whyrec.models.data.dataset import Examples
from whyrec.models.nn.layers import IdEmbedding

Losses = dict[str, Tensor]
LARGE_TABLE = 500_000
"""From this many weights on, a CPU is quicker to update only the rows of a batch."""
WARM_UP = 3


@dataclass(frozen=True)
class GradientConfig(Config):
    learning_rate: float = 1e-3
    batch_size: int = 256
    weight_decay: float = 0.0
    """Twice the weight of the parameters' squared norm in the objective."""
    max_gradient_norm: float = 0.0
    """Gradients are clipped to this, unless it is 0."""


class Differentiable(Model):
    """What a step needs of a model."""

    config: GradientConfig

    @abstractmethod
    def losses(self, batch: Examples) -> Losses:
        """The weighted terms of the objective, each a mean over the batch."""


class Step:
    """Learns from some rows of `examples`, which are on the model's device."""

    def __init__(self, model: Differentiable, examples: Examples, capture: bool = False) -> None:
        self.model, self.examples, config = model, examples, model.config
        tables = [each for each in model.modules() if isinstance(each, IdEmbedding)]
        for table in tables:
            table.sparse = table.weight.is_cpu and table.weight.numel() >= LARGE_TABLE
        self.lazy = [table.weight for table in tables if table.sparse]
        self.dense = [p for p in model.parameters() if all(p is not lazy for lazy in self.lazy)]
        rate, decay = config.learning_rate, config.weight_decay
        self.optimisers: list[optim.Optimizer] = [
            optim.Adam(self.dense, rate, weight_decay=decay, fused=True, capturable=capture),
            *([optim.SparseAdam(self.lazy, rate)] if self.lazy and rate else []),
        ]

    def __call__(self, rows: Tensor) -> Losses:
        losses = self.gradients(rows)
        for optimiser in self.optimisers:
            optimiser.step()
        return losses

    def gradients(self, rows: Tensor) -> Losses:
        config = self.model.config
        for parameter in (*self.dense, *self.lazy):
            parameter.grad = None
        losses = self.model.losses(self.examples[rows])
        torch.stack(list(losses.values())).sum().backward()
        if config.max_gradient_norm:
            torch.nn.utils.clip_grad_norm_(self.dense, config.max_gradient_norm)
        for table in self.lazy if config.weight_decay else ():
            if table.grad is not None:
                table.grad += config.weight_decay * table.detach().sparse_mask(
                    table.grad.coalesce()
                )
        return {name: loss.detach() for name, loss in losses.items()}


class Captured:
    """Replays a step's kernels as one CUDA graph: these models' time goes on launching them."""

    def __init__(self, step: Callable[[Tensor], Losses], batch: int, device: torch.device) -> None:
        self.step, self.rows = step, torch.zeros(batch, dtype=torch.long, device=device)
        self.graph, self.stream = torch.cuda.CUDAGraph(), torch.cuda.Stream(device)
        self.losses: Losses = {}
        self.calls = 0

    def __call__(self, rows: Tensor) -> Losses:
        """The losses hold until the next call."""
        if len(rows) != len(self.rows):
            return self.step(rows)
        self.calls += 1
        self.rows.copy_(rows)
        if self.calls <= WARM_UP:
            return self._warm_up()
        if not self.losses:
            with torch.cuda.graph(self.graph, stream=self.stream):
                self.losses = self.step(self.rows)
        self.graph.replay()
        return self.losses

    def _warm_up(self) -> Losses:
        """Libraries and the optimiser allocate on first use, which must not be captured."""
        own = torch.cuda.current_stream(self.rows.device)
        self.stream.wait_stream(own)
        with torch.cuda.stream(self.stream):
            losses = self.step(self.rows)
        own.wait_stream(self.stream)
        return losses
