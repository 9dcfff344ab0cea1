"""Fit on the past, and judge on what people liked next. It shares no code with whyrec's metrics."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

TOP, LIKED = 10, 4
DISCOUNTS = 1 / np.log2(np.arange(TOP) + 2)


def day_at(reviews, share):
    """The date before which that share of the reviews lie."""
    return reviews["reviewed_at"].quantile(share).floor("D")


@dataclass
class Window:
    """`past` may be fitted on. `liked` holds each returning user's new, liked items."""

    past: pd.DataFrame
    liked: pd.Series
    start: pd.Timestamp

    @classmethod
    def of(cls, reviews, start, end=None):
        written = reviews["reviewed_at"]
        past = reviews[written < start].drop_duplicates(["user_id", "item_id"], keep="last")
        later = reviews[(written >= start) & (written < (end or written.max() + pd.Timedelta(1)))]
        later = later[(later["rating"] >= LIKED) & later["user_id"].isin(past["user_id"])]
        seen = pd.MultiIndex.from_frame(past[["user_id", "item_id"]])
        new = later[~pd.MultiIndex.from_frame(later[["user_id", "item_id"]]).isin(seen)]
        return cls(past, new.groupby("user_id")["item_id"].agg(set), start)

    @cached_property
    def items(self):
        return pd.Index(self.past["item_id"].unique())

    @cached_property
    def own(self):
        """The judged users' earlier reviews, as rows and columns of a matrix of scores."""
        own = self.past[self.past["user_id"].isin(self.liked.index)]
        return self.liked.index.get_indexer(own["user_id"]), self.items.get_indexer(own["item_id"])

    def lists(self, scores):
        scores = np.nan_to_num(scores, nan=-1e9)
        scores[self.own] = -np.inf
        best = np.argpartition(-scores, TOP)[:, :TOP]
        ordered = np.take_along_axis(best, np.argsort(-np.take_along_axis(scores, best, 1)), 1)
        return pd.Series(self.items.to_numpy()[ordered].tolist(), self.liked.index)

    def ndcg(self, lists):
        """Each user's. One without a list scores 0."""
        found = [
            sum(gain for item, gain in zip(lists.get(user, []), DISCOUNTS) if item in liked)  # noqa: B905
            / DISCOUNTS[: len(liked)].sum()
            for user, liked in self.liked.items()
        ]
        return pd.Series(found, self.liked.index)
