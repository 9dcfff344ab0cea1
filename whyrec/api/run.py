"""Every stage in order."""

import logging
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

from whyrec.api.stages import Call, Result, Stages
from whyrec.errors import TemporaryError, WhyrecError

log = logging.getLogger(__name__)


@dataclass
class Run:
    """Each stage's result is put in `results`, and given to `on_result`, as it comes."""

    call: Call
    on_result: Callable[[str, Any], object] = lambda stage, result: None
    results: Result = field(default_factory=dict)
    faults: list[str] = field(default_factory=list)

    def all(self, models: Sequence[str], paths: Sequence[str]) -> Result:
        from whyrec.jobs.shared.recipe import model_config
        from whyrec.tables import REVIEWS

        for model in models:
            model_config(self.call.settings, model)  # a typo should not wait for three stages
        stages, results = Stages(self.call), self.results
        results["ingest"] = self._step("ingest", partial(stages.ingest, paths))
        if not stages.job.warehouse.version(REVIEWS):  # nothing else to go on with
            fail_on_refusals(results["ingest"])
        results["extract"] = self._step("extract", stages.extract)
        results["features"] = self._step("features", stages.features)
        for model in models:
            try:
                self._model(model, is_alone=len(models) == 1)
            except WhyrecError as fault:  # the other models still get their turn
                self.faults.append(str(fault))
        self.export()
        fail_on_refusals(results["ingest"], *self.faults)
        return results

    def _model(self, model: str, is_alone: bool) -> None:
        stages = Stages(replace(self.call, model=model))
        serving = {"promote": stages.promote, "score": stages.score}
        for name, stage in {
            "train": stages.train,
            **({} if self.call.is_backfill else serving),
        }.items():
            result = self._step(name, stage)
            self.results[name] = result if is_alone else [*self.results.get(name, []), result]

    def export(self) -> None:
        """Once any model has been scored, which none is in a backfill."""
        if not (self.call.settings.export.targets and "score" in self.results):
            return
        from whyrec.jobs.export.stage import export

        try:
            self.results["export"] = self._step("export", partial(export, self.call.settings))
        except (WhyrecError, TemporaryError) as fault:
            if isinstance(fault, TemporaryError) and not self.faults:  # or it would hide a model's
                raise
            self.faults.append(str(fault))

    def _step(self, name: str, stage: Callable[[], Any]) -> Any:
        log.info("Starting %s", name)
        self.on_result(name, result := stage())
        return result


def fail_on_refusals(files: Sequence[Result], *other_faults: str) -> None:
    refusals = [f"Refused {f['path']}: {f['note']}" for f in files if f["status"] == "refused"]
    if refusals or other_faults:
        raise WhyrecError("\n".join([*refusals, *other_faults]))
