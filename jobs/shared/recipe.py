"""What a version is made from: its data, its settings and the code."""

from whyrec.jobs.shared import fingerprints
from whyrec.models import zoo
from whyrec.models.base import Config
from whyrec.settings import Settings
from whyrec.storage.serialise import parse_config
from whyrec.storage.snapshot import Snapshot, digest


def model_config(settings: Settings, name: str) -> Config:
    for configured in settings.model:
        zoo.model_type(configured)  # a misspelt section must not be passed over
    preset = zoo.model_type(name).config_type.PAPER if settings.preset == "paper" else {}
    return parse_config(name, {**preset, **settings.model.get(name, {})})


def recipe_of(settings: Settings, name: str, snapshot: Snapshot) -> str:
    """`train` makes one version of each, and `promote` judges only that of its own settings."""
    choices = model_config(settings, name), settings.train, settings.score.rules
    return digest(name, snapshot.content, choices, fingerprints.training(zoo.model_type(name)))
