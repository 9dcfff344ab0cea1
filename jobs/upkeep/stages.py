"""What upkeep owes the stages: to wait for them, and to tell them which snapshots are gone."""

import logging
from collections.abc import Collection, Iterator
from contextlib import ExitStack, contextmanager

from filelock import Timeout

from whyrec.jobs.upkeep.files import TableFiles
from whyrec.locks import lock
from whyrec.models.zoo import MODELS
from whyrec.settings import Settings
from whyrec.tables import EXAMPLES
from whyrec.warehouse import Warehouse

log = logging.getLogger(__name__)

# A stage that holds one of these takes only later ones, so this order cannot deadlock.
LOCKS = (
    *(f"{stage}-{name}" for stage in ("train", "promote") for name in MODELS),
    *("ingest", "features", "score", "extract"),
)


@contextmanager
def stages_paused(settings: Settings) -> Iterator[None]:
    with ExitStack() as held:
        for name in LOCKS:
            try:
                held.enter_context(lock(settings, name).acquire(blocking=False))
            except Timeout:
                log.info("Waiting for %s to end", name)
                held.enter_context(lock(settings, name))
        yield


def withdraw(warehouse: Warehouse, snapshots: Collection[str]) -> None:
    """`Snapshot.all` passes over these until `features` has made them again."""
    if snapshots:
        TableFiles(warehouse, EXAMPLES).commit([], {"withdrawn": sorted(snapshots)})
