"""A model's metrics, which follow from the abilities that it declares."""

import math
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from typing import Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from whyrec.models.base import Model, NamesFeatures, PicksSentences, Ranks, Rates, WritesSentences
from whyrec.models.data.dataset import UNKNOWN, Dataset, Ids
from whyrec.models.data.tokens import readable
from whyrec.models.evaluation import metrics
from whyrec.models.evaluation.held_out_ranks import candidates, held_out_ranks
from whyrec.models.evaluation.metrics import Measurements
from whyrec.models.evaluation.prediction import predict
from whyrec.models.ranker import on_offer

LookUp = Callable[[list[str]], Mapping[str, str]]
"""From keys of sentences to the text of those that are still held."""

RATING, FEATURES = ("rmse", "mae"), ("acc", "div")
BY_KIND = tuple(f"ndcg_{kind}" for kind in metrics.KINDS_OF_USER)
VARIETY = ("coverage", "distinct_lists", "top_item_share", "effective_items")
RANKING = ("ndcg", "recall", *BY_KIND, *VARIETY)
TEXT = ("rouge_l", "rouge_1", "rouge_2", "rouge_su4", "bleu", "fmr", "fcr", "usr")
ABILITIES = {
    RATING: (Rates,),
    RANKING: (Ranks,),
    FEATURES: (NamesFeatures,),
    TEXT: (WritesSentences, PicksSentences),
}
"""Each family of metrics, its headline first, and the models that declare it."""


def declared(kind: type[Model]) -> list[str]:
    """The metrics of what a model says that it does."""
    return [name for family, able in ABILITIES.items() if issubclass(kind, able) for name in family]


def reported(kind: type[Model]) -> list[str]:
    """And those of its lists, since a model that only rates is served too."""
    return list(dict.fromkeys([*declared(kind), *(RANKING if issubclass(kind, Rates) else ())]))


def headlines(kind: type[Model]) -> list[str]:
    """One metric for each of a model's abilities. `metrics.sign` gives its direction."""
    return [family[0] for family in ABILITIES if family[0] in declared(kind)]


