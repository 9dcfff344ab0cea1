"""Child processes that can be stopped together with everything that they started."""

import subprocess
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path

import psutil

GRACE_SECONDS = 15


class Family:
    """A command and its descendants. A process group would miss those in sessions of their own."""

    def __init__(self, command: Sequence[str], environment: Mapping[str, str], log: Path) -> None:
        self.log = log
        with log.open("w") as output:
            self._head = psutil.Popen(
                command,
                env=environment,
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=subprocess.STDOUT,
                start_new_session=True,  # so that Ctrl-C reaches only us, and we stop it in turn
            )
        self._members = {psutil.Process(self._head.pid)}

    def poll(self) -> int | None:
        """The command's exit code, once it has one. Poll often: an orphan is found no more."""
        self._count_members()
        code: int | None = self._head.poll()
        return code

    def stop(self, grace: float = GRACE_SECONDS) -> None:
        """Ask every member to end, and kill those that are left after `grace` seconds."""
        deadline, asked = time.monotonic() + grace, set()
        while self._count_members():
            for member in self._members:
                with suppress(psutil.NoSuchProcess):
                    if time.monotonic() > deadline:
                        member.kill()
                    elif member not in asked:
                        member.terminate()
            asked |= self._members
            time.sleep(0.1)
        self._head.poll()

    def _count_members(self) -> int:
        found: set[psutil.Process] = set()
        for member in sorted(self._members, key=lambda process: process.pid):
            if member not in found:
                with suppress(psutil.NoSuchProcess):
                    found |= {member, *member.children(recursive=True)}
        self._members = set(filter(_is_alive, found))
        return len(self._members)


def _is_alive(process: psutil.Process) -> bool:
    try:
        return bool(process.is_running() and process.status() != psutil.STATUS_ZOMBIE)
    except psutil.NoSuchProcess:
        return False
