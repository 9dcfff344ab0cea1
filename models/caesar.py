"""CAESAR: context-aware explanation based on supervised attention (Li, Chen and Dong, 2021)."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple, cast

import torch
from torch import Tensor, nn
from torch.nn.functional import mse_loss
from torch.nn.utils.rnn import pad_sequence

from whyrec.models.base import Explains, NamesFeatures, Training
from whyrec.models.data.dataset import UNKNOWN, Catalog, Dataset, Examples, Ids, Queries
from whyrec.models.nn.item_praise import ItemPraise
from whyrec.models.nn.layers import Attention, IdEmbedding, Interaction, pool
from whyrec.models.nn.residual_rater import ResidualConfig, ResidualRater
from whyrec.models.training.steps import Losses

TEMPLATE = "This product is recommended to you, because its {} {} suitable for your current {}."
NO_CONTEXT_TEMPLATE = "This product is recommended to you, because of its {}."


@dataclass(frozen=True)
class CaesarConfig(ResidualConfig):
    learning_rate: float = 1e-2
    dim: int = 16
    scale: float = 1.0
    """The spread of initial item and feature vectors. Near 0, Eq. 6 ignores user and item."""
    rating_weight: float = 0.1
    """λr of Eq. 11."""
    attention_weight: float = 1.0
    """λe of Eq. 11."""
    user_dropout: float = 0.5
    """The share of training examples that see an unknown user."""
    distinctive_only: bool = True
    """Give a context only the features that set it apart, and attend to popular ones as well."""
    own_features: bool = True
    """Attend to the features that the item is praised for, starting from how often it is."""

    PAPER: ClassVar[dict[str, Any]] = {
        "learning_rate": 1e-4,
        "batch_size": 64,
        "weight_decay": 2 * 1e-4 / 64,  # λn, beside losses that are summed over the batch
        "dim": 8,
        "scale": 0.1,
        "rating_weight": 1.0,
        "attention_weight": 10.0,
        "biases": False,
        "user_dropout": 0.0,
        "distinctive_only": False,
        "own_features": False,
    }
    FORMERLY: ClassVar[dict[str, Any]] = {"own_features": False}
    SPACE: ClassVar[dict[str, Any]] = {
        "learning_rate": (1e-3, 3e-2),
        "dim": [8, 16, 32],
        "rating_weight": (0.03, 1.0),
    }


class Attended(NamedTuple):
    features: Tensor
    """F_j: each row's contextual features, padded with UNKNOWN."""
    alpha: Tensor
    summary: Tensor
    """h_j."""


class FeatureAttention(nn.Module):
    """One category's feature-level attention."""

    def __init__(self, dim: int, contexts: Ids, features: list[Tensor]) -> None:
        super().__init__()
        self.features = nn.Buffer(pad_sequence(features, batch_first=True), persistent=False)
        self.context = IdEmbedding(contexts, dim)
        self.user_effect, self.item_effect = Interaction(dim, 1), Interaction(dim, 1)
        self.attention = Attention(dim)

    def effects(self, p: Tensor, q: Tensor, context: Tensor) -> tuple[Tensor, Tensor]:
        k = self.context(context)
        return self.user_effect(p, k), self.item_effect(q, k)  # Eq. 3

    def among(
        self,
        p: Tensor,
        q: Tensor,
        context: Tensor,
        table: nn.Module,
        features: Tensor,
        prior: Tensor,
    ) -> Attended:
        """Over the given features in place of the context's. Eq. 6 corrects their `prior`."""
        (p_j, q_j), vectors = self.effects(p, q, context), table(features)
        alpha = self.attention(self.attention.keys(vectors), p_j, q_j, features != UNKNOWN, prior)
        return Attended(features, alpha, pool(alpha, vectors) + p_j * q_j)

    def forward(self, p: Tensor, q: Tensor, context: Tensor, table: nn.Module) -> Attended:
        p_j, q_j = self.effects(p, q, context)
        features = self.features[context]
        if 1 < len(self.features) < len(context):  # each context's features are projected once
            vectors = table(self.features)
            keys = self.attention.keys(vectors).index_select(0, context)
            vectors = vectors.index_select(0, context)
        else:  # those of a lone context are broadcast
            vectors = table(self.features if len(self.features) == 1 else features)
            keys = self.attention.keys(vectors)
        present = features != UNKNOWN
        alpha = self.attention(keys, p_j, q_j, present)  # Eq. 6
        summary = pool(alpha, vectors)  # Eq. 5
        # A context without features, as in ratings without text, still moves the rating.
        return Attended(features, alpha, summary.where(present.any(1, keepdim=True), p_j * q_j))


