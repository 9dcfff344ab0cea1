"""What speaks for an item in a user's list: a quick score of all, and signals of the best."""

import torch
from torch import Tensor
from torch.nn.functional import embedding, embedding_bag

from whyrec.models.data.dataset import UNKNOWN, Audience, Catalog
from whyrec.models.data.time import ages, present
from whyrec.models.grounded.nearness import Nearness, Visits
from whyrec.models.grounded.occasions import OccasionSignals
from whyrec.models.grounded.reviews import ItemVectors, Reviews, topics
from whyrec.models.grounded.standing import Standing
from whyrec.models.grounded.tallies import Counted, mean, total
from whyrec.models.nn.top_k import top

RECENT = 240
"""The half-life, in days, of the recent part of a history."""
AREA = 32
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

    def __init__(self, catalog: Catalog) -> None:
        super().__init__()
        self.users, self.items = len(catalog.users), len(catalog.items)
        self.nearness, self.occasions = Nearness(), OccasionSignals(catalog)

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
        self.keep(area=topics(owners, places, self.items, AREA))
        self.keep(following=self._following(reviews, 0.5 ** (age / 360)))

    def _following(self, reviews: Reviews, recency: Tensor) -> Tensor:
        user, weight = reviews.user, (recency * (reviews.user != UNKNOWN))[:, None]
        own = self.text[reviews.item] - self.reviews @ self.text / len(reviews)
        others = (total(user, own, self.users)[user] - own) / (user.bincount()[user, None] + 2)
        sums = total(reviews.item, others * weight, self.items)
        return sums / (total(reviews.item, weight, self.items) + 3)

    def forward(
        self, audience: Audience, allowed: Tensor, count: int
    ) -> tuple[Tensor, Tensor, Tensor]:
        """A quick score of every item; each row's best `count` allowed items; their signals."""
        history, standing = _History(audience, self.now), Standing(*self.standing.T)
        whole, recent, city = history.whole, history.recent, self.nearness.city
        together = self.nearness.together(audience, recent)
        own, near = self.nearness.lifts(audience, recent, history.written)

        quick = self._kinship(history, together).mul_(0.5)
        quick += (standing.season + standing.year + standing.stars) / 2 - standing.age / 10
        quick += (0.3 * own + 0.7 * near).index_select(1, city)
        greatest, best = top(quick.masked_fill_(~allowed, BARRED), count)

        def likeness(table: Tensor, *tastes: Tensor) -> Tensor:
            return embedding(best, table) @ torch.stack(tastes, 2)

        lifts = own, near, *self.nearness.lifts(audience, whole, history.written)
        of_pairs = [
            0.7 * greatest.clamp(min=-100),
            together.gather(1, best),
            *(lift.gather(1, city[best]) for lift in lifts),
            *self.occasions.suitability(audience.context, best, self.reviews[best], self.text),
        ]
        signals = [
            torch.stack(of_pairs, 2),
            *(
                likeness(table, history.taste(table, whole), history.taste(table, recent))
                for table in (self.crowd, self.text, self.label, self.area)
            ),
            likeness(self.following, self._unusual(history, self.text)),
            embedding(best, self.standing),
            self._habits(audience, history, standing)[:, None].expand(-1, best.shape[1], -1),
        ]
        return quick, best, torch.cat(signals, 2)

    def _kinship(self, history: "_History", together: Tensor) -> Tensor:
        """How like each item is to the recent history, standardised over the items."""
        alike = 2 * together
        for weight, table in ((1.5, self.crowd), (2, self.text), (0.5, self.label)):
            alike.addmm_(self._unusual(history, table), table.T, alpha=weight)
        share = (self.reviews > 0) / (self.reviews > 0).sum()
        alike -= (alike @ share)[:, None]
        return alike.div_((alike.square() @ share).sqrt().clamp(min=0.05)[:, None])

    def _unusual(self, history: "_History", table: Tensor) -> Tensor:
        """How each recent taste differs from everyone's. Popular items are a little like all."""
        usual = self.reviews @ table / self.reviews.sum()
        return (history.taste(table, history.recent) - usual) * (history.written > 0)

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
