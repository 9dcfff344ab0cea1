"""Upkeep waits for the stages, by taking their locks."""

import logging
from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from pathlib import Path

from filelock import Timeout

from whyrec.models.zoo import MODELS
from whyrec.settings import Settings
from whyrec.storage.locks import lock
from whyrec.tables import TABLES

log = logging.getLogger(__name__)

# A stage that holds one of these takes only later ones, so this order cannot deadlock.
_STAGES = (*(f"promote-{name}" for name in MODELS), "ingest", "features", "score", "extract")


def stages_paused(settings: Settings) -> AbstractContextManager[None]:
    """All but `train` and `compare`, which read pinned versions and may take hours."""
    return _holding(settings, _STAGES)


def writes_paused(settings: Settings) -> AbstractContextManager[None]:
    """So that no file is on its way to a commit. Take it after `stages_paused`."""
    return _holding(settings, [f"write-{name}" for name in TABLES])


def await_training(settings: Settings) -> None:
    """Each recipe has a lock of its own."""
    pattern = Path(lock(settings, "train-*").lock_file)
    for held in pattern.parent.glob(pattern.name):
        with _holding(settings, [held.name.removeprefix(f"{settings.dataset}.")]):
            pass


@contextmanager
def _holding(settings: Settings, names: Iterable[str]) -> Iterator[None]:
    with ExitStack() as held:
        for name in names:
            try:
                held.enter_context(lock(settings, name).acquire(blocking=False))
            except Timeout:
                log.info("Waiting for %s to end", name)
                held.enter_context(lock(settings, name))
        yield
