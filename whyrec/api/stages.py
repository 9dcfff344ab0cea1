"""Each stage as a method that returns what to print."""

import re
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from datetime import date
from functools import cached_property
from typing import TYPE_CHECKING, Any

from whyrec.errors import WhyrecError
from whyrec.settings import Settings

if TYPE_CHECKING:
    from whyrec.jobs.runtime.spark_job import SparkJob

Result = dict[str, Any]
HEADLINE = re.compile(r"bias_test_rmse|test_rmse_\w+|test_(?!\w+_users)\w+")


@dataclass(frozen=True)
class Call:
    """What a caller chose, resolved once for all the stages."""

    settings: Settings
    model: str
    as_of: date
    is_backfill: bool
    """Whether the caller chose the cutoff."""
    as_json: bool
    """Whether a program reads the results, which then hold every metric."""


class Stages:
    def __init__(self, call: Call) -> None:
        self.call, self.settings = call, call.settings

    @cached_property
    def job(self) -> SparkJob:
        from whyrec.jobs.runtime.spark_job import SparkJob

        return SparkJob(self.settings)

    def ingest(self, paths: Sequence[str], remove: bool = False) -> list[Result]:
        from whyrec.jobs.ingest import stage as ingest

        if not remove:
            paths = paths or list(map(self.settings.locate, self.settings.inputs))
        if not paths:
            raise WhyrecError("Name the dumps, or set the dataset's `inputs` in whyrec.toml.")
        stage = ingest.remove if remove else ingest.ingest
        return list(map(asdict, stage(self.job, paths)))

    def extract(self) -> Result:
        from whyrec.jobs.extract.stage import extract
        from whyrec.jobs.shared.coverage import coverage

        self.job.warehouse.require_reviews()
        return {**extract(self.job), "coverage": coverage(self.job.warehouse)}

    def features(self) -> Result:
        from whyrec.jobs.features.stage import features, split_sizes

        snapshot = features(self.job, self.call.as_of)
        return {"snapshot": snapshot.name, **split_sizes(self.job.warehouse, snapshot)}

    def train(self) -> Result:
        from whyrec.jobs.train.stage import train
        from whyrec.storage.registry import Registry

        version = train(self.settings, self.call.model, self.call.as_of)
        labels = {"run_id": version.run_id, "model": version.model, "version": version.number}
        metrics = Registry(self.settings).metrics(version)
        if not self.call.as_json:
            metrics = {key: metrics[key] for key in metrics if HEADLINE.fullmatch(key)}
        return {**labels, "snapshot": version.snapshot.name, **dict(sorted(metrics.items()))}

    def promote(self) -> Result:
        from whyrec.jobs.promote.stage import promote

        return asdict(promote(self.settings, self.call.model, self.call.as_of))

    def score(self) -> Result:
        from whyrec.jobs.promote.stage import record_moves
        from whyrec.jobs.score.stage import score
        from whyrec.jobs.upkeep.refit import refit_if_erased

        record_moves(self.settings, self.call.model)
        refit_if_erased(self.settings, self.call.model)
        return score(self.job, self.call.model, self.call.as_of)
