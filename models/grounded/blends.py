"""The learnt parts: each weighs a few signals, and is fitted on rows that they have not counted."""

import torch
from torch import Tensor, nn

from whyrec.models.grounded.tallies import Counted

PENALTIES = (30.0, 100.0, 300.0, 1e3, 3e3, 1e4, 1e5)
LISTS_A_STEP = 96
MIN_LISTS = 50


class Ridge(Counted):
    """Linear regression, with the penalty that generalised cross-validation picks."""

    weights: Tensor
    offset: Tensor

    def learn(self, signals: Tensor, targets: Tensor) -> None:
        centre, spread = _scale(signals)
        x, y = ((signals - centre) / spread).double(), (targets - targets.mean()).double()
        gram, moments = x.T @ x, x.T @ y

        def solve(penalty: float) -> tuple[float, Tensor]:
            inverse = torch.linalg.inv(gram + penalty * torch.eye(len(gram)))
            freedom = 1 - (inverse * gram).sum() / max(len(x), 1)
            weights = inverse @ moments
            return float((x @ weights - y).square().sum() / freedom**2), weights

        weights = min(map(solve, PENALTIES), key=lambda found: found[0])[1].float() / spread
        self.keep(weights=weights, offset=targets.mean().nan_to_num() - centre @ weights)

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
        lists = (chosen & is_real).any(1).nonzero()[:, 0]
        if len(lists) < MIN_LISTS:
            return
        self.centre, self.spread = _scale(signals[is_real])
        steps = min(steps, len(lists) // 4)  # or few lists would be learnt by heart
        optimiser = torch.optim.AdamW(self.parameters(), rate, weight_decay=0.05, fused=True)
        schedule = torch.optim.lr_scheduler.LinearLR(optimiser, 1, 0, steps)
        for _ in range(steps):
            rows = lists[torch.randint(len(lists), [LISTS_A_STEP])]
            scores = self(signals[rows]).masked_fill(~is_real[rows], -1e4)
            optimiser.zero_grad()
            (-scores.log_softmax(1)[chosen[rows] & is_real[rows]].mean()).backward()
            optimiser.step()
            schedule.step()

    def forward(self, signals: Tensor) -> Tensor:
        x = (signals - self.centre) / self.spread
        return signals[..., 0] + x @ self.direct + nn.functional.gelu(self.hidden(x)) @ self.output


def _scale(signals: Tensor) -> tuple[Tensor, Tensor]:
    """A signal that never varied has an infinite spread, and so can never have an effect."""
    centre = signals.mean(0).nan_to_num()
    spread = (signals - centre).square().mean(0).sqrt()
    return centre, spread.where(spread > 1e-4, torch.inf)
