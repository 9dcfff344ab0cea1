"""Co-attention pointers (CAML's section 3.2). Each tensor stacks the user's side and the item's."""

import torch
from torch import Tensor, nn
from torch.nn.functional import one_hot

TEMPERATURE = 0.5
NEVER = -1e4
"""The score of padding. It is finite, so that a side with nothing in it still points somewhere."""


class CoAttention(nn.Module):
    """Scores each vector of one side against those of the other, once for each pointer."""

    def __init__(self, dim: int, pointers: int, share_weights: bool) -> None:
        super().__init__()
        self.pointers = pointers
        self.transform = nn.Sequential(nn.Linear(dim, dim), nn.ReLU())  # F
        self.weight = nn.Parameter(torch.randn(1 if share_weights else pointers, dim, dim) / dim)

    def by_max(self, vectors: Tensor, present: Tensor) -> Tensor:
        """From (2, rows, n, dim) to (2, rows, pointers, n)."""
        user, item = self.transform(vectors)
        phi = torch.einsum("bid,pde,bje->bpij", user, self.weight, item)  # Eq. 1
        phi = phi.masked_fill(~(present[0, :, None, :, None] & present[1, :, None, None]), NEVER)
        scores = torch.stack([phi.amax(3), phi.amax(2)])  # Eq. 2
        return (scores + NEVER * ~present[:, :, None]).expand(-1, -1, self.pointers, -1)

    def by_mean(self, vectors: Tensor, present: Tensor) -> Tensor:
        """From (2, rows, pointers, n, dim) to (2, rows, pointers, n).

        The mean of a row of Eq. 6 is a product with the other side's mean, so no matrix is built.
        """
        transformed = self.transform(vectors) * present[..., None]
        user, item = transformed.sum(3) / present.sum(3, keepdim=True).clamp(min=1)
        weight = self.weight.expand(self.pointers, -1, -1)
        others = [
            torch.einsum("pde,bpe->bpd", weight, item),
            torch.einsum("bpd,pde->bpe", user, weight),
        ]
        scores: Tensor = (transformed * torch.stack(others)[..., None, :]).sum(-1)  # Eq. 7
        return scores.masked_fill(~present, NEVER)


def point(scores: Tensor, noisy: bool) -> tuple[Tensor, Tensor]:
    """Straight-through Gumbel-softmax: one-hot weights with a soft gradient, and their place."""
    if noisy:
        scores = scores - torch.empty_like(scores).exponential_().clamp(min=1e-20).log()
    soft = (scores / TEMPERATURE).softmax(-1)  # Eq. 3
    chosen = scores.argmax(-1)  # Eq. 4
    return one_hot(chosen, scores.shape[-1]) + (soft - soft.detach()), chosen
