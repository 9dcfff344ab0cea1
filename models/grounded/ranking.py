"""What speaks for an item in a user's list: a quick score of all, and signals of the best."""

import torch
from torch import Tensor
from torch.nn.functional import embedding, embedding_bag, normalize, one_hot

from whyrec.models.data.dataset import UNKNOWN, Audience, Catalog
from whyrec.models.grounded.reviews import Contexts, ItemVectors, Reviews
from whyrec.models.grounded.tallies import Counted, Sums, mean, merged, strongest, total
from whyrec.models.nn.top_k import top

LIKED = 4
PERIODS = 24
WINDOW = 12
"""A review co-occurs with this many of its author's reviews before it, and as many after."""
NEIGHBOURS = 100
BARRED = -1e4
"""The quick score of an item that is not allowed."""


class RankingSignals(Counted):
    COUNT = 17

    crowd: Tensor
    text: Tensor
    label: Tensor
    standing: Tensor
    neighbours: Tensor
    closeness: Tensor
    period_ends: Tensor
    activity: Tensor
    destination: Tensor
    destination_share: Tensor
    occasion_share: Tensor
    occasion_text: Tensor
    traits: Tensor

    def __init__(self, catalog: Catalog) -> None:
        super().__init__()
        self.items, self.contexts, self.occasions = len(catalog.items), Contexts(catalog), Sums()
        self.register_load_state_dict_post_hook(_lay_out_traits)  # type: ignore[no-untyped-call]

    @property
    def is_counted(self) -> Tensor:
        """Whether each item has a review. The signals of any other mean nothing."""
        return self.standing[:, 0] > 0

    def count(self, reviews: Reviews, vectors: ItemVectors, destinations: Tensor) -> None:
        item, items = reviews.item, self.items
        self.keep(**vectors._asdict())
        self._count_neighbours(reviews[reviews.user != UNKNOWN])
        self._count_periods(reviews)
        liked = (reviews.rating >= LIKED).float()
        quality = mean(item, liked - liked.mean(), items, 5)
        recency = (self.activity[:, -PERIODS // 6 :].mean(1) * PERIODS).log()
        self.keep(standing=torch.stack([total(item, 1.0, items).log1p(), quality, recency], 1))

        destination = destinations * self.is_counted
        share = total(destination[item], 1 / len(item), int(destination.max()) + 1)
        self.keep(destination=destination, destination_share=share.clamp(min=1e-6))
        self._count_occasions(reviews, liked - liked.mean() - quality[item])
        _lay_out_traits(self)

    def _count_neighbours(self, reviews: Reviews) -> None:
        """Items that the same people reviewed, the more so the closer in time."""
        order = reviews.day.nan_to_num().argsort(stable=True)
        reviews = reviews[order[reviews.user[order].argsort(stable=True)]]
        later = torch.cat([torch.arange(len(reviews))[gap:] for gap in range(1, WINDOW + 1)])
        earlier = torch.cat([torch.arange(len(reviews))[:-gap] for gap in range(1, WINDOW + 1)])
        is_pair = reviews.user[later] == reviews.user[earlier]
        later, earlier = later[is_pair], earlier[is_pair]
        months = (reviews.day[later] - reviews.day[earlier]).nan_to_num().abs() / 30
        weight = 0.25 + 1 / (1 + months)
        a, b = reviews.item[later], reviews.item[earlier]
        a, b, weight = merged(torch.cat([a, b]), torch.cat([b, a]), weight.repeat(2))
        size = (total(reviews.item, 1.0, self.items) + 3).sqrt()
        neighbours, closeness = strongest(a, b, weight / size[a] / size[b], self.items, NEIGHBOURS)
        self.keep(neighbours=neighbours, closeness=closeness)

    def _count_periods(self, reviews: Reviews) -> None:
        """When each item was reviewed, in periods that hold equally many reviews."""
        days = reviews.day[~reviews.day.isnan()].sort().values
        self.keep(
            period_ends=days[torch.arange(1, PERIODS) * len(days) // PERIODS] if len(days) else days
        )
        self.keep(activity=self._periods(reviews.item, reviews.day, self.items, 2))

    def _periods(self, owner: Tensor, day: Tensor, size: int, damping: float) -> Tensor:
        is_dated = ~day.isnan()
        cells = owner[is_dated] * PERIODS + torch.bucketize(day[is_dated], self.period_ends)
        steps = torch.arange(PERIODS, device=day.device)
        blur = (-(steps[:, None] - steps).abs().float()).softmax(1)
        counts = total(cells, 1.0, size * PERIODS).view(size, PERIODS) @ blur
        return normalize(counts + damping / PERIODS, 1)

    def _count_occasions(self, reviews: Reviews, surprise: Tensor) -> None:
        occasions, size = self.contexts.occasions(reviews.context), self.contexts.size
        review, column = occasions.nonzero(as_tuple=True)
        occasion, item = occasions[review, column], reviews.item[review]
        self.occasions.count(item, occasion, surprise[review])
        seen, which, times = merged(occasion, item)
        share = total(occasion, 1 / len(reviews), size)
        usual = total(reviews.item, 1 / len(reviews), self.items) @ self.text
        text = total(seen, times[:, None] * (self.text[which] - usual), size)
        self.keep(occasion_share=share, occasion_text=text / (len(reviews) * share[:, None] + 20))

    def forward(
        self, audience: Audience, allowed: Tensor, count: int
    ) -> tuple[Tensor, Tensor, Tensor]:
        """A quick score of every item; each row's best `count` allowed items; their signals."""
        rows, row, item = len(audience), audience.row, audience.item
        written = total(row, 1.0, rows)[:, None]
        weight = _interest(audience.rating) / written[row, 0]
        starts = torch.searchsorted(row, torch.arange(rows, device=row.device))
        crowd, text, label = (
            embedding_bag(item, table, starts, mode="sum", per_sample_weights=weight)
            for table in (self.crowd, self.text, self.label)
        )
        crowd, periods = normalize(crowd), self._periods(row, audience.day, rows, 0.1) * PERIODS
        cells = (row[:, None] * self.items + self.neighbours[item]).flatten()
        together = total(cells, (self.closeness[item] * weight[:, None]).flatten(), allowed.numel())
        visits = total(
            row, one_hot(self.destination[item], len(self.destination_share)).float(), rows
        )
        locality = ((visits / self.destination_share + 1) / (written + 1)).log()

        quick = torch.cat([1.5 * crowd, 3 * text, periods / 2, torch.full_like(written, 0.8)], 1)
        quick = quick @ self.traits
        quick.view(-1)[cells] += 3 * together[cells].sqrt()  # a repeated cell is added to once
        is_one_place = len(self.destination_share) == 1
        quick.add_(
            locality if is_one_place else locality.index_select(1, self.destination), alpha=0.5
        )
        greatest, best = top(quick.masked_fill_(~allowed, BARRED), count)

        def likeness(taste: Tensor, table: Tensor) -> Tensor:
            return (embedding(best, table) * taste[:, None]).sum(2)

        signals = [
            greatest.clamp(min=-100) / 2,
            *self.standing[best].unbind(2),
            together.view_as(allowed).gather(1, best).sqrt(),
            likeness(crowd, self.crowd),
            likeness(text, self.text),
            likeness(label, self.label),
            self._nearest(audience, best),
            likeness(periods, self.activity).log(),
            locality.gather(1, self.destination[best]),
            self.destination_share[self.destination[best]].log(),
            written.log1p().expand_as(best),
            text.norm(dim=1, keepdim=True).expand_as(best),
            *self._suitability(audience.context, best),
        ]
        return quick, best, torch.stack(signals, 2)

    def _nearest(self, audience: Audience, best: Tensor) -> Tensor:
        """How like each candidate's text is to that of the closest of a few reviewed items."""
        keenness = _interest(audience.rating) + audience.day.nan_to_num() / 1e6
        own, _ = strongest(audience.row, audience.item, keenness, len(audience), 24)
        return (embedding(best, self.text) @ embedding(own, self.text).mT).amax(2).clamp(min=0)

    def _suitability(self, context: Tensor, best: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """How much more each item is chosen on this occasion, is liked on it, and reads like it."""
        occasions = self.contexts.occasions(context)
        if not occasions.any():
            return (self.text.new_zeros(best.shape),) * 3
        times, surprise = self.occasions(best[..., None], occasions[:, None])
        share = self.occasion_share[occasions][:, None]
        expected = self.standing[best, :1].expm1() * share
        lift = ((times + 3) / (expected + 3)).log().sum(2)
        match = self.text[best] @ self.occasion_text[occasions].sum(1)[..., None]
        return lift, (surprise / (times + 5)).sum(2), match[..., 0]


def _lay_out_traits(signals: RankingSignals, *_: object) -> None:
    """All that the quick score reads of each item, side by side for one product."""
    columns = [signals.crowd, signals.text, signals.activity, signals.standing[:, :1]]
    signals.register_buffer("traits", torch.cat(columns, 1).T.contiguous(), persistent=False)


def _interest(rating: Tensor) -> Tensor:
    """Even a poor review shows what its author was looking for."""
    return (rating + 3) / 8
