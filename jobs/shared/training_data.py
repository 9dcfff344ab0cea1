"""A snapshot as models read it, with no JVM."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property, partial

import pyarrow as pa
import pyarrow.compute as pc
import torch

from whyrec import tables
from whyrec.jobs.shared.filters import Facts
from whyrec.jobs.shared.quotes import candidates, look_up
from whyrec.jobs.text.meanings import meanings
from whyrec.jobs.text.vectors import phrase_vectors
from whyrec.models.base import Model, PicksSentences, Training
from whyrec.models.baselines.bias import Bias, BiasConfig, tuned_biases
from whyrec.models.data.dataset import Dataset
from whyrec.models.data.encoding import build_dataset, featureless
from whyrec.models.data.splits import Part, learnt_through, start_of_future, through
from whyrec.models.evaluation.evaluator import Evaluator
from whyrec.settings import Settings
from whyrec.storage.snapshot import Snapshot
from whyrec.storage.warehouse import Warehouse
from whyrec.tables import Table

TEXT_COLUMNS = {"opening", "concepts", "sentence", "reference"}
BULKY = ("claims", "terms", "vector", "evidence", "term_evidence")
UNLEARNT = (*BULKY, "audiences", "changes", *(c.name for c in tables.FACTS))


class TrainingData:
    """Text is read only if one of `model_types` needs it."""

    def __init__(
        self, settings: Settings, snapshot: Snapshot, model_types: Sequence[type[Model]] = ()
    ) -> None:
        self.settings, self.snapshot, self.warehouse = settings, snapshot, Warehouse.of(settings)
        self._with_sentences = any(issubclass(each, PicksSentences) for each in model_types)
        self._with_text = self._with_sentences or any(each.reads_text for each in model_types)
        self._with_word_vectors = any(each.reads_word_vectors for each in model_types)
        self.examples = self._read(tables.EXAMPLES).combine_chunks()  # or each `take` would
        self.is_by_time = start_of_future(self.examples, after="validation") is not None
        self.before_test: Part = "validation" if self.is_by_time else "train"
        """The last part that a fit learns from, if it is to be measured on the test rows."""

    def dataset(self, last: Part) -> Dataset:
        """For a fit on the parts up to `last`. Only one on `train` has validation rows."""
        end = start_of_future(self.examples, after=last)
        vocabulary = self._read(tables.VOCABULARY) if self._with_text else None
        sentences = None
        if self._with_sentences:
            sentences = candidates(self.warehouse, self.snapshot, vocabulary, through(last), end)
        data = build_dataset(
            learnt_through(self.examples, last),
            self._anonymous(last),
            self._read(tables.FEATURE_WEIGHTS),
            self.settings.train.features_per_context,
            vocabulary,
            self._read(tables.SNAPSHOT_PROFILES, *UNLEARNT),
            sentences,
        )
        pa.default_memory_pool().release_unused()  # PyTorch cannot reuse it
        if self._with_word_vectors:
            vectors = meanings(["", *data.catalog.vocabulary.tokens.names])
            data = replace(data, word_vectors=torch.from_numpy(vectors))
        return replace(data, feature_vectors=phrase_vectors(["", *data.catalog.features.names]))

    def bare(self, last: Part) -> Dataset:
        """`dataset` with no text, features or contexts, which take most of its time."""
        columns = ["review_id", "item_id", "rating", "reviewed_at"]
        examples = learnt_through(self.examples.select([*columns, "user_id", "split"]), last)
        return build_dataset(
            featureless(examples),
            featureless(self._anonymous(last).select(columns)),
            tables.FEATURE_WEIGHTS.schema.empty_table(),
            self.settings.train.features_per_context,
            items=self._read(tables.SNAPSHOT_PROFILES, *UNLEARNT),
        )

    def _anonymous(self, last: Part) -> pa.Table:
        reviews = self._read(tables.ANONYMOUS_REVIEWS)
        if end := start_of_future(self.examples, after=last):
            return reviews.filter(pc.less(reviews["reviewed_at"], end).fill_null(True))
        return reviews

    def evaluator(self, data: Dataset, last: Part, within_destination: bool = False) -> Evaluator:
        """Of fits on `data`, which is `dataset(last)`."""
        examples, quotes = learnt_through(self.examples, last), partial(look_up, self.warehouse)
        return Evaluator.of(data, examples, quotes, within_destination, self._barred(examples))

    def biases(self, data: Dataset) -> Model:
        """Fitted on `data`, with the dampings that the validation rows choose."""
        return Bias.fitted(BiasConfig(), data, Training(), like=self._tuned_biases)

    def _barred(self, examples: pa.Table) -> list[str]:
        """The items that the standing rules keep out of lists, by stars that are not held out."""
        items = self._read(tables.SNAPSHOT_PROFILES, *BULKY, "mean_rating")
        means = examples.select(["item_id", "rating", "split"]).filter(pc.field("split") == "train")
        means = means.group_by("item_id").aggregate([("rating", "mean")])
        stars = means["rating_mean"].take(pc.index_in(items["item_id"], means["item_id"]))
        allowed = Facts(items.append_column("mean_rating", stars)).allowed(self.settings.score)
        return list(items["item_id"].filter(~allowed).to_pylist())

    @cached_property
    def _tuned_biases(self) -> Model:
        return tuned_biases(self.bare("train"))

    def _read(self, table: Table, *unwanted: str) -> pa.Table:
        left_out = {"snapshot", "as_of", *unwanted, *(() if self._with_text else TEXT_COLUMNS)}
        columns = [name for name in table.schema.names if name not in left_out]
        version, name = self.snapshot.versions[table.name], self.snapshot.name
        return self.warehouse.read(table, columns, version=version, snapshot=[name])
