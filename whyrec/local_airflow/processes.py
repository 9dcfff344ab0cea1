"""Child processes that can be stopped together with everything that they started."""

import subprocess
import time
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path

import psutil

GRACE_SECONDS = 15


class Family:
    """A command and its descendants. A process group would miss those in sessions of their own."""

    def __init__(self, command: Sequence[str], environment: Mapping[str, str], log: Path) -> None:
        self.command, self.environment, self.log = command, environment, log
        self.start()

    def start(self) -> None:
        with self.log.open("w") as output:
            self._head = psutil.Popen(
                self.command,
                env=self.environment,
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=subprocess.STDOUT,
                start_new_session=True,  # so that Ctrl-C reaches only us, and we stop it in turn
            )
        self.members = {psutil.Process(self._head.pid)}

    def poll(self) -> int | None:
        """The command's exit code, once it has one. Poll often: an orphan is found no more."""
        self.members = _with_descendants(self.members)
        code: int | None = self._head.poll()
        return code

    def stop(self, grace: float = GRACE_SECONDS) -> None:
        stop(self.members, grace)
        self.poll()


def stop(processes: Iterable[psutil.Process], grace: float) -> None:
    """Ask them and their descendants to end, and kill those that are left after `grace` seconds."""
    deadline = time.monotonic() + grace
    asked: set[psutil.Process] = set()
    while processes := _with_descendants(processes):
        for process in _eldest_first(processes):
            with suppress(psutil.NoSuchProcess):
                if time.monotonic() >= deadline:
                    process.kill()
                elif process not in asked:
                    process.terminate()
        asked |= processes
        time.sleep(0.1)


def _with_descendants(processes: Iterable[psutil.Process]) -> set[psutil.Process]:
    found: set[psutil.Process] = set()
    for process in _eldest_first(processes):
        if process not in found:
            with suppress(psutil.NoSuchProcess):
                found |= {process, *process.children(recursive=True)}
    return set(filter(is_alive, found))


def _eldest_first(processes: Iterable[psutil.Process]) -> list[psutil.Process]:
    return sorted(processes, key=lambda process: process.pid)


def is_alive(process: psutil.Process) -> bool:
    try:
        return bool(process.is_running() and process.status() != psutil.STATUS_ZOMBIE)
    except psutil.NoSuchProcess:
        return False
