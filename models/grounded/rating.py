"""What foretells a rating: how each side rates and writes, and how the two go together."""

import torch
from torch import Tensor
from torch.nn.functional import embedding_bag

from whyrec.models.data.dataset import UNKNOWN, Catalog, Queries
from whyrec.models.data.tokens import END
from whyrec.models.grounded.reviews import Contexts, Reviews
from whyrec.models.grounded.tallies import ROWS_AT_ONCE, Counted, Sums, mean, standardised, total
from whyrec.models.grounded.vectors import ItemVectors

USER_DAMPING, ITEM_DAMPING = 8.0, 10.0
TASTE = 16


class RatingSignals(Counted):
    average: Tensor
    user: Tensor
    item: Tensor
    user_taste: Tensor
    item_taste: Tensor
    context: Tensor

    def __init__(self, catalog: Catalog) -> None:
        super().__init__()
        self.users, self.items = len(catalog.users), len(catalog.items)
        self.contexts = Contexts(catalog)
        self.sittings, self.user_occasions, self.item_occasions = Sums(), Sums(), Sums()

    def count(self, reviews: Reviews, vectors: ItemVectors) -> None:
        user, item, users, items = reviews.user, reviews.item, self.users, self.items
        stars = reviews.rating - reviews.rating.mean()
        praise, blame = reviews.praised.lengths, reviews.faulted.lengths
        readings = [
            reviews.rating >= 5,
            reviews.rating <= 2,
            (praise - blame) / (praise + blame + 1),
        ]
        views = standardised(torch.stack([*readings, _tone(reviews, stars)], 1).float())
        user_offsets, item_offsets = self._offsets(reviews, torch.cat([stars[:, None], views], 1))
        error = stars - user_offsets[user, 0] - item_offsets[item, 0]

        # A steady rater says more of an item than an erratic one does.
        excess = error.square() / error.square().mean().clamp(min=1e-6) - 1
        user_spread, item_spread = mean(user, excess, users, 4), mean(item, excess, items, 8)
        trust = 1 / ((1 + user_spread[user]) * (1 + item_spread[item]))
        user_steady, item_steady = self._offsets(reviews, stars[:, None], trust / trust.mean())

        day = standardised(
            reviews.day.where(~reviews.day.isnan(), reviews.day.nanmean()).nan_to_num()
        )
        user_day, item_day = mean(user, day, users, 1), mean(item, day, items, 1)
        drift = mean(item, error * (day - item_day[item]), items, 20)
        expected = [self._expected(item, stars - user_offsets[user, 0], each) for each in vectors]
        user_size, item_size = total(user, 1.0, users).log1p(), total(item, 1.0, items).log1p()
        user_rows = [user_offsets, user_steady, user_size, user_spread, user_day]
        item_rows = [item_offsets, item_steady, item_size, item_spread, item_day]
        self.keep(
            average=reviews.rating.mean(),
            user=_no_stranger(torch.column_stack(user_rows)),
            item=torch.column_stack([*item_rows, drift, *expected]),
        )
        self._count_tastes(reviews, vectors, error)
        self._count_contexts(reviews, error)

    def _offsets(
        self, reviews: Reviews, values: Tensor, trust: Tensor | None = None
    ) -> tuple[Tensor, Tensor]:
        """Damped user and item offsets of each column, by alternating least squares."""
        user, item = reviews.user, reviews.item
        trust = (torch.ones(len(user)) if trust is None else trust)[:, None]
        user_weight = total(user, trust, self.users) + USER_DAMPING
        item_weight = total(item, trust, self.items) + ITEM_DAMPING
        users = torch.zeros(self.users, values.shape[1])
        for _ in range(5):
            items = total(item, trust * (values - users[user]), self.items) / item_weight
            users = total(user, trust * (values - items[item]), self.users) / user_weight
        return users, items

    def _expected(self, item: Tensor, stars: Tensor, vectors: Tensor) -> Tensor:
        """The offset of items like it, in so far as its own reviews leave room for doubt."""
        reviews = total(item, 1.0, self.items)
        sureness = (reviews / (reviews + 5))[:, None]
        gram = (vectors * sureness).T @ vectors + 3 * torch.eye(vectors.shape[1])
        weights = torch.linalg.solve(
            gram, (vectors * sureness).T @ mean(item, stars, self.items, 1e-6)
        )
        expected: Tensor = vectors @ weights * (1 - sureness[:, 0])
        return expected

    def _count_tastes(self, reviews: Reviews, vectors: ItemVectors, error: Tensor) -> None:
        """The kind of item that a user chooses, and the kind that they rate up."""
        text, crowd = (each[:, :TASTE] for each in (vectors.text, vectors.crowd))
        text, crowd = (each - each[reviews.item].mean(0) for each in (text, crowd))
        chosen = mean(reviews.user, text[reviews.item], self.users, 2)
        enjoyed = mean(reviews.user, error[:, None] * crowd[reviews.item], self.users, 20)
        user_taste = _no_stranger(torch.stack([chosen, enjoyed], 1))
        self.keep(user_taste=user_taste, item_taste=torch.stack([text, crowd], 1))

    def _count_contexts(self, reviews: Reviews, error: Tensor) -> None:
        numbers = self.contexts.numbers(reviews.context)
        review, column = numbers.nonzero(as_tuple=True)
        context = numbers[review, column]
        self.keep(context=mean(context, error[review], self.contexts.size, 30))
        is_own = ~self.contexts.is_destination[column]
        self.item_occasions.count(
            reviews.item[review[is_own]], context[is_own], error[review[is_own]]
        )
        is_own &= reviews.user[review] != UNKNOWN
        self.user_occasions.count(
            reviews.user[review[is_own]], context[is_own], error[review[is_own]]
        )
        sitting = self.contexts.sitting(reviews.context)
        counts = (sitting != UNKNOWN) & (reviews.user != UNKNOWN)
        self.sittings.count(reviews.user[counts], sitting[counts], error[counts])

    def forward(self, batch: Queries) -> tuple[Tensor, Tensor]:
        """Plain biases, and the signals that correct them."""
        user, item = self.user[batch.user], self.item[batch.item]
        user_offset, user_reviews, user_spread, user_day = user[:, [0, 6, 7, 8]].T
        item_offset, item_reviews, item_day, drift = item[:, [0, 6, 8, 9]].T
        sat, mood = self.sittings(batch.user, self.contexts.sitting(batch.context))
        occasions = self.contexts.occasions(batch.context)
        habits = (
            self.user_occasions(batch.user[:, None], occasions),
            self.item_occasions(batch.item[:, None], occasions),
        )
        signals = [
            user,
            item,
            (self.user_taste[batch.user] * self.item_taste[batch.item]).sum(2),
            self.context[self.contexts.numbers(batch.context)].sum(1),
            *((errors / (times + 5)).sum(1) for times, errors in habits),
            mood / (sat + 2),
            sat.log1p(),
            (sat > 0) * user_offset,
            drift * (user_day - item_day),
            user_offset * item_offset,
            user_spread * item_offset,
            user_reviews * user_offset,
            item_reviews * item_offset,
        ]
        return self.average + user_offset + item_offset, torch.column_stack(signals)


def _tone(reviews: Reviews, stars: Tensor) -> Tensor:
    """How others rated when they used each review's words."""
    size = int(reviews.words.max()) + 1
    times, sums = torch.zeros(size), torch.zeros(size)
    for words, own in zip(
        *(each.split(ROWS_AT_ONCE) for each in (reviews.words, stars)), strict=True
    ):
        times += words.flatten().bincount(minlength=size)
        sums += words.flatten().bincount(own.repeat_interleave(words.shape[1]), size)
    share = (torch.arange(size) > END) / (times + 30)
    found = embedding_bag(reviews.words, torch.stack([sums * share, share], 1), mode="sum")
    return found[:, 0] - found[:, 1] * stars


def _no_stranger(table: Tensor) -> Tensor:
    """Anonymous reviews were counted as UNKNOWN's, but they say nothing of a new user."""
    return table.index_fill(0, torch.tensor([UNKNOWN]), 0)
