"""Which of an item's features this user, in this context, would talk about."""

import torch
from torch import Tensor
from torch.nn.functional import embedding, normalize

from whyrec.models.data.dataset import UNKNOWN, Catalog, Queries
from whyrec.models.grounded.reviews import Contexts, Reviews, known
from whyrec.models.grounded.tallies import Counted, Sums, counted, gathered, key, strongest, total
from whyrec.models.grounded.vectors import ItemVectors
from whyrec.models.nn.top_k import top

CANDIDATES = 64
PEERS = 16
"""An item with few reviews borrows the features of this many that read like it."""
MEANING = 24
BLOCK = 1024


class InterestSignals(Counted):
    COUNT = 12

    share: Tensor
    candidates: Tensor
    profile: Tensor
    meaning: Tensor
    user_meaning: Tensor
    user_mentions: Tensor
    context_mentions: Tensor

    def __init__(self, catalog: Catalog) -> None:
        super().__init__()
        self.users, self.items = len(catalog.users), len(catalog.items)
        self.features, self.contexts = len(catalog.features), Contexts(catalog)
        self.by_user, self.by_context = Sums(), Sums()

    def count(self, reviews: Reviews, vectors: ItemVectors, pretrained: Tensor | None) -> None:
        review, feature = known(reviews.mentioned)
        self.keep(share=normalize(total(feature, 1.0, self.features) + 0.1, 1, 0))
        self._count_items(reviews, reviews.item[review], feature, vectors.text)

        numbers = self.contexts.numbers(reviews.context)[review]
        is_told = numbers != UNKNOWN
        self.by_context.count(numbers[is_told], feature[:, None].expand_as(numbers)[is_told])
        self.keep(context_mentions=total(numbers[is_told], 1.0, self.contexts.size))

        is_signed = reviews.user[review] != UNKNOWN
        user, feature = reviews.user[review][is_signed], feature[is_signed]
        self.by_user.count(user, feature)
        meaning = self._meaning(pretrained)
        mentions = total(user, 1.0, self.users)
        user_meaning = gathered(user, meaning, feature, self.users) / (mentions[:, None] + 10)
        self.keep(meaning=meaning, user_meaning=user_meaning, user_mentions=mentions)

    def _meaning(self, pretrained: Tensor | None) -> Tensor:
        """Pretrained vectors let an interest in the wifi count for the internet too."""
        if pretrained is None:
            return torch.zeros(self.features, 1)
        centred = pretrained - self.share @ pretrained
        axes = torch.linalg.eigh(centred.T @ centred).eigenvectors[:, -MEANING:]
        return normalize(centred @ axes)

    def _count_items(self, reviews: Reviews, item: Tensor, feature: Tensor, text: Tensor) -> None:
        """Each item's likeliest features, from its own reviews and from its peers'."""
        own, times = strongest(*counted(key(item, feature)), self.items, 4 * CANDIDATES)
        praised = Sums()
        review, feature = known(reviews.praised)
        praised.count(reviews.item[review], feature)
        found = [
            self._profiles(block, own, times, *_peers(block, text))
            for block in torch.arange(self.items).split(BLOCK)
        ]
        candidates, profile = map(torch.cat, zip(*found, strict=True))
        (praise,) = praised(torch.arange(self.items)[:, None], candidates)
        self.keep(
            candidates=candidates.int(), profile=torch.cat([profile, praise.log1p()[..., None]], 2)
        )

    def _profiles(
        self, block: Tensor, own: Tensor, times: Tensor, likeness: Tensor, peers: Tensor
    ) -> tuple[Tensor, Tensor]:
        blank = torch.zeros(len(block), self.features)
        counts = blank.scatter_add(1, own[block].long(), times[block])
        lent = (times[peers] * likeness.clamp(min=0)[..., None] ** 2).flatten(1)
        borrowed = blank.scatter_add(1, own[peers].flatten(1).long(), lent)
        borrowed = normalize(borrowed + 30 * self.share, 1)
        mentions = counts.sum(1, keepdim=True)
        chance = ((counts + 60 * borrowed) / (mentions + 60)).index_fill(
            1, block.new_zeros(1), 1e-12
        )
        chance, best = chance.topk(min(CANDIDATES, self.features))
        columns = [chance.log(), counts.gather(1, best).log1p(), borrowed.gather(1, best).log()]
        return best, torch.stack([*columns, mentions.log1p().expand_as(best)], 2)

    def forward(self, batch: Queries) -> tuple[Tensor, Tensor]:
        """Each query's candidate features, and their signals."""
        feature, profile = self.candidates[batch.item].long(), self.profile[batch.item]
        share, mentions = self.share[feature], self.user_mentions[batch.user, None]
        (said,) = self.by_user(batch.user[:, None], feature)
        is_told = batch.context.any(0)  # the other categories would each add a lift of 0
        numbers = self.contexts.numbers(batch.context)[:, None, is_told]
        (there,) = self.by_context(numbers, feature[..., None])
        lift = ((there + 10) / (self.context_mentions[numbers] * share[..., None] + 10)).log()
        occasion = (lift * ~self.contexts.is_destination[is_told]).sum(2)
        signals = [
            share.log(),
            said.log1p(),
            mentions.log1p().expand_as(said),
            ((said + 1) / (mentions * share + 1)).log(),
            (embedding(feature, self.meaning) * self.user_meaning[batch.user, None]).sum(2),
            occasion,
            lift.sum(2) - occasion,
        ]
        return feature, torch.cat([profile, torch.stack(signals, 2)], 2)


def _peers(items: Tensor, text: Tensor) -> tuple[Tensor, Tensor]:
    """How alike each item's peers are to it, and which they are."""
    return top((text[items] @ text.T).scatter_(1, items[:, None], 0), PEERS)
