"""Brings together what the gate compares: the challenger, the champion and the baselines."""

from pathlib import Path
from tempfile import TemporaryDirectory

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from whyrec.jobs.promote import gate
from whyrec.jobs.serving import pyfunc
from whyrec.jobs.shared.training_data import TrainingData
from whyrec.models import zoo
from whyrec.models.base import Model, Ranks, Rates, Training
from whyrec.models.data.dataset import Dataset
from whyrec.models.data.encoding import part
from whyrec.models.evaluation.evaluator import headlines
from whyrec.settings import Settings
from whyrec.storage import serialise
from whyrec.storage.registry import Registry, Version
from whyrec.storage.snapshot import Snapshot

RANKING_BASELINES = ("popular", "trending-nearby", "trending-ease")
SAMPLED_LISTS = 3000


def hold(
    settings: Settings, snapshot: Snapshot, challenger: Version, champion: Version | None
) -> gate.Judgement:
    registry, kind = Registry(settings), zoo.model_type(challenger.model)
    rows = TrainingData(settings, snapshot, [kind] if "rouge_l" in headlines(kind) else [])
    data, test = rows.dataset(rows.before_test), part(rows.examples, "test")
    with TemporaryDirectory() as ours, TemporaryDirectory() as theirs:
        folder = registry.download(challenger, Path(ours))
        contender = gate.Challenger(_trial(folder), _spread(rows, folder, test))
        defender = None
        if champion and registry.is_whole(champion):
            folder = registry.download(champion, Path(theirs))
            seen = pq.read_table(folder / pyfunc.REVIEWS, filters=pc.field("is_train"))
            unseen = gate.unseen(test, seen, rows.is_by_time)
            defender = gate.Champion(champion.number, _trial(folder), unseen)
    evaluator = rows.evaluator(data, rows.before_test)
    return gate.judge(contender, defender, _baselines(kind, rows, data), evaluator, test)


def _trial(folder: Path) -> Model:
    """Before 0.3.0, the fit that was judged was also the one that served."""
    return serialise.load(trial if (trial := folder / pyfunc.TRIAL).exists() else folder)


def _spread(rows: TrainingData, folder: Path, test: pa.Table) -> float | None:
    if not isinstance(served := serialise.load(folder), Ranks):
        return None
    evaluator = rows.evaluator(rows.bare("test"), "test")
    found = evaluator.measure(served, test[:SAMPLED_LISTS], [gate.SPREAD])
    return found[gate.SPREAD].estimate if found else None


def _baselines(kind: type[Model], rows: TrainingData, data: Dataset) -> dict[str, Model]:
    names = RANKING_BASELINES if issubclass(kind, Ranks) else ()
    found = {n: zoo.fit(n, zoo.model_type(n).config_type(), data, Training()) for n in names}
    return found | ({"bias": rows.biases(data)} if issubclass(kind, Rates) else {})
