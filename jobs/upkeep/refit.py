"""Replaces a champion that was trained on an erased user with the same model, trained without them.

What was approved is a set of settings on a set of reviews. So the refit takes the champion's own,
and not tonight's, which may be the very ones that the gate or a person has turned down.
"""

import ast
import logging
from collections.abc import Mapping
from datetime import UTC, datetime
from typing import Any

from whyrec.jobs.features.stage import features
from whyrec.jobs.promote.decisions import Decision, Decisions
from whyrec.jobs.runtime.spark_job import SparkJob
from whyrec.jobs.train.stage import train_on
from whyrec.models.zoo import model_type
from whyrec.settings import FeatureSettings, Settings, TrainSettings
from whyrec.storage.locks import lock
from whyrec.storage.registry import Registry, Version
from whyrec.storage.snapshot import snapshot_name

log = logging.getLogger(__name__)


def refit_if_erased(settings: Settings, name: str) -> Version | None:
    """The new champion, if one was needed."""
    registry = Registry(settings)
    if not (erased := registry.champion(name)) or not erased.is_erased:
        return None
    log.info("Training version %d of %s again, without the erased user", erased.number, name)
    run = registry.client.get_run(registry.require_whole(erased).run_id)
    started = datetime.fromtimestamp(run.info.start_time / 1000, UTC)
    arrived_by = datetime.fromisoformat(erased.tags.get("arrived_by", started.isoformat()))
    own = _settings_of(erased, run.data.params, settings)
    refit = train_on(own, name, features(SparkJob(own), erased.snapshot.as_of, arrived_by))
    registry.tag(refit, arrived_by=arrived_by.isoformat())
    with lock(settings, f"promote-{name}"):
        decisions = Decisions(settings, registry, name)
        if not (champion := registry.champion(name)) or champion.number != erased.number:
            return None  # it was replaced meanwhile
        reason = f"It is version {erased.number} again, trained without an erased user."
        decisions.make(Decision.on(refit, "promoted", reason, erased.number, refit.number))
    return refit


def _settings_of(version: Version, params: Mapping[str, str], settings: Settings) -> Settings:
    """As `train` logged them. MLflow cuts a long value short, so today's serve where they agree."""

    def section(name: str) -> dict[str, Any]:
        own = (key for key in params if key.startswith(f"{name}."))
        return {key.removeprefix(f"{name}."): _parsed(params[key]) for key in own}

    is_same = snapshot_name(settings, version.snapshot.as_of) == version.snapshot.name
    here = settings.train.model_dump(include={"device", "capture"})
    return settings.model_copy(
        update={
            "preset": None,
            "model": {
                version.model: model_type(version.model).config_type.FORMERLY | section("model")
            },
            "train": TrainSettings.parse(section("train") | here),
            "features": settings.features
            if is_same
            else FeatureSettings.parse(section("features")),
        }
    )


def _parsed(text: str) -> Any:
    try:
        return ast.literal_eval(text)
    except ValueError, SyntaxError:
        return text