class Caesar(ResidualRater, NamesFeatures, Explains):
    config_type = CaesarConfig
    config: CaesarConfig
    has_fixed_shapes = True

    def __init__(self, config: CaesarConfig, catalog: Catalog) -> None:
        super().__init__(config, catalog)
        self.user = IdEmbedding(catalog.users, config.dim, config.user_dropout)
        self.item = IdEmbedding(catalog.items, config.dim, scale=config.scale)
        self.feature = IdEmbedding(catalog.features, config.dim, scale=config.scale)
        self.categories = nn.ModuleList(
            FeatureAttention(config.dim, contexts, list(map(catalog.features.encode, features)))
            for contexts, features in _contextual_features(config, catalog)
        )
        self.praise = ItemPraise(catalog) if config.own_features else None
        self.context_attention = Attention(config.dim)
        self.independent = Interaction(config.dim, 2)
        self.fusion = nn.Linear(2 * config.dim, 1)
        nn.init.zeros_(self.fusion.weight)
        nn.init.zeros_(self.fusion.bias)

    def fit(self, data: Dataset, training: Training) -> None:
        if self.praise:
            self.praise.count(data)
        super().fit(data, training)

    def forward(
        self, batch: Queries, own: Tensor | None = None
    ) -> tuple[Tensor, list[Attended], Tensor]:
        """The rating, each category's feature-level attention, and the context-level attention."""
        p, q = self.user(batch.user), self.item(batch.item)
        praise = self.praise(batch.item, own) if self.praise else None
        attended = [
            category.among(p, q, context, self.feature, *praise)
            if praise
            else category(p, q, context, self.feature)
            for category, context in self._situations(batch)
        ]
        h = torch.stack([each.summary for each in attended], 1)
        beta = self.context_attention(self.context_attention.keys(h), p, q)
        rating = self.fusion(torch.cat([self.independent(p, q), pool(beta, h)], 1))[:, 0]  # Eq. 7
        return self.stars(batch, rating), attended, beta

    def losses(self, batch: Examples) -> Losses:
        praised = batch.praised.padded()
        rating, attended, _ = self.forward(batch, praised if self.training else None)
        supervision = torch.stack([_supervision(each, praised) for each in attended]).sum(0)
        return {  # Eq. 11, whose last term is the optimiser's
            "rating": self.config.rating_weight * mse_loss(rating, batch.rating),  # Eq. 8
            "attention": self.config.attention_weight * supervision.mean(),
        }

    def rate(self, batch: Queries) -> Tensor:
        return self.forward(batch)[0]

    def weigh_features(self, batch: Queries) -> Tensor:
        """The chosen context's features come first; popular ones fill the rest."""
        _, chosen, popular = self._choose(batch)
        return torch.where(chosen > 0, 1 + chosen, popular)

    def explain(self, batch: Queries) -> list[str | None]:
        category, chosen, _ = self._choose(batch)
        return list(map(self._worded, self.name(chosen), category.tolist(), batch.context.tolist()))

    def _worded(self, features: list[str], j: int, situation: list[int]) -> str | None:
        """The context is named only beside features that are its own."""
        if j == len(situation) or situation[j] == UNKNOWN:
            return _fill_template(features, [])
        category = list(self.catalog.contexts)[j]
        context = self.catalog.contexts[category].decode([situation[j]])
        source = self.catalog.distinctive if self.config.distinctive_only else self.catalog.ranked
        own = [each for each in features if each in source.get(category, {}).get(context[0], ())]
        return _fill_template(own, context) or _fill_template(features, [])

    def _situations(self, batch: Queries) -> Iterator[tuple[FeatureAttention, Tensor]]:
        contexts = [*batch.context.T, torch.full_like(batch.user, UNKNOWN)]
        return zip(cast(Iterable[FeatureAttention], self.categories), contexts, strict=False)

    def _choose(self, batch: Queries) -> tuple[Tensor, Tensor, Tensor]:
        """Section 5.3: the most attended context that has features, its alpha, and that of none."""
        _, attended, beta = self.forward(batch)
        blank = beta.new_zeros(len(batch), len(self.catalog.features))
        alphas = torch.stack([blank.scatter(1, each.features, each.alpha) for each in attended], 1)
        is_real = torch.arange(len(attended), device=beta.device) < len(self.catalog.contexts)
        has_any = [each.features[context].any(1) for each, context in self._situations(batch)]
        category = ((beta + is_real) * torch.stack(has_any, 1)).argmax(1)
        chosen = alphas[torch.arange(len(batch)), category]
        return category, chosen, alphas[:, ~is_real].sum(1)


def _contextual_features(
    config: CaesarConfig, catalog: Catalog
) -> list[tuple[Ids, list[list[str]]]]:
    """Each category's contexts, and their features by context number."""
    source = catalog.distinctive if config.distinctive_only else catalog.ranked
    categories = [
        (contexts, [[], *(source.get(category, {}).get(name, []) for name in contexts.names)])
        for category, contexts in catalog.contexts.items()
    ]
    # A last category, which is always UNKNOWN, holds what matters in any context.
    has_popular = config.distinctive_only or not categories
    return [*categories, (Ids([]), [catalog.popular])] if has_popular else categories


def _supervision(attended: Attended, praised: Tensor) -> Tensor:
    """Each row's term of Eq. 10; 0 where the review has none of the context's features."""
    features = attended.features[..., None]
    frequency = ((features == praised[:, None]) & (features != UNKNOWN)).sum(-1)
    total = frequency.sum(1)
    s = frequency / total.clamp(min=1)[:, None]  # Eq. 9
    return (s - attended.alpha).square().sum(1) * (total > 0)


def _fill_template(features: list[str], context: list[str]) -> str | None:
    if not features:
        return None
    listed = " and ".join(filter(None, [", ".join(features[:-1]), features[-1]]))
    if not context:
        return NO_CONTEXT_TEMPLATE.format(listed)
    return TEMPLATE.format(listed, "are" if features[1:] else "is", *context)
