"""CAESAR's equations as printed, a batch at a time: the baseline of its speed.

Each example looks up its own features, and Eq. 6 multiplies the whole concatenation for each.
"""

import torch

from whyrec.models.caesar import Attended, Caesar


class LiteralCaesar(Caesar):
    def forward(self, batch, own=None):
        p, q, attended = self.user(batch.user), self.item(batch.item), []
        for category, context in zip(self.categories, batch.context.T, strict=True):
            k, features = category.context(context), category.features[context]
            p_j, q_j = category.user_effect(p, k), category.item_effect(q, k)  # Eq. 3
            h, alpha = attend(category.attention, self.feature(features), p_j, q_j, features != 0)
            attended.append(Attended(features, alpha, h))
        h = torch.stack([each.summary for each in attended], 1)
        dependent, beta = attend(self.context_attention, h, p, q, torch.ones_like(h[..., 0]).bool())
        rating = self.fusion(torch.cat([self.independent(p, q), dependent], 1))[:, 0]  # Eq. 7
        return self.stars(batch, rating), attended, beta


def attend(module, vectors, a, b, is_real):
    """Eq. 5 and 6."""
    w = torch.cat([module.keys.weight, module.query.weight], 1)
    joined = torch.cat([vectors, *(each[:, None].expand_as(vectors) for each in (a, b))], 2)
    scores = torch.relu(joined @ w.T + module.query.bias) @ module.score.weight[0]
    alpha = scores.masked_fill(~is_real, -1e4).softmax(1)
    return (alpha[..., None] * vectors).sum(1), alpha
