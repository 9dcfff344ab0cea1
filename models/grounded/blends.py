"""The learnt parts: each weighs a few signals, and is fitted on rows that they have not counted."""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.functional import pad
from torch.optim.adamw import adamw

from whyrec.models.grounded.tallies import Counted

PENALTIES = (30.0, 100.0, 300.0, 1e3, 3e3, 1e4, 3e4, 1e5, 1e6)
CHOICES_A_STEP, RIVALS = 128, 64
PENALTY = 3e-3
"""On the hidden layer: reviews are few, and little but the linear part holds up."""
FARTHEST = 8
"""Spreads from its mean that a signal may lie."""
MIN_CHOICES = 50
ADAMW: dict[str, Any] = {
    "beta1": 0.9,
    "beta2": 0.999,
    "weight_decay": 0.05,
    "eps": 1e-8,
    "amsgrad": False,
    "maximize": False,
}


class Ridge(Counted):
    """Linear regression, with the penalty under which the other lessons best foretell each one."""

    weights: Tensor
    offset: Tensor

    def learn(self, signals: Tensor, targets: Tensor, lesson: Tensor) -> None:
        centre, spread = _scale(signals)
        x, y = pad((signals - centre) / spread, (0, 1), value=1).double(), targets.double()
        own = [lesson == each for each in range(int(lesson.max()) + 1 if len(lesson) else 1)]
        grams = torch.stack([x[rows].T @ x[rows] for rows in own])
        moments = torch.stack([x[rows].T @ y[rows] for rows in own])

        def solve(gram: Tensor, moment: Tensor, penalty: float) -> Tensor:
            weights: Tensor = torch.linalg.solve(gram + penalty * torch.eye(x.shape[1]), moment)
            return weights

        def error(penalty: float) -> float:
            weights = solve(grams.sum(0) - grams, moments.sum(0) - moments, penalty)
            return float(((x * weights[lesson]).sum(1) - y).square().sum())

        found = solve(grams.sum(0), moments.sum(0), min(PENALTIES[::-1], key=error)).float()
        weights = found[:-1] / spread
        self.keep(weights=weights, offset=found[-1] - centre @ weights)

    def forward(self, signals: Tensor) -> Tensor:
        return signals @ self.weights + self.offset


class Listwise(nn.Module):
    """Corrects the first signal, which is a score already, by a softmax loss over candidates."""

    centre: Tensor
    spread: Tensor

    def __init__(self, signals: int, hidden: int) -> None:
        super().__init__()
        self.centre, self.spread = nn.Buffer(torch.zeros(signals)), nn.Buffer(torch.ones(signals))
        self.hidden = nn.Linear(signals, hidden)
        self.direct = nn.Parameter(torch.zeros(signals))
        self.output = nn.Parameter(torch.zeros(hidden))

    def learn(
        self, signals: Tensor, chosen: Tensor, is_real: Tensor, *, steps: int, rate: float
    ) -> None:
        """`signals` is (lists, candidates, signals); the others mark some of the candidates."""
        chosen = chosen & is_real
        row, column = chosen.nonzero(as_tuple=True)
        if len(row) < MIN_CHOICES:
            return
        some = slice(None, None, 1 + len(signals) // 2000)
        self.centre, self.spread = _scale(signals[some][is_real[some]].float())
        steps = min(steps, len(row) // 12)  # or few choices would be learnt by heart
        optimiser = _AdamW(list(self.parameters()))
        weight = chosen.sum(1)[row].rsqrt()  # a prolific user's choices each count less
        draws = weight.multinomial(steps * CHOICES_A_STEP, replacement=True)
        for step, drawn in enumerate(draws.view(steps, -1)):
            rivals = torch.randint(signals.shape[1], [len(drawn), RIVALS], device=drawn.device)
            cells = row[drawn, None], torch.cat([column[drawn, None], rivals], 1)
            scores = self(signals[cells].float()).masked_fill(~is_real[cells], -1e4)
            size = self.hidden.weight.square().sum() + self.output.square().sum()
            loss = PENALTY * size - scores.log_softmax(1)[:, 0].mean()
            optimiser.step(loss, rate * (1 - step / steps))

    def forward(self, signals: Tensor) -> Tensor:
        x = (signals - self.centre) / self.spread
        return signals[..., 0] + x @ self.direct + nn.functional.gelu(self.hidden(x)) @ self.output


class _AdamW:
    """PyTorch's class would import its compiler, which takes longer than all the steps."""

    def __init__(self, weights: list[Tensor]) -> None:
        self.weights = weights
        self.means, self.squares = ([*map(torch.zeros_like, weights)] for _ in range(2))
        self.steps = [each.new_zeros(()) for each in weights]

    def step(self, loss: Tensor, rate: float) -> None:
        gradients = list(torch.autograd.grad(loss, self.weights))
        with torch.no_grad():
            adamw(
                self.weights,
                gradients,
                self.means,
                self.squares,
                [],
                self.steps,
                fused=True,
                lr=rate,
                **ADAMW,
            )


def _scale(signals: Tensor) -> tuple[Tensor, Tensor]:
    """A signal that never varied has an infinite spread, and so can never have an effect.

    One that few rows have is not magnified, or it would be learnt from those few by heart.
    """
    centre = signals.mean(0).nan_to_num()
    distance = pad((signals - centre).abs(), (0, 0, 0, 1))
    spread = distance.square().mean(0).sqrt().maximum(distance.amax(0) / FARTHEST)
    return centre, spread.where(spread > 1e-4, torch.inf)
