"""What speaks for an item in a user's list: a quick score of all, and signals of the best."""

from collections.abc import Sequence

import torch
from torch import Tensor
from torch.nn.functional import embedding, embedding_bag

from whyrec.models.data.dataset import UNKNOWN, Audience, Catalog
from whyrec.models.data.time import ages, present
from whyrec.models.devices import product
from whyrec.models.grounded.nearness import Nearness, Together, Visits
from whyrec.models.grounded.occasions import OccasionSignals
from whyrec.models.grounded.reviews import Reviews
from whyrec.models.grounded.standing import Standing
from whyrec.models.grounded.tallies import Counted, counted, gathered, key, mean, total
from whyrec.models.grounded.vectors import ItemVectors, topics
from whyrec.models.nn.top_k import top

RECENT = 240
"""The half-life, in days, of the recent part of a history."""
AREA = 32
KINSHIP = 1.5, 2.0, 0.5
"""The weights, in the quick score, of the crowd, the text and the label."""
BARRED = -1e4
"""The quick score of an item that is not allowed."""


class RankingSignals(Counted):
    COUNT = 37

    now: Tensor
    average: Tensor
    reviews: Tensor
    standing: Tensor
    crowd: Tensor
    text: Tensor
    label: Tensor
    area: Tensor
    """Where else its reviewers go."""
    following: Tensor
    """What its recent reviewers' other items are like, in text."""
    traits: Tensor
    """This and the rest are derived, and not stored: the three vectors of each item in a column,
    less their mean over the reviewed items."""
    covariance: Tensor
    usual: Tensor
    """The three vectors of the average review's item."""
    prior: Tensor
    """The part of the quick score that is the same for everyone."""

    def __init__(self, catalog: Catalog) -> None:
        super().__init__()
        self.users, self.items = len(catalog.users), len(catalog.items)
        self.nearness, self.occasions = Nearness(), OccasionSignals(catalog)
        self.register_load_state_dict_post_hook(RankingSignals._derive)  # type: ignore[no-untyped-call]

    def count(self, reviews: Reviews, vectors: ItemVectors, city: Tensor) -> None:
        now, visits = present(reviews.day), Visits.of(reviews)
        age = ages(reviews.day, now)
        standing, recency = Standing.of(reviews, age, self.items), 0.5 ** (age / RECENT)
        self.keep(now=now, average=reviews.rating.mean(), standing=torch.stack(standing, 1))
        self.keep(reviews=total(reviews.item, 1.0, self.items), **vectors._asdict())
        self.nearness.count(reviews, visits, city, recency)
        surprise = reviews.rating - self.average - standing.stars[reviews.item]
        self.occasions.count(reviews, surprise, self.text)

        every = torch.arange(self.items)
        owners, places = torch.cat([every, visits.item]), city[torch.cat([every, visits.other])]
        self.keep(area=topics(*counted(key(owners, places)), self.items, AREA))
        self.keep(following=self._following(reviews, 0.5 ** (age / 360)))
        self._derive()

    def _derive(self, *_: object) -> None:
        vectors = torch.cat([self.crowd, self.text, self.label], 1)
        standing, is_reviewed = Standing(*self.standing.T), self.reviews > 0
        centred = vectors - vectors[is_reviewed].mean(0)
        derived = {
            "traits": centred.T.contiguous(),
            "covariance": centred[is_reviewed].T.cov(correction=0),
            "usual": self.reviews @ vectors / self.reviews.sum(),
            "prior": (standing.season + standing.year + standing.stars) / 2 - standing.age / 10,
        }
        for name, tensor in derived.items():
            self.register_buffer(name, tensor, persistent=False)

    def _following(self, reviews: Reviews, recency: Tensor) -> Tensor:
        user, item, weight = reviews.user, reviews.item, recency * (reviews.user != UNKNOWN)
        own = self.text - self.reviews @ self.text / len(reviews)
        share = weight / (user.bincount()[user] + 2)
        sums = gathered(item, gathered(user, own, item, self.users), user, self.items, share)
        sums -= own * total(item, share, self.items)[:, None]
        return sums / (total(item, weight, self.items)[:, None] + 3)

    def forward(
        self, audience: Audience, allowed: Tensor, count: int
    ) -> tuple[Tensor, Tensor, Tensor]:
        """A quick score of every item; each row's best `count` allowed items; their signals."""
        history, standing = _History(audience, self.now), Standing(*self.standing.T)
        whole, recent, city = history.whole, history.recent, self.nearness.city
        together = self.nearness.together(audience, recent)
        own, near = self.nearness.lifts(audience, recent, history.written)
        tables = self.crowd, self.text, self.label
        tastes = torch.cat([history.taste(table, recent) for table in tables], 1)
        # Popular items are a little like all others.
        unusual = ((tastes - self.usual) * (history.written > 0)).split(
            [table.shape[1] for table in tables], 1
        )
        quick = self._quick(unusual, together, 0.3 * own + 0.7 * near)
        greatest, best = top(quick.masked_fill_(~allowed, BARRED), count)

        def likeness(table: Tensor, *tastes: Tensor) -> Tensor:
            return embedding(best, table) @ torch.stack(tastes, 2)

        lifts = own, near, *self.nearness.lifts(audience, whole, history.written)
        of_pairs = [
            0.7 * greatest.clamp(min=-100),
            together.of(best),
            *(lift.gather(1, city[best]) for lift in lifts),
            *self.occasions.suitability(audience.context, best, self.reviews[best], self.text),
        ]
        signals = [
            torch.stack(of_pairs, 2),
            *(
                likeness(table, history.taste(table, whole), history.taste(table, recent))
                for table in (self.crowd, self.text, self.label, self.area)
            ),
            likeness(self.following, unusual[1]),
            embedding(best, self.standing),
            self._habits(audience, history, standing)[:, None].expand(-1, best.shape[1], -1),
        ]
        return quick, best, torch.cat(signals, 2)

    def _quick(self, unusual: Sequence[Tensor], together: Together, lifts: Tensor) -> Tensor:
        """Half of each item's likeness to the history, standardised over the reviewed items, plus
        its prior and its city's lift. The mean and the variance need no pass over the items."""
        taste = torch.cat([w * each for w, each in zip(KINSHIP, unusual, strict=True)], 1)
        alike = product(taste, self.traits)
        row, item, extra = together.row, together.item, 2 * together.closeness
        share = (self.reviews[item] > 0) / self.reviews.count_nonzero()
        centre = total(row, share * extra, len(taste))
        square = total(row, share * extra * (2 * alike[row, item] + extra), len(taste))
        square += (taste @ self.covariance * taste).sum(1)
        scale = 0.5 / (square - centre.square()).clamp(min=0.05**2).sqrt()[:, None]
        alike[row, item] += extra
        quick = (lifts - scale * centre[:, None]).index_select(1, self.nearness.city)
        return quick.add_(self.prior).addcmul_(alike, scale)

    def _habits(self, audience: Audience, history: "_History", standing: Standing) -> Tensor:
        """How much and how lately the user writes, and whether they choose new or popular items."""
        item, reviews = audience.item, self.reviews / self.reviews.sum()
        age_then = (standing.age[item].exp() - history.age).clamp(min=10).log()
        leanings = [
            audience.rating - self.average,
            age_then - reviews @ standing.age,
            standing.ever[item] - reviews @ standing.ever,
            standing.reviewers_habit[item],
        ]
        means = mean(audience.row, torch.stack(leanings, 1), len(audience), 2)
        return torch.column_stack([history.written.log1p(), (history.idle + 10).log(), means])


class _History:
    """Each review's share of its row: of the whole history, and of its recent part."""

    def __init__(self, audience: Audience, now: Tensor) -> None:
        row, rows = audience.row, len(audience)
        self.item, self.written = audience.item, total(row, 1.0, rows)[:, None]
        self.starts = torch.searchsorted(row, torch.arange(rows, device=row.device))
        self.age = ages(audience.day, now)
        blank = self.age.new_zeros(rows)
        self.idle = blank.scatter_reduce(0, row, self.age, "amin", include_self=False)
        whole = keenness(audience.rating)
        recent = whole * 0.5 ** ((self.age - self.idle[row]) / RECENT)
        self.whole, self.recent = (each / total(row, each, rows)[row] for each in (whole, recent))

    def taste(self, table: Tensor, weight: Tensor) -> Tensor:
        return embedding_bag(self.item, table, self.starts, mode="sum", per_sample_weights=weight)


def keenness(rating: Tensor) -> Tensor:
    """Even a poor review shows what its author was looking for."""
    return (rating + 3) / 8