@dataclass(frozen=True)
class Evaluator:
    """Treats every model alike, whatever its catalog: the same candidates, the same histories."""

    items: pa.Table
    history: pa.Table
    look_up: LookUp
    within_destination: bool = False

    @classmethod
    def of(
        cls,
        data: Dataset,
        examples: pa.Table,
        look_up: LookUp = lambda keys: {},
        within_destination: bool = False,
        excluded: Collection[str] = (),
    ) -> Self:
        """On a snapshot's training rows. Only models that pick sentences need `look_up`."""
        reviews = examples.select(["user_id", "item_id", "rating", "reviewed_at"])
        history = reviews.filter(pc.equal(examples["split"], "train"))
        order = [(name, "ascending") for name in history.column_names]
        return cls(
            on_offer(candidates(data), excluded),
            history.sort_by(order),
            look_up,
            within_destination,
        )

    def measure(
        self, model: Model, rows: pa.Table, wanted: Collection[str] | None = None
    ) -> Measurements:
        """The `wanted` metrics, by default the declared ones, that `rows` can give.

        A model that only rates has RANKING too, if asked: it is ranked as it is served.
        """
        wanted = declared(type(model)) if wanted is None else wanted
        return self.measurements(rows, self.outputs(model, rows, wanted), wanted)

    def outputs(
        self,
        model: Model,
        rows: pa.Table,
        wanted: Collection[str] | None = None,
        whole: bool = False,
    ) -> pa.Table:
        """The columns of `predict` and `held_out_ranks` that the `wanted` metrics need.

        `whole` adds all that `predict` gives.
        """
        asked = set(declared(type(model)) if wanted is None else wanted)
        whole, columns = whole or wanted is None, {}
        if whole or not asked <= {*RANKING}:
            outputs = predict(model, rows, explain=whole or not asked.isdisjoint(TEXT))
            columns = dict(zip(outputs.column_names, outputs.columns, strict=True))
        if isinstance(model, PicksSentences) and not asked.isdisjoint(TEXT):
            columns["explanation"] = self._quotes(model, rows)
        if not asked.isdisjoint(RANKING):
            ranks = held_out_ranks(model, rows, self.items, self.history, self.within_destination)
            columns |= zip(ranks.column_names, ranks.columns, strict=True)
        return pa.table(columns)

    def _quotes(self, model: PicksSentences, rows: pa.Table) -> pa.Array:
        picks = model.picks(model.catalog.queries(rows))
        texts = self.look_up(sorted({key for keys in picks for key in keys}))
        best = [next((texts[key] for key in keys if key in texts), None) for keys in picks]
        return pa.array(best, pa.string())

    def report(
        self, model: Model, rows: pa.Table, outputs: pa.Table, wanted: Collection[str]
    ) -> dict[str, float]:
        """Estimates over all rows, and over those of known and of new users apart."""
        is_new = (model.catalog.users.encode(rows["user_id"]) == UNKNOWN).numpy()
        groups = {"": np.ones_like(is_new), "_known_users": ~is_new, "_new_users": is_new}
        estimates: dict[str, float] = {}
        for suffix, own in groups.items():
            asked = [each for each in wanted if not suffix or each not in BY_KIND + VARIETY]
            found = self.measurements(rows.filter(own), outputs.filter(own), asked)
            estimates["rows" + suffix] = int(own.sum())
            estimates |= {name + suffix: each.estimate for name, each in found.items()}
        return {name: value for name, value in estimates.items() if not math.isnan(value)}

    def measurements(
        self, rows: pa.Table, outputs: pa.Table, wanted: Collection[str]
    ) -> Measurements:
        asked, users = set(wanted), rows["user_id"].to_pylist()
        found: Measurements = {}
        if asked.intersection(RATING):
            errors = outputs["predicted"].to_numpy() - rows["rating"].to_numpy()
            found |= metrics.rating_errors(errors, users)
        if asked.intersection(RANKING):
            found |= self._of_lists(rows, outputs)
        if asked.intersection(FEATURES):
            named, mentioned = outputs["features"].to_pylist(), rows["features"].to_pylist()
            found |= metrics.feature_quality(named, mentioned, users)
        if asked.intersection(TEXT):
            found |= measure_sentences(outputs["explanation"].fill_null("").to_pylist(), rows)
        return {name: found[name] for name in wanted if name in found}

    def _of_lists(self, rows: pa.Table, outputs: pa.Table) -> Measurements:
        """Those with no earlier review all get one list, so variety is that of the others'."""
        users = Ids.of(rows["user_id"])
        written = users.encode(self.history["user_id"]).bincount(minlength=len(users))
        judged = pa.table(
            {name: rows[name] for name in ("user_id", "item_id", "rating")}
            | {name: outputs[name] for name in ("list", "among")}
            | {"earlier_reviews": written[users.encode(rows["user_id"])].numpy()}
        )
        returning = judged.filter(pc.field("earlier_reviews") > 0).to_pylist()
        lists = {(row["user_id"], row["among"]): row["list"] for row in returning}
        return metrics.ranking_quality(judged) | metrics.variety([*lists.values()], len(self.items))


def measure_sentences(written: list[str], examples: pa.Table) -> Measurements:
    """Text metrics over the examples that have a first sentence."""
    from whyrec.models.evaluation import text_metrics  # its libraries take seconds to import

    rows = examples.select(["user_id", "reference", "features"])
    rows = rows.append_column("written", pa.array(written, pa.string()))
    users, tokens, features, written = rows.filter(pc.field("reference") != "").to_pydict().values()
    overlap = text_metrics.overlap(written, [readable([each], {}) for each in tokens], users)
    return overlap | text_metrics.feature_use(written, features, users)
