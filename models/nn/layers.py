"""Building blocks that models share."""

import torch
from torch import Tensor, nn

from whyrec.models.data.dataset import UNKNOWN, Catalog, Ids


class IdEmbedding(nn.Embedding):
    """Training hides a share of the ids, so that UNKNOWN learns to stand for a typical one."""

    def __init__(self, ids: Ids, dim: int, dropout: float = 0.0, scale: float = 0.1) -> None:
        super().__init__(len(ids), dim)
        nn.init.normal_(self.weight, std=scale)
        nn.init.zeros_(self.weight[UNKNOWN])
        self.dropout = dropout

    @torch.no_grad()
    def clear_all_but(self, trained: Tensor) -> None:
        """An id that no example has would keep its random vector, and get random answers."""
        self.weight *= (trained.bincount(minlength=len(self.weight)) > 0)[:, None]

    def forward(self, input: Tensor) -> Tensor:
        if self.training and self.dropout:
            hidden = torch.rand(input.shape, device=input.device) < self.dropout
            input = input.masked_fill(hidden, UNKNOWN)
        return super().forward(input)


class ContextEmbedding(nn.Embedding):
    """A vector for each column of `Queries.context`. That of an unknown context is 0."""

    def __init__(self, catalog: Catalog, dim: int, scale: float = 0.1) -> None:
        sizes = torch.tensor([0, *map(len, catalog.contexts.values())])
        super().__init__(1 + int(sizes.sum()), dim, padding_idx=UNKNOWN)
        self.starts = nn.Buffer(sizes.cumsum(0)[:-1], persistent=False)
        nn.init.normal_(self.weight[1:], std=scale)

    def forward(self, input: Tensor) -> Tensor:
        return super().forward((input + self.starts) * (input != UNKNOWN))


class Interaction(nn.Module):
    """An MLP from two vectors to one of their size (CAESAR's Eq. 3 and 4)."""

    def __init__(self, dim: int, hidden_layers: int) -> None:
        super().__init__()
        self.layers = nn.Sequential()
        for _ in range(1 + hidden_layers):  # z_0 to z_L
            self.layers.extend([nn.Linear(2 * dim, 2 * dim), nn.ReLU()])
        self.layers.append(nn.Linear(2 * dim, dim))

    def forward(self, a: Tensor, b: Tensor) -> Tensor:
        joined: Tensor = self.layers(torch.cat([a, b], -1))
        return joined


class Attention(nn.Module):
    """Scores vectors against two others with a one-layer network (CAESAR's Eq. 6).

    W[v, a, b] is computed as W_v v + W_ab [a, b], so that vectors which many rows share are
    projected once. The equation's last bias cancels in the softmax.
    """

    def __init__(self, dim: int) -> None:
        super().__init__()
        self.keys = nn.Linear(dim, 3 * dim, bias=False)
        self.query = nn.Linear(2 * dim, 3 * dim)
        self.score = nn.Linear(3 * dim, 1, bias=False)

    def forward(
        self,
        keys: Tensor,
        a: Tensor,
        b: Tensor,
        mask: Tensor | None = None,
        prior: Tensor | float = 0,
    ) -> Tensor:
        """Weights over `self.keys(vectors)`: 0 outside `mask`, and all 0 where it is empty."""
        hidden = (keys + self.query(torch.cat([a, b], -1))[:, None]).relu_()
        scores: Tensor = hidden @ self.score.weight[0] + prior
        if mask is None:
            return scores.softmax(-1)
        return scores.masked_fill(~mask, torch.finfo(scores.dtype).min).softmax(-1) * mask


def pool(weights: Tensor, vectors: Tensor) -> Tensor:
    """The weighted sum of each row's vectors."""
    return (weights[..., None] * vectors).sum(-2)


class FactorisationMachine(nn.Module):
    """A linear term and all pairwise interactions of its input, in linear time (Rendle, 2010)."""

    def __init__(self, inputs: int, rank: int) -> None:
        super().__init__()
        self.linear = nn.Linear(inputs, 1)
        self.factors = nn.Parameter(0.01 * torch.randn(inputs, rank))

    def forward(self, x: Tensor) -> Tensor:
        pairs = ((x @ self.factors).square() - x.square() @ self.factors.square()).sum(-1) / 2
        linear: Tensor = self.linear(x)
        return linear[:, 0] + pairs
