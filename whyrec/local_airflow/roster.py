"""A file that lists the running processes, so that the next start can end a killed one's."""

import json
import logging
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

import psutil

from whyrec.local_airflow.processes import is_alive, stop

log = logging.getLogger(__name__)

CLOCK_SLACK_SECONDS = 5
"""Setting the clock shifts a process's time of birth. No id comes round again this fast."""


class Roster:
    def __init__(self, path: Path) -> None:
        self.path = path
        self._listed: set[psutil.Process] = set()

    def keep(self, processes: set[psutil.Process]) -> None:
        if processes != self._listed:
            listing = {"owner": _births([psutil.Process()]), "children": _births(processes)}
            with suppress(OSError):  # a full disk is no reason to stop watching them
                (draft := self.path.with_suffix(".new")).write_text(json.dumps(listing))
                draft.replace(self.path)
                self._listed = processes

    def kill_leftovers(self) -> None:
        """If their owner lives, this workspace is a copy, and they belong to the original."""
        with suppress(FileNotFoundError, json.JSONDecodeError):  # a power cut may empty it
            listing = json.loads(self.path.read_text())
            if not _living(listing["owner"]) and (leftovers := _living(listing["children"])):
                log.warning("Ending what a killed `whyrec airflow` left running")
                stop(leftovers, grace=0)


def _births(processes: Iterable[psutil.Process]) -> list[tuple[int, float]]:
    births = []
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            births.append((process.pid, process.create_time()))
    return births


def _living(births: list[tuple[int, float]]) -> list[psutil.Process]:
    """An id alone may have passed to a stranger."""
    living = []
    for pid, born in births:
        with suppress(psutil.Error):
            process = psutil.Process(pid)
            if abs(process.create_time() - born) < CLOCK_SLACK_SECONDS and is_alive(process):
                living.append(process)
    return living
